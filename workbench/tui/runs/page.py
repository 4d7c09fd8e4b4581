"""The list of runs, above a view of those selected."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from workbench import runner
from workbench.store import Run
from workbench.tui.dialogs import Pick
from workbench.tui.jobs import Job
from workbench.tui.runs.columns import HIGHEST_FIRST, SORTS, Layout, columns, in_order
from workbench.tui.runs.commands import RunCommands
from workbench.tui.runs.viewer import Viewer
from workbench.tui.search import SearchBar
from workbench.tui.themes import SERIES, series_colour
from workbench.tui.widgets.panes import Pane
from workbench.tui.widgets.table import Table
from workbench.tui.widgets.text import dotted, muted, plain
from workbench.wording import counted

WELCOME = """\
[b]No runs yet.[/]

Press [b $primary]1[/] to set up an experiment,
or [b $primary]g[/] to start the demo: three methods on corrupted Hopper data.

[$muted]Runs from [/]workbench train[$muted] and [/]workbench sweep[$muted] appear here too.[/]"""


class RunsPage(RunCommands):
    TITLE = "Runs"
    HELP = """
        Every run, live. The charts show the run under the cursor, over those selected; the
        colour of a run's mark is that of its lines. Point at a chart to read its values.

        Stop, resume, delete, tag and perturb act on the selected runs or, with none selected, on
        the one under the cursor. Closing the app stops nothing.

        The filter takes words, and status: algo: dataset: corrupt: tag: study: or SETTING=VALUE.
        Commas part alternatives, as in algo:dt,rdt rate=0.3. It applies to Compare too.
    """
    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "select", "Select", tooltip="Select the run, or unselect it"),
        Binding("a", "select_all", "All", show=False, tooltip="Select all runs listed, or none"),
        Binding("slash", "search", "Filter", tooltip="Filter the runs"),
        Binding("o", "sort", "Sort", tooltip="Sort the runs; the same again reverses"),
        Binding("right_square_bracket", "view(1)", "View", tooltip="Next view of the run"),
        Binding("left_square_bracket", "view(-1)", "Previous view of the run", show=False),
        Binding("e", "edit", "Edit", tooltip="Edit the name, tags and notes"),
        Binding("x", "stop", "Stop", tooltip="Stop, keeping a checkpoint"),
        Binding("r", "resume", "Resume", tooltip="Resume from the last checkpoint"),
        Binding("d,delete", "delete", "Delete", tooltip="Delete, after asking"),
        Binding("c", "clone", "Clone", tooltip="Clone the run into a new experiment"),
        Binding("p", "perturb", "Perturb", tooltip="Evaluate with perturbed observations"),
        Binding("w", "export", "Export", show=False, tooltip="Export the run's policy"),
        Binding("u", "slots", "Slots", show=False, tooltip="Set how many runs a device takes"),
        Binding("g", "demo", "Demo", show=False, tooltip="Start the demo"),
        Binding("y", "chart('log')", "Log", tooltip="Switch the log axis on or off"),
        Binding("s", "chart('smooth')", "Smooth", tooltip="Smooth the losses, by steps"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.search = SearchBar(self)
        self.table: Table[Run] = Table()
        self.listing = Pane(self.table, id="listing")
        self.viewer = Viewer(self.store)
        self.welcome = Static(WELCOME, id="welcome")
        self._sort, self._descending = "id", True
        self._colours: dict[int, str] = {}  # of the runs in the charts
        self._selected: set[int] = set()
        self._loads = Content()
        self._layout = Layout()
        self._measured: tuple[list[int], Layout] = [], self._layout  # for the runs with these ids
        self._listing, self._measuring = Job(self), Job(self)

    def body(self) -> ComposeResult:
        yield from (self.search, self.listing, self.viewer, self.welcome)

    def on_mount(self) -> None:
        self._set_columns()
        self._list(self._find())

    def on_resize(self) -> None:
        self._set_columns()

    def _set_columns(self) -> None:
        width, order = self.app.size.width, (self._sort, self._descending)
        self.table.show(self.table.rows, columns(width, self._layout, self._mark, *order))

    def update_page(self) -> None:
        self._listing.start(self._find, self._list)

    def _find(self) -> tuple[list[Run], Layout]:
        runs = self.workbench.found()
        if (ids := [run.id for run in runs]) != self._measured[0]:
            self._measured = ids, Layout.of(runs)
        return in_order(runs, self._sort, self._descending), self._measured[1]

    def _list(self, found: tuple[list[Run], Layout]) -> None:
        runs, layout = found
        if layout != self._layout:
            self._layout = layout
            self._set_columns()
        self.set_class(not self.workbench.runs, "-empty")
        if self.focused is None and self.workbench.runs:
            self.table.focus()
        self.listing.styles.height = max(len(self.workbench.runs), 1) + 3
        # The cursor stays on its run, wherever that has moved to.
        places = (index for index, run in enumerate(runs) if run.id == self.workbench.current)
        self.table.show(runs, cursor=next(places, None))
        self._follow()

    def _follow(self) -> None:
        """Bring all that depends on the cursor and the selection up to date."""
        run, selection = self.table.current, self.workbench.selection()
        overlay = selection[: SERIES - 1]
        if run and all(run.id != one.id for one in overlay):
            overlay.append(run)
        colours = {one.id: series_colour(index) for index, one in enumerate(overlay)}
        selected = {one.id for one in selection}
        if selected != self._selected or (selected and colours != self._colours):
            self.table.redraw()
        self._colours, self._selected = colours, selected
        if run:
            self.workbench.current = run.id
        self.viewer.show(run, [(one, colours[one.id]) for one in overlay])
        self.refresh_bindings()
        self._show_status()

    def _mark(self, run: Run) -> Content:
        if run.id in self._selected:
            return plain("●", self._colours.get(run.id, "$muted"))
        return plain(
            "○" * bool(self._selected and run.id in self._colours), self._colours.get(run.id, "")
        )

    def tick(self) -> None:
        self.viewer.tick()
        self._measuring.start(lambda: runner.device_loads(self.store), self._show_loads)

    def _show_loads(self, loads: list[runner.Load]) -> None:
        self._loads = dotted(*map(_load, loads))
        self._show_status()

    def _show_status(self) -> None:
        shown, total = len(self.table.rows), len(self.workbench.runs)
        listed = f"{shown:,} of " * (shown != total) + counted(total, "run")
        if self._selected:
            listed = f"{len(self._selected):,} of {shown:,} selected"
        self.search.show(dotted(muted(listed), self._loads))

    def on_table_moved(self) -> None:
        self._follow()

    @on(Table.Chosen, "#listing Table")
    def _open(self) -> None:
        self.viewer.enter()

    @on(Table.Clicked, "#listing Table")
    def _clicked(self, event: Table.Clicked) -> None:
        name = event.column.title.rstrip("↑↓")
        if event.header and name:
            self._sort_by(name)
        elif not event.header and not name:
            self.action_select()

    def under_cursor(self) -> Run | None:
        return self.table.current

    def action_select(self) -> None:
        if run := self.table.current:
            selected = self.workbench.selected
            selected.remove(run.id) if run.id in selected else selected.append(run.id)
            self._follow()

    def action_select_all(self) -> None:
        self.workbench.selected = [] if self._selected else [run.id for run in self.table.rows]
        self._follow()

    def action_search(self) -> None:
        self.minimize()
        self.search.box.focus()

    def action_sort(self) -> None:
        self.ask(Pick("Sort by", dict.fromkeys(SORTS, "")), self._sort_by)

    def _sort_by(self, name: str) -> None:
        self._descending = not self._descending if name == self._sort else name in HIGHEST_FIRST
        self._sort = name
        self.workbench.current = None
        self.table.show([])  # so that the cursor goes to the top, and not with its run
        self._set_columns()
        self.update_page()

    def action_view(self, step: int) -> None:
        self.viewer.step(step)

    async def action_chart(self, action: str) -> None:
        await self.viewer.charts.run_action(action)


def _load(load: runner.Load) -> Content:
    parts = [f"{load.used}/{load.slots} slots"]
    if load.busy is not None:
        parts.append(f"{load.busy:.0%}")
    if load.memory_total and load.memory_used is not None:
        parts.append(f"{load.memory_used / 2**30:.1f}/{load.memory_total / 2**30:.0f}G")
    return plain(load.device) + muted(" " + " ".join(parts))
