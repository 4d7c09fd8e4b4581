"""Scores averaged over the datasets of each family of tasks, as in the paper's Tables 1 and 2."""

from collections.abc import Sequence
from statistics import fmean

from workbench.analysis import published as paper
from workbench.analysis import statistics
from workbench.analysis.charts import Points
from workbench.analysis.exhibits import BLANK, Cell, Figure, Panel, Series, Table, plus_minus
from workbench.analysis.groups import Group, by_key
from workbench.analysis.labels import FAMILIES, methods, with_share
from workbench.analysis.measures import SCORE
from workbench.analysis.scores import embolden, with_absences
from workbench.analysis.statistics import Estimate

METHOD = "Final score, averaged over seeds and then over datasets"


def average_table(groups: Sequence[Group], published: bool = False) -> Table:
    scored = [group for group in groups if group.measure is SCORE]
    theirs = paper.published_scores(scored) if published else {}
    blocks = by_key(scored, lambda group: (_family(group), group.corruption))
    if len(blocks) > 1:
        blocks["Average", ""] = scored

    names, rows = methods(scored), []
    for (family, corruption), alike in blocks.items():
        conditions = len({group.row for group in alike})
        ours, published_cells, merits = {}, {}, {}
        for name, own in by_key(alike, lambda group: group.method).items():
            done = [group for group in own if group.runs]
            text = "– (0)"
            if done:
                mean = _mean(done)
                text = f"{plus_minus(mean, SCORE)} ({mean.n})"
                if len(done) < conditions:
                    text += f" on {len(done)} of {conditions}"
                else:
                    merits[name] = mean.value
            ours[name] = with_absences(text, own)
            published_cells[name] = _published_cell([theirs.get(g.key) for g in done or own])
        embolden(ours, merits)
        rows.append([Cell(family), Cell(corruption), *(ours.get(name, BLANK) for name in names)])
        if any(cell is not BLANK for cell in published_cells.values()):
            line = (published_cells.get(name, BLANK) for name in names)
            rows.append([BLANK, Cell("published", "faint"), *line])

    notes = [
        f"{METHOD}, ± 95% interval over seeds (runs).",
        *_members(scored),
        *(paper.caveats(theirs.values(), averaged=True) if published else []),
    ]
    return Table("Average scores", ["Tasks", "Corruption", *names], rows, 2, notes)


def average_bars(groups: Sequence[Group]) -> Figure:
    """A panel for each family. A method that lacks one of its datasets has no bar."""
    scored = [group for group in groups if group.measure is SCORE]
    panels = []
    for family, members in by_key(scored, _family).items():
        points: dict[str, Points] = {name: {} for name in methods(members)}
        for corruption, alike in by_key(members, lambda group: group.corruption).items():
            for name, own in by_key((g for g in alike if g.runs), lambda g: g.method).items():
                if len(own) == len({group.row for group in alike}):
                    points[name][corruption] = _mean(own)
        if series := [Series(name, own) for name, own in points.items() if own]:
            panels.append(Panel(family, "final score", series))
    notes = [
        f"{METHOD}, with 95% intervals. A method has a bar once it has a result on every dataset.",
        *_members(scored),
    ]
    return Figure("Average scores", "bars", "corruption", panels, notes)


def _mean(groups: Sequence[Group]) -> Estimate:
    return statistics.mean_of_means([group.finals for group in groups])


def _family(group: Group) -> str:
    family = group.sample.family or ""
    return with_share(FAMILIES.get(family, family), group.settings["fraction"])


def _members(groups: Sequence[Group]) -> list[str]:
    families = (
        f"{family}: {', '.join(dict.fromkeys(group.dataset for group in alike))}."
        for family, alike in by_key(groups, _family).items()
    )
    return [" ".join(families)]


def _published_cell(scores: list[paper.Published | None]) -> Cell:
    found = [score for score in scores if score]
    if len(found) < len(scores):
        return BLANK
    return Cell(f"{fmean(each.mean for each in found):.1f} {paper.marks(found)}".strip(), "faint")
