"""Tables and figures as plain data. The terminal, the app and the report each draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from workbench.analysis.measures import Measure
from workbench.analysis.statistics import Estimate

Emphasis = Literal["plain", "strong", "faint", "warning"]


@dataclass(frozen=True)
class Cell:
    text: str  # may be a user's, so never markup
    emphasis: Emphasis = "plain"


BLANK = Cell("")


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int  # how many leading columns name the row; the others hold figures
    notes: Sequence[str] = ()

    def narrowed(self, room: int) -> Table:
        """If it is wider than `room` characters, with each corruption under its dataset."""
        texts = zip(self.columns, *([cell.text for cell in row] for row in self.rows), strict=True)
        width = sum(max(map(len, column)) + 3 for column in texts) - 3
        if width <= room or list(self.columns[:2]) != ["Dataset", "Corruption"]:
            return self
        blocks: dict[tuple[Cell, Cell], list[list[Cell]]] = {}
        for dataset, corruption, *rest in self.rows:
            if dataset.text:  # else the row goes on with the one above
                block = blocks.setdefault((dataset, corruption), [])
            block.append(rest)
        empty = [BLANK] * (len(self.columns) - 2)
        rows = [
            [name or BLANK, *(rest or empty)]
            for names, block in blocks.items()
            for name, rest in zip_longest(names, block)
        ]
        columns = ["Condition", *self.columns[2:]]
        return Table(self.title, columns, rows, self.labels - 1, self.notes)


@dataclass(frozen=True)
class Series:
    label: str
    points: dict[float | str, Estimate]  # by x, in the order to draw


@dataclass(frozen=True)
class Panel:
    title: str
    y_label: str
    series: Sequence[Series]


@dataclass(frozen=True)
class Figure:
    """Panels that share an x axis. With nothing to show, there are none."""

    title: str
    kind: Literal["lines", "bars", "dots"]  # lines have numbers for x; the others have names
    x_label: str
    panels: Sequence[Panel]
    notes: Sequence[str] = ()
    log_x: bool = False
    same_y: bool = False  # whether the panels are to be read against each other


Exhibit = Table | Figure


def is_empty(exhibit: Exhibit) -> bool:
    return not (exhibit.rows if isinstance(exhibit, Table) else exhibit.panels)


def plus_minus(estimate: Estimate, measure: Measure) -> str:
    margin = estimate.margin
    spread = "n/a" if margin is None else measure.format(margin, like=estimate.value)
    return f"{measure.format(estimate.value)} ± {spread}"


def with_bounds(estimate: Estimate, number: Callable[[float], str]) -> str:
    """For an interval that need not be symmetric."""
    low, high = estimate.low, estimate.high
    bounds = "n/a" if low is None or high is None else f"{number(low)}, {number(high)}"
    return f"{number(estimate.value)} [{bounds}]"


def tabulate(figure: Figure) -> Table:
    """A figure's numbers, for where it cannot be drawn."""
    rows = [
        [
            Cell(panel.title.replace("\n", ", ")),
            Cell(series.label),
            Cell(x if isinstance(x, str) else f"{x:.10g}"),
            Cell(panel.y_label),
            Cell(with_bounds(point, "{:.4g}".format)),
            Cell(str(point.n)),
        ]
        for panel in figure.panels
        for series in panel.series
        for x, point in series.points.items()
    ]
    columns = ["Panel", "Series", figure.x_label, "Measure", "Mean [95% interval]", "n"]
    return Table(figure.title, columns, rows, 4, figure.notes)
