"""Choosing a device and a precision, and setting the process up to train quickly."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rdt.errors import InputError

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def choose_device(name: str) -> torch.device:
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= gpus:
        raise InputError(
            f"Device {name} was asked for, but torch {torch.__version__} sees {gpus} CUDA devices. "
            "Choose another device, or check the driver and CUDA_VISIBLE_DEVICES."
        )
    return torch.device("cuda", index)


def choose_precision(name: str, device: torch.device) -> str:
    """For "auto", bfloat16 where the hardware multiplies it natively. Emulated, it is slower."""
    if name != "auto":
        return name
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if native else "float32"


def hardware_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())


@contextmanager
def training_on(device: torch.device, threads: int) -> Iterator[None]:
    """Sets threads and the current GPU. Afterwards they and the random state are as they were."""
    keep_freed_memory()
    gpus = [device.index] if device.type == "cuda" else []
    callers_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng(gpus), torch.cuda.device(gpus[0] if gpus else -1):
            yield
    finally:
        torch.set_num_threads(callers_threads)


def generators(device: torch.device) -> dict[str, torch.Generator]:
    """The random generators that a run on `device` draws from."""
    if device.type != "cuda":
        return {"cpu": torch.default_generator}
    torch.cuda.init()
    return {"cpu": torch.default_generator, "cuda": torch.cuda.default_generators[device.index]}


def keep_freed_memory() -> None:
    """By default glibc hands each update's activations back to the kernel, and the next update
    pays a fifth of its time in page faults to have them again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)  # the largest value allowed
