"""Where a log's episodes begin and end, by its ids, step counts and end flags."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rdt.columns import Roles, listing
from rdt.errors import InputError


class Arrangement(NamedTuple):
    order: NDArray[np.int64] | None  # (N,) the file's row for each step; None if they are in order
    ends: NDArray[np.bool_]  # (N,) by step
    ids: NDArray[np.str_] | None  # (N,) by step


def arrange(
    arrays: Mapping[str, Any],
    roles: Roles,
    flagged: NDArray[np.bool_],
    row_name: Callable[[int], str] = "row {}".format,
) -> Arrangement:
    """Rows are moved only where an id and a step say where each belongs."""

    def column(name: str) -> NDArray[Any]:
        values = np.asarray(arrays[name])
        if values.size != len(flagged):
            raise InputError(f"{name} has the shape {values.shape}. It needs one value a step.")
        values = values.ravel()
        blank = values == "" if values.dtype.kind == "U" else values != values
        if blank.any():
            row = row_name(int(blank.argmax()))
            raise InputError(f"{name} is empty in {row}. Fill it in, or delete that row.")
        return values

    counter = roles.get("step", [""])[0]
    steps = column(counter) if counter else None
    falls = np.zeros(len(flagged) - 1, np.bool_) if steps is None else steps[1:] < steps[:-1]
    if "episode" not in roles:
        if steps is None:
            return Arrangement(None, flagged, None)
        ends = flagged[:-1] | ((steps[1:] == steps.min()) & (steps[1:] <= steps[:-1]))
        if (stray := falls & ~ends).any():
            row = int(stray.argmax()) + 1
            raise InputError(
                f"{counter} falls in {row_name(row)}, where no episode ends. Sort the rows, name "
                "the episodes' column (--columns episode=NAME) or, if it counts no steps, say "
                "--columns step=none."
            )
        return Arrangement(None, np.append(ends, True), None)

    parts = [column(name).astype(str) for name in roles["episode"]]
    ids = reduce(lambda left, right: np.strings.add(np.strings.add(left, "/"), right), parts)
    label = listing(roles["episode"])
    numbered = np.strings.isdigit(ids)
    if len(ids) > 1 and numbered[:-1].all() and not numbered[-1]:
        raise InputError(
            f"{label} is {str(ids[-1])!r} in the last row, and a number in all the others. If that "
            "row is a summary, delete it."
        )
    _, firsts, codes = np.unique(ids, return_index=True, return_inverse=True)
    episodes = firsts[codes]  # each step's episode, as the row where it first appears
    changes = episodes[1:] != episodes[:-1]
    returns = changes & (episodes[1:] <= np.arange(len(changes)))
    # An id may be used again once a flag has ended it.
    if not ((falls & ~changes) | (returns.any() & changes))[~flagged[:-1]].any():
        return Arrangement(None, np.append(flagged[:-1] | changes, True), ids)

    joint = "If ids are used again, name the columns that together tell episodes apart: "
    joint += f"--columns episode=NAME,{roles['episode'][0]}."
    if steps is None:
        row = int(returns.argmax()) + 1
        raise InputError(
            f"{label} {str(ids[row])!r} comes back in {row_name(row)}, after another episode. If "
            f"episodes are interleaved, name what orders their rows: --columns step=NAME. {joint}"
        )
    order = np.lexsort((steps, episodes))
    changes = np.diff(episodes[order]) != 0
    if (twice := ~changes & (steps[order][1:] == steps[order][:-1])).any():
        first, second = order[twice.argmax() :][:2].tolist()
        raise InputError(
            f"{label} {str(ids[first])!r} has the same {counter} twice, in "
            f"{row_name(first)} and {row_name(second)}. Delete one. {joint}"
        )
    return Arrangement(order, np.append(flagged[order][:-1] | changes, True), ids[order])
