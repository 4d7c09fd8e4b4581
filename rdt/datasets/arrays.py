"""From columns as people log them to Trajectories. Every format's reader ends here.

A column is anything with a shape, a dtype and slicing, so HDF5 is checked before it is read,
and is read a block at a time, straight into float32.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rdt.datasets.episodes import arrange
from rdt.datasets.spaces import (
    ActionSpace,
    Continuous,
    Discrete,
    Keys,
    ObservationLayout,
    is_numeric,
    leaves,
    space_from_gymnasium,
)
from rdt.datasets.trajectories import BLOCK, FIELDS, Trajectories
from rdt.errors import InputError

MOST_STEPS = 50_000_000
MOST_VALUES = 2_000_000_000  # 8 GB in float32
MOST_BYTES = 16_000_000_000  # of a text file, or of one array
MOST_ACTION_IDS = 65_536


def require_within_limits(steps: int, width: int) -> None:
    """`width` is the number of values in a step."""
    if steps > MOST_STEPS or steps * width > MOST_VALUES:
        raise InputError(
            f"{steps:,} steps of {width:,} values are past the limit of {MOST_STEPS:,} steps "
            f"and {MOST_VALUES:,} values. Save a part of the episodes."
        )


def assemble(
    observations: Any,
    actions: Any,
    rewards: Any,
    terminals: Any,
    timeouts: Any,
    *,
    episodes: Any = None,
    next_observations: Any = None,
    action_space: Any = None,
    dtype: Any = np.float32,
    **labels: Any,
) -> Trajectories:
    """See `Trajectories.from_arrays`. `labels` are further fields of the result.

    Only a copy that must lose no digits asks for another `dtype`.
    """
    parts, left_out = numeric_parts(observations)
    layout = layout_of(parts)
    actions, rewards = _column("actions", actions), _column("rewards", rewards)
    steps = len(rewards)
    if not steps:
        raise InputError("There are no steps: rewards is empty.")
    logged = _length(parts)
    require_within_limits(max(steps, logged), layout.size + _width(actions) + 1)
    _require_rows("actions", actions, steps)
    rewards = _one_per_step("rewards", rewards, steps)

    ended = end_flags("terminals", terminals, steps)
    timed_out, ids = end_flags("timeouts", timeouts, steps), None
    if episodes is not None:
        ids = _one_per_step("episodes", np.asarray(episodes), steps)
        timed_out = arrange({"episodes": ids}, {"episode": ["episodes"]}, ended | timed_out).ends
    starts = np.concatenate([[0], np.flatnonzero((ended | timed_out)[:-1]) + 1, [steps]])
    last = starts[1:] - 1
    notes = left_out_notes(left_out)
    if not (ended[-1] or timed_out[-1]):
        notes.append(
            f"The last {steps - starts[-2]:,} rows have no end flag; this tail is kept as an "
            "episode."
        )

    if logged not in (steps, steps + len(last)):
        raise InputError(
            f"observations has {logged:,} rows, for {steps:,} steps in {len(last):,} episodes. "
            "It needs one for each step, and may have one more at the end of every episode."
        )
    rows, finals = read_rows(parts, dtype=dtype), None
    if logged > steps:
        extra = last + np.arange(len(last)) + 1
        rows, finals = np.delete(rows, extra, axis=0), rows[extra]
    elif next_observations is not None:
        following, _ = numeric_parts(next_observations)
        if layout_of(following) != layout or _length(following) != steps:
            raise InputError("next_observations must have the same shape as observations.")
        finals = read_rows(following, last, dtype)

    if not isinstance(action_space, ActionSpace | None):
        action_space = space_from_gymnasium(action_space)
    whole = actions.dtype.kind != "f" and _width(actions) == 1
    with np.errstate(over="ignore"):  # what overflows is refused by name, before training
        data = Trajectories(
            observations=rows,
            actions=np.array(actions, np.int64) if whole else read_rows({(): actions}, dtype=dtype),
            rewards=rewards.astype(dtype),
            starts=starts,
            terminated=ended[last],
            action_space=Continuous.within(math.inf, _width(actions)),
            layout=layout,
            final_observations=finals,
            notes=tuple(notes),
            episode_ids=None if ids is None else ids[last].astype(str),
            **labels,
        )
    if action_space is not None:
        return declare_actions(data, action_space)
    if whole:
        first = min(0, int(data.actions.min()))
        count = max(2, int(data.actions.max()) - first + 1)
        data = declare_actions(data, Discrete(count, first))
    return replace(data, space_declared=False)


def flat_columns(
    data: Trajectories, masks: Mapping[Any, NDArray[np.bool_]]
) -> dict[str, NDArray[Any]]:
    """The inverse of `assemble`, under D4RL's names."""
    columns = {name: getattr(data, name) for name in FIELDS.values()}
    columns["terminals"], columns["timeouts"] = data.flags()
    if data.final_observations is not None:
        columns["next_observations"] = data.successors()[0]
    return columns | {f"infos/corrupted/{element}": mask for element, mask in masks.items()}


