"""Which queued runs to hand to Ray next, and what each asks of a node."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.runner.slots import wanted_device
from workbench.store import Run

FEWEST_AHEAD = 8  # tasks that wait in Ray, so that no core idles and an autoscaler sees demand

Nodes = Sequence[Mapping[str, float]]  # each one's resources, by Ray's names


class Resources(NamedTuple):
    cpus: int
    gpus: float

    def fit(self, node: Mapping[str, float]) -> bool:
        return node.get("CPU", 0) >= self.cpus and node.get("GPU", 0) >= self.gpus


class Demand(NamedTuple):
    device: str
    threads: int
    gpu_share: float

    @classmethod
    def of(cls, run: Run) -> Demand:
        return cls(wanted_device(run), run.spec["threads"], run.launch["gpu_share"])

    def resources(self, nodes: Nodes) -> Resources:
        """As in the local queue, a run with more threads than any node has cores takes them all."""
        with_gpus = [node for node in nodes if node.get("GPU") and node.get("CPU")]
        on_gpu = bool(with_gpus) if self.device == "auto" else self.device != "cpu"
        most = max((node.get("CPU", 0) for node in (with_gpus if on_gpu else nodes)), default=0)
        return Resources(min(self.threads, int(most) or self.threads), self.gpu_share * on_gpu)


class Backlog:
    """A line for each demand, so that runs which wait for a GPU hold up no others."""

    def __init__(self) -> None:
        self.lines: dict[Demand, list[int]] = defaultdict(list)
        self.members: set[tuple[Demand, int]] = set()

    def __bool__(self) -> bool:
        return bool(self.members)

    def add(self, run: Run) -> None:
        if (member := (Demand.of(run), run.id)) not in self.members:
            self.members.add(member)
            heapq.heappush(self.lines[member[0]], run.id)

    def take(self, ahead: Iterable[Demand], nodes: Nodes) -> Iterator[int]:
        """The oldest of each line, until with those `ahead` there is one for every core."""
        wanted = max(FEWEST_AHEAD, int(sum(node.get("CPU", 0) for node in nodes)))
        counts = Counter(ahead)
        for demand, line in self.lines.items():
            for _ in range(min(wanted - counts[demand], len(line))):
                run_id = heapq.heappop(line)
                self.members.remove((demand, run_id))
                yield run_id
