"""A repair as changes to single cells of a file's own columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rdt.columns import Roles
from rdt.datasets.named import Arrays, width_of
from rdt.datasets.trajectories import FIELDS, Trajectories


class Edit(NamedTuple):
    """New values for some cells of one column, by rising row and offset."""

    name: str
    rows: NDArray[np.int64]
    offsets: NDArray[np.int64]  # within a row, for a column of arrays
    values: NDArray[Any]

    def values_as(self, dtype: Any) -> NDArray[Any]:
        """The nearest that the column can hold."""
        if dtype.kind == "f":
            return self.values.astype(dtype)
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.clip(np.rint(self.values.astype(np.float64)), low, high).astype(dtype)

    def applied(self, column: Any) -> NDArray[Any]:
        values = np.array(column, order="C")
        values.reshape(len(values), -1)[self.rows, self.offsets] = self.values_as(values.dtype)
        return values


def differ(old: NDArray[Any], new: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((old != new) & ~(np.isnan(old) & np.isnan(new)))


def edits(
    arrays: Arrays, roles: Roles, given: Trajectories, repaired: Trajectories
) -> Iterator[Edit]:
    """What turns `arrays`, which were read as `given`, into `repaired`."""
    for role, field in (FIELDS | {"next_state": ""}).items():
        if role not in roles:
            continue
        old, new = (getattr(d, field) if field else d.successors()[0] for d in (given, repaired))
        if len(arrays[roles[role][0]]) > given.steps:  # each episode has its last observation too
            old, new = map(_with_finals, (given, repaired))
        old, new, left = old.reshape(len(old), -1), new.reshape(len(old), -1), 0
        if given.file_rows is not None:
            old, new = (values[np.argsort(given.file_rows)] for values in (old, new))
        for name in roles[role]:
            span = slice(left, left := left + width_of(arrays[name]))
            changed = differ(old[:, span], new[:, span])
            if not field:  # a next observation is at fault only as a copy of a faulty one
                with np.errstate(over="ignore"):
                    stored = np.asarray(arrays[name]).astype(np.float32).reshape(changed.shape)
                changed &= ~differ(stored, old[:, span])
            if changed.any():
                rows, offsets = np.nonzero(changed)
                yield Edit(name, rows, offsets, new[:, span][changed])


def _with_finals(data: Trajectories) -> NDArray[np.float32]:
    finals = data.successors()[0][data.starts[1:] - 1]
    return np.insert(data.observations, data.starts[1:], finals, axis=0)
