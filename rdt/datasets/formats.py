"""Reading and writing a dataset at a path, in whichever format the path implies."""

import os
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from rdt.columns import Columns, parse_columns
from rdt.datasets.annotations import check_set_up
from rdt.datasets.catalogue import MINARI_ID, MINARI_METADATA, minari_root
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.files import explain, full_path, require_writable

# By extension: the module in this package with the format's `read`, `write` and `mend`.
FORMATS = {
    ".hdf5": "d4rl",
    ".h5": "d4rl",
    ".csv": "csv_file",
    ".tsv": "csv_file",
    ".parquet": "parquet_file",
    ".npz": "npz_file",
    "": "minari_folder",
}
EXTENSIONS = ", ".join(filter(None, FORMATS))
# How the libraries report a damaged file. Minari checks with assertions.
DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, RuntimeError, AssertionError),
    *(AttributeError, BadZipFile, zlib.error, EOFError),
)


def format_of(path: Path, new: bool = False) -> ModuleType:
    """A file that is there already, and has no known extension, is tried as HDF5."""
    extension = path.suffix.lower()
    if not new:
        extension = (
            "" if path.is_dir() else extension if extension and extension in FORMATS else ".h5"
        )
    return import_module(f"rdt.datasets.{FORMATS[extension]}")


def read(path: Path, columns: Columns = None, dtype: Any = np.float32) -> Trajectories:
    if path.is_dir() and not (path / MINARI_METADATA).is_file():
        raise InputError(
            f"{path} is a folder, but not a Minari dataset: it has no {MINARI_METADATA}. Name "
            "a file, or one dataset's folder."
        )
    known = path.is_dir() or (path.suffix and path.suffix.lower() in FORMATS)
    mapping = parse_columns(columns)
    try:
        data: Trajectories = format_of(path).read(path, mapping, dtype)
        check_set_up(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ImportError as error:
        raise InputError(f"Reading {path} needs a package that is missing: {error}") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Save a part of its episodes.") from None
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None
    except DAMAGE as error:
        remedy = (
            "It may be truncated or damaged: copy or download it again."
            if known
            else f"A dataset is a Minari folder, or a file that ends in one of {EXTENSIONS}."
        )
        raise InputError(f"{path} cannot be read ({error}). {remedy}") from None
    return data if path.is_dir() else replace(data, name=path.stem)


def destination(out: str | os.PathLike[str], force: bool = False) -> Path:
    """Where `save_dataset` would write, or its reason for refusing.

    Text such as `lab/hopper-v0` is an id in Minari's root, unless `lab` is a folder here.
    """
    if isinstance(out, str) and MINARI_ID.fullmatch(out) and not Path(Path(out).parts[0]).is_dir():
        out = minari_root() / out
    path = full_path(out)
    if path.suffix.lower() not in FORMATS:
        raise InputError(
            f"No format has the extension {path.suffix!r}. Use one of {EXTENSIONS}, or no "
            "extension for a Minari folder."
        )
    if path.is_dir() and not (path / MINARI_METADATA).is_file():
        raise InputError(f"{path} is a folder that is not a dataset. Choose a new name.")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} already exists. Choose another name, or replace it with --force.")
    require_writable(path)
    return path


def save_dataset(
    data: Trajectories,
    out: str | os.PathLike[str],
    *,
    force: bool = False,
    masks: Mapping[Any, NDArray[np.bool_]] | None = None,
) -> Path:
    """Write all of it or nothing. `masks` go under `infos/corrupted`, which no reader loads."""
    path = destination(out, force)
    with writing(path, force) as draft:
        format_of(path, new=True).write(replace(data, name=name_at(path)), draft, masks or {})
    return path


def name_at(path: Path) -> str:
    """What a dataset written there is called: in Minari's root, by its id."""
    root = minari_root().absolute()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name


@contextmanager
def writing(path: Path, force: bool) -> Iterator[Path]:
    """Yields a draft, which becomes the dataset at `path`."""
    try:
        with staged(path) as draft:
            yield draft
            destination(path, force)  # writing takes a while: the name may be taken by now
    except ImportError as error:
        raise InputError(f"Writing {path} needs a package that is missing: {error}") from None
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} could not be written: {explain(error)}") from None
    except (RuntimeError, ValueError) as error:  # from HDF5, or a type that CSV lacks
        raise InputError(f"{path} could not be written: {error}") from None


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Like `rdt.files.replacing`, for a draft that may be a folder, and keeps `path`'s name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if os.path.lexists(path) and (path.is_dir() or draft.is_dir()):
            path.rename(Path(scratch, ".replaced"))  # only a file can replace another directly
        draft.replace(path)
