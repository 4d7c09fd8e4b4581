"""What a method changed in its data, and how well. Only this side ever sees the truth."""

from dataclasses import dataclass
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
    """One element at every step, in raw units: (N,) or (N, A)."""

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


class Scorer:
    """Judges the corrections of one element, at a cost that follows their number."""

    def __init__(
        self, given: NDArray[Any], clean: NDArray[Any], corrupt: NDArray[np.bool_] | None
    ) -> None:
        self.given, self.corrupt = given, corrupt
        self.clean = None if corrupt is None else clean
        if corrupt is not None:
            self.corrupted = int(corrupt.sum())
            self.given_errors = _errors(given, clean)
            self.given_error = float(self.given_errors.sum())

    def score(self, rows: NDArray[np.int64], values: NDArray[Any]) -> CorrectionScore:
        """`values` are those now stored at the distinct, rewritten `rows`."""
        if values.dtype.kind == "i":  # a discrete action can be rewritten as what it was
            differs = values != self.given[rows]
            rows, values = rows[differs], values[differs]
        if self.corrupt is None or self.clean is None:
            return CorrectionScore(len(rows))
        hits = int(self.corrupt[rows].sum())
        added = _errors(values, self.clean.take(rows, 0)).sum() - self.given_errors[rows].sum()
        return CorrectionScore(
            len(rows),
            precision=hits / len(rows) if len(rows) else None,
            recall=hits / self.corrupted if self.corrupted else None,
            error_left=1 + float(added) / self.given_error if self.given_error else None,
        )

    def record(self, rows: NDArray[np.int64], values: NDArray[Any]) -> ElementRecord:
        corrected = self.given.copy()
        corrected[rows] = values
        changed = _errors(corrected, self.given) > 0
        return ElementRecord(self.given, corrected, changed, self.clean, self.corrupt)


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
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, {"format": str(FORMAT_VERSION), "step": str(record.step)}))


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
    return CorrectionRecord(step, starts, elements)
