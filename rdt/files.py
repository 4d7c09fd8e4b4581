"""Writing files safely: whole or not at all, and with a user's text left as text."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rdt.errors import InputError

RUNNABLE = r"\s*[=+\-@]|[\t\r]"  # how a cell begins that a spreadsheet would run as a formula
REMEDIES = {
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space, or use another disk."
    ),
    **dict.fromkeys((errno.EACCES, errno.EROFS), "Change its permissions, or use another place."),
}


def inert(text: str) -> str:
    """For a CSV cell: with an apostrophe in front, if a spreadsheet would run it."""
    return f"'{text}" if re.match(RUNNABLE, text) else text


def full_path(given: str | os.PathLike[str]) -> Path:
    """Absolute, with `~` expanded. Path's methods would follow links, or raise on `~nobody`."""
    return Path(os.path.abspath(os.path.expanduser(given)))  # noqa: PTH100, PTH111


def require_writable(path: Path) -> None:
    """So that the refusal comes before the work. Missing folders are taken to be made."""
    folder = next(filter(os.path.exists, path.absolute().parents))
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, so nothing can be put in it. Choose another name.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"The folder {folder} is read-only for you. Choose another.")


def require_room(folder: Path, size: int) -> None:
    """Raises OSError unless `size` bytes fit. Only writing them meets quotas as well."""
    with tempfile.TemporaryFile(dir=folder) as trial:
        for written in range(0, size, 1 << 20):
            trial.write(bytes(min(size - written, 1 << 20)))


def explain(error: OSError) -> str:
    """The system's reason without its jargon, and the remedy where one is known."""
    if not error.errno:
        return f"{str(error).rstrip('.')}."
    return f"{os.strerror(error.errno)}. {REMEDIES.get(error.errno, '')}".rstrip()


def check_output(path: Path, force: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it, or choose another.")
    require_writable(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to. It becomes `path` if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)  # the user has never heard of the draft
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def clear_drafts(folder: Path) -> None:
    """Remove what `replacing` left in a process that was killed. Nobody else may be writing."""
    for draft in folder.rglob(".*.partial"):
        draft.unlink()
