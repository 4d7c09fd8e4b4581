"""Writing files safely: whole or not at all, and with a user's text left as text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rdt.errors import InputError

RUNNABLE = r"\s*[=+\-@]|[\t\r]"  # how a cell begins that a spreadsheet would run as a formula


def inert(text: str) -> str:
    """For a CSV cell: with an apostrophe in front, if a spreadsheet would run it."""
    return f"'{text}" if re.match(RUNNABLE, text) else text


def check_output(path: Path, force: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it, or choose another.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to. It becomes `path` if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
