"""Where runs are sent: to this machine's queue, or to a Ray cluster. Ray is not imported here."""

import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

from rdt.errors import InputError
from workbench.runner.devices import check_device

PRIVATE = "local"  # Ray's own word for a new instance on this machine
GPU_SHARE = 0.25
SMALLEST_GPU_SHARE = 0.001
CONNECT_SECONDS = 10
HOST_AND_PORT = re.compile(r"(?:([A-Za-z0-9_.-]{1,253})|\[([0-9A-Fa-f:.]{2,45})\]):([0-9]{1,5})")
JOIN = "join the cluster with `ray start --address HOST:PORT --num-cpus 0`"


@dataclass(frozen=True)
class Destination:
    address: str | None = None  # of a Ray cluster; None is this machine's queue
    gpu_share: float = GPU_SHARE  # what a run takes of one of the cluster's GPUs

    @classmethod
    def parse(cls, address: str | None, gpu_share: float | str | None = None) -> Self | None:
        """From what the user typed. None if that is nothing; "none" is this machine's queue."""
        if address in (None, "none"):
            if gpu_share is not None:
                raise InputError(
                    "A GPU share is for Ray. Give a Ray address, or use `workbench slots`."
                )
            return cls() if address else None
        assert address is not None
        if address.startswith("ray://"):
            raise InputError(f"Ray Client is not supported. Instead {JOIN}, and give HOST:PORT.")
        parts = HOST_AND_PORT.fullmatch(address)
        if address not in (PRIVATE, "auto") and not (parts and 0 < int(parts[3]) < 2**16):
            raise InputError(
                f"{address!r} is not a Ray address. Give HOST:PORT, auto, or local for a private "
                "instance."
            )
        return cls(address, GPU_SHARE if gpu_share is None else _share(gpu_share))

    def check(self, devices: Iterable[str] = ()) -> None:
        """Refuse now what could not start there. `devices` are those that the runs ask for."""
        for device in set(devices):
            if self.address and ":" in device:
                raise InputError(f"Ray chooses each run's GPU. Ask for cuda, not {device}.")
            if self.address in (None, PRIVATE):
                check_device(device)
        if self.address and not find_spec("ray"):
            raise InputError("Ray is not installed. In the repository: pip install '.[ray]'")
        if parts := HOST_AND_PORT.fullmatch(self.address or ""):
            try:  # Ray itself would go on trying for many minutes
                socket.create_connection(
                    (parts[1] or parts[2], int(parts[3])), CONNECT_SECONDS
                ).close()
            except (OSError, UnicodeError) as error:
                raise InputError(
                    f"No Ray cluster answers at {self.address} ({error}). Start it, or give "
                    "another address with --ray."
                ) from None

    def columns(self, launch: dict[str, Any]) -> dict[str, Any]:
        """Those of a run that is queued for here, and is to start with `launch`."""
        return {"cluster": self.address, "launch": launch | {"gpu_share": self.gpu_share}}

    def flags(self) -> list[str]:
        share = ["--gpu-share", str(self.gpu_share)] * (self.gpu_share != GPU_SHARE)
        return ["--ray", self.address, *share] if self.address else []


def _share(given: float | str) -> float:
    try:
        if SMALLEST_GPU_SHARE <= float(given) <= 1:
            return float(given)
    except ValueError:
        pass
    raise InputError(
        f"A run cannot take {given} of a GPU. Give a share from {SMALLEST_GPU_SHARE} to 1."
    )
