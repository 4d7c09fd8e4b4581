"""How many runs each device takes at once, and which run goes where."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from rdt.errors import InputError, unknown
from workbench.runner import devices
from workbench.runner.liveness import tend
from workbench.store import Run, Store
from workbench.store.lifecycle import save_slots

MOST_SLOTS = 4096
GPU_BYTES_PER_RUN = 2 * 2**30  # a CUDA context and a model, with room to spare


@dataclass(frozen=True)
class Capacity:
    cores: int
    defaults: Mapping[str, int]
    chosen: Mapping[str, int]  # by the user

    def slots(self, device: str) -> int:
        return self.chosen.get(device, self.defaults.get(device, 1))


@dataclass(frozen=True)
class Load:
    device: str
    name: str
    slots: int
    default: bool  # whether `slots` is the default
    used: int  # slots
    busy: float | None  # 0 to 1
    memory_used: int | None  # bytes
    memory_total: int | None


def capacity(store: Store) -> Capacity:
    """By default there is a slot for each core, and the GPUs share those evenly."""
    cores, gpus = devices.cores(), devices.gpus()
    defaults = {"cpu": cores}
    for gpu in gpus:
        fit = gpu.memory // GPU_BYTES_PER_RUN if gpu.memory else cores
        defaults[gpu.device] = max(1, min(math.ceil(cores / len(gpus)), fit))
    return Capacity(cores, defaults, store.slots())


def set_slots(store: Store, device: str, slots: int | None) -> None:
    """None restores the default, and 0 holds the device's runs in the queue."""
    known = {*capacity(store).defaults, *devices.visible_gpus(), *store.slots()}
    if device not in known:
        raise unknown("device", device, known)
    if slots is not None and not 0 <= slots <= MOST_SLOTS:
        raise InputError(f"{device} cannot have {slots} slots. Choose 0 to {MOST_SLOTS}.")
    save_slots(store, device, slots)
    tend(store)


def slots_needed(threads: int, device: str) -> int:
    return threads if device == "cpu" else 1


def _used(running: Iterable[Run]) -> Counter[str]:
    used: Counter[str] = Counter()
    for run in running:
        device = run.device or "cpu"
        used[device] += slots_needed(run.spec["threads"], device)
    return used


def assign(queued: Iterable[Run], running: list[Run], room: Capacity) -> Iterator[tuple[Run, str]]:
    """The queued runs that can start now, in order, each with its emptiest device."""
    used, threads_used = _used(running), sum(run.spec["threads"] for run in running)
    claimed: set[str] = set()  # by a run that waits, which later and smaller ones must not starve

    def fits(threads: int, device: str) -> bool:
        slots = room.slots(device)
        if device in claimed or not slots:
            return False
        # A run on a GPU needs a core too. Slots that the user set overrule that.
        if device not in room.chosen and threads_used + min(threads, room.cores) > room.cores:
            return False
        return used[device] + min(slots_needed(threads, device), slots) <= slots

    for run in queued:
        threads, options = run.spec["threads"], run_candidates(run)
        if free := [device for device in options if fits(threads, device)]:
            device = min(free, key=lambda device: used[device] / room.slots(device))
            used[device] += slots_needed(threads, device)
            threads_used += threads
            yield run, device
        else:
            claimed.update(options)
            if threads_used >= room.cores and claimed.issuperset(room.chosen):
                return  # nothing can fit, and thousands may be waiting


def wanted_device(run: Run) -> str:
    if run.spec["device"] == "auto" and run.step and run.device == "cpu":
        return "cpu"  # where it began, and where alone it can end with the same bits
    return run.spec["device"]


def run_candidates(run: Run) -> list[str]:
    return devices.candidates(wanted_device(run), run.launch.get("gpus", []))


def device_loads(store: Store) -> list[Load]:
    """Each device's slots and use. The CPU's `busy` is its mean since the last call."""
    import psutil

    room = capacity(store)
    used = _used(run for run in store.runs_with_status("running") if not run.cluster)

    def load(device: str, name: str, percent: float | None, *memory: int | None) -> Load:
        busy = None if percent is None else percent / 100
        return Load(
            device, name, room.slots(device), device not in room.chosen, used[device], busy, *memory
        )

    memory = psutil.virtual_memory()
    in_use = memory.total - memory.available
    loads = [load("cpu", f"{room.cores} cores", psutil.cpu_percent(), in_use, memory.total)]
    loads += [load(g.device, g.name, *devices.gpu_use(g), g.memory) for g in devices.gpus()]
    partitions = {*devices.visible_gpus(), *used} - room.defaults.keys()
    return loads + [load(name, "GPU partition", None, None, None) for name in sorted(partitions)]
