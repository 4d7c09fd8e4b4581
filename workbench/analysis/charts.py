"""Figures of scores: by method, over training, against a setting, and under test-time noise."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from workbench.analysis import statistics
from workbench.analysis.axes import find_axis
from workbench.analysis.exhibits import Figure, Panel, Series
from workbench.analysis.groups import Group, by_key
from workbench.analysis.labels import labelled, methods
from workbench.analysis.statistics import Estimate
from workbench.store import Store, StoredEvaluation, summaries
from workbench.wording import setting_text

Points = dict[float | str, Estimate]

INTERVALS = "Means over seeds, with 95% intervals. A single seed has none."
LOG_SPAN = 50  # values that span this factor get a logarithmic axis


def bars(groups: Sequence[Group]) -> Figure:
    """Final figures: a panel for each dataset, and a cluster of methods for each corruption."""
    panels = []
    done = [group for group in groups if group.final]
    for (dataset, measure), alike in by_key(done, lambda g: (g.dataset, g.measure)).items():
        series = [
            Series(name, {g.corruption: g.final for g in alike if g.method == name and g.final})
            for name in methods(alike)
        ]
        panels.append(Panel(dataset, f"final {measure.name}", series))
    return Figure("Final results", "bars", "corruption", panels, [INTERVALS])


def learning_curves(store: Store, groups: Sequence[Group]) -> Figure:
    def curve(group: Group) -> Points:
        ids = [run.id for run in group.runs]
        return means_by_x(summaries.headline_curves(store, ids, group.measure.column))

    return Figure("Learning curves", "lines", "updates", panels(groups, curve), [INTERVALS])


def against(groups: Sequence[Group], setting: str) -> Figure:
    """Final figures against `setting`. A line joins groups that differ in nothing else."""
    axis = find_axis(setting)
    done = [group for group in groups if group.final and axis.applies(group)]
    if len({axis.value(group) for group in done} - {None}) > 1:
        # None stands for a value that each run derives, and so has no place on the axis.
        done = [group for group in done if axis.value(group) is not None]
    # Of groups at one x, which only a method's revision can tell apart, the latest stands.
    done.sort(key=lambda group: group.sample.id)
    lines = [{axis.value(g): g for g in line} for line in by_key(done, axis.rest).values()]
    lines = [line for line in lines if len(line) > 1] or lines  # lone points, if there is no more
    xs = {x for line in lines for x in line}
    numeric = all(isinstance(x, int | float) and not isinstance(x, bool) for x in xs)

    heads, points = [], {}
    for line in lines:
        first, *others = line.values()
        chosen = first.chosen.intersection(*(group.chosen for group in others))
        alike = all(group.study_label == first.study_label for group in others)
        heads.append(replace(first, chosen=chosen, study_label=first.study_label if alike else ""))
        points[first.key] = {
            x if numeric else setting_text(x): final
            for x in (sorted(line) if numeric else line)
            if (final := line[x].final)
        }
    drawn = panels(labelled(heads, axis.hides), lambda head: points[head.key])
    log_x = numeric and bool(xs) and 0 < min(xs) * LOG_SPAN <= max(xs)
    kind: Literal["lines", "bars"] = "lines" if numeric else "bars"
    return Figure(f"Against {axis.label}", kind, axis.label, drawn, [INTERVALS], log_x)


def perturbation(store: Store, groups: Sequence[Group]) -> Figure:
    """Final policies against the scale of the noise on what they observe, by kind of noise."""
    runs = {run.id: run for group in groups for run in group.runs}
    tried = [
        each
        for each in store.evaluations(runs, "eval")
        if each.perturbation and each.headline and each.step == runs[each.run_id].step
    ]
    own_terms = {
        (each.run_id, each.split, each.target_return, each.seed)
        for each in store.evaluations({each.run_id for each in tried}, latest=True)
    }
    # Only those on the run's own terms are comparable. Of repeats, the longest is kept.
    fair = [
        each
        for each in sorted(tried, key=lambda each: (each.episodes, each.id))
        if (each.run_id, each.split, each.target_return, each.seed) in own_terms
    ]
    drawn = []
    for mode, alike in sorted(by_key(fair, lambda each: each.perturbation).items(), reverse=True):
        by_run = by_key(alike, lambda each: each.run_id)
        drawn += [
            replace(panel, title=f"{panel.title}; {mode} at test time")
            for panel in panels(groups, lambda group: _perturbed(group, by_run))  # noqa: B023
        ]
    return Figure("Test-time perturbation", "lines", "perturbation scale", drawn, [INTERVALS])


def _perturbed(group: Group, evaluations: Mapping[int, list[StoredEvaluation]]) -> Points:
    values: list[tuple[float, float | None]] = []
    for run in group.runs:
        if run.id in evaluations:
            by_scale = {each.scale: group.measure.of(each) for each in evaluations[run.id]}
            values += ({0.0: group.measure.of(run)} | by_scale).items()
    return means_by_x((scale, value) for scale, value in values if value is not None)


def panels(
    groups: Sequence[Group], points_of: Callable[[Group], Points], y_label: str = ""
) -> list[Panel]:
    """A panel for each condition, with a series for each of its groups that has any points."""
    drawn = []
    for alike in by_key(groups, lambda group: group.row).values():
        series = [Series(g.method, points) for g in alike if g.runs and (points := points_of(g))]
        if series:
            drawn.append(Panel(heading(alike[0]), y_label or alike[0].measure.name, series))
    return drawn


def heading(group: Group) -> str:
    return f"{group.dataset}\n{group.corruption}".strip()


def means_by_x(pairs: Iterable[tuple[float, float]]) -> Points:
    by_x = by_key(sorted(pairs), lambda pair: pair[0])
    return {x: statistics.mean([y for _, y in alike]) for x, alike in by_x.items()}
