"""CSV and TSV, as programs and spreadsheets save them."""

import heapq
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, islice, repeat, takewhile
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from rdt.columns import Roles, likeness_to_header
from rdt.datasets import cells
from rdt.datasets.annotations import KEY, annotations_of, says_more_than_columns
from rdt.datasets.arrays import MOST_BYTES
from rdt.datasets.edits import edits
from rdt.datasets.tables import Sheet, record_in, table_of
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.files import RUNNABLE, inert

SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 100
LONGEST_ROW = 1 << 24  # bytes
FILLER = "."  # below the record: an empty cell would make every row look incomplete


class Header(NamedTuple):
    lines: int  # up to its end
    separator: str
    names: list[str]


@dataclass
class TextSheet(Sheet):
    header: Header = field(kw_only=True)
    places: NDArray[np.int64] = field(kw_only=True)  # of its rows, counting the empty ones too


def open_sheet(path: Path, mapping: Roles) -> TextSheet:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"It is past the limit of {MOST_BYTES:,} bytes. Save it as Parquet.")
    try:
        header = _find_header(path, mapping)
        table, places = _read_rows(path, header)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if not re.search("utf-?8", str(error), re.IGNORECASE):
            raise
        raise InputError("Its encoding is not UTF-8. Save it as “CSV UTF-8”.") from None

    record = None
    if KEY in header.names:
        at = header.names.index(KEY)
        found = table[at].filter(pc.starts_with(table[at], "{"))
        table, record = table.remove_column(at), record_in(found[0].as_py() if found else None)
    return TextSheet(
        table,
        mapping,
        record,
        lambda row: f"line {header.lines + places[row] + 1}",
        header=header,
        places=places,
    )


def _text(path: Path, mode: str = "r") -> TextIO:
    """With line endings and any byte order mark left as they are."""
    return path.open(mode, encoding="utf-8", newline="")  # type: ignore[return-value]


def _fields(line: str, separator: str) -> list[str]:
    """As they are written, quotes and all."""
    mark = re.escape(separator)
    return re.findall(rf'{mark}((?:"[^"]*")*[^{mark}]*)', separator + line)


def _find_header(path: Path, mapping: Roles) -> Header:
    """The first line, and the separator, that give the most names of columns."""

    def name(cell: str) -> str:
        cell = re.sub(r'^"(.*)"$', lambda quoted: quoted[1].replace('""', '"'), cell.strip())
        return re.sub(rf"^'(?={RUNNABLE})", "", cell).strip()

    def promise(header: Header) -> int:
        words = [name for name in header.names if re.match(r"\W*[^\W\d]", name)]
        return (len(header.names) > 2) * (len(words) + 100 * likeness_to_header(words, mapping))

    with _text(path) as file:
        first = islice(iter(lambda: file.readline(LONGEST_ROW), ""), MOST_TITLE_LINES)
        lines = list(takewhile(lambda line: len(line) < LONGEST_ROW, first))
    headers = (
        Header(number, separator, list(map(name, _fields(line.lstrip("\ufeff"), separator))))
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
    )
    if (header := max(headers, key=promise, default=None)) and promise(header):
        return header
    raise InputError(
        "It has no header: a line that names the columns, parted by commas, semicolons, tabs or "
        f"bars, within the first {MOST_TITLE_LINES} lines."
    )


