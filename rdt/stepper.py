"""Running a learner's update, eagerly or as a CUDA graph, and averaging what it measures."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import torch

from rdt.algorithms.learner import Learner
from rdt.errors import InputError
from rdt.spec.methods import BUILT_IN
from rdt.streams import spread

STREAMS = 8  # more gain nothing, and each costs cuBLAS's workspaces
LARGEST_SPREAD = 2**30  # bytes allocated in an update; spread over streams, it can reuse none


class Stepper:
    def __init__(self, learner: Learner[Any]) -> None:
        self.learner, self.device = learner, learner.data.device
        # An outside method may keep state in Python, which a graph would freeze without a word.
        self.built_in, chosen = learner.spec.algo in BUILT_IN, learner.spec.cuda_graph
        self.replays = self.device.type == "cuda" and (self.built_in if chosen is None else chosen)
        self.streams = [torch.cuda.Stream() for _ in range(1 + STREAMS) if self.replays]
        self.graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        # Metrics are summed on the device, so that only a report has to wait for it.
        self.names: list[str] = []
        self.sums = torch.zeros(0, device=self.device)
        self.count = 0

    def update(self, step: int) -> None:
        phase = self.learner.phase(step)
        if not self.replays:
            self._update(phase)
        elif phase in self.graphs:
            self.graphs[phase].replay()
        else:
            self._update_and_record(phase)
        self.count += 1

    def means(self) -> dict[str, float]:
        """Of the updates since `clear`."""
        return dict(zip(self.names, (self.sums / max(self.count, 1)).tolist(), strict=True))

    def clear(self) -> None:
        self.sums.zero_()
        self.count = 0

    def _update(self, phase: Hashable) -> None:
        metrics = self.learner.update(phase)
        if not self.names:
            self.names = list(metrics)
            self.sums = torch.zeros(len(metrics), device=self.device)
        with torch.no_grad():
            self.sums += torch.stack([metrics[name] for name in self.names])

    def _update_and_record(self, phase: Hashable) -> None:
        """Libraries must set themselves up before they are recorded. A real update does that, and
        recording runs nothing, so no update is added or lost."""
        home, *others = self.streams
        update, algo = partial(self._update, phase), self.learner.spec.algo
        allocated_before = _bytes_ever_allocated()
        home.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(home):
            update()
        torch.cuda.current_stream().wait_stream(home)
        # An outside method may launch kernels of its own, whose needs `spread` cannot see.
        if self.built_in and _bytes_ever_allocated() - allocated_before <= LARGEST_SPREAD:
            update = partial(spread, update, home, others)

        graph = torch.cuda.CUDAGraph()
        # Nothing that a graph allocates outlives its replay, so the phases share their memory.
        pool = next((each.pool() for each in self.graphs.values()), None)
        try:
            with torch.cuda.graph(graph, pool, home, capture_error_mode="thread_local"):
                update()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise InputError(
                f"The update of {algo} cannot be recorded as a CUDA graph. It may be reading a "
                "tensor's value in Python. Set cuda_graph=false to run it as it is."
            ) from error
        self.graphs[phase] = graph


def _bytes_ever_allocated() -> int:
    return torch.cuda.memory_stats()["allocated_bytes.all.allocated"]
