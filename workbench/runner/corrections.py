"""What a run changed in its data, by episode and step, as plain data."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rdt.corrections import RECORD_FILE, CorrectionRecord, ElementRecord, load_record
from rdt.errors import InputError, unknown
from workbench.store import Run, Store

# Where the corruption was ours, a change is a hit or a false alarm, and a miss is corruption
# left alone. Elsewhere nobody knows, and a change is just that.
Verdict = Literal["changed", "hit", "false-alarm", "miss"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True)
class Tally:
    """The last three are None unless the truth is known."""

    episode: int
    steps: int
    changed: int
    hits: int | None
    false_alarms: int | None
    misses: int | None


@dataclass(frozen=True)
class Change:
    """Values are a number, or a list with one for each dimension."""

    episode: int
    step: int
    verdict: Verdict
    given: Any
    corrected: Any
    clean: Any | None

    def columns(self) -> list[int]:
        """Those that were changed or, in a miss, corrupt: the furthest moved first."""
        other: Any = self.clean if self.verdict == "miss" else self.corrected
        moved = np.abs(np.atleast_1d(np.subtract(self.given, other)))
        order = np.argsort(-np.nan_to_num(moved, nan=np.inf), stable=True)
        return order[moved[order] != 0].tolist()


def load_corrections(store: Store, run: Run) -> CorrectionRecord:
    """As of the run's last checkpoint."""
    path = store.folder(run.id) / RECORD_FILE
    if path.exists():
        return load_record(path)
    if run.status == "finished":
        raise InputError(
            f"Run {run.id} ({run.algo}) does not correct its data. Choose one of rdt or rdt-auto."
        )
    raise InputError(f"Run {run.id} has saved no corrections yet. They come with each checkpoint.")


def episode_part(record: CorrectionRecord, element: str, episode: int) -> ElementRecord:
    """One episode's values and masks, for plotting."""
    rows = _rows(record, episode)
    arrays = vars(_element(record, element))
    cut: dict[str, Any] = {name: array[rows] for name, array in arrays.items() if array is not None}
    return ElementRecord(**cut)


def verdict_masks(part: ElementRecord) -> dict[Verdict, NDArray[np.bool_]]:
    """The steps that each verdict holds for. No step has two."""
    if part.corrupt is None:
        return {"changed": part.changed}
    return {
        "hit": part.changed & part.corrupt,
        "false-alarm": part.changed & ~part.corrupt,
        "miss": ~part.changed & part.corrupt,
    }


def tallies(record: CorrectionRecord, element: str) -> list[Tally]:
    """One for each episode."""
    part, lengths = _element(record, element), np.diff(record.starts).tolist()
    masks = verdict_masks(part) | {"changed": part.changed}
    columns = [
        np.add.reduceat(masks[verdict], record.starts[:-1], dtype=np.int64).tolist()
        if verdict in masks
        else [None] * len(lengths)
        for verdict in VERDICTS
    ]
    return [Tally(*row) for row in zip(range(len(lengths)), lengths, *columns, strict=True)]


def changes(
    record: CorrectionRecord, element: str, episode: int | None = None, only: str | None = None
) -> list[Change]:
    """The steps that were changed or missed, in order. `only` names one verdict."""
    part = _element(record, element)
    masks = verdict_masks(part)
    if only is not None and only not in VERDICTS:
        raise unknown("verdict", only, VERDICTS)
    if only == "changed":
        masks.pop("miss", None)
    elif only is not None:
        if only not in masks:
            raise InputError(f"The run did not corrupt the {element}, so no {only} can be known.")
        masks = {verdict: mask for verdict, mask in masks.items() if verdict == only}

    span = slice(0, None) if episode is None else _rows(record, episode)
    found: list[Change] = []
    for verdict, mask in masks.items():
        rows = span.start + np.flatnonzero(mask[span])
        episodes = np.searchsorted(record.starts, rows, side="right") - 1
        columns = (
            episodes.tolist(),
            (rows - record.starts[episodes]).tolist(),
            [verdict] * len(rows),
            part.given[rows].tolist(),
            part.corrected[rows].tolist(),
            [None] * len(rows) if part.clean is None else part.clean[rows].tolist(),
        )
        found += map(Change, *columns, strict=True)
    return sorted(found, key=lambda change: (change.episode, change.step))


def _element(record: CorrectionRecord, element: str) -> ElementRecord:
    for name, part in record.elements.items():
        if name == element:
            return part
    raise InputError(f"The run corrects no {element}. Choose {' or '.join(record.elements)}.")


def _rows(record: CorrectionRecord, episode: int) -> slice:
    last = len(record.starts) - 2
    if not 0 <= episode <= last:
        raise InputError(f"There is no episode {episode}. Choose 0 to {last}.")
    return slice(int(record.starts[episode]), int(record.starts[episode + 1]))
