"""The searches of `workbench tune`: their trials, progress, and which settings mattered."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from workbench.analysis.exhibits import Exhibit
from workbench.analysis.importance import (
    effects_figure,
    importance_figure,
    progress_figure,
    trial_table,
)
from workbench.store.searches import Search, searches
from workbench.tui.exhibit import ExhibitView
from workbench.tui.jobs import Job
from workbench.tui.page import Page
from workbench.tui.widgets.panes import Pane, TabbedPane
from workbench.tui.widgets.table import Column, Table

# Each view: the function that makes it, and what it says when that gives nothing.
VIEWS: dict[str, tuple[Callable[[Search], Exhibit], str]] = {
    "Trials": (trial_table, "No trial has begun."),
    "Importance": (importance_figure, "Importance appears once several trials have ended."),
    "Progress": (progress_figure, "Progress appears when a trial has ended."),
    "Effects": (effects_figure, "The effect of each setting appears when a trial has ended."),
}
NO_SEARCHES = "No searches yet. Start one from a shell, with: workbench tune STUDY"


class TuningPage(Page):
    TITLE = "Tuning"
    HELP = """
        Follows the Bayesian searches that `workbench tune STUDY` runs. A trial is one choice of
        settings, run with several seeds; its runs are on the Runs page like any others.

        Importance is each setting's share of the variation in results. The seed is listed too: a
        setting that ranks below it cannot be told from luck.
    """
    AUTO_FOCUS = "#searches Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right_square_bracket", "view(1)", "View", tooltip="Next view"),
        Binding("left_square_bracket", "view(-1)", "Previous view", show=False),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.searches: Table[Search] = Table()
        self.listing = Pane(self.searches, title="Searches", id="searches")
        self.exhibit = ExhibitView()
        self.pane = TabbedPane(self.exhibit, views=list(VIEWS))
        self._revision: int | None = None
        self._reading, self._drawing = Job(self), Job(self)

    def body(self) -> ComposeResult:
        yield from (self.listing, self.pane)

    def update_page(self) -> None:
        self._reading.start(lambda: searches(self.store), self._list)

    def tick(self) -> None:
        """A trial may end, or importance arrive, with no change to any run."""
        if self._revision != self.workbench.revision:
            self._revision = self.workbench.revision
            self.update_page()

    def _list(self, found: Sequence[Search]) -> None:
        self.listing.display = bool(found)
        self.listing.styles.height = len(found) + 3
        columns: list[Column[Search]] = [
            Column("name", lambda search: search.study),
            Column("trials", lambda search: str(len(search.trials)), right=True),
        ]
        self.searches.show(found, columns)
        self._draw()

    @on(Table.Moved, "#searches Table")
    @on(TabbedPane.Switched)
    def _draw(self) -> None:
        search, (maker, placeholder) = self.searches.current, VIEWS[self.pane.view]
        self._drawing.start(
            lambda: maker(search) if search else None,
            lambda made: self.exhibit.show(made, placeholder if search else NO_SEARCHES),
        )

    def action_view(self, step: int) -> None:
        self.pane.step(step)
