"""A table that formats only the rows in view, so that its cost does not grow with their number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual

from workbench.tui.widgets.text import elided, plain

GAP = 2
MEASURED_ROWS = 100
NARROWEST, WIDEST = 14, 64  # of a column that is sized by its cells


@dataclass(frozen=True)
class Column[Row]:
    title: str
    cell: Callable[[Row], Content | str]  # a string is shown as it is
    width: int | None = None  # by default that of the widest among the first cells
    right: bool = False
    grow: bool = False  # takes the spare width

    def content(self, row: Row) -> Content:
        cell = self.cell(row)
        return plain(cell) if isinstance(cell, str) else cell


class Table[Row](ScrollView, can_focus=True):
    ALLOW_MAXIMIZE = False  # its pane is maximised instead
    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Next row", show=False),
        Binding("up,k", "move(-1)", "Previous row", show=False),
        Binding("pagedown", "turn(1)", "Next page", show=False),
        Binding("pageup", "turn(-1)", "Previous page", show=False),
        Binding("home", "move(-1_000_000_000)", "First row", show=False),
        Binding("end", "move(1_000_000_000)", "Last row", show=False),
        Binding("right", "pan(1)", "Scroll right", show=False),
        Binding("left", "pan(-1)", "Scroll left", show=False),
        Binding("enter", "choose", "Open the row", show=False),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--header", "table--cursor"}

    @dataclass
    class Event(Message):
        table: Table[Any]

        @property
        def control(self) -> Table[Any]:
            return self.table

    class Moved(Event):
        """The cursor is on another row."""

    class Chosen(Event):
        """Enter, or a double click."""

    @dataclass
    class Clicked(Event):
        column: Column[Any]
        header: bool

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.columns: Sequence[Column[Row]] = ()
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self._pinned = 0
        self._placed: list[tuple[Column[Row], int]] = []  # each with its width
        self._strips: dict[tuple[int, bool], tuple[Row | None, Strip]] = {}

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if len(self.rows) else None

    def show(
        self,
        rows: Sequence[Row],
        columns: Sequence[Column[Row]] | None = None,
        *,
        pinned: int = 0,
        cursor: int | None = None,
    ) -> None:
        """The first `pinned` columns stay in view. Without `columns`, only new rows are redrawn."""
        self.rows = rows
        cursor = max(min(self.cursor if cursor is None else cursor, len(rows) - 1), 0)
        if columns is not None:
            self.columns, self._pinned = columns, pinned
            self._place_columns()
        self.virtual_size = Size(self.virtual_size.width, len(rows) + 1)
        if cursor != self.cursor:
            self.cursor = cursor
            self.call_after_refresh(self._reveal)
        self.refresh()

    def redraw(self) -> None:
        """Format the rows again, after a change to something else that their cells read."""
        self._strips.clear()
        self.refresh()

    def move_to(self, index: int) -> None:
        index = max(min(index, len(self.rows) - 1), 0)
        if index != self.cursor:
            self.cursor = index
            self.refresh()
            self.post_message(self.Moved(self))
        self._reveal()

    def _reveal(self) -> None:
        page = self._page()
        top = min(max(self.scroll_offset.y, self.cursor - page + 1), self.cursor)
        self.scroll_to(y=top, animate=False, immediate=True)

    def _page(self) -> int:
        return max(self.scrollable_content_region.height - 1, 1)

    def _place_columns(self) -> None:
        room = self.size.width - self.styles.scrollbar_size_vertical
        columns = self.columns
        widths = [column.width or self._measure(column) for column in columns]
        spare = room - sum(widths) - GAP * (len(widths) - 1)
        # Long labels give way, so that the figures beside them stay in view.
        while spare < 0 and max(widths[: self._pinned], default=0) > NARROWEST:
            widths[widths.index(max(widths[: self._pinned]))] -= 1
            spare += 1
        share = max(spare, 0) // max(sum(column.grow for column in columns), 1)
        widths = [
            width + share * column.grow for column, width in zip(columns, widths, strict=True)
        ]
        self._placed = list(zip(columns, widths, strict=True))
        self.virtual_size = Size(max(sum(widths) + GAP * (len(widths) - 1), 0), len(self.rows) + 1)
        self.redraw()

    def _measure(self, column: Column[Row]) -> int:
        cells = [plain(column.title), *map(column.content, self.rows[:MEASURED_ROWS])]
        widest = max(cell.cell_length for cell in cells)
        return widest if column is self.columns[-1] else min(widest, WIDEST)

    def on_resize(self) -> None:
        self._place_columns()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y - 1 if y else -1
        width = self.scrollable_content_region.width
        if index >= len(self.rows) or not self._placed:
            return Strip.blank(width, self.rich_style)
        row = self.rows[index] if y else None
        on_cursor = index == self.cursor
        style = self.visual_style
        if on_cursor or not y:
            style = self.get_visual_style("table--cursor" if y else "table--header")
        cached = self._strips.get((index, on_cursor))
        if cached is None or cached[0] is not row:
            if len(self._strips) > 500:
                self._strips.clear()
            cached = self._strips[index, on_cursor] = row, self._format(row, style)
        fixed = min(sum(width + GAP for _, width in self._placed[: self._pinned]), width * 2 // 3)
        moving = cached[1].crop(fixed + self.scroll_offset.x, width + self.scroll_offset.x)
        return Strip.join([cached[1].crop(0, fixed), moving]).adjust_cell_length(
            width, style.rich_style
        )

    def _format(self, row: Row | None, style: Style) -> Strip:
        cells = []
        for place, (column, width) in enumerate(self._placed):
            cell = plain(column.title) if row is None else column.content(row)
            if place < self._pinned:
                cell = elided(cell, width)
            cell = cell.truncate(width, ellipsis=True, pad=not column.right)
            cells.append(cell.pad_left(width - cell.cell_length))
        line = Content(" " * GAP).join(cells)
        return Visual.to_strips(self, line, max(line.cell_length, 1), 1, style)[0]

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or not self._placed:
            return
        edges = accumulate(width + GAP for _, width in self._placed[:-1])
        column, _ = self._placed[sum(edge <= offset.x + self.scroll_offset.x for edge in edges)]
        index = self.scroll_offset.y + offset.y - 1
        if offset.y == 0:
            self.post_message(self.Clicked(self, column, header=True))
        elif index < len(self.rows):
            self.move_to(index)
            self.post_message(self.Clicked(self, column, header=False))
            if event.chain == 2:
                self.action_choose()

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_turn(self, pages: int) -> None:
        self.move_to(self.cursor + pages * self._page())

    def action_pan(self, direction: int) -> None:
        self.scroll_relative(x=direction * 16, animate=False)

    def action_choose(self) -> None:
        if len(self.rows):
            self.post_message(self.Chosen(self))
