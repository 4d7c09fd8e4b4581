"""A copy of a dataset with repairs in it, which keeps as much as its format can of all else."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rdt.columns import Columns, parse_columns
from rdt.datasets.edits import differ
from rdt.datasets.formats import destination, format_of, name_at, read, save_dataset, writing
from rdt.datasets.loading import Name, load_dataset, source_path
from rdt.datasets.trajectories import FIELDS, Trajectories
from rdt.errors import InputError
from rdt.events import Listener, Note, ignore


def unused_target(dataset: Name, out: str | os.PathLike[str], force: bool = False) -> Path:
    """Where a copy of `dataset` would go. Not even `force` lets it touch the original."""
    require_elsewhere(dataset, destination(out, force=True))
    return destination(out, force)


def require_elsewhere(dataset: Name, target: Path) -> None:
    if (original := source_path(dataset)) is None:
        return
    here, there = original.resolve(), target.resolve()
    linked = here.exists() and there.exists() and here.samefile(there)
    if linked or here.is_relative_to(there) or there.is_relative_to(here):
        raise InputError(f"{target} is the original, which is never changed. Choose another name.")


def save_repaired(
    dataset: Name,
    repaired: Trajectories,
    out: str | os.PathLike[str],
    *,
    columns: Columns = None,
    force: bool = False,
    listener: Listener = ignore,
) -> Path:
    """Write `dataset` to `out`, changing only the cells in which `repaired` differs from it."""
    target, source = unused_target(dataset, out, force), source_path(dataset)
    given, mapping = load_dataset(dataset, columns=columns), parse_columns(columns)
    if not np.array_equal(given.starts, repaired.starts) or given.layout != repaired.layout:
        raise InputError(f"These repairs are not of {given.name} as it is now. Audit it again.")
    if source is None:
        return save_dataset(repaired, target, force=force)

    old, new = format_of(source), format_of(target, new=True)
    separated_alike = {source.suffix.lower(), target.suffix.lower()} != {".csv", ".tsv"}
    if old is new and separated_alike and (not hasattr(old, "can_mend") or old.can_mend(source)):
        with writing(target, force) as draft:
            old.mend(source, draft, mapping, given, replace(repaired, name=name_at(target)))
    elif hasattr(old, "open_sheet") and hasattr(new, "save_table"):
        sheet = old.open_sheet(source, mapping)
        with writing(target, force) as draft:
            new.save_table(sheet.mended(given, repaired), sheet.record, draft)
    else:
        exact, changes = read(source, columns, np.float64), {}
        for field in (*FIELDS.values(), "final_observations"):
            if getattr(given, field) is not None:
                changes[field] = _merged(*(getattr(one, field) for one in (exact, given, repaired)))
        save_dataset(replace(given, **changes), target, force=force)  # type: ignore[arg-type]
        listener(
            Note("The copy holds the steps alone. To keep all else, write it in the same format.")
        )
    return target


def _merged(exact: NDArray[Any], given: NDArray[Any], repaired: NDArray[Any]) -> NDArray[Any]:
    """In float64, unless float32 lost nothing."""
    return (
        np.where(differ(given, repaired), repaired, exact)
        if differ(exact, given).any()
        else repaired
    )
