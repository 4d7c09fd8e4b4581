"""Shows a table or a figure of the analysis."""

import math
from collections.abc import Container, Sequence

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from workbench.analysis import exhibits
from workbench.analysis.statistics import Estimate
from workbench.tui.themes import series_colour
from workbench.tui.widgets.charts import Charts
from workbench.tui.widgets.plot import Plot, Series
from workbench.tui.widgets.table import GAP, NARROWEST, Column, Table
from workbench.tui.widgets.text import MISSING, bar, muted, number, plain

EMPHASIS = {"plain": "", "strong": "bold $success", "faint": "$muted", "warning": "$warning"}
Cells = Sequence[exhibits.Cell]
Bar = tuple[str, str, str, Estimate]  # panel, x, series, value


class ExhibitView(Vertical):
    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.exhibit: exhibits.Exhibit | None = None
        self.heading = Static(classes="heading")
        self.table: Table = Table()
        self.charts = Charts()
        self.notes = Static(classes="notes")
        self.table.display = False

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.table, self.charts, self.notes)

    def show(self, exhibit: exhibits.Exhibit | None, placeholder: str = "") -> None:
        """`placeholder` stands in for an exhibit with nothing in it."""
        if exhibit is None or exhibits.is_empty(exhibit):
            self.exhibit = None
            self.charts.show([], placeholder)
            self._reveal(self.charts, "", ())
        elif exhibit != self.exhibit:
            self.exhibit = exhibit
            if isinstance(exhibit, exhibits.Table):
                common = _common_labels(exhibit)
                columns = _cell_columns(exhibit, without=common)
                self.table.show(exhibit.rows, columns, pinned=exhibit.labels - len(common))
                self._reveal(
                    self.table, " · ".join([exhibit.title, *common.values()]), exhibit.notes
                )
            elif exhibit.kind == "lines":
                shared = _common_titles(exhibit)
                self.charts.show(_plots(exhibit, without=shared))
                heading = " · ".join([exhibit.title, *shared, f"x: {exhibit.x_label}"])
                self._reveal(self.charts, heading, exhibit.notes)
            else:
                rows, labels, figures = _bars(exhibit)
                self.table.show(rows, [*labels, *figures], pinned=len(labels))
                self._reveal(self.table, exhibit.title, exhibit.notes)

    def _reveal(self, body: Table | Charts, heading: str, notes: Sequence[str]) -> None:
        focused = self.has_focus_within
        self.table.display, self.charts.display = body is self.table, body is self.charts
        if focused:
            body.focus()
        self.heading.update(plain(heading, "bold"))
        self.notes.update(Content("\n").join(map(muted, notes)))
        self.notes.display = bool(notes)


def _common_labels(table: exhibits.Table) -> dict[int, str]:
    """By column, the labels that every row has. The heading takes them, to leave room."""
    texts = [{row[index].text for row in table.rows} - {""} for index in range(table.labels)]
    first = table.rows[0]
    common = [index for index, own in enumerate(texts) if own == {first[index].text}]
    return {index: first[index].text for index in common[: table.labels - 1]}  # one must stay


def least_width(table: exhibits.Table) -> int:
    """The room in which it needs no scrolling."""
    common, widths = _common_labels(table), []
    for index, title in enumerate(table.columns):
        width = max(len(title), *(len(row[index].text) for row in table.rows))
        if index not in common:
            widths.append(min(width, NARROWEST) if index < table.labels else width)
    return sum(widths) + GAP * len(widths)  # the last gap is for the scroll bar


def _cell_columns(table: exhibits.Table, without: Container[int]) -> list[Column[Cells]]:
    def column(index: int, title: str) -> Column[Cells]:
        return Column(
            title,
            lambda row: plain(row[index].text, EMPHASIS[row[index].emphasis]),
            # Lone numbers line up on the right, and those with an interval on the left.
            right=index >= table.labels and not any(" " in row[index].text for row in table.rows),
        )

    return [
        column(index, title) for index, title in enumerate(table.columns) if index not in without
    ]


def _colours(figure: exhibits.Figure) -> dict[str, str]:
    """A series keeps its colour from panel to panel."""
    labels = dict.fromkeys(one.label for panel in figure.panels for one in panel.series)
    return {label: series_colour(index) for index, label in enumerate(labels)}


def _title_parts(panel: exhibits.Panel) -> list[str]:
    return [*panel.title.splitlines(), panel.y_label]


def _common_titles(figure: exhibits.Figure) -> list[str]:
    """The parts that every panel's title has, if there are several panels to tell apart."""
    first, *others = map(_title_parts, figure.panels)
    shared = [part for part in first if all(part in other for other in others)]
    return shared if others else shared[:-1]


def _plots(figure: exhibits.Figure, without: Container[str]) -> list[Plot]:
    colours = _colours(figure)

    def line(series: exhibits.Series) -> Series:
        points = list(series.points.values())
        return Series(
            list(map(float, series.points)),
            [_or_nan(point.value) for point in points],
            colours[series.label],
            series.label,
            marker="•" if len(points) <= 12 else "",
            band=([_or_nan(p.low) for p in points], [_or_nan(p.high) for p in points]),
        )

    return [
        Plot(
            " · ".join(part for part in _title_parts(panel) if part not in without),
            [line(series) for series in panel.series],
            log_x=figure.log_x,
        )
        for panel in figure.panels
    ]


def _bars(figure: exhibits.Figure) -> tuple[list[Bar], list[Column[Bar]], list[Column[Bar]]]:
    """Bars lie on their side, where a terminal has room for their names."""
    rows = [
        (panel.title.replace("\n", " "), str(x), series.label, series.points[x])
        for panel in figure.panels
        for x in dict.fromkeys(x for series in panel.series for x in series.points)
        for series in panel.series
        if x in series.points
    ]
    colours = _colours(figure)
    longest = max((abs(row[3].value or 0) for row in rows), default=0) or 1

    def interval(row: Bar) -> Content:
        low, high = row[3].low, row[3].high
        return muted(MISSING if low is None else f"{number(low)} to {number(high)}")

    def name(index: int, title: str) -> list[Column[Bar]]:
        varies = index == 1 or len({row[index] for row in rows}) > 1
        return [Column(title, lambda row: str(row[index]))] if varies else []

    return (
        rows,
        [*name(0, ""), *name(1, figure.x_label), *name(2, "")],
        [
            Column("", lambda row: bar(abs(row[3].value or 0) / longest, 20, colours[row[2]]), 20),
            Column(figure.panels[0].y_label, lambda row: number(row[3].value), right=True),
            *[Column("interval", interval)] * any(row[3].low is not None for row in rows),
            Column("n", lambda row: str(row[3].n), right=True),
        ],
    )


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
