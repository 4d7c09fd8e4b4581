"""How long each method takes to train, as in the paper's Table 4."""

from collections.abc import Sequence
from statistics import fmean

from workbench.analysis import statistics
from workbench.analysis.exhibits import BLANK, Cell, Table, with_bounds
from workbench.analysis.groups import Group, by_key
from workbench.analysis.published import read_table
from workbench.store import Store, summaries

EPOCH = 1_000  # updates


def time_table(store: Store, groups: Sequence[Group], published: bool = False) -> Table:
    """Runs on different hardware get different rows."""
    pace = summaries.seconds_per_update(store, (run.id for g in groups for run in g.runs))
    theirs = {row["algorithm"]: row for row in read_table("rdt-times.csv")} if published else {}

    rows = []
    for group in groups:
        timed = [run for run in group.runs if run.id in pace]
        for hardware, runs in by_key(timed, lambda run: run.facts.get("hardware", "")).items():
            epoch = statistics.mean([EPOCH * pace[run.id] for run in runs])
            row = [
                Cell(group.condition),
                Cell(group.method),
                Cell(hardware),
                Cell(str(len(runs))),
                Cell(f"{group.sample.steps:,}"),
                Cell(with_bounds(epoch, "{:.3g}".format)),
                Cell(_duration(fmean(run.seconds for run in runs))),
            ]
            if paper := theirs.get(group.sample.algo):
                row.append(Cell(f"{paper['epoch_seconds']} s, {paper['total_hours']} h", "faint"))
            elif published:
                row.append(BLANK)
            rows.append(row)

    columns = ["Condition", "Method", "Hardware", "n", "Updates", "Seconds an epoch", "Whole run"]
    notes = [
        "An epoch is 1,000 updates, without evaluation; the whole run includes it. Runs that "
        "share a device slow one another: for clean times, give the device one slot."
    ]
    if published:
        columns.append("Published")
        notes.append(
            "Published: an epoch and a whole run in Table 4 of Xu et al. 2024, with its recipe, "
            "on walker2d-medium-replay and one P40."
        )
    return Table("Training time", columns, rows, 3, notes)


def _duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"