def _read_rows(path: Path, header: Header) -> tuple[pa.Table, NDArray[np.int64]]:
    """Every cell as text, without the empty rows; and the places of the rows that are left."""
    skipped: list[int] = []
    ragged = []

    def judge(row: Any) -> str:
        if row.text.strip(f'" \t{header.separator}'):
            ragged.append(row)
            return "error"
        skipped.append(row.number - header.lines - 1)
        return "skip"

    numbers = [str(number) for number in range(len(header.names))]  # names may repeat
    with path.open("rb") as file:  # by name, Arrow would decompress by extension
        try:
            table = csv.read_csv(
                file,
                csv.ReadOptions(
                    use_threads=False,
                    block_size=LONGEST_ROW,
                    skip_rows=header.lines,
                    column_names=numbers,
                ),
                csv.ParseOptions(
                    delimiter=header.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=judge,
                ),
                csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise InputError(
                f"Line {ragged[0].number} has {ragged[0].actual_columns} cells, and the header on "
                f"line {header.lines} has {len(numbers)}: {ragged[0].text[:60]!r}. Complete or "
                "delete that line, or put quotes around cells that hold the separator."
            ) from None
    filled = np.zeros(len(table), np.bool_)
    for column in table.columns:
        if not filled.all():
            filled |= pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    places = np.delete(np.arange(len(table) + len(skipped)), skipped)[filled]
    return (table if filled.all() else table.filter(filled)).rename_columns(header.names), places


def save_table(table: pa.Table, record: dict[str, Any] | None, path: Path) -> None:
    named = list(_scalar_columns(table))
    if record:
        named.append((KEY, pa.array([json.dumps(record), *[FILLER] * (len(table) - 1)])))
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    names = [inert(name) for name, _ in named]
    texts = [column for _, column in named if cells.is_text(column.type)]
    special = f'["\r\n{separator}]'
    quoted = any(pc.any(pc.match_substring_regex(column, special)).as_py() for column in texts)
    options = csv.WriteOptions(
        delimiter=separator,
        quoting_style="needed" if quoted else "none",
        quoting_header="needed" if re.search(special, "".join(names)) else "none",
    )
    csv.write_csv(pa.table([column for _, column in named], names), path, options)


def _scalar_columns(table: pa.Table) -> Iterator[tuple[str, pa.Array]]:
    """A column for each value of a list, with text that no spreadsheet would run."""
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        values = chunks.combine_chunks()
        shape: tuple[int, ...] = (len(table),)
        with suppress(InputError):
            values, shape = cells.flattened(name, values, "row {}".format)
        if pa.types.is_nested(values.type):  # records, or lists of several lengths
            values = pa.array(json.dumps(value, default=str) for value in values.to_pylist())
        width = len(values) // len(table)
        for at in range(width):
            column = values[at::width]
            if pa.types.is_dictionary(column.type):
                column = column.dictionary_decode()
            if cells.is_text(column.type):
                column = pc.replace_substring_regex(column, f"^({RUNNABLE})", r"'\1")
                column = pc.replace_substring_regex(column, r"^'([-+]\d*\.?\d+)$", r"\1")
            elif pa.types.is_floating(column.type):
                column = column.cast(pa.float32()) if column.type == pa.float16() else column
                if pc.all(pc.equal(column, pc.floor(column))).as_py():  # would read as integers
                    column = pc.replace_substring_regex(column.cast("string"), r"^-?\d+$", r"\0.0")
            yield f"{name}_{at}" if len(shape) > 1 else name, column


def read(path: Path, mapping: Roles, dtype: Any) -> Trajectories:
    return open_sheet(path, mapping).trajectories(dtype)


def write(data: Trajectories, path: Path, masks: Mapping[Any, NDArray[np.bool_]]) -> None:
    record = annotations_of(data) if says_more_than_columns(data) else None
    save_table(table_of(data, masks), record, path)


def mend(
    source: Path, path: Path, mapping: Roles, given: Trajectories, repaired: Trajectories
) -> None:
    """Copies the text, so that every byte outside the repaired cells stays as it is."""
    sheet = open_sheet(source, mapping)
    header, columns = sheet.header, []
    for edit in edits(sheet.arrays, sheet.roles, given, repaired):
        whole = sheet.dtype_of(edit.name).kind != "f"
        values = edit.values_as(np.dtype(np.int64 if whole else np.float32))
        columns.append(zip(sheet.places[edit.rows], repeat(header.names.index(edit.name)), values))
    pending = groupby(heapq.merge(*columns), key=lambda cell: cell[0])
    due, changes = next(pending, (None, ()))

    with _text(source) as old, _text(path, "w") as new:
        new.writelines(islice(old, header.lines))
        for place, row in enumerate(_rows(old, header.separator)):
            if place == due:
                line = row.rstrip("\r\n")
                fields = _fields(line, header.separator)
                for _, column, value in changes:
                    text = str(value).replace(".", sheet.mark)
                    quoted = fields[column].startswith('"') or header.separator in text
                    fields[column] = f'"{text}"' if quoted else text
                row = header.separator.join(fields) + row[len(line) :]
                due, changes = next(pending, (None, ()))
            new.write(row)


def _rows(lines: Iterator[str], separator: str) -> Iterator[str]:
    """Lines, joined where a quoted cell goes on past the end of one."""
    for row in lines:
        while '"' in row and any(map(_unclosed, _fields(row, separator))):
            if not (more := next(lines, "")):
                break
            row += more
        yield row


def _unclosed(cell: str) -> bool:
    return re.match(r'"(?:[^"]|"")*+$', cell) is not None
