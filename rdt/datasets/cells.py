"""A table's cells as numbers, however people write them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rdt.datasets.named import RowName
from rdt.errors import InputError

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#null!")
MISSING = ("", "na", "n/a", "null", "none", "<na>", *SPREADSHEET_ERRORS)
TIME = r"^\s*\d+[-/:.]\d+[-/:.]\d"
TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
WITH_COMMA = r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"
COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"

Kinds = tuple[pa.DataType, ...]  # tried in turn
NUMBERS: Kinds = (pa.int64(), pa.float64())
MOMENTS: Kinds = (pa.timestamp("ns"), pa.timestamp("ns", "UTC"))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def decimal_mark(columns: Mapping[str, pa.ChunkedArray], row_name: RowName) -> str:
    """Of these columns of numbers. Refuses to guess whether a mark parts thousands."""

    def first(pattern: str, unless: str = "") -> str | None:
        for name, column in columns.items():
            if is_text(column.type):
                found = pc.match_substring_regex(cells := pc.utf8_trim_whitespace(column), pattern)
                if unless:
                    found = pc.and_not(found, pc.match_substring_regex(cells, unless))
                if (row := pc.index(found, True).as_py()) >= 0:
                    return f"{name} is {cells[row].as_py()!r} in {row_name(row)}"
        return None

    texts = [column for column in columns.values() if is_text(column.type)]
    if not any(pc.any(pc.match_substring(column, ",")).as_py() for column in texts):
        return "."
    if not (comma := first(WITH_COMMA)):
        return "."
    remedy = "Save the numbers with decimal points, and no separators of thousands."
    if point := first(r"\.\d"):
        raise InputError(f"Its numbers have both commas and points: {comma}, {point}. {remedy}")
    if not first(WITH_COMMA, unless=COULD_BE_THOUSANDS):
        raise InputError(f"{comma}, where the comma may part decimals or thousands. {remedy}")
    return ","


def is_times(column: pa.ChunkedArray) -> bool:
    """Whether it is text that begins with a date or a time of day."""
    return is_text(column.type) and bool(pc.any(pc.match_substring_regex(column[:1], TIME)).as_py())


def moments(name: str, column: pa.ChunkedArray, row_name: RowName) -> pa.ChunkedArray:
    """Only ISO 8601 is read, since nothing says whether 01/02/2024 is in January."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(column), ",", ".")
    cells = pc.replace_substring_regex(cells, r"^(\d\d:)", r"1970-01-01 \1")
    if (times := _parsed(cells, MOMENTS)) is not None:
        return times
    row = _first_unparsed(cells, MOMENTS)
    raise InputError(
        f"{name} is {column[row].as_py()[:40]!r} in {row_name(row)}. Write times as 2024-03-01 "
        "10:00:00 or 10:00:00 or, if the rows are in order, say --columns step=none."
    )


def typed(name: str, column: pa.ChunkedArray, mark: str, row_name: RowName) -> pa.ChunkedArray:
    """Text as whole numbers if it is all written so, else as floats. What is missing is null."""
    if not is_text(column.type):
        return column.cast(pa.float64()) if column.type == pa.null() else column
    if (numbers := _parsed(column)) is not None:
        return numbers
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(column))
    cells = pc.utf8_ltrim(pc.replace_substring(cells, "−", "-"), "+")
    cells = pc.replace_substring(cells, mark, ".")
    for word, digit in TRUTHS.items():
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    if (numbers := _parsed(cells)) is not None:
        return numbers

    first = _first_unparsed(cells, NUMBERS)
    raise InputError(
        f"{name} is {column[first].as_py()[:40]!r} in {row_name(first)}, which is not a number. "
        "Correct or empty that cell or, if the column is something else, choose with --columns."
    )


def _first_unparsed(cells: pa.ChunkedArray, kinds: Kinds) -> int:
    """Arrow does not say where it failed."""
    first, end = 0, len(cells)
    while end - first > 1:
        middle = (first + end) // 2
        failed = _parsed(cells[first:middle], kinds) is None
        first, end = (first, middle) if failed else (middle, end)
    return first


def _parsed(cells: pa.ChunkedArray, kinds: Kinds = NUMBERS) -> pa.ChunkedArray | None:
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)  # a failing cast is slow, so most fail on these
            return cells.cast(kind)
    return None


def flattened(name: str, column: pa.Array, row_name: RowName) -> tuple[pa.Array, tuple[int, ...]]:
    """All of a column's values, and the shape that they have: (N,) or, for lists, (N, ...)."""
    shape: tuple[int, ...] = (len(column),)
    while is_list(column.type) and len(column):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if (other := lengths != lengths[0]).any():
            at = int(other.argmax())
            raise InputError(
                f"{name} has {lengths[at]} values in {row_name(at * shape[0] // len(column))}, and "
                f"{lengths[0]} in the first. Every row needs as many."
            )
        column, shape = column.flatten(), (*shape, int(lengths[0]))
    return column, shape


def as_array(name: str, column: pa.Array, row_name: RowName) -> NDArray[Any]:
    """Null becomes NaN."""
    values, shape = flattened(name, column, row_name)
    if pa.types.is_temporal(values.type):
        values = values.cast(pa.int64() if values.type.bit_width == 64 else pa.int32())
    if pa.types.is_decimal(values.type) or (values.null_count and values.type == pa.bool_()):
        values = values.cast(pa.float64())
    return np.asarray(values.to_numpy(zero_copy_only=False)).reshape(shape)
