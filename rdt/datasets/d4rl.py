"""D4RL's layout: one HDF5 file of flat columns."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rdt.datasets.annotations import KEY, annotate, annotations_of
from rdt.datasets.arrays import assemble
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.tasks.known import task_of_d4rl_name

REQUIRED = ("observations", "actions", "rewards")
TERMINALS = ("terminals", "terminations", "dones")
TIMEOUTS = ("timeouts", "truncations")


def read(path: Path) -> Trajectories:
    with h5py.File(path, "r", rdcc_nbytes=0) as file:  # no cache: each chunk is read once
        if missing := [name for name in REQUIRED if name not in file]:
            raise InputError(
                f"It has no {' or '.join(missing)}, only: {', '.join(list(file)[:12]) or 'nothing'}"
                f". D4RL's layout has {', '.join(REQUIRED)}, terminals and timeouts."
            )
        terminals, timeouts = (
            next((file[name] for name in names if name in file), None)
            for names in (TERMINALS, TIMEOUTS)
        )
        data = assemble(
            file["observations"],
            file["actions"],
            file["rewards"],
            terminals,
            timeouts,
            next_observations=file.get("next_observations"),
            env_id=_text(file.attrs.get("env_id")),
            name=path.stem,
        )
        if KEY in file.attrs:
            data = annotate(data, json.loads(file.attrs[KEY]))
    if timeouts is None:
        note = "There is no timeouts column, so episodes end only at terminals."
        data = replace(data, notes=(*data.notes, note))
    return data if data.env_id else _recognise(data)


def write(data: Trajectories, path: Path, masks: Mapping[Any, NDArray[np.bool_]]) -> None:
    with h5py.File(path, "w") as file:
        if data.env_id:
            file.attrs["env_id"] = data.env_id
        file.attrs[KEY] = json.dumps(annotations_of(data))
        for name in REQUIRED:
            file[name] = getattr(data, name)
        file["terminals"], file["timeouts"] = data.flags()
        if data.final_observations is not None:
            file["next_observations"] = data.successors()[0]
        for element, mask in masks.items():
            file[f"infos/corrupted/{element}"] = mask


def _text(attribute: Any) -> str | None:
    """HDF5 has several kinds of string, and other languages store one as an array of one."""
    if attribute is None:
        return None
    value = np.asarray(attribute).item()
    return (value.decode() if isinstance(value, bytes) else str(value)).strip() or None


def _recognise(data: Trajectories) -> Trajectories:
    """D4RL's own files do not record their environment, but their names give it away."""
    task = task_of_d4rl_name(data.name)
    if task is None or task.observation_size != data.layout.size:
        return data
    note = f"The file records no environment; by its name it is D4RL's, for {task.env_id}."
    return replace(data, env_id=task.env_id, notes=(*data.notes, note))
