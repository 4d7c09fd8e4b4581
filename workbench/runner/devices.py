"""The machine's cores and GPUs, found without importing torch."""

import math
import os
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rdt.errors import InputError

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


@dataclass(frozen=True)
class Gpu:
    device: str  # "cuda:N", numbered as nvidia-smi does
    name: str
    uuid: str
    memory: int | None  # bytes


def cores() -> int:
    """Those that this process may use, within a container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota, period = CPU_QUOTA.read_text().split() if CPU_QUOTA.exists() else ("max", "")
    return min(count or 1, math.ceil(int(quota) / int(period))) if quota != "max" else count or 1


@cache
def gpus() -> tuple[Gpu, ...]:
    """Every NVIDIA GPU in the machine, visible or not."""
    if not torch_has_cuda():
        return ()
    import pynvml

    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        return tuple(
            Gpu(
                f"cuda:{index}",
                pynvml.nvmlDeviceGetName(handle),
                pynvml.nvmlDeviceGetUUID(handle),
                _figure(pynvml.nvmlDeviceGetMemoryInfo, handle, "total"),
            )
            for index, handle in enumerate(handles)
        )
    except pynvml.NVMLError:  # no driver
        return ()


def gpu_use(gpu: Gpu) -> tuple[int | None, int | None]:
    """The percentage of the time that it is busy, and the bytes in use."""
    import pynvml

    handle = pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid)
    return (
        _figure(pynvml.nvmlDeviceGetUtilizationRates, handle, "gpu"),
        _figure(pynvml.nvmlDeviceGetMemoryInfo, handle, "used"),
    )


def _figure(ask: Callable[[Any], Any], handle: Any, field: str) -> int | None:
    """None where the card does not tell, as when it is partitioned."""
    import pynvml

    try:
        return int(getattr(ask(handle), field))
    except pynvml.NVMLError:
        return None


def torch_has_cuda() -> bool:
    """A CPU-only build can use none of the machine's GPUs."""
    torch = find_spec("torch")
    if torch is None or torch.origin is None:
        return False
    return runpy.run_path(str(Path(torch.origin).with_name("version.py")))["cuda"] is not None


def visible_gpus() -> list[str]:
    """The GPUs that CUDA_VISIBLE_DEVICES allows, in its order: torch's cuda:0 is the first."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None or not gpus():
        return [gpu.device for gpu in gpus()]
    visible: list[str] = []
    for entry in map(str.strip, setting.split(",")):
        if entry.startswith("MIG-"):  # a partition, with slots of its own; CUDA shows only one
            return visible or [entry]
        matches = [
            gpu.device
            for gpu in gpus()
            if gpu.device == f"cuda:{entry}" or (entry[:4] == "GPU-" and gpu.uuid.startswith(entry))
        ]
        if len(matches) != 1 or matches[0] in visible:
            break  # CUDA, too, ignores the rest of the list
        visible += matches
    return visible


def device_choices() -> list[str]:
    """The values that a run's `device` may take here."""
    numbered = [f"cuda:{number}" for number in range(len(visible_gpus()))]
    return ["auto", "cpu", *(["cuda", *numbered] if numbered else [])]


def check_device(device: str) -> None:
    if device not in (choices := device_choices()):
        cause = "no such GPU is visible" if torch_has_cuda() else "this torch is a CPU-only build"
        raise InputError(f"There is no device {device}: {cause}. Choose {' or '.join(choices)}.")


def candidates(device: str, visible: list[str]) -> list[str]:
    """The devices whose slots may serve a run that asks for `device` and sees `visible`."""
    if device == "cpu" or (device == "auto" and not visible):
        return ["cpu"]
    number = device.partition(":")[2]
    return visible[int(number) : int(number) + 1] if number else visible
