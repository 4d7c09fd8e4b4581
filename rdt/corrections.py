"""What a method changed in its data, and how well. Only this side ever sees the truth."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rdt.errors import InputError
from rdt.events import CorrectionScore
from rdt.files import replacing
from rdt.spec import ELEMENTS, Element

RECORD_FILE = "corrections.safetensors"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class ElementRecord:
    """One element at every step, in raw units: (N,) or (N, columns)."""

    given: NDArray[Any]
    corrected: NDArray[Any]
    changed: NDArray[np.bool_]  # (N,)
    # Known only where the corruption was ours.
    clean: NDArray[Any] | None = None
    corrupt: NDArray[np.bool_] | None = None  # (N,)


@dataclass(frozen=True, eq=False)
class CorrectionRecord:
    """Rows and episodes are those of the learner's data, after sub-sampling."""

    step: int
    starts: NDArray[np.int64]  # (E + 1,)
    elements: dict[Element, ElementRecord]
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of columns, by element

    def column_name(self, element: str, column: int) -> str:
        return self.names[element][column] if element in self.names else str(column)


class Scorer:
    """Judges the corrections of one element, at a cost that follows the learner's share of them.

    The learner starts from `repaired`, which is `given` unless there was an audit.
    """

    def __init__(
        self,
        given: NDArray[Any],
        clean: NDArray[Any],
        corrupt: NDArray[np.bool_] | None,
        repaired: NDArray[Any] | None = None,
    ) -> None:
        self.given, self.corrupt = given, corrupt
        self.clean = None if corrupt is None else clean
        self.repaired = given if repaired is None else repaired
        self.audited = _differ(self.repaired, given)
        self.repairs = int(self.audited.sum())
        if corrupt is not None:
            self.corrupted, self.hits = int(corrupt.sum()), int(corrupt[self.audited].sum())
            self.given_error = float(_errors(np.nan_to_num(given), clean).sum())  # NaN counts as 0
            self.repaired_errors = _errors(self.repaired, clean)
            self.repaired_error = float(self.repaired_errors.sum())

    def score(self, rows: NDArray[np.int64], values: NDArray[Any]) -> CorrectionScore:
        """`values` are those now stored at the distinct, rewritten `rows`."""
        gained = 1 - self.audited[rows]
        if values.dtype.kind == "i":  # a discrete action can be rewritten as what it was
            gained -= values == self.given[rows]
        count = self.repairs + int(gained.sum())
        if self.corrupt is None or self.clean is None:
            return CorrectionScore(count)
        hits = self.hits + int(gained[self.corrupt[rows]].sum())
        added = _errors(values, self.clean.take(rows, 0)).sum() - self.repaired_errors[rows].sum()
        error = self.repaired_error + float(added)
        return CorrectionScore(
            count,
            precision=hits / count if count else None,
            recall=hits / self.corrupted if self.corrupted else None,
            error_left=error / self.given_error if self.given_error else None,
        )

    def record(self, rows: NDArray[np.int64], values: NDArray[Any]) -> ElementRecord:
        corrected = self.repaired.copy()
        corrected[rows] = values
        changed = _differ(corrected, self.given)
        return ElementRecord(self.given, corrected, changed, self.clean, self.corrupt)


def _differ(values: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((values != others).reshape(len(values), -1).any(axis=1))


def _errors(values: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.float64]:
    """Each row's squared distance or, for discrete actions, whether it is wrong."""
    if values.dtype.kind == "i":
        return (values != truth).astype(np.float64)
    differences = np.atleast_2d((values - truth).T)  # (A, rows)
    return np.einsum("ij,ij->j", differences, differences, dtype=np.float64)


def save_record(record: CorrectionRecord, path: Path) -> None:
    arrays = {"starts": record.starts} | {
        f"{element}/{name}": np.ascontiguousarray(array)
        for element, part in record.elements.items()
        for name, array in vars(part).items()
        if array is not None
    }
    header = {"format": FORMAT_VERSION, "step": record.step, "names": record.names}
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, {key: json.dumps(value) for key, value in header.items()}))


def load_record(path: Path) -> CorrectionRecord:
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata()
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version, step, starts = int(header["format"]), int(header["step"]), arrays.pop("starts")
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a readable record of corrections ({error}).") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer RDT Workbench. Upgrade to read it.")
    parts: dict[str, dict[str, NDArray[Any]]] = {}
    for key, array in arrays.items():
        element, name = key.split("/")
        parts.setdefault(element, {})[name] = array
    elements = {each: ElementRecord(**parts[each]) for each in ELEMENTS if each in parts}
    return CorrectionRecord(step, starts, elements, json.loads(header.get("names", "{}")))
