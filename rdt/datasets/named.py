"""From named columns to Trajectories: what tables, NPZ files and mapped HDF5 files share."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rdt.columns import KEYS, REQUIRED, Roles, listing
from rdt.datasets.annotations import KEY
from rdt.datasets.arrays import assemble, end_flags, require_within_limits
from rdt.datasets.episodes import arrange
from rdt.datasets.spaces import is_numeric
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError

Arrays = Mapping[str, Any]  # by name, each with a row for each step
RowName = Callable[[int], str]  # how the user would find a row in the file


def from_named(
    arrays: Arrays,
    roles: Roles,
    mapping: Roles,
    names: Sequence[str],
    dtype: Any,
    row_name: RowName = "row {}".format,
) -> Trajectories:
    """`arrays` holds the columns of `roles`. `names` are all of the file's."""
    used = [name for own in roles.values() for name in own]
    for name in used:
        numeric = is_numeric(arrays[name]) or name in roles.get("episode", ())
        if not (arrays[name].shape and numeric):
            raise InputError(f"{name} must be an array of numbers, with a row for each step.")
    steps = len(arrays[roles["reward"][0]])
    if not steps:
        raise InputError("It has column names, but no rows.")
    require_within_limits(steps, sum(width_of(arrays[name]) for name in used))
    for name in used:
        if len(arrays[name]) != steps and name not in roles["state"]:
            raise InputError(f"{name} has {len(arrays[name]):,} rows, for {steps:,} rewards.")

    ended, timed_out = (
        end_flags(name, arrays.get(name), steps, row_name)
        for name in (roles.get(role, [""])[0] for role in ("terminal", "timeout"))
    )
    if not roles.keys() & {"episode", "step", "terminal", "timeout"} and "episode" not in mapping:
        raise InputError(
            f"Nothing says where episodes end. It has: {listing(names)}. Name a column of ids "
            "(--columns episode=NAME) or of end flags (--columns terminal=NAME). If the log is one "
            "episode, say --columns episode=none."
        )
    order, ends, ids = arrange(arrays, roles, ended | timed_out, row_name)
    rows = slice(None) if order is None else order

    def joined(role: str) -> Any:
        parts = [np.asarray(arrays[name]) for name in roles[role]]
        if len({len(part) for part in parts}) > 1 or (order is not None and len(parts[0]) != steps):
            raise InputError(f"Each of {listing(roles[role])} needs one row for each step.")
        if len(parts) == 1:
            return parts[0]
        with np.errstate(over="ignore"):
            return np.hstack([part.reshape(len(part), -1) for part in parts], dtype=dtype)

    data = assemble(
        joined("state")[rows],
        _actions(joined("action"), roles["action"], mapping, row_name)[rows],
        joined("reward")[rows],
        ended[rows],
        ends,
        next_observations=joined("next_state")[rows] if "next_state" in roles else None,
        dtype=dtype,
    )
    found = "; ".join(f"{role} = {listing(roles[role], 4)}" for role in KEYS if role in roles)
    notes = [*data.notes, f"Columns: {found}."]
    known = {*used, KEY, ""}
    unread = tuple(name for name in names if name not in known)
    if unused := [name for name in unread if not name.startswith("infos/")]:
        notes.append(f"Not used: {listing(unused)}.")
    if order is not None:
        notes.append("The rows were put in order, by episode and step.")
    return replace(
        data,
        notes=tuple(notes),
        names={role: own for role in REQUIRED if (own := _cell_names(arrays, roles[role]))},
        episode_ids=None if ids is None else ids[data.starts[:-1]],
        file_rows=order,
        unread=unread,
    )


def width_of(array: Any) -> int:
    return math.prod(array.shape[1:])


def _actions(actions: NDArray[Any], names: list[str], mapping: Roles, row_name: RowName) -> Any:
    """As ids or as quantities, where the mapping says which. `assemble` goes by the dtype."""
    if mapping.get("action_kind") == ["continuous"]:
        return actions.astype(np.float64)
    if mapping.get("action_kind") == ["discrete"]:
        if width_of(actions) != 1:
            raise InputError(f"A discrete action is one column, not {listing(names)}.")
        with np.errstate(invalid="ignore"):
            ids = actions.astype(np.int64)
        if (broken := (ids != actions).ravel()).any():
            row = int(broken.argmax())
            raise InputError(
                f"{names[0]} is {actions.flat[row]:g} in {row_name(row)}, but a discrete action "
                "is a whole number. Fill it in or, if actions are quantities, say "
                "--columns action_kind=continuous."
            )
        return ids
    return actions


def _cell_names(arrays: Arrays, names: list[str]) -> tuple[str, ...]:
    """A name for each value. One array of several values has only their numbers."""
    widths = {name: width_of(arrays[name]) for name in names}
    if len(names) == 1 and len(arrays[names[0]].shape) > 1:
        return ()
    return tuple(
        name if width == 1 else f"{name}[{at}]"
        for name, width in widths.items()
        for at in range(width)
    )
