"""The paper-style table: a figure for each method, dataset and corruption."""

from collections.abc import Sequence
from typing import Literal

from workbench.analysis import published as paper
from workbench.analysis.exhibits import BLANK, Cell, Table, plus_minus
from workbench.analysis.groups import REPEAT, SET_ASIDE, TUNED, Group, by_key, distinct
from workbench.analysis.labels import methods

Layout = Literal["auto", "wide", "long"]
MOST_COLUMNS = 10  # past this many methods, "auto" gives each group a row of its own
MOST_FAILURES = 5  # named in the notes

HEADLINE = "Mean ± 95% interval over seeds (n). Final is the last checkpoint, and the headline."
BEST = "Best is each run's best evaluation. It is chosen on the test episodes, so it flatters."
ONE_SEED = (
    "† One seed: the interval covers its evaluation episodes, and says nothing of other seeds."
)


def score_table(
    groups: Sequence[Group], published: bool = False, layout: Layout = "auto", best: bool = True
) -> Table:
    """Wide: a column for each method. Long: a row for each group."""
    theirs = paper.published_scores(groups) if published else {}
    figures = {"final": _final_cell}
    if best:
        figures["best"] = _best_cell
    if theirs:
        figures["published"] = lambda group: _published_cell(theirs.get(group.key))

    names = methods(groups)
    wide = layout == "wide" or (layout == "auto" and len(names) <= MOST_COLUMNS)
    rows = []
    for (dataset, corruption, measure), alike in by_key(groups, lambda group: group.row).items():
        place = [Cell(dataset), Cell(corruption)]
        cells = {
            kind: {group.method: make(group) for group in alike} for kind, make in figures.items()
        }
        embolden(cells["final"], {g.method: measure.sign * g.final.value for g in alike if g.final})
        if wide:
            for kind, line in cells.items():
                label = Cell(f"{kind} {measure.name}", "plain" if kind == "final" else "faint")
                if any(cell is not BLANK for cell in line.values()):
                    rows.append([*place, label, *(line.get(name, BLANK) for name in names)])
                    place = [BLANK, BLANK]
        else:
            for name in cells["final"]:
                figured = (line[name] for line in cells.values())
                rows.append([*place, Cell(name), Cell(measure.name), *figured])

    labels = ["Dataset", "Corruption", *([] if wide else ["Method"]), "Measure"]
    columns = names if wide else [kind.capitalize() for kind in figures]
    notes = [HEADLINE, *([BEST] if best else []), *_remarks(groups)]
    if any(len(group.runs) == 1 and group.episode_margin is not None for group in groups):
        notes.append(ONE_SEED)
    notes += paper.caveats(theirs.values()) if published else []
    return Table("Results", [*labels, *columns], rows, len(labels), notes)


def _final_cell(group: Group) -> Cell:
    final, measure = group.final, group.measure
    if final is None:
        return with_absences("– (0)", [group])
    if final.n == 1 and group.episode_margin is not None:
        margin = measure.format(group.episode_margin, like=final.value)
        return with_absences(f"{measure.format(final.value)} ± {margin}† (1)", [group])
    return with_absences(f"{plus_minus(final, measure)} ({final.n})", [group])


def _best_cell(group: Group) -> Cell:
    if group.best is None:
        return BLANK
    lone = group.best.n == 1
    text = group.measure.format(group.best.value) if lone else plus_minus(group.best, group.measure)
    return Cell(text, "faint")


def _remarks(groups: Sequence[Group]) -> list[str]:
    groups = distinct(groups)
    notes = list(dict.fromkeys(g.measure.meaning for g in groups if g.measure.meaning))
    if any(len(group.runs) == 1 and group.episode_margin is None for group in groups):
        notes.append("n/a: one seed gives no interval.")
    if repeats := sum(len(group.left_out.get(REPEAT, ())) for group in groups):
        notes.append(f"Runs that repeat another exactly are counted once ({repeats} left out).")
    if tuned := sum(len(group.left_out.get(TUNED, ())) for group in groups):
        notes.append(
            f"Where there are fresh seeds, a search's own are not counted ({tuned} left out)."
        )
    failures = [run for group in groups for run in group.failures]
    for run in failures[:MOST_FAILURES]:
        reason = "its result is not finite" if run.status == "finished" else run.error or run.status
        notes.append(f"Left out: run {run.id} ({run.label}): {' '.join(reason.split())}")
    if len(failures) > MOST_FAILURES:
        notes.append(f"Left out: {len(failures) - MOST_FAILURES} more failed runs.")
    return notes


def with_absences(text: str, groups: Sequence[Group]) -> Cell:
    """`text`, and then the runs that it leaves out, as in "1 failed"."""
    counts: dict[str, int] = {}
    for group in groups:
        for reason, runs in group.left_out.items():
            counts[reason] = counts.get(reason, 0) + len(runs)
    absences = (f"{count} {reason}" for reason, count in counts.items() if reason not in SET_ASIDE)
    failed = any(group.failures for group in groups)
    return Cell(", ".join([text, *absences]), "warning" if failed else "plain")


def embolden(cells: dict[str, Cell], merits: dict[str, float]) -> None:
    """Marks the leader of a row, unless all are level."""
    if len(set(merits.values())) > 1:
        top = max(merits.values())
        for name, merit in merits.items():
            if merit == top and cells[name].emphasis == "plain":
                cells[name] = Cell(cells[name].text, "strong")


def _published_cell(score: paper.Published | None) -> Cell:
    if score is None:
        return BLANK
    return Cell(f"{score.mean:.1f} ± {score.deviation:.1f} {paper.marks([score])}".strip(), "faint")
