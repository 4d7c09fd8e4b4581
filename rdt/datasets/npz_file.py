"""NumPy's archives of named arrays. Nothing in one is ever unpickled."""

import json
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rdt.columns import Roles, find_columns
from rdt.datasets.annotations import KEY, annotate, annotations_of
from rdt.datasets.arrays import MOST_BYTES, flat_columns
from rdt.datasets.edits import edits
from rdt.datasets.named import Arrays, from_named
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError


def read(path: Path, mapping: Roles, dtype: Any) -> Trajectories:
    with zipfile.ZipFile(path) as archive:
        names = list(_members(archive))
        data = from_named(*_used(archive, mapping), mapping, names, dtype)
        if KEY not in names:
            return data
        # Our own arrays have D4RL's names, which are not those of the columns.
        return annotate(replace(data, names={}), json.loads(_load(archive, KEY).item()), mapping)


def write(data: Trajectories, path: Path, masks: Mapping[Any, NDArray[np.bool_]]) -> None:
    arrays: dict[str, Any] = {**flat_columns(data, masks), KEY: json.dumps(annotations_of(data))}
    with path.open("wb") as file:  # by name, NumPy would add .npz to .NPZ
        np.savez(file, **arrays)


def mend(
    source: Path, path: Path, mapping: Roles, given: Trajectories, repaired: Trajectories
) -> None:
    """The other members are copied as bytes, so even pickles among them survive unread."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        arrays, roles = _used(old, mapping)
        changes = {edit.name: edit for edit in edits(arrays, roles, given, repaired)}
        for name, member in _members(old).items():
            new.compression = member.compress_type
            with old.open(member) as was, new.open(member.filename, "w", force_zip64=True) as now:
                if name in changes:
                    np.save(now, changes[name].applied(arrays[name]), allow_pickle=False)
                else:
                    shutil.copyfileobj(was, now)


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {member.filename.removesuffix(".npy"): member for member in archive.infolist()}


def _used(archive: zipfile.ZipFile, mapping: Roles) -> tuple[Arrays, Roles]:
    roles = find_columns(list(_members(archive)), mapping)
    return {name: _load(archive, name) for own in roles.values() for name in own}, roles


def _load(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    member = _members(archive)[name]
    if member.file_size > MOST_BYTES:
        raise InputError(f"{name} is past the limit of {MOST_BYTES:,} bytes. Save a part of it.")
    with archive.open(member) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
    raise InputError(
        f"{name} holds Python objects, which are never unpickled. Save it as one array of "
        "numbers, with the episodes joined by np.concatenate."
    )
