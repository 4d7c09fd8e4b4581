"""Results go to stdout, as a table or as strict JSON; messages go to stderr.

Nothing printed here is read as markup, so a user's text stays text.
"""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rdt.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

UNKNOWN = "–"
UNLIMITED_WIDTH = 10_000
LONG_TABLE = 600  # cells


def console(*, stderr: bool = False) -> Console:
    """A console that folds no line when it writes to a file or a pipe."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else UNLIMITED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(message: str, style: str | None = None) -> None:
    """Tell the user something that is not the command's result."""
    printable = message.encode(errors="backslashreplace").decode()
    console(stderr=True).print(printable, style=style, soft_wrap=True)


def print_json(value: Any) -> None:
    """Print one strict JSON value: NaN and infinity become null, paths text."""
    from workbench.store import finite

    indent = 2 if sys.stdout.isatty() else None
    print(json.dumps(finite(value), indent=indent, allow_nan=False, default=str))


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    right: Iterable[str] = (),
    title: str | None = None,
) -> None:
    """Cells are values or `rich.text.Text`. The columns named in `right` align right."""
    rows, right = list(rows), set(right)
    if len(rows) * len(headers) > LONG_TABLE:
        _print_plain(headers, rows, right, title)
        return
    from rich import box
    from rich.table import Table

    table = Table(
        title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    for header in headers:
        table.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console().print(table)


def _print_plain(
    headers: Sequence[str], rows: list[Sequence[Any]], right: set[str], title: str | None
) -> None:
    """Rich takes a second to lay out a few thousand cells."""
    from rich.cells import cell_len

    columns = []
    for header, *values in zip(headers, *rows, strict=True):
        texts = [header, *map(_plain, values)]
        widths = list(map(cell_len, texts))
        widest = max(widths)
        gaps = [" " * (widest - width) for width in widths]
        pairs = zip(gaps, texts, strict=True) if header in right else zip(texts, gaps, strict=True)
        columns.append(map("".join, pairs))
    lines = ["   ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    print("\n".join([title, *lines] if title else lines))


def print_fields(fields: Mapping[str, Any]) -> None:
    """Names beside values, leaving out those that are None or empty."""
    from rich.table import Table

    shown = {name: value for name, value in fields.items() if value not in (None, "")}
    if not sys.stdout.isatty():  # where Rich would pad every line to the length of the longest
        width = max(map(len, shown), default=0)
        print("\n".join(f"{name:{width}}  {_plain(value)}" for name, value in shown.items()))
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in shown.items():
        table.add_row(name, _cell(value))
    console().print(table)


def _cell(value: Any) -> Any:
    from rich.text import Text

    return value if isinstance(value, Text) else Text(_plain(value))


def _plain(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return UNKNOWN if value is None else str(value)


def require_terminal(remedy: str) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(f"The app needs a terminal. {remedy}")
