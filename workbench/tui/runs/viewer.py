"""The lower pane of the Runs page: charts, details, log and replay."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from workbench import runner
from workbench.store import Run, Store
from workbench.tui.jobs import Job
from workbench.tui.runs.columns import curves_version, short_name
from workbench.tui.runs.details import details, waiting
from workbench.tui.runs.replay import ReplayView, read_attempts
from workbench.tui.widgets.charts import Charts
from workbench.tui.widgets.panes import TabbedPane
from workbench.tui.widgets.text import muted, paragraphs

if TYPE_CHECKING:
    from workbench.tui.runs.curves import Curves

VIEWS = ("Charts", "Details", "Log")
LOG_LINES = 300
NOTHING = "No run passes the filter. Press / to change it."


class Viewer(TabbedPane):
    def __init__(self, store: Store) -> None:
        self.charts = Charts()
        self.text = Static()
        self.scroller = VerticalScroll(self.text, can_maximize=False)
        self.replay = ReplayView()
        self.scroller.display = self.replay.display = False
        super().__init__(self.charts, self.scroller, self.replay, views=VIEWS, id="viewer")
        self._store = store
        self._started = False
        self._job = Job(self)
        self._run: Run | None = None
        self._overlay: Sequence[tuple[Run, str]] = ()
        self._shown: object = None

    @cached_property
    def _curves(self) -> Curves:
        from workbench.tui.runs.curves import Curves  # so that the first frame needs no numpy

        return Curves(self._store)

    def on_mount(self) -> None:
        self.call_after_refresh(self._start)

    def _start(self) -> None:
        self._started = True
        self._read()

    def show(self, run: Run | None, overlay: Sequence[tuple[Run, str]]) -> None:
        """`overlay` holds the runs to chart, each with its colour."""
        self.caption(foot=muted(short_name(run) if run else ""))
        self._run, self._overlay = run, overlay
        self.offer([*VIEWS, *["Replay"] * bool(run and run.family == "four-rooms")])
        self._read()

    def tick(self) -> None:
        """A log grows with no change to the database."""
        if self.view == "Log" and self._run and self._run.live:
            self._shown = None
            self._read()

    def _read(self) -> None:
        run, overlay, store = self._run, self._overlay, self._store
        if not self._started:
            return
        if run is None:
            self._shown = None
            self._job.start(tuple, lambda _: self._clear())  # after any reading under way
            return
        charted = [(short_name(one), curves_version(one), colour) for one, colour in overlay]
        wanted = (
            {
                "Charts": (run.id, charted, waiting(run).plain),
                "Replay": (run.id, run.evaluated_step),
            }.get(self.view, (run.id, run.revision)),
            self.view,
        )
        if wanted == self._shown:
            return
        self._shown = wanted
        width = self.size.width - 1
        match self.view:
            case "Charts":
                self._job.start(
                    lambda: self._curves.plots(overlay, run.id),
                    lambda plots: self.charts.show(plots, waiting(run)),
                )
            case "Details":
                self._job.start(lambda: details(store, run, width), self._write)
            case "Replay":
                self._job.start(lambda: read_attempts(store, run), self.replay.show)
            case "Log":
                self._job.start(
                    lambda: paragraphs(runner.log_tail(store, run.id, LOG_LINES)), self._write
                )

    def _clear(self) -> None:
        self.charts.show([], NOTHING)
        self._write(muted(NOTHING))

    def _write(self, text: Content) -> None:
        text = text or muted("The log is empty.")
        if text != self.text.content:
            self.text.update(text)

    def _body(self) -> Widget:
        bodies: dict[str, Widget] = {"Charts": self.charts, "Replay": self.replay}
        return bodies.get(self.view, self.scroller)

    def enter(self) -> None:
        (self.replay.table if self.view == "Replay" else self._body()).focus()

    def on_tabbed_pane_switched(self) -> None:
        focused = self.has_focus_within
        for child in self.children:
            child.display = child is self._body()
        self.text.update("")
        self.scroller.anchor(self.view == "Log")
        if self.view != "Log":
            self.scroller.scroll_home(animate=False)
        if focused:
            self.enter()
        self._read()

    def on_resize(self) -> None:
        if self.view == "Details":
            self._shown = None
            self._read()
