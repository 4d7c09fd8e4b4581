"""A grid of charts that fits itself to the space, with a legend."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.reactive import reactive
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from workbench.tui.widgets.text import dotted, muted, plain

if TYPE_CHECKING:
    from workbench.tui.widgets.plot import Plot

SMALLEST = (24, 8)  # a chart's width and height, below which the grid turns pages instead
MOST_COLUMNS = 4
GUTTER = 2
SMOOTHING = (0, 0.03, 0.1, 0.25)


class Charts(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = "Charts"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "move(1, 0)", "Next chart", show=False),
        Binding("left", "move(-1, 0)", "Previous chart", show=False),
        Binding("down", "move(0, 1)", "Chart below", show=False),
        Binding("up", "move(0, -1)", "Chart above", show=False),
        Binding("enter", "enlarge", "Enlarge", tooltip="Show this chart alone, or all again"),
        Binding("y", "log", "Log", tooltip="Switch the log axis on or off"),
        Binding("s", "smooth", "Smooth", tooltip="Smooth more, and then not at all"),
    ]

    cursor = reactive(0)
    alone = reactive(False)
    log_axis = reactive(False)
    smoothing = reactive(0.0)
    pointer: reactive[tuple[int, int] | None] = reactive(None)  # a chart, and a column of it

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.plots: Sequence[Plot] = ()
        self._placeholder = Content()
        self._lines: list[Strip] = []
        self._drawn_for: object = None

    def show(self, plots: Sequence[Plot], placeholder: Content | str = "") -> None:
        """`placeholder` stands in when there are no plots."""
        self.plots = plots
        self._placeholder = muted(placeholder) if isinstance(placeholder, str) else placeholder
        self.cursor = min(self.cursor, max(len(plots) - 1, 0))
        self._drawn_for = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        state = (self.size, self.app.theme, self.has_focus, self.cursor, self.alone)
        options = (self.log_axis, self.smoothing, self.pointer)
        if self._drawn_for != (state, options):
            self._drawn_for = (state, options)
            self._lines = self._draw() if self.plots else self._draw_placeholder()
        line = self._lines[y] if y < len(self._lines) else Strip([])
        return line.adjust_cell_length(self.size.width, self.rich_style)

    def _grid(self) -> tuple[int, int, range]:
        """Columns, rows, and the charts of the page that holds the cursor."""
        if self.alone:
            return 1, 1, range(self.cursor, self.cursor + 1)
        width, height, total = self.size.width + GUTTER, self.size.height - 1, len(self.plots)
        most_columns = max(min(width // (SMALLEST[0] + GUTTER), MOST_COLUMNS), 1)
        most_rows = max(height // SMALLEST[1], 1)
        shown = max(min(total, most_columns * most_rows), 1)
        columns, rows = max(
            ((columns, math.ceil(shown / columns)) for columns in range(1, most_columns + 1)),
            key=lambda grid: (grid[1] <= most_rows, min(width / grid[0] / 4, height / grid[1])),
        )
        first = self.cursor // shown * shown
        return columns, rows, range(first, min(first + shown, total))

    def _draw(self) -> list[Strip]:
        from workbench.tui.widgets.drawing import draw  # so that the first frame needs no numpy

        columns, rows, page = self._grid()
        width = max((self.size.width + GUTTER) // columns - GUTTER, 1)
        caption = self._caption(page)
        height = max((self.size.height - bool(caption)) // rows, 1)
        gap = int(rows > 1 and height > SMALLEST[1] + 1)
        charts = [
            draw(
                self.plots[index],
                width,
                height - gap,
                self.app.theme_variables,
                log=self.log_axis,
                smoothing=self.smoothing,
                selected=self.has_focus and index == self.cursor,
                pointer=self.pointer[1] if self.pointer and self.pointer[0] == index else None,
            )
            + [Strip([])] * gap
            for index in page
        ]
        gutter = Strip.blank(GUTTER, self.rich_style)
        lines = [
            Strip.join(part for line in across for part in (line, gutter))
            for first in range(0, len(charts), columns)
            for across in zip(*charts[first : first + columns], strict=True)
        ]
        lines += [Strip([])] * (self.size.height - 1 - len(lines))
        return lines + Visual.to_strips(self, caption, self.size.width, 1, self.visual_style)

    def _caption(self, page: range) -> Content:
        """The legend, then the page and the smoothing."""
        labelled = [one for plot in self.plots for one in plot.series if one.label]
        keys = {(one.label, one.colour): "━" if one.line else one.marker for one in labelled}
        items = [plain(f"{key} ", colour) + plain(label) for (label, colour), key in keys.items()]
        legend = Content("  " if self.size.width > 60 else " ").join(items)
        smoothing = f"smoothed {self.smoothing:.0%}" if self.smoothing else ""
        shown = f"{page[0] + 1}–{page[-1] + 1}" if len(page) > 1 else page[0] + 1
        place = f"{shown} of {len(self.plots)}" if len(page) < len(self.plots) else ""
        state = dotted(muted(smoothing), muted(place))
        if not legend and not state:
            return state
        room = max(self.size.width - state.cell_length - 1, 1)
        return legend.truncate(room, ellipsis=True, pad=True) + " " + state

    def _draw_placeholder(self) -> list[Strip]:
        width = self.size.width
        lines = Visual.to_strips(self, self._placeholder, width, None, self.visual_style)
        above = [Strip([])] * ((self.size.height - len(lines)) // 2)
        indents = (Strip.blank((width - line.cell_length) // 2, self.rich_style) for line in lines)
        return above + [indent + line for indent, line in zip(indents, lines, strict=True)]

    def _under(self, event: events.MouseEvent) -> tuple[int, int] | None:
        offset = event.get_content_offset(self)
        columns, rows, page = self._grid()
        if offset is None or not page:
            return None
        column, x = divmod(offset.x, (self.size.width + GUTTER) // columns)
        index = page[0] + offset.y * rows // self.size.height * columns + min(column, columns - 1)
        return (index, x) if index in page else None

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self.pointer = self._under(event)

    def on_leave(self) -> None:
        self.pointer = None

    def on_click(self, event: events.Click) -> None:
        if under := self._under(event):
            self.cursor = under[0]
            if event.chain == 2:
                self.action_enlarge()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(0, self._grid()[1])

    def on_mouse_scroll_up(self) -> None:
        self.action_move(0, -self._grid()[1])

    def action_move(self, across: int, down: int) -> None:
        self.cursor = max(
            min(self.cursor + across + down * self._grid()[0], len(self.plots) - 1), 0
        )

    def action_enlarge(self) -> None:
        self.alone = not self.alone

    def action_log(self) -> None:
        self.log_axis = not self.log_axis

    def action_smooth(self) -> None:
        self.smoothing = SMOOTHING[(SMOOTHING.index(self.smoothing) + 1) % len(SMOOTHING)]
