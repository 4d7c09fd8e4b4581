"""One verdict for each method over all its conditions: interquartile mean, and odds of winning."""

from collections.abc import Sequence
from dataclasses import dataclass

from rdt.errors import unknown
from workbench.analysis import statistics
from workbench.analysis.exhibits import BLANK, Cell, Table, with_bounds
from workbench.analysis.groups import Group, by_key
from workbench.analysis.labels import methods
from workbench.analysis.measures import SCORE
from workbench.analysis.statistics import Estimate, Strata


@dataclass(frozen=True)
class Aggregate:
    method: str
    measure: str
    conditions: int
    runs: int
    interquartile_mean: Estimate | None  # of scores only: other measures share no scale
    baseline: str
    shared_conditions: int
    probability_of_improvement: Estimate | None  # over the baseline, on the shared conditions


def aggregates(groups: Sequence[Group], baseline: str | None = None) -> list[Aggregate]:
    """`baseline` is a method's label: by default the first DT, else the first method."""
    names = methods(groups)
    if baseline is not None and baseline not in names:
        raise unknown("baseline", baseline, names)
    done = [group for group in groups if group.runs]
    if not done:
        return []
    baseline = baseline or methods([g for g in done if g.sample.algo == "dt"] or done)[0]
    rivals = {group.row: group for group in done if group.method == baseline}

    found = []
    for measure, measured in by_key(done, lambda group: group.measure).items():
        by_method = by_key(measured, lambda group: group.method)
        for name in methods(measured):
            own = by_method[name]
            shared = [group for group in own if name != baseline and group.row in rivals]
            odds = None
            if shared:
                theirs = _strata([rivals[group.row] for group in shared])
                odds = statistics.probability_of_improvement(_strata(shared), theirs)
            middle = statistics.interquartile_mean(_strata(own)) if measure is SCORE else None
            runs = sum(len(group.runs) for group in own)
            found.append(
                Aggregate(name, measure.name, len(own), runs, middle, baseline, len(shared), odds)
            )
    return found


def aggregate_table(groups: Sequence[Group], baseline: str | None = None) -> Table:
    found = aggregates(groups, baseline)
    scores = any(each.interquartile_mean for each in found)
    rows = []
    for each in found:
        middle, odds = each.interquartile_mean, each.probability_of_improvement
        partly = f" on {each.shared_conditions}" if each.shared_conditions < each.conditions else ""
        rows.append(
            [
                Cell(each.method),
                Cell(each.measure),
                Cell(str(each.conditions)),
                Cell(str(each.runs)),
                *[Cell(with_bounds(middle, SCORE.format)) if middle else BLANK] * scores,
                Cell(with_bounds(odds, "{:.2f}".format) + partly) if odds else BLANK,
            ]
        )
    rival = found[0].baseline if found else "the baseline"
    notes = [
        "IQM is the interquartile mean of the final scores. "
        * scores
        + f"P is the chance that a run beats one of {rival} on a condition (a dataset and a "
        "corruption) that they share. The 95% intervals are by stratified bootstrap, and with "
        "under five seeds tend to be too narrow."
    ]
    scored = by_key((g for g in groups if g.runs and g.measure is SCORE), lambda g: g.method)
    if len({frozenset(group.row for group in own) for own in scored.values()}) > 1:
        notes.append("The methods ran on different conditions, so their means are not comparable.")
    columns = ["Method", "Measure", "Conditions", "Runs", *["IQM"] * scores, f"P(beats {rival})"]
    return Table("Over all conditions", columns, rows, 2, notes)


def _strata(groups: Sequence[Group]) -> Strata:
    """Signed so that more is better."""
    return {group.key: [group.measure.sign * value for value in group.finals] for group in groups}
