"""What the runs that audited their data found in it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from workbench.analysis.exhibits import BLANK, Cell, Table
from workbench.analysis.groups import Group
from workbench.store import Run

WORST_COLUMNS = 3
JUDGEMENTS = {"precision": "Precision", "recall": "Recall", "error_left": "Error left"}


def audit_table(groups: Sequence[Group]) -> Table:
    """A row for each element of each group that has an audit."""
    rows = []
    for group in groups:
        runs = [run for run in group.runs if "estimated_rate" in run.facts]
        labels = [Cell(group.dataset), Cell(group.corruption), Cell(group.method)]
        for element in runs[0].facts["estimated_rate"] if runs else ():
            rows.append([*labels, Cell(element), Cell(str(len(runs))), *_figures(runs, element)])
    columns = ["Dataset", "Corruption", "Method", "Element", "n", "Estimated rate", "Flagged"]
    columns += ["Corrupted", *JUDGEMENTS.values(), "Worst columns"]
    kept = [at for at in range(len(columns)) if at < 4 or any(row[at].text for row in rows)]
    notes = ["Shares of the steps that each run learned from; means over the n runs."]
    if any(columns[at] == "Corrupted" for at in kept):
        notes.append(
            "Corrupted is the true share, known where the corruption was the workbench's own. "
            "Precision, recall and the share of the squared error left are of all that the run "
            "had changed by its end."
        )
    cut = [[row[at] for at in kept] for row in rows]
    return Table("Audit", [columns[at] for at in kept], cut, 4, notes)


def _figures(runs: Sequence[Run], element: str) -> list[Cell]:
    attacked = [run for run in runs if element in run.facts["corrupted"]]
    scores = [run.corrections[element] for run in attacked if element in run.corrections]
    faults = Counter(name for run in runs for name in run.facts["worst_columns"].get(element, ()))
    return [
        _share(run.facts["estimated_rate"][element] for run in runs),
        _share(run.facts["flagged"][element] / run.facts["steps"] for run in runs),
        _share(run.facts["corrupted"][element] / run.facts["steps"] for run in attacked),
        *(_share(getattr(score, name) for score in scores) for name in JUDGEMENTS),
        Cell(", ".join(name for name, _ in faults.most_common(WORST_COLUMNS))),
    ]


def _share(values: Iterable[float | None]) -> Cell:
    known = [value for value in values if value is not None]
    return Cell(f"{fmean(known):.1%}") if known else BLANK
