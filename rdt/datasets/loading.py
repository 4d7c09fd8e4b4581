"""From what the user typed, a built-in name, a path or a Minari id, to Trajectories."""

import os
from collections.abc import Hashable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from pkgutil import resolve_name

from rdt.columns import Columns
from rdt.datasets.catalogue import (
    BUILT_IN,
    MINARI_ID,
    MINARI_METADATA,
    Hosted,
    Made,
    dataset_names,
    minari_root,
)
from rdt.datasets.formats import read
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.events import Listener, ignore
from rdt.files import full_path

Name = str | os.PathLike[str]


def locate(name: Name) -> str:
    """The name to store, which means the same from any folder. Reads and downloads nothing.

    A built-in name wins over a path, and a path over a Minari id.
    """
    text = os.fspath(name)
    if isinstance(name, str) and name in BUILT_IN:
        return name
    path = full_path(text)
    if text and os.path.exists(path):  # noqa: PTH110 (Path's raises on a name that is too long)
        holders = (folder for folder in path.parents[:2] if path.is_relative_to(folder / "data"))
        if path.name in ("data", "main_data.hdf5", MINARI_METADATA.name):
            path = next((f for f in holders if (f / MINARI_METADATA).is_file()), path)
        return str(path)
    # Only ids with a namespace can be downloaded.
    if MINARI_ID.fullmatch(text) and ("/" in text or text in dataset_names()):
        return text
    near = get_close_matches(text, dataset_names(), n=1, cutoff=0.75)
    remedy = f"Did you mean {near[0]!r}?" if near else "`workbench data list` shows the names."
    raise InputError(f"There is no file, built-in dataset or Minari dataset {text!r}. {remedy}")


def source_path(name: Name) -> Path | None:
    """Where the dataset is, or will be once downloaded. None if it is made on demand."""
    name = locate(name)
    if source := BUILT_IN.get(name):
        return None if isinstance(source, Made) else source.path
    return minari_root() / name  # which is `name` itself, if that is absolute


def is_local(name: Name) -> bool:
    """Whether it loads without a download."""
    path = source_path(name)
    return path is None or path.exists()


def source_version(name: Name) -> Hashable:
    """A value that changes when the dataset's files do."""
    path = source_path(name)
    if path is None or not path.exists():
        return locate(name)
    files = sorted((path / "data").rglob("*")) if path.is_dir() else [path]
    stats = ((str(file), file.stat()) for file in files)
    return tuple((file, stat.st_size, stat.st_mtime_ns, stat.st_ino) for file, stat in stats)


def download_dataset(name: Name, progress: Listener | None = None) -> Path | None:
    """Fetch the dataset unless it is here already. Returns its `source_path`."""
    name = locate(name)
    path = source_path(name)
    if path is not None and not path.exists():
        from rdt.datasets import downloading

        source = BUILT_IN.get(name)
        if isinstance(source, Hosted):
            downloading.fetch_d4rl(name, source, progress or ignore)
        elif source is None:
            downloading.fetch_minari(name, progress or ignore)
    return path


def load_dataset(
    name: Name, progress: Listener | None = None, *, columns: Columns = None
) -> Trajectories:
    """Read a built-in name, a path or a Minari id. A download tells `progress` of its bytes.

    `columns` says which columns hold what, as in {"state": ["x", "y"], "reward": "profit"}.
    """
    name = locate(name)
    source = BUILT_IN.get(name)
    if source and columns:
        raise InputError(f"{name} is built in, and needs no mapping. Leave out --columns.")
    if isinstance(source, Made):
        data: Trajectories = resolve_name(source.maker)(name)
    else:
        path = download_dataset(name, progress)
        assert path is not None
        data = read(path, columns)
    if source is not None:
        return replace(data, name=name, env_id=data.env_id or source.env_id)
    return data if Path(name).is_absolute() else replace(data, name=name)
