"""Runs grouped over seeds, as tables and figures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from workbench.analysis.axes import DERIVED
from workbench.analysis.exhibits import Exhibit, Table
from workbench.analysis.grouping import group_runs
from workbench.analysis.groups import Group
from workbench.analysis.labels import methods
from workbench.analysis.scores import Layout
from workbench.analysis.settings import varied_settings
from workbench.analysis.views import Comparison, View
from workbench.analysis.writing import write_comparison
from workbench.store import Filter, Run
from workbench.tui.dialogs import Pick
from workbench.tui.exhibit import ExhibitView, least_width
from workbench.tui.jobs import Job, run_command
from workbench.tui.page import Page
from workbench.tui.search import SearchBar
from workbench.tui.widgets.panes import TabbedPane
from workbench.tui.widgets.text import dotted, muted, plain
from workbench.wording import counted

# Each view: its kind, as `workbench compare --show` names it, and what it says when it is empty.
VIEWS = {
    "Scores": ("table", "Scores appear when a run has finished."),
    "IQM": ("aggregates", "These statistics need finished runs that have scores."),
    "Curves": ("curves", "Learning curves appear when a run has finished."),
    "Against": ("against", "Run a grid over a setting, such as rate 0.1, 0.3, 0.5, to see this."),
    "Test time": ("perturbation", "On the Runs page, press p to evaluate under perturbation."),
    "Settings": ("settings", "These runs differ in nothing but method, corruption and seed."),
    "Splits": ("success", "Success by split appears when a Four Rooms run has finished."),
    "Steps": ("steps", "Steps against the optimum appear when a run has solved a task."),
}
FOUR_ROOMS_VIEWS = ("Splits", "Steps")
NO_RUNS = "No runs to compare. Press 1 to start some, or / to change the filter."
LAYOUTS = ("auto", "wide", "long", "averages")
SPECIFIC_TO = {"published": "Scores", "layout": "Scores", "baseline": "IQM", "setting": "Against"}

Grouped = tuple[Sequence[Run], Sequence[Group]]


class ComparePage(Page):
    TITLE = "Compare"
    HELP = """
        Compares the runs selected on the Runs page or, with none selected, all that pass the
        filter. Only runs that differ in nothing but their seeds are pooled. Failed and
        unfinished runs are counted beside a group, and never averaged into it.

        Scores are those of the final checkpoint. IQM gives each method's interquartile mean, and
        the probability that it improves on a baseline, by stratified bootstrap. Against plots
        scores against the corruption's rate or scale, or any other setting that varies. Test time
        shows evaluations under perturbation. Four Rooms runs add Splits and Steps.
    """
    AUTO_FOCUS = "Charts"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right_square_bracket", "view(1)", "View", tooltip="Next view"),
        Binding("left_square_bracket", "view(-1)", "Previous view", show=False),
        Binding("slash", "search", "Filter", tooltip="Filter the runs"),
        Binding("a", "all", "All runs", tooltip="Compare all runs, not just those selected"),
        Binding("p", "published", "Published", tooltip="Show or hide the paper's scores"),
        Binding("l", "layout", "Layout", tooltip="Wide, long, or averaged over datasets"),
        Binding("b", "baseline", "Baseline", tooltip="Choose the method to improve on"),
        Binding("x", "setting", "Setting", tooltip="Choose the setting on the x axis"),
        Binding("w", "write", "Write", tooltip="Write the table or an HTML report to a file"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.search = SearchBar(self)
        self.exhibit = ExhibitView()
        self.pane = TabbedPane(self.exhibit, views=list(VIEWS))
        self._published = False
        self._layout = LAYOUTS[0]
        self._baseline: str | None = None
        self._setting = ""
        self._runs: Sequence[Run] = ()
        self._groups: Sequence[Group] = ()
        self._grouped_for: object = None
        self._latest: Grouped = (), ()  # the grouping thread's own
        self._grouping, self._drawing = Job(self), Job(self)

    def body(self) -> ComposeResult:
        yield from (self.search, self.pane)

    def update_page(self) -> None:
        self._grouping.start(self._group, self._grouped)

    def _study(self) -> str | None:
        """The one study that the filter names, whose labels then apply."""
        named = Filter.parse(self.workbench.search).study
        return named[0] if len(named) == 1 and named[0] in self.store.study_names() else None

    def _group(self) -> Grouped:
        selected = {run.id for run in self.workbench.selection()}
        runs = [run for run in self.workbench.found() if not selected or run.id in selected]
        # A live run changes every second, but counts for nothing here until it ends.
        wanted = self._study(), [(run.id, run.status if run.live else run.revision) for run in runs]
        if wanted != self._grouped_for:
            self._latest = runs, group_runs(self.store, runs, wanted[0])
            self._grouped_for = wanted
        return self._latest

    def _grouped(self, result: Grouped) -> None:
        changed = result[1] is not self._groups
        self._runs, self._groups = result
        noun = "selected run" if self.workbench.selection() else "run"
        self.search.show(
            dotted(
                plain(counted(len(self._runs), noun)), muted(counted(len(self._groups), "group"))
            )
        )
        if changed:
            rooms = any(run.family == "four-rooms" for run in self._runs)
            self.pane.offer([view for view in VIEWS if rooms or view not in FOUR_ROOMS_VIEWS])
            self._draw()

    def _draw(self) -> None:
        (kind, placeholder), groups = VIEWS[self.pane.view], self._groups

        room = self.size.width - self.pane.styles.gutter.width

        def make() -> Exhibit | None:
            if not groups or not (view := self._view(kind, groups)):
                return None
            comparison = self._comparison(groups)
            made = comparison.exhibit(view)
            free = (kind, self._layout) == ("table", "auto")
            if free and isinstance(made, Table) and least_width(made) > room:
                return replace(comparison, layout="long").exhibit(view)
            return made

        self._drawing.start(
            make,
            lambda made: self.exhibit.show(made, placeholder if groups else NO_RUNS),
            lambda message: self.exhibit.show(None, message),
        )
        self.refresh_bindings()

    def _view(self, kind: str, groups: Sequence[Group]) -> View | None:
        if kind == "against":
            varied = _axes(groups)
            wanted = (self._setting, "rate", "scale", *varied)
            return next((View(kind, setting) for setting in wanted if setting in varied), None)
        return View("averages" if (kind, self._layout) == ("table", "averages") else kind)

    def _comparison(self, groups: Sequence[Group]) -> Comparison:
        return Comparison(
            self.store,
            groups,
            published=self._published,
            baseline=self._baseline if self._baseline in methods(groups) else None,
            layout=cast(Layout, self._layout),
        )

    def on_tabbed_pane_switched(self) -> None:
        self._draw()

    def on_resize(self) -> None:
        if self._groups:
            self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "all":
            return bool(self.workbench.selection())
        if action in SPECIFIC_TO or action == "write":
            return bool(self._groups) and SPECIFIC_TO.get(action) in (None, self.pane.view)
        return True

    def action_view(self, step: int) -> None:
        self.pane.step(step)

    def action_search(self) -> None:
        self.minimize()
        self.search.box.focus()

    def action_all(self) -> None:
        self.workbench.selected = []
        self.refresh_bindings()
        self.update_page()

    def action_published(self) -> None:
        self._published = not self._published
        self._draw()

    def action_layout(self) -> None:
        self._layout = LAYOUTS[(LAYOUTS.index(self._layout) + 1) % len(LAYOUTS)]
        self._draw()

    def action_baseline(self) -> None:
        def chosen(method: str) -> None:
            self._baseline = method
            self._draw()

        self.ask(Pick("Baseline", dict.fromkeys(methods(self._groups), "")), chosen)

    def action_setting(self) -> None:
        def chosen(setting: str) -> None:
            self._setting = setting
            self._draw()

        self.do(
            lambda: _axes(self._groups),
            lambda varied: self.ask(Pick("Scores against", dict.fromkeys(varied, "")), chosen),
        )

    def action_write(self) -> None:
        def write(path: Path, force: bool) -> None:
            if path.suffix.lower() != ".html":
                view = self._view(VIEWS[self.pane.view][0], self._groups)
                views = [view] if view else []
                write_comparison(self._comparison(self._groups), path, views, force=force)
                return
            study = self._study()
            options = [f"--out={path}", *["--force"] * force, *[f"--study={study}"] * bool(study)]
            options += ["--published"] * self._published
            run_command(self.store.home, "report", *(str(run.id) for run in self._runs), *options)

        hint = "End it in .html for a report with figures, or .csv, .md or .tex for this view."
        self.save("Write the comparison", hint, "report.html", write)


def _axes(groups: Sequence[Group]) -> list[str]:
    """What scores can be drawn against."""
    derived = [
        name
        for name, axis in DERIVED.items()
        if len({axis.value(group) for group in groups if axis.applies(group)}) > 1
    ]
    return list(dict.fromkeys(varied_settings(groups) + derived))
