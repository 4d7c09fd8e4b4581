"""Every table and figure by name, as `--show` and a study's `[report]` ask for them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

from rdt.errors import InputError, unknown
from workbench.analysis import charts, importance, provenance, splits
from workbench.analysis.aggregates import aggregate_table
from workbench.analysis.audits import audit_table
from workbench.analysis.averages import average_bars, average_table
from workbench.analysis.exhibits import Exhibit, Figure
from workbench.analysis.grouping import group_runs, trial_runs
from workbench.analysis.groups import Group, distinct
from workbench.analysis.labels import labelled
from workbench.analysis.scores import Layout, score_table
from workbench.analysis.settings import settings_table
from workbench.analysis.timing import time_table
from workbench.store import Filter, Run, Store
from workbench.store.searches import Search, searches


@dataclass(frozen=True)
class View:
    """One `[[report.figure]]` of a study."""

    kind: str
    x: str = ""  # the setting, for "against"
    title: str = ""
    labels: Sequence[str] = ()  # only the runs that the study labels so, in this order
    where: Sequence[str] = ()  # only the runs with each KEY=VALUE

    @classmethod
    def parse(cls, given: Any) -> Self:
        if not isinstance(given, dict) or "kind" not in given:
            raise InputError('Each [[report.figure]] needs a kind, as in kind = "bars".')
        _check(given, {each.name: list if each.default == () else str for each in fields(cls)})
        if given["kind"] not in KINDS:
            raise unknown("table or figure", given["kind"], KINDS)
        if (given["kind"] == "against") != ("x" in given):
            raise InputError('"against", and it alone, takes a setting: x = "rate", or --against.')
        Filter(where=given.get("where", ())).check()
        return cls(**given)


@dataclass(frozen=True)
class Outline:
    """What a study says of its report."""

    title: str = ""
    description: str = ""
    published: bool = False
    views: Sequence[View] = ()

    @classmethod
    def parse(cls, metadata: Mapping[str, Any]) -> Self:
        report = metadata.get("report", {})
        _check(report, {"title": str, "published": bool, "figure": list})
        return cls(
            report.get("title", metadata.get("title", "")),
            metadata.get("description", ""),
            report.get("published", False),
            [View.parse(each) for each in report.get("figure", [])],
        )


def _check(table: Mapping[str, Any], kinds: Mapping[str, type]) -> None:
    for key, value in table.items():
        if key not in kinds:
            raise unknown("[report] key", key, kinds)
        texts = key == "figure" or not isinstance(value, list) or all(type(v) is str for v in value)
        if not (isinstance(value, kinds[key]) and texts):
            wanted = {str: "text", bool: "true or false", list: "a list of texts"}[kinds[key]]
            raise InputError(f"In [report], {key} must be {wanted}, not {value!r}.")


@dataclass(frozen=True)
class Comparison:
    """Groups, and the choices that apply to all of their tables and figures."""

    store: Store
    groups: Sequence[Group]
    study: str | None = None
    published: bool = False
    baseline: str | None = None
    layout: Layout = "auto"
    best: bool = True

    @cached_property
    def outline(self) -> Outline:
        return Outline.parse(self.store.study(self.study).metadata) if self.study else Outline()

    @cached_property
    def search(self) -> Search | None:
        """The study's latest search, if it was tuned."""
        return next(iter(searches(self.store, self.study)), None) if self.study else None

    def beyond_trials(self) -> Self:
        """The study's other runs, which test a search's winner on fresh seeds."""
        tried = trial_runs(self.store, self.study)
        runs = (run for group in distinct(self.groups) for run in group.all_runs)
        fresh = [run for run in runs if run.id not in tried]
        return replace(self, groups=group_runs(self.store, fresh, self.study))

    def exhibit(self, view: View) -> Exhibit:
        narrowed = self
        if view.labels or view.where:
            kept = [
                group
                for group in self.groups
                if (not view.labels or group.study_label in view.labels)
                and Filter(where=view.where).apply([group.sample])
            ]
            narrowed = replace(self, groups=labelled(kept))
        exhibit = KINDS[view.kind](narrowed, view)
        if view.labels and isinstance(exhibit, Figure):
            order = {
                group.method: view.labels.index(group.study_label) for group in narrowed.groups
            }
            exhibit = _reordered(exhibit, order)
        return replace(exhibit, title=view.title or exhibit.title)


def compare_runs(
    store: Store,
    runs: Iterable[Run],
    study: str | None = None,
    published: bool | None = None,
    **choices: Any,
) -> Comparison:
    """Unless `published` is given, the study decides. `choices` are Comparison's other fields."""
    comparison = Comparison(store, group_runs(store, runs, study), study, **choices)
    wanted = comparison.outline.published if published is None else published
    return replace(comparison, published=wanted)


def _reordered(figure: Figure, order: Mapping[str, int]) -> Figure:
    panels = [
        replace(panel, series=sorted(panel.series, key=lambda each: order.get(each.label, 0)))
        for panel in figure.panels
    ]
    return replace(figure, panels=panels)


def _of_search(make: Callable[[Search], Exhibit]) -> Callable[[Comparison, View], Exhibit]:
    return lambda c, _: make(c.search or Search(0, c.study or "no search", {}, None, []))


KINDS: dict[str, Callable[[Comparison, View], Exhibit]] = {
    "table": lambda c, _: score_table(c.groups, c.published, c.layout, c.best),
    "averages": lambda c, _: average_table(c.groups, c.published),
    "aggregates": lambda c, _: aggregate_table(c.groups, c.baseline),
    "settings": lambda c, _: settings_table(c.groups),
    "time": lambda c, _: time_table(c.store, c.groups, c.published),
    "audit": lambda c, _: audit_table(c.groups),
    "runs": lambda c, _: provenance.run_table(c.groups),
    "bars": lambda c, _: charts.bars(c.groups),
    "average-bars": lambda c, _: average_bars(c.groups),
    "curves": lambda c, _: charts.learning_curves(c.store, c.groups),
    "against": lambda c, view: splits.against_by_split(c.store, c.groups, view.x),
    "perturbation": lambda c, _: charts.perturbation(c.store, c.groups),
    "success": lambda c, _: splits.split_table(c.store, c.groups),
    "splits": lambda c, _: splits.success_by_split(c.store, c.groups),
    "gap": lambda c, _: splits.generalisation_gap(c.store, c.groups),
    "steps": lambda c, _: splits.steps_against_optimum(c.store, c.groups),
    "tasks": lambda c, _: splits.steps_by_task(c.store, c.groups),
    "trials": _of_search(importance.trial_table),
    "importance": _of_search(importance.importance_figure),
    "progress": _of_search(importance.progress_figure),
    "effects": _of_search(importance.effects_figure),
}
SEARCH_VIEWS = tuple(map(View, ("importance", "progress", "effects", "trials")))


def followed_by(views: Sequence[View], others: Iterable[View]) -> list[View]:
    """`views`, and then those of `others` that they do not cover."""
    covered = {(view.kind, view.x) for view in views}
    return [*views, *(view for view in others if (view.kind, view.x) not in covered)]
