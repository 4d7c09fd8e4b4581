"""What a run changed in its data, by episode and step."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from rdt.corrections import RECORD_FILE, CorrectionRecord, ElementRecord
from rdt.errors import InputError
from workbench.runner.corrections import (
    Change,
    Tally,
    changes,
    episode_part,
    load_corrections,
    tallies,
    verdict_masks,
)
from workbench.store import Run
from workbench.tui.dialogs import Pick
from workbench.tui.jobs import Job
from workbench.tui.page import Page
from workbench.tui.runs.columns import short_name
from workbench.tui.widgets.charts import Charts
from workbench.tui.widgets.panes import Pane, TabbedPane
from workbench.tui.widgets.plot import Plot, Series
from workbench.tui.widgets.table import Column, Table
from workbench.tui.widgets.text import MISSING, dotted, muted, number, paragraphs, plain

FILTERS = {"All": None, "Changed": "changed", "False alarms": "false-alarm", "Misses": "miss"}
COLOURS = {"changed": "$series-0", "hit": "$success", "false-alarm": "$error", "miss": "$warning"}
NO_RUN = (
    "No run has corrected anything yet.\n"
    "Press 1, choose rdt-auto or rdt and a corruption, and come back after its first checkpoint."
)


@dataclass(frozen=True, eq=False)
class Loaded:
    version: tuple[int, int]  # the run's id, and when its record was written
    record: CorrectionRecord
    tallies: dict[str, list[Tally]]  # by element


class CorrectionsPage(Page):
    TITLE = "Corrections"
    HELP = """
        What the run under the Runs page's cursor rewrote in its data, as of its last checkpoint.
        Your dataset's file is never touched.

        Where the corruption was the workbench's own, the clean values are known. Then a hit is a
        corrupt value that was rewritten, a false alarm is a clean one that was, and a miss is a
        corrupt one that was left. Episodes are numbered within the run's sub-sample.
    """
    AUTO_FOCUS = "#episodes Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "other_run", "Other run", tooltip="Choose another run"),
        Binding("e", "element", "Element", tooltip="Next element"),
        Binding("c", "column", "Column", tooltip="Next column; then each step's worst again"),
        Binding("right_square_bracket", "filter(1)", "Show", tooltip="Next kind of step to list"),
        Binding("left_square_bracket", "filter(-1)", "Previous kind of step to list", show=False),
        Binding("z", "zoom", "Zoom", tooltip="Plot the whole episode, or the steps nearby"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.heading = Static(id="heading")
        self.episodes: Table[Tally] = Table()
        self.elements = TabbedPane(self.episodes, views=["Episodes"], id="episodes")
        self.charts = Charts()
        self.charts.can_focus = False
        self.steps: Table[Change] = Table()
        self.filters = TabbedPane(self.steps, views=list(FILTERS), id="steps")
        self.reason = Static(id="reason")
        self._loaded: Loaded | None = None
        self._name = ""
        self._turn = 0  # 0 shows each step's worst column, and n shows column n - 1
        self._whole = False
        self._job = Job(self)

    def body(self) -> ComposeResult:
        yield from (self.heading, self.reason)
        with Horizontal(id="browser"):
            yield self.elements
            yield Vertical(Pane(self.charts), self.filters)

    def _correcting(self) -> list[Run]:
        return [run for run in reversed(self.workbench.runs.values()) if run.corrections]

    def update_page(self) -> None:
        self._job.start(self._read, self._show, self._explain)

    def _read(self) -> tuple[Run, Loaded]:
        def version(run: Run) -> tuple[int, int]:
            path = self.store.folder(run.id) / RECORD_FILE
            return run.id, path.stat().st_mtime_ns if path.exists() else 0

        run = self.workbench.runs.get(self.workbench.current or 0)
        if not (run and run.corrections):
            others = [one for one in self.workbench.selection() if one.corrections]
            others += self._correcting()
            run = next((one for one in others if version(one)[1]), next(iter(others), None))
        if run is None:
            raise InputError(NO_RUN)
        if (loaded := self._loaded) and loaded.version == version(run):
            return run, loaded
        written, record = version(run), load_corrections(self.store, run)
        return run, Loaded(written, record, {e: tallies(record, e) for e in record.elements})

    def _explain(self, message: str) -> None:
        self._loaded = None
        self.add_class("-empty")
        self.reason.update(paragraphs(message))
        self.refresh_bindings()

    def _show(self, found: tuple[Run, Loaded]) -> None:
        run, loaded = found
        name, self._name = self._name, short_name(run)
        if loaded is self._loaded and name == self._name:
            return
        other = not self._loaded or self._loaded.version[0] != run.id
        self._loaded = loaded
        self.remove_class("-empty")
        self.elements.offer(list(loaded.tallies))
        if other:
            busiest = max(loaded.tallies, key=lambda e: sum(t.changed for t in loaded.tallies[e]))
            self.elements.switch(busiest)
        if self.focused is None:
            self.episodes.focus()
        self._list_episodes()

    @on(TabbedPane.Switched)
    def _list_episodes(self) -> None:
        if not self._loaded:
            return
        element = self.elements.view
        rows = self._loaded.tallies[element]
        known = rows[0].misses is not None

        def tally(title: str, name: str, verdict: str) -> Column[Tally]:
            total = sum(getattr(row, name) or 0 for row in rows)
            totals.append(plain(f"{total:,} {name.replace('_', ' ')}", COLOURS[verdict]))
            return Column(title, lambda row: _amount(getattr(row, name), verdict), 5, right=True)

        totals: list[Content] = []
        columns = [
            Column[Tally]("#", lambda row: str(row.episode), len(str(len(rows))), right=True),
            tally("edits", "changed", "changed"),
        ]
        if known:
            columns += [
                tally("false", "false_alarms", "false-alarm"),
                tally("miss", "misses", "miss"),
            ]
        self.episodes.show(rows, columns)
        name = plain(self._name, "bold")
        self.heading.update(dotted(name, *totals, muted(f"update {self._loaded.record.step:,}")))
        self.filters.offer(list(FILTERS) if known else ["Changed"])
        self.refresh_bindings()
        self._list_steps()

    @on(Table.Moved, "#episodes Table")
    def _list_steps(self) -> None:
        if not (self._loaded and self.episodes.current):
            return
        record, episode = self._loaded.record, self.episodes.current.episode

        def values(name: str) -> Column[Change]:
            return Column(
                name,
                lambda row: self._value(row, name),
                9 if name == "corrected" else 8,
                right=True,
            )

        columns = [
            Column[Change]("step", lambda row: str(row.step), 4, right=True),
            Column[Change]("", lambda row: plain(row.verdict, COLOURS[row.verdict]), 11),
            *map(values, ("given", "corrected")),
        ]
        rows = changes(record, self.elements.view, episode, FILTERS[self.filters.view])
        if self.episodes.current.misses is not None:
            columns.append(values("clean"))
        if rows and isinstance(rows[0].given, list):
            columns.append(
                Column("column", lambda row: self._label(self._column(row)), 6, grow=True)
            )
        self.steps.show(rows, columns, cursor=0)
        self._plot()

    def _column(self, change: Change | None) -> int:
        assert self._loaded
        parts = {str(name): part for name, part in self._loaded.record.elements.items()}
        turn = self._turn % (parts[self.elements.view].given[0].size + 1)
        return turn - 1 if turn else next(iter(change.columns() if change else ()), 0)

    def _label(self, column: int) -> str:
        assert self._loaded
        return self._loaded.record.column_name(self.elements.view, column)

    def _value(self, change: Change, name: str) -> str:
        value = getattr(change, name)
        return number(value[self._column(change)] if isinstance(value, list) else value, 4)

    @on(Table.Moved, "#steps Table")
    def _plot(self) -> None:
        if self._loaded and self.episodes.current:
            element, episode = self.elements.view, self.episodes.current.episode
            part = episode_part(self._loaded.record, element, episode)
            step = self.steps.current.step if self.steps.current else None
            span = len(part.changed) if self._whole else max(self.app.size.width - 40, 20)
            column = self._column(self.steps.current) if part.given.ndim > 1 else None
            title = f"episode {episode}, {element}"
            title += "" if column is None else f" {self._label(column)}"
            self.charts.show([_episode_plot(title, part, column, step, span)])

    @on(Table.Chosen, "#episodes Table")
    def _enter(self) -> None:
        self.steps.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("element", "column", "filter", "zoom"):
            return True
        if not self._loaded:
            return False
        parts = {str(name): part for name, part in self._loaded.record.elements.items()}
        several = {"element": len(parts) > 1, "column": parts[self.elements.view].given.ndim > 1}
        return several.get(action, True)

    def action_other_run(self) -> None:
        def chosen(name: str) -> None:
            self.workbench.current = runs[name].id
            self.update_page()

        runs = {f"#{run.id} {run.label}": run for run in self._correcting()}
        self.ask(Pick("Corrections of", {name: run.status for name, run in runs.items()}), chosen)

    def action_element(self) -> None:
        self.elements.step(1)

    def action_filter(self, step: int) -> None:
        self.filters.step(step)

    def action_column(self) -> None:
        self._turn += 1
        self.steps.redraw()
        self._plot()

    def action_zoom(self) -> None:
        self._whole = not self._whole
        self._plot()


def _amount(value: int | None, verdict: str) -> Content:
    return (
        plain(f"{value:,}", COLOURS[verdict]) if value else muted(MISSING if value is None else 0)
    )


def _episode_plot(
    title: str, part: ElementRecord, column: int | None, step: int | None, span: int
) -> Plot:
    """`span` steps around `step`. The line is the clean values if they are known."""
    steps = np.arange(len(part.changed))
    first = max(min((step or 0) - span // 2, len(steps) - span), 0)
    near = (steps >= first) & (steps < first + span)

    def points(values: Any, mask: Any, colour: str, label: str, marker: str = "") -> Series:
        values = values if column is None else values[:, column]
        return Series(steps[mask & near], values[mask & near], colour, label, not marker, marker)

    if part.clean is None:
        series = [points(part.given, near, "$series-7", "given")]
    else:
        series = [
            points(part.clean, near, "$series-7", "clean"),
            points(part.given, part.changed, "$series-3", "given", "×"),
        ]
    for verdict, mask in verdict_masks(part).items():
        label = "corrected" if verdict in ("hit", "changed") else verdict.replace("-", " ")
        marker = "×" if verdict == "miss" else "●"
        series.append(points(part.corrected, mask, COLOURS[verdict], label, marker))
    return Plot(title, series, highlight=step)