def declare_actions(data: Trajectories, space: ActionSpace) -> Trajectories:
    """The same actions, stored as members of `space`. Nothing is clipped or rounded."""
    actions = data.actions.reshape(data.steps, -1)
    if actions.shape[1] != (1 if isinstance(space, Discrete) else len(space.low)):
        raise InputError(f"An action has {actions.shape[1]} values, but the space is {space}.")
    if isinstance(space, Continuous):
        if not all(low <= high for low, high in zip(space.low, space.high, strict=True)):
            raise InputError(f"The action bounds {space.low} must not exceed {space.high}.")
        actions = actions.astype(data.observations.dtype, copy=False)
    else:
        if not 1 <= space.count <= MOST_ACTION_IDS:
            raise InputError(
                f"Actions are {space}; the limit is {MOST_ACTION_IDS:,} ids. Number them from 0, "
                "or store them as floats if they are quantities."
            )
        with np.errstate(invalid="ignore"):
            ids = actions[:, 0].astype(np.int64)
        if (broken := ids != actions[:, 0]).any():
            row = int(broken.argmax())
            raise InputError(
                f"The action is {actions[row, 0]:g} in {data.place(row)}, but actions are {space}."
            )
        actions = ids
    return replace(data, actions=actions, action_space=space, space_declared=True)


def numeric_parts(observations: Any) -> tuple[dict[Keys, Any], list[str]]:
    """The numeric columns among the observations' parts, and the names of the other parts."""
    if (
        isinstance(observations, list | tuple)
        and observations
        and isinstance(observations[0], Mapping)
    ):
        raise InputError("Give observations as a dictionary of arrays, not a list of dictionaries.")
    parts, left_out = {}, []
    for keys, part in leaves(observations):
        array = _array("/".join(("observations", *keys)), part)
        if array.shape and is_numeric(array) and _width(array):
            parts[keys] = array
        else:
            left_out.append("/".join(keys))
    if not parts:
        raise InputError("observations holds no numbers. Encode each step's as an array.")
    return parts, left_out


def left_out_notes(names: list[str]) -> list[str]:
    return [f"Left out of the observations, as not numeric: {', '.join(names)}."] if names else []


def layout_of(parts: Mapping[Keys, Any]) -> ObservationLayout:
    return ObservationLayout(
        tuple((keys, part.shape[1:] or (() if keys else (1,))) for keys, part in parts.items())
    )


def read_rows(
    parts: Mapping[Keys, Any], only: NDArray[np.int64] | None = None, dtype: Any = np.float32
) -> NDArray[np.float32]:
    """The parts side by side in a new array (N, S); or `only` those rows, which are sorted."""
    length = _length(parts)
    rows = np.empty((length if only is None else len(only), layout_of(parts).size), dtype)
    left = 0
    for part in parts.values():
        width = _width(part)
        # Whole HDF5 chunks at a time, or each would be decompressed several times.
        chunk = (getattr(part, "chunks", None) or (1,))[0]
        height = math.ceil(BLOCK / width / chunk) * chunk
        for top in range(0, length, height):
            block = np.asarray(part[top : top + height]).reshape(-1, width)
            first, stop = top, top + height
            if only is not None:
                first, stop = np.searchsorted(only, [first, stop]).tolist()
                block = block[only[first:stop] - top]
            with np.errstate(over="ignore"):
                rows[first:stop, left : left + width] = block
        left += width
    return rows


def _array(name: str, values: Any) -> Any:
    if isinstance(getattr(values, "dtype", None), np.dtype) and hasattr(values, "shape"):
        return values
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in shape. Give one array of steps.") from None


def _column(name: str, values: Any) -> Any:
    array = _array(name, values)
    if not array.shape or not is_numeric(array) or not _width(array):
        raise InputError(f"{name} must be an array of numbers, with a row for each step.")
    return array


def _width(column: Any) -> int:
    return math.prod(column.shape[1:])


def _length(parts: Mapping[Keys, Any]) -> int:
    lengths = {"/".join(keys): len(part) for keys, part in parts.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"The parts of the observations differ in length: {lengths}.")
    return next(iter(lengths.values()))


def _require_rows(name: str, column: Any, steps: int) -> None:
    if len(column) != steps:
        raise InputError(
            f"{name} has {len(column):,} rows and rewards has {steps:,}. Each needs one a step."
        )


def _one_per_step(name: str, column: Any, steps: int) -> NDArray[Any]:
    _require_rows(name, column, steps)
    if _width(column) != 1:
        raise InputError(f"{name} has the shape {column.shape}. It needs one value a step.")
    return np.asarray(column).reshape(steps)


def end_flags(
    name: str, column: Any, steps: int, row_name: Callable[[int], str] = "row {}".format
) -> NDArray[np.bool_]:
    if column is None:
        return np.zeros(steps, np.bool_)
    flags = _one_per_step(name, _column(name, column), steps)
    if (other := (flags != 0) & (flags != 1)).any():
        row = int(other.argmax())
        raise InputError(f"{name} is {flags[row]:g} in {row_name(row)}. A flag must be 0 or 1.")
    return flags.astype(np.bool_)
