"""D4RL's layout: one HDF5 file of flat columns."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rdt.columns import Roles, find_columns
from rdt.datasets.annotations import KEY, annotate, annotations_of
from rdt.datasets.arrays import assemble, flat_columns, numeric_parts
from rdt.datasets.edits import edits
from rdt.datasets.named import from_named
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.files import require_room
from rdt.tasks.known import task_of_d4rl_name

REQUIRED = ("observations", "actions", "rewards")
TERMINALS = ("terminals", "terminations", "dones")
TIMEOUTS = ("timeouts", "truncations")
ARRAY_OVERHEAD = 4096  # bytes, at most, for a header and an index of chunks


def read(path: Path, mapping: Roles, dtype: Any) -> Trajectories:
    with h5py.File(path, "r", rdcc_nbytes=0) as file:  # no cache: each chunk is read once
        if mapping:
            names = _array_names(file)
            data = from_named(file, find_columns(names, mapping), mapping, names, dtype)
        else:
            data = _read_layout(file, dtype)
        data = replace(data, env_id=_text(file.attrs.get("env_id")), name=path.stem)
        if KEY in file.attrs:
            data = annotate(data, json.loads(file.attrs[KEY]), mapping)
        untimed = not mapping and not any(name in file for name in TIMEOUTS)
    # D4RL's own files do not record their environment, but their names give it away.
    task = None if data.env_id else task_of_d4rl_name(data.name)
    if task is not None and task.observation_size == data.layout.size:
        note = f"The file records no environment; by its name it is D4RL's, for {task.env_id}."
        data = replace(data, env_id=task.env_id, notes=(*data.notes, note))
        if untimed and task.episode_limit:
            return _cut(data, task.episode_limit)
    if untimed:
        note = "There is no timeouts column, so episodes end only at terminals."
        data = replace(data, notes=(*data.notes, note))
    return data


def _read_layout(file: h5py.File, dtype: Any) -> Trajectories:
    if missing := [name for name in REQUIRED if name not in file]:
        raise InputError(
            f"It has no {' or '.join(missing)}, only: {', '.join(list(file)[:12]) or 'nothing'}. "
            f"D4RL's layout has {', '.join(REQUIRED)}, terminals and timeouts. Map other names "
            "with --columns."
        )
    flags = (next(filter(file.__contains__, names), names[0]) for names in (TERMINALS, TIMEOUTS))
    used = [*REQUIRED, *flags, "next_observations"]
    *columns, following = (file[name] if name in file else None for name in used)
    unread = tuple(name for name in file if name not in used)
    return assemble(*columns, next_observations=following, dtype=dtype, unread=unread)


def _array_names(file: h5py.Group) -> list[str]:
    names: list[str] = []
    file.visit(names.append)
    return [name for name in names if isinstance(file[name], h5py.Dataset)]


def write(data: Trajectories, path: Path, masks: Mapping[Any, NDArray[np.bool_]]) -> None:
    columns = flat_columns(data, masks)
    require_hdf5_room(path.parent, len(columns), sum(each.nbytes for each in columns.values()))
    with h5py.File(path, "w") as file:
        if data.env_id:
            file.attrs["env_id"] = data.env_id
        file.attrs[KEY] = json.dumps(annotations_of(data))
        file.update(columns)


def require_hdf5_room(folder: Path, arrays: int, size: int) -> None:
    """HDF5 must not meet a full disk: it then prints errors, loses arrays or crashes."""
    require_room(folder, size + arrays * ARRAY_OVERHEAD)


def can_mend(path: Path) -> bool:
    """Not if values lie in other files, where a copy would write to them too."""

    def elsewhere(name: str, link: Any) -> bool | None:
        if isinstance(link, h5py.ExternalLink):
            return True
        item = file.get(name)
        return (isinstance(item, h5py.Dataset) and bool(item.is_virtual or item.external)) or None

    with h5py.File(path, "r") as file:
        return not file.visititems_links(elsewhere)


def mend(
    source: Path, path: Path, mapping: Roles, given: Trajectories, repaired: Trajectories
) -> None:
    shutil.copyfile(source, path)
    with h5py.File(path, "r+") as file:
        mend_group(file, mapping, given, repaired)


def mend_group(
    group: h5py.Group, mapping: Roles, given: Trajectories, repaired: Trajectories
) -> None:
    if mapping:
        roles = find_columns(_array_names(group), mapping)
    else:
        roles = {"action": ["actions"], "reward": ["rewards"]}
        for role, name in (("state", "observations"), ("next_state", "next_observations")):
            if name in group:
                roles[role] = ["/".join((name, *keys)) for keys in numeric_parts(group[name])[0]]
    for edit in list(edits(group, roles, given, repaired)):
        group[edit.name][...] = edit.applied(group[edit.name])


def _text(attribute: Any) -> str | None:
    """HDF5 has several kinds of string, and other languages store one as an array of one."""
    if attribute is None:
        return None
    value = np.asarray(attribute).item()
    return (value.decode() if isinstance(value, bytes) else str(value)).strip() or None


def _cut(data: Trajectories, limit: int) -> Trajectories:
    """As D4RL reads those of its files that have no timeouts: by the task's time limit."""
    if data.lengths.max() <= limit:
        return data
    spans = pairwise(data.starts)
    starts = np.concatenate([*(np.arange(first, end, limit) for first, end in spans), [data.steps]])
    note = f"There is no timeouts column, so episodes are also cut every {limit:,} steps."
    return replace(
        data,
        starts=starts,
        terminated=data.flags()[0][starts[1:] - 1],
        final_observations=None,
        notes=(data.notes[-1], note),  # an earlier note of an unflagged tail no longer holds
    )
