"""Tensors that are slow to make, kept so that concurrent runs make them only once."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from rdt.cache import cache_folder
from rdt.corruption.shelf import CACHE_KIND, FolderShelf, lent_shelf
from rdt.errors import InputError
from rdt.events import Listener, Stage

PATIENCE = 0.25  # seconds between words to the listener, which may raise to end the wait

Tensors = dict[str, Tensor]


def remembered(
    inputs: Mapping[str, Any], make: Callable[[Path], Tensors], listener: Listener
) -> Tensors:
    """What `make` gave for the same `inputs`, which are JSON, or else what it gives now.

    `make` gets a folder of its own. If it is cut short, the next call finds that as it was left.
    """
    described = json.dumps(inputs, sort_keys=True)
    name = hashlib.sha256(described.encode()).hexdigest()[:32]
    folder = cache_folder(CACHE_KIND)
    shelf = lent_shelf.get() or FolderShelf(folder)
    if found := _parsed(shelf.fetch(name)):
        return found

    try:
        while not (workplace := shelf.claim(name)):
            time.sleep(PATIENCE)
            listener(Stage("waiting for another run's attack"))
        if found := _parsed(shelf.fetch(name)):
            return found
        made = {key: each.to("cpu", copy=True) for key, each in make(workplace).items()}
        shelf.keep(name, safetensors.torch.save(made, {"inputs": described}))
        return made
    except OSError as error:
        if lent_shelf.get():  # the fault is not the cache's
            raise
        raise InputError(
            f"The attack cannot be kept in {folder}: {error.strerror or error}. Make room there, "
            "or set RDT_CACHE to a folder that you can write to."
        ) from None
    finally:
        shelf.release(name)


def _parsed(content: bytes | None) -> Tensors | None:
    with suppress(SafetensorError):  # what is damaged is made again
        return safetensors.torch.load(content) if content else None
    return None
