"""Tensors that are slow to make, kept on disk so that concurrent runs make them only once."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from torch import Tensor

from rdt.cache import cache_folder
from rdt.errors import InputError
from rdt.events import Listener, Stage
from rdt.files import replacing

PATIENCE = 0.25  # seconds between words to the listener, which may raise to end the wait

Tensors = dict[str, Tensor]


def remembered(
    inputs: Mapping[str, Any], make: Callable[[Path], Tensors], listener: Listener
) -> Tensors:
    """What `make` gave for the same `inputs`, which are JSON, or else what it gives now.

    `make` gets a folder of its own. If it is cut short, the next call finds that as it was left.
    """
    described = json.dumps(inputs, sort_keys=True)
    folder = cache_folder("attacks")
    workplace = folder / hashlib.sha256(described.encode()).hexdigest()[:32]
    path = workplace.with_suffix(".safetensors")
    if found := _read(path):
        return found

    lock = FileLock(workplace.with_suffix(".lock"), timeout=PATIENCE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                listener(Stage("waiting for another run's attack"))
        if found := _read(path):
            return found
        workplace.mkdir(exist_ok=True)
        made = {name: each.to("cpu", copy=True) for name, each in make(workplace).items()}
        with replacing(path) as draft:
            draft.write_bytes(safetensors.torch.save(made, {"inputs": described}))
        shutil.rmtree(workplace)
        return made
    except OSError as error:
        raise InputError(
            f"The attack cannot be kept in {folder}: {error.strerror or error}. Make room there, "
            "or set RDT_CACHE to a folder that you can write to."
        ) from None
    finally:
        lock.release()


def _read(path: Path) -> Tensors | None:
    with suppress(OSError, SafetensorError):  # what is missing or damaged is made again
        return safetensors.torch.load(path.read_bytes())
    return None
