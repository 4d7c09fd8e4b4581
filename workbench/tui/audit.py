"""Audit a dataset, browse what is wrong with it, and save a repaired copy."""

import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from rdt.auditing import Findings, load_findings
from rdt.auditing.findings import ColumnFaults, EpisodeFaults
from rdt.auditing.summary import write_flags
from rdt.datasets import Trajectories, list_datasets, load_dataset, locate, save_repaired
from rdt.datasets.repaired import require_elsewhere
from rdt.datasets.trajectories import unusable
from rdt.files import check_output
from rdt.spec import Element
from workbench.tui.dialogs import Ask, Pick
from workbench.tui.jobs import Job, run_command
from workbench.tui.page import Page
from workbench.tui.widgets.charts import Charts
from workbench.tui.widgets.panes import Pane, TabbedPane
from workbench.tui.widgets.plot import Plot, Series
from workbench.tui.widgets.table import Column, Table
from workbench.tui.widgets.text import dotted, duration, muted, number, paragraphs, plain
from workbench.wording import counted

WELCOME = (
    "Press o to audit a dataset or a log of your own.\n"
    "It needs no simulator, clean data or settings, and your file is never changed."
)
MAPPING_HINT = (
    "Needed only where the columns have no conventional names. For example: "
    "state=x,y,v*; action=torque; reward=profit; episode=trial"
)
MOST_LISTED = 10_000  # episodes, and cells


@dataclass(frozen=True, eq=False)
class Audited:
    dataset: str
    columns: str
    findings: Findings
    episodes: list[EpisodeFaults]
    faulty_columns: list[ColumnFaults]


@dataclass(frozen=True)
class Fault:
    """One cell."""

    row: int
    element: Element
    column: int


