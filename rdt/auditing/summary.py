"""An audit for people and other programs: its summary as JSON, and its flags as CSV."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from rdt.auditing.findings import Findings
from rdt.files import inert, replacing
from rdt.spec import ELEMENTS

FLAG_COLUMNS = ("row", "episode", "step", "element", "score", "flagged", "columns")
ROWS_AT_A_TIME = 50_000


def summarise(findings: Findings, worst: int = 10) -> dict[str, Any]:
    """Episodes and columns go by the log's own names, where it has any."""
    data = findings.given
    return {
        "episodes": data.episodes,
        "steps": data.steps,
        "rates": findings.rates,
        "flagged": {element: int(flags.sum()) for element, flags in findings.flags.items()},
        "cells": {element: int(cells.sum()) for element, cells in findings.cells.items()},
        "worst_episodes": [each._asdict() for each in findings.worst_episodes(worst)],
        "worst_columns": [each._asdict() for each in findings.worst_columns(worst)],
    }


def audit_facts(findings: Findings, worst: int = 3) -> dict[str, Any]:
    """The little that a run keeps of its audit, each fact by element."""
    summary = summarise(findings, worst=sum(cells.shape[1] for cells in findings.cells.values()))
    columns = {
        element: [each["name"] for each in summary["worst_columns"] if each["element"] == element]
        for element, cells in findings.cells.items()
        if cells.shape[1] > 1
    }
    return {
        "estimated_rate": {element: round(rate, 4) for element, rate in findings.rates.items()},
        "flagged": summary["flagged"],
        "worst_columns": {element: names[:worst] for element, names in columns.items()},
    }


def write_flags(findings: Findings, path: Path) -> None:
    """A line for each step and element, in the order of the log's own rows."""
    data = findings.given
    in_file = np.arange(data.steps) if data.file_rows is None else np.argsort(data.file_rows)
    names = [inert(data.episode_name(episode)) for episode in range(data.episodes)]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(FLAG_COLUMNS)
        for first in range(0, data.steps, ROWS_AT_A_TIME):
            rows = in_file[first : first + ROWS_AT_A_TIME]
            episodes = np.searchsorted(data.starts, rows, side="right") - 1
            places = (each.tolist() for each in (rows, episodes, rows - data.starts[episodes]))
            scores = {each: findings.scores[each][rows].astype(str) for each in ELEMENTS}
            for at, (row, episode, step) in enumerate(zip(*places, strict=True)):
                for element in ELEMENTS:
                    flagged = int(findings.flags[element][row])
                    at_fault = inert(";".join(findings.names(element, row))) if flagged else ""
                    verdict = element, scores[element][at], flagged, at_fault
                    writer.writerow((first + at, names[episode], step, *verdict))
