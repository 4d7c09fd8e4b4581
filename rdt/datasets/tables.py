"""What CSV and Parquet share: a table with a row for each step. Imports PyArrow."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rdt.columns import REQUIRED, Columns, Roles, find_columns, key_of, parse_columns
from rdt.datasets import cells
from rdt.datasets.annotations import annotate
from rdt.datasets.arrays import flat_columns
from rdt.datasets.edits import edits
from rdt.datasets.named import Arrays, RowName, from_named, width_of
from rdt.datasets.trajectories import FIELDS, Trajectories
from rdt.errors import InputError

PREFIXES = {"state": "obs", "action": "action", "reward": "reward"}  # where there are no names


@dataclass
class Sheet:
    """A file's table, and how to read it."""

    table: pa.Table
    mapping: Roles
    record: dict[str, Any] | None  # our annotations, if we wrote it
    row_name: RowName = "row {}".format

    @cached_property
    def roles(self) -> Roles:
        names = self.table.column_names
        keys = set(map(key_of, names))
        recorded = {
            role: own
            for role, own in (self.record or {}).get("names", {}).items()
            if keys.issuperset(map(key_of, own))
        }
        return find_columns(names, recorded | self.mapping)

    @cached_property
    def _times(self) -> list[str]:
        """The step's column, if it is dates or times as text."""
        return [name for name in self.roles.get("step", ()) if cells.is_times(self.table[name])]

    @cached_property
    def _given(self) -> dict[str, pa.ChunkedArray]:
        roles = (own for role, own in self.roles.items() if role != "episode")
        return {name: self.table[name] for own in roles for name in own if name not in self._times}

    @cached_property
    def mark(self) -> str:
        return cells.decimal_mark(self._given, self.row_name)

    @cached_property
    def numbers(self) -> dict[str, pa.Array]:
        """The columns in use, but for the episodes' ids and times."""
        return {
            name: cells.typed(name, column, self.mark, self.row_name).combine_chunks()
            for name, column in self._given.items()
        }

    @cached_property
    def arrays(self) -> Arrays:
        arrays = {
            name: cells.as_array(name, column, self.row_name)
            for name, column in self.numbers.items()
        }
        for name in self._times:
            times = cells.moments(name, self.table[name], self.row_name).combine_chunks()
            arrays[name] = cells.as_array(name, times, self.row_name)
        for name in self.roles.get("episode", ()):
            ids = pc.utf8_trim_whitespace(self.table[name].cast(pa.string())).fill_null("")
            arrays[name] = ids.to_numpy().astype(str)
        return arrays

    def trajectories(self, dtype: Any) -> Trajectories:
        mapping, (first, *others) = self.mapping, self.roles["action"]
        lone = not others and width_of(self.arrays[first]) == 1
        if lone and pa.types.is_integer(self.numbers[first].type):  # even if one is missing
            mapping = {"action_kind": ["discrete"]} | mapping
        names = self.table.column_names
        data = from_named(self.arrays, self.roles, mapping, names, dtype, self.row_name)
        if self.record:
            return annotate(data, self.record, self.mapping)
        if (
            lone
            and "action_kind" not in self.mapping
            and (np.rint(data.actions) == data.actions).all()
        ):
            kinds = ("discrete", "continuous") if data.discrete else ("continuous", "discrete")
            note = (
                "By how its whole numbers are written, the action is {}. If it is not, say "
                "--columns action_kind={}."
            )
            return replace(data, notes=(*data.notes, note.format(*kinds)))
        return data

    def mended(self, given: Trajectories, repaired: Trajectories, parsed: bool = True) -> pa.Table:
        """The whole table with the repairs in it. If `parsed`, no number in use is left as text."""
        columns = dict(self.numbers) if parsed else {}
        for edit in edits(self.arrays, self.roles, given, repaired):
            own = self.table[edit.name]
            as_text = cells.is_text(own.type) and not parsed
            columns[edit.name] = own.combine_chunks() if as_text else self.numbers[edit.name]
            values, shape = cells.flattened(edit.name, columns[edit.name], self.row_name)
            at_fault = np.zeros(len(values), np.bool_)
            at_fault[edit.rows * width_of(self.arrays[edit.name]) + edit.offsets] = True
            new = pa.array(edit.values_as(self.dtype_of(edit.name))).cast(values.type, safe=False)
            if cells.is_text(new.type):
                new = pc.replace_substring(new, ".", self.mark)
            values = pc.replace_with_mask(values, at_fault, new)
            for length in shape[:0:-1]:
                values = pa.FixedSizeListArray.from_arrays(values, length)
            columns[edit.name] = values.cast(columns[edit.name].type)
        table = self.table
        for at, field in enumerate(table.schema):
            if field.name in columns:
                column = columns[field.name]
                table = table.set_column(at, field.with_type(column.type), column)
        return table

    def dtype_of(self, name: str) -> Any:
        """A column of whole numbers stays one, though its gaps were read as NaN."""
        values, _ = cells.flattened(name, self.numbers[name], self.row_name)
        whole = pa.types.is_integer(values.type) and values.null_count < len(values)
        return values[:0].to_numpy().dtype if whole else self.arrays[name].dtype


def table_of(data: Trajectories, masks: Mapping[Any, NDArray[np.bool_]]) -> pa.Table:
    """A column for each value, under the dataset's own names if it has them."""
    flat = flat_columns(data, masks)
    values: dict[str, Any] = {}
    for role in REQUIRED:
        block = flat.pop(FIELDS[role]).reshape(data.steps, -1).T
        lone = role != "state" and len(block) == 1
        plain = [PREFIXES[role] + ("" if lone else f"_{at}") for at in range(len(block))]
        if twice := values.keys() & (names := data.names.get(role) or plain):
            raise InputError(f"Two columns would be named {min(twice)!r}. Rename one.")
        values |= zip(names, block, strict=True)
    following = flat.pop("next_observations", np.empty((0, 0))).T
    nexts = {f"next_{name}": column for name, column in zip(values, following, strict=False)}

    numbers = np.repeat(np.arange(data.episodes), data.lengths)
    ids = data.episode_ids
    places = {
        "episode": numbers if ids is None else ids[numbers],
        "step": np.arange(data.steps) - data.starts[numbers],
    }
    ends = {"terminal": flat.pop("terminals"), "timeout": flat.pop("timeouts")}
    flags = {name: flag.astype(np.int8) for name, flag in (ends | flat).items()}
    # A value may have taken one of our names. With an underscore, ours is still found.
    before, after = (
        {name + "_" * (name in values): column for name, column in ours.items()}
        for ours in (places, flags | nexts)
    )
    return pa.table(before | values | after)


def from_table(table: Any, columns: Columns) -> Trajectories:
    try:
        if isinstance(table, Mapping):  # Arrow takes an array of rows only as lists
            table = {k: list(v) if getattr(v, "ndim", 1) > 1 else v for k, v in table.items()}
        table = pa.table(table)
    except (TypeError, ValueError) as error:
        raise InputError(f"That is no data frame or dictionary of columns ({error}).") from None
    return Sheet(table, parse_columns(columns), None).trajectories(np.float32)


def record_in(text: str | bytes | None) -> dict[str, Any] | None:
    return json.loads(text) if text else None