class AuditPage(Page):
    TITLE = "Audit"
    HELP = """
        Finds the corrupt states, actions and rewards in any dataset, as `workbench data audit`
        does. The rates are estimates, which count corruption too faint to flag.

        At the left are the episodes or the columns with faults, worst first. Each lists its cells
        at fault. The score is the log odds that the step's element is corrupt.
    """
    AUTO_FOCUS = "#worst Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "open", "Open", tooltip="Choose a dataset, and audit it"),
        Binding("c", "map", "Columns", tooltip="Say which columns hold what, and audit again"),
        Binding("right_square_bracket", "view(1)", "View", tooltip="List episodes, or columns"),
        Binding("left_square_bracket", "view(-1)", "Previous view", show=False),
        Binding("s", "save", "Save repaired", tooltip="Write a repaired copy"),
        Binding("f", "flags", "Save flags", tooltip="Write every score and flag as CSV"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.heading, self.reason = Static(id="heading"), Static(paragraphs(WELCOME), id="reason")
        self.worst: Table[Any] = Table()
        self.views = TabbedPane(self.worst, views=["Episodes", "Columns"], id="worst")
        self.charts = Charts()
        self.charts.can_focus = False
        self.faults: Table[Fault] = Table()
        self.listing = Pane(self.faults, title="Cells at fault", id="steps")
        self._dataset = self._columns = ""
        self._audited: Audited | None = None
        self._began = 0.0
        self._job = Job(self)
        self.add_class("-empty")

    def body(self) -> ComposeResult:
        yield from (self.heading, self.reason)
        with Horizontal(id="browser"):
            yield self.views
            yield Vertical(Pane(self.charts), self.listing)

    def action_open(self) -> None:
        def chosen(dataset: str) -> None:
            self._dataset, self._columns = dataset, ""
            self._start()

        self.do(_datasets, lambda known: self.ask(Pick("Audit", known, free=True), chosen))

    def action_map(self) -> None:
        def mapped(answers: list[str]) -> None:
            self._columns = answers[0]
            self._start()

        self.ask(Ask("Which columns hold what?", {"Columns": self._columns}, MAPPING_HINT), mapped)

    def _start(self) -> None:
        dataset, columns, self._began = self._dataset, self._columns, time.monotonic()
        self._job.start(lambda: _audit(self.store.home, dataset, columns), self._show, self._refuse)
        self.tick()

    def tick(self) -> None:
        if self._began:
            self._explain(f"Auditing {self._dataset}… {duration(time.monotonic() - self._began)}")

    def _refuse(self, message: str) -> None:
        self._began = 0
        self._explain(f"{message}\n\nPress c to map its columns, or o for another dataset.")

    def _explain(self, message: str) -> None:
        self._audited = None
        self.add_class("-empty")
        self.reason.update(paragraphs(message.removeprefix("Error: ")))
        self.refresh_bindings()

    def _show(self, audited: Audited) -> None:
        self._audited, self._began = audited, 0
        findings, data = audited.findings, audited.findings.given
        sizes = muted(counted(data.steps, "step")), muted(counted(data.episodes, "episode"))
        rates = (
            plain(f"{element}s {rate:.1%}", "$warning" if findings.flags[element].any() else "")
            for element, rate in findings.rates.items()
        )
        lines = dotted(plain(data.name, "bold"), *sizes), muted("corrupt: ") + dotted(*rates)
        self.heading.update(Content("\n").join(lines))
        self.remove_class("-empty")
        self.worst.focus()
        self.refresh_bindings()
        self._list_worst()

    @on(TabbedPane.Switched)
    def _list_worst(self) -> None:
        if not (audited := self._audited):
            return
        share = Column[Any]("flagged", lambda each: f"{each.share:.1%}", 7, right=True)
        if self.views.view == "Episodes":
            named = Column[Any]("episode", lambda each: each.name, 8, grow=True)
            self.worst.show(audited.episodes, [named, share], cursor=0)
        else:
            named = Column[Any]("column", self._label, 8, grow=True)
            self.worst.show(audited.faulty_columns, [named, share], cursor=0)
        self._list_faults()

    def _label(self, cell: ColumnFaults | Fault) -> str:
        assert self._audited
        data = self._audited.findings.given
        name = data.column_name(cell.element, cell.column)
        lone = data.values(cell.element).ndim == 1
        return name if cell.element in data.names else cell.element + f" {name}" * (not lone)

    @on(Table.Moved, "#worst Table")
    def _list_faults(self) -> None:
        if not self._audited:
            return
        findings = self._audited.findings
        faults = _faults(findings, self.worst.current) if self.worst.current else []

        def value(title: str, data: Trajectories) -> Column[Fault]:
            return Column(title, lambda f: number(_values(data, f)[f.row], 4), 8, right=True)

        def place(fault: Fault) -> str:
            episode = _episode(findings, fault.row)
            return f"{findings.given.episode_name(episode)}:{fault.row - starts[episode]}"

        starts = findings.given.starts
        columns = [
            Column[Fault]("step", place, right=True),
            Column[Fault]("column", self._label, 8, grow=True),
            value("given", findings.given),
            value("repaired", findings.repaired),
            Column[Fault]("score", lambda f: number(findings.scores[f.element][f.row]), 5, True),
        ]
        self.faults.show(faults, columns, cursor=0)
        self.listing.caption(foot=f"the first {MOST_LISTED:,}" * (len(faults) == MOST_LISTED))
        self._plot()

    @on(Table.Moved, "#steps Table")
    def _plot(self) -> None:
        if self._audited and (fault := self.faults.current):
            span = max(self.app.size.width - 40, 20)
            self.charts.show([_around(self._audited.findings, fault, self._label(fault), span)])
        else:
            self.charts.show([], "Nothing is flagged.")

    @on(Table.Chosen, "#worst Table")
    def _enter(self) -> None:
        self.faults.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("view", "save", "flags"):
            return bool(self._audited)
        idle = not self._began
        return {"open": idle, "map": idle and bool(self._dataset)}.get(action, True)

    def action_view(self, step: int) -> None:
        self.views.step(step)

    def action_save(self) -> None:
        def write(path: Path, force: bool) -> None:
            repaired = audited.findings.repaired
            save_repaired(audited.dataset, repaired, path, columns=audited.columns, force=force)

        assert self._audited
        audited, source = self._audited, Path(self._audited.dataset)
        hint = "The extension picks the format. The dataset's own keeps all else in it."
        self.save(
            "Save a repaired copy", hint, f"{source.stem}-repaired{source.suffix or '.hdf5'}", write
        )

    def action_flags(self) -> None:
        def write(path: Path, force: bool) -> None:
            require_elsewhere(audited.dataset, path)
            check_output(path, force)
            write_flags(audited.findings, path)

        assert self._audited
        audited, hint = self._audited, "A line for each step and element."
        self.save("Save the flags", hint, f"{Path(audited.dataset).stem}-flags.csv", write)


def _datasets() -> dict[str, str]:
    return {one.name: one.summary for one in list_datasets() if one.local}


def _audit(home: Path, dataset: str, columns: str) -> Audited:
    """In another process, since seconds of arithmetic would hold up the keys."""
    dataset = locate(dataset)
    with TemporaryDirectory() as folder:
        saved = Path(folder, "findings")
        run_command(
            home, "data", "audit", dataset, f"--columns={columns}", f"--findings={saved}", "--json"
        )
        findings = load_findings(saved, load_dataset(dataset, columns=columns))
    worst = findings.worst_episodes(MOST_LISTED), findings.worst_columns(MOST_LISTED)
    return Audited(dataset, columns, findings, *worst)


def _faults(findings: Findings, part: EpisodeFaults | ColumnFaults) -> list[Fault]:
    if isinstance(part, ColumnFaults):
        rows = np.flatnonzero(findings.cells[part.element][:, part.column])[:MOST_LISTED]
        return [Fault(row, part.element, part.column) for row in rows.tolist()]
    first, end = findings.given.starts[part.episode : part.episode + 2].tolist()
    faults = [
        Fault(first + step, element, column)
        for element, cells in findings.cells.items()
        for step, column in np.argwhere(cells[first:end])[:MOST_LISTED].tolist()
    ]
    return sorted(faults, key=lambda fault: fault.row)[:MOST_LISTED]


def _episode(findings: Findings, row: int) -> int:
    return int(np.searchsorted(findings.given.starts, row, side="right")) - 1


def _values(data: Trajectories, fault: Fault) -> Any:
    """The whole column that the cell is in."""
    return data.values(fault.element).reshape(data.steps, -1)[:, fault.column]


def _around(findings: Findings, fault: Fault, label: str, span: int) -> Plot:
    """The cell's column as repaired, for `span` steps around it, and the values that it had."""
    episode = _episode(findings, fault.row)
    start, end = findings.given.starts[episode : episode + 2]
    first = max(min(fault.row - span // 2, end - span), start)
    rows = np.arange(first, min(first + span, end))
    given, repaired = (_values(data, fault)[rows] for data in (findings.given, findings.repaired))
    at_fault, lost = findings.cells[fault.element][rows, fault.column], unusable(given)
    steps, wrong = rows - start, at_fault & ~lost
    series = [
        Series(steps, repaired, "$series-0", "repaired"),
        Series(steps[wrong], given[wrong], "$series-1", "given", False, "×"),
        Series(steps[lost], repaired[lost], "$warning", "lost", False, "○"),
    ]
    title = f"episode {findings.given.episode_name(episode)}, {label}"
    shown = [each for each in series if np.size(each.x)]
    return Plot(title, shown, highlight=fault.row - start)
