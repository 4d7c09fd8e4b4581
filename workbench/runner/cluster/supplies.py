"""Datasets and attacks, each put once in Ray's object store. A node then fetches it once."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from rdt.corruption.shelf import CACHE_KIND, FolderShelf
from rdt.datasets import load_dataset
from workbench.runner.failures import dataset_changed
from workbench.runner.logs import log
from workbench.store import Run


def shelf_of(run: Run) -> FolderShelf:
    """The cache that it would use on this machine, and that `eval` will look in."""
    return FolderShelf(Path(run.launch["variables"]["RDT_CACHE"], CACHE_KIND))


class Supplies:
    def __init__(self) -> None:
        self.shipped: dict[Hashable, Any] = {}

    def dataset(self, run: Run) -> Any:
        name, columns = run.spec["dataset"], run.spec.get("columns")
        key = name, columns, run.dataset_hash
        if key not in self.shipped:
            with patch.dict(os.environ, run.launch["variables"]):  # which say where datasets are
                data = load_dataset(name, columns=columns)
            if data.content_hash() != run.dataset_hash:
                raise dataset_changed(run)
            self._ship(key, data, f"the dataset {name}")
        return self.shipped[key]

    def attack(self, shelf: FolderShelf, name: str) -> Any | None:
        path = shelf.path(name)
        if not path.is_file():
            return None
        key = path, path.stat().st_mtime_ns  # one that was damaged is made again
        if key not in self.shipped:
            self._ship(key, shelf.fetch(name), f"the attack {name}")
        return self.shipped[key]

    def _ship(self, key: Hashable, value: object, what: str) -> None:
        self.shipped[key] = ray.put(value)
        log(f"Shipped {what}")
