"""What an audit found, as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rdt.datasets import Trajectories
from rdt.datasets.trajectories import FIELDS
from rdt.errors import InputError
from rdt.files import replacing
from rdt.spec import ELEMENTS, Element

FORMAT_VERSION = 1


class EpisodeFaults(NamedTuple):
    episode: int
    share: float  # of its steps, those with any flag
    counts: dict[Element, int]
    name: str  # its id in the log, or else its number


class ColumnFaults(NamedTuple):
    element: Element
    column: int
    share: float  # of all steps, those where this column is at fault
    count: int  # type: ignore[assignment]
    name: str  # in the log, or else its number


@dataclass(frozen=True, eq=False)
class Findings:
    """An audit of N steps. Rewards and discrete actions count as one column."""

    given: Trajectories
    repaired: Trajectories  # bit for bit the same, but for the cells at fault
    scores: dict[Element, NDArray[np.float32]]  # (N,) the log odds of corruption
    cells: dict[Element, NDArray[np.bool_]]  # (N, columns) those at fault

    @cached_property
    def flags(self) -> dict[Element, NDArray[np.bool_]]:
        """(N,) for each element: the steps that are more likely corrupt than not."""
        return {element: np.asarray(cells.any(axis=1)) for element, cells in self.cells.items()}

    @cached_property
    def rates(self) -> dict[Element, float]:
        """The estimated share of corrupt steps. It counts those too faint to flag."""
        return {
            element: float(np.mean(1 + np.tanh(scores / 2), dtype=np.float64) / 2)
            for element, scores in self.scores.items()
        }

    def columns(self, element: Element, row: int) -> list[int]:
        """The columns at fault in one step."""
        return np.flatnonzero(self.cells[element][row]).tolist()

    def names(self, element: Element, row: int) -> list[str]:
        """The same by their names in the log, if it has any."""
        return [self.given.column_name(element, column) for column in self.columns(element, row)]

    def worst_episodes(self, count: int = 10) -> list[EpisodeFaults]:
        """The episodes with the largest share of flagged steps, leaving out those with none."""

        def totals(flags: NDArray[Any]) -> NDArray[np.int64]:
            return np.add.reduceat(flags.astype(np.int64), self.given.starts[:-1])

        counts = {element: totals(flags) for element, flags in self.flags.items()}
        shares = totals(np.any(list(self.flags.values()), axis=0)) / self.given.lengths
        return [
            EpisodeFaults(
                at,
                float(shares[at]),
                {each: int(counts[each][at]) for each in counts},
                self.given.episode_name(at),
            )
            for at in np.argsort(-shares, kind="stable")[:count].tolist()
            if shares[at]
        ]

    def worst_columns(self, count: int = 10) -> list[ColumnFaults]:
        """The columns that are most often at fault, leaving out those that never are."""
        columns = [
            ColumnFaults(
                element, column, total / len(cells), total, self.given.column_name(element, column)
            )
            for element, cells in self.cells.items()
            for column, total in enumerate(cells.sum(axis=0).tolist())
            if total
        ]
        return sorted(columns, key=lambda column: -column.share)[:count]

    def save(self, path: str | PathLike[str], force: bool = False) -> None:
        """Writes the scores and the repairs, but not the data, which `load_findings` asks for."""
        if Path(path).exists() and not force:
            raise InputError(f"{path} already exists. Choose another name, or pass force=True.")
        arrays: dict[str, NDArray[Any]] = {}
        for element, cells in self.cells.items():
            arrays[f"{element}/scores"], arrays[f"{element}/cells"] = self.scores[element], cells
            arrays[f"{element}/repairs"] = self.repaired.values(element).reshape(cells.shape)[cells]
        if self.repaired.final_observations is not None:
            arrays["final_observations"] = self.repaired.final_observations
        header = {"format": str(FORMAT_VERSION), "dataset": self.given.content_hash()}
        with replacing(Path(path)) as draft:
            draft.write_bytes(save({k: np.ascontiguousarray(v) for k, v in arrays.items()}, header))


def load_findings(path: str | PathLike[str], data: Trajectories) -> Findings:
    """The saved audit of `data`."""
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata()
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version, audited = int(header["format"]), header["dataset"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a readable audit ({error}).") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer RDT Workbench. Upgrade to read it.")
    if audited != data.content_hash():
        raise InputError(f"{path} is an audit of other data than {data.name}. Audit it again.")
    scores, cells, repairs = (
        {element: arrays[f"{element}/{name}"] for element in ELEMENTS}
        for name in ("scores", "cells", "repairs")
    )
    repaired = patch(data, cells, repairs, arrays.get("final_observations"))
    return Findings(data, repaired, scores, cells)


def patch(
    data: Trajectories,
    cells: dict[Element, NDArray[np.bool_]],
    repairs: dict[Element, NDArray[Any]],
    final_observations: NDArray[np.float32] | None,
) -> Trajectories:
    """A copy of `data` with `repairs` in those cells, row by row."""
    changes: dict[str, Any] = {"final_observations": final_observations}
    for element, at_fault in cells.items():
        values = changes[FIELDS[element]] = data.values(element).copy()
        values.reshape(at_fault.shape)[at_fault] = repairs[element]
    return replace(data, **changes)
