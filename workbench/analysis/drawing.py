"""Figures drawn with matplotlib. Importing this takes half a second."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Mapping
from itertools import cycle, pairwise
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator, NullLocator

from workbench.analysis.exhibits import Figure, Panel
from workbench.analysis.statistics import Estimate

Style = tuple[str, str]  # a colour and a marker

# Paul Tol's and Okabe and Ito's palettes, which colour-blind readers can tell apart.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#332288", "#999933", "#882255", "#777777"),
)
MARKERS = "osD^vPX"
REFERENCES = {"optimum", "best so far"}  # series that others are measured against
WIDTH = 10.5  # inches
LETTER = 0.075  # the width of one, in inches
MOST_TICKS = 8  # a line with no more points than this has a tick and a marker at each
SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "xtick.color": "#555555",
    "ytick.color": "#555555",
    "text.parse_math": False,  # a user's $ is a dollar sign
    "text.usetex": False,
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
}


def styles(labels: list[str], known: Mapping[str, Style] | None = None) -> dict[str, Style]:
    """A different style for each label. Those that are `known` keep theirs while they can."""
    kept = {label: style for label, style in (known or {}).items() if label in labels}
    if len({colour for colour, _ in kept.values()}) < len(kept):
        kept = {}
    kept |= dict.fromkeys(REFERENCES.intersection(labels), ("#222222", "_"))
    every = zip(cycle(COLOURS), cycle(MARKERS), strict=False)
    free = (style for style in every if style not in kept.values())
    return {label: kept.get(label) or next(free) for label in labels}


def series_labels(figure: Figure) -> list[str]:
    return list(dict.fromkeys(series.label for panel in figure.panels for series in panel.series))


def draw(
    figure: Figure, kind: Literal["png", "pdf"], known: Mapping[str, Style] | None = None
) -> bytes:
    """The figure as a file's content. Series that are all `known` keep their colours."""
    labels = series_labels(figure)
    look = styles(labels, known)

    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script the font lacks
        canvas, axes = _grid(figure, labels)
        for each, panel in zip(axes, figure.panels, strict=True):
            (_lines if figure.kind == "lines" else _categories)(each, panel, figure, look)
            each.set_title("\n".join(textwrap.fill(line, 44) for line in panel.title.splitlines()))
            each.set(xlabel=figure.x_label, ylabel=panel.y_label)
            each.grid(axis="y")
            _frame(each, panel, figure)
        if figure.same_y:
            lows, highs = zip(*(each.get_ylim() for each in axes), strict=True)
            for each in axes:
                each.set_ylim(min(lows), max(highs))
        _legend(canvas, axes, labels)
        out = io.BytesIO()
        canvas.savefig(out, format=kind, dpi=160)
    return out.getvalue()


def _grid(figure: Figure, labels: list[str]) -> tuple[Canvas, list[Axes]]:
    count = len(figure.panels)
    needed = 0.0 if figure.kind == "lines" else max(map(_width_needed, figure.panels))
    columns = max(1, min({4: 2, 8: 4}.get(count, min(count, 3)), int(WIDTH / (needed + 0.7))))
    rows = math.ceil(count / columns)
    width = WIDTH if count > 1 else min(max(6.5, needed + 0.7), WIDTH)
    legend_rows = math.ceil(len(labels) / _legend_columns(labels, width))
    height = rows * (3.4 if count == 1 else 3.0) + 0.22 * legend_rows
    canvas = Canvas(
        figsize=(width, height), layout=ConstrainedLayoutEngine(hspace=0.08, h_pad=0.08)
    )
    return canvas, [canvas.add_subplot(rows, columns, place + 1) for place in range(count)]


def _width_needed(panel: Panel) -> float:
    """For each cluster of bars to have room, and its name too."""
    names = {x for series in panel.series for x in series.points}
    letters = max(len(line) for name in names for line in _folded(name).split("\n"))
    return len(names) * max(LETTER * (letters + 2), 0.09 * (len(panel.series) + 1))


def _folded(name: float | str) -> str:
    return re.sub(r"(?<=[:+_])(?=[a-z]{4})|,? ", "\n", str(name))


def _frame(axes: Axes, panel: Panel, figure: Figure) -> None:
    """Two seeds give intervals so wide that they would flatten the means, so those run off."""
    values = [point.value for series in panel.series for point in series.points.values()]
    values += [0] if figure.kind == "bars" else []
    slack = max(max(values) - min(values), 0.3 * max(map(abs, values)))
    low, high = axes.get_ylim()
    if slack:
        below = 0.05 * slack if figure.kind == "bars" else slack
        axes.set_ylim(max(low, min(values) - below), min(high, max(values) + slack))


def _legend_columns(labels: list[str], width: float) -> int:
    inches = 0.7 + LETTER * min(max(map(len, labels)), 100)
    return max(1, min(len(labels), int(width / inches)))


def _legend(canvas: Canvas, axes: list[Axes], labels: list[str]) -> None:
    # Series are drawn under their numbers, since matplotlib hides a label that starts with "_".
    handles: dict[Any, Any] = {}
    for each in axes:
        handles |= dict(zip(*reversed(each.get_legend_handles_labels()), strict=True))
    if labels != [""]:
        canvas.legend(
            [handles[str(place)] for place in range(len(labels))],
            [textwrap.shorten(label, 100, placeholder="…") for label in labels],
            loc="outside upper left",
            ncols=_legend_columns(labels, canvas.get_figwidth()),
            frameon=False,
        )


def _lines(axes: Axes, panel: Panel, figure: Figure, look: dict[str, Style]) -> None:
    xs = sorted({float(x) for series in panel.series for x in series.points})
    few = len(xs) <= MOST_TICKS
    for series in panel.series:
        colour, marker = look[series.label]
        x, points = list(series.points), list(series.points.values())
        axes.plot(
            x,
            [point.value for point in points],
            color=colour,
            marker=marker if few or len(x) == 1 else "",
            markersize=4,
            label=str([*look].index(series.label)),
        )
        lows, highs = zip(*map(_bounds, points), strict=True)
        if len(x) == 1:
            axes.vlines(x, lows, highs, color=colour, linewidth=1)
        else:
            axes.fill_between(x, lows, highs, color=colour, alpha=0.14, linewidth=0)
    if figure.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    places = [math.log(x) for x in xs] if figure.log_x else xs
    gaps = [after - before for before, after in pairwise(places)]
    if few and all(gap > (places[-1] - places[0]) / 12 for gap in gaps):
        axes.set_xticks(xs)
    elif not figure.log_x:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(x.is_integer() for x in xs)))
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:,.10g}")


def _categories(axes: Axes, panel: Panel, figure: Figure, look: dict[str, Style]) -> None:
    names = list(dict.fromkeys(x for series in panel.series for x in series.points))
    sides = [series.label for series in panel.series if series.label not in REFERENCES]
    width = min(0.8 / max(len(sides), 1), 0.5) * (1 if figure.kind == "bars" else 0.6)
    for series in panel.series:
        colour, marker = look[series.label]
        beside = series.label in sides
        offset = (sides.index(series.label) - (len(sides) - 1) / 2) * width if beside else 0
        x = [names.index(name) + offset for name in series.points]
        points = list(series.points.values())
        values, label = [point.value for point in points], str([*look].index(series.label))
        if figure.kind == "bars":
            axes.bar(x, values, width * 0.92, color=colour, label=label)
        else:
            axes.plot(
                x, values, marker, color=colour, markersize=3.5 if beside else 11, label=label
            )
        lows, highs = zip(*map(_bounds, points), strict=True)
        axes.vlines(x, lows, highs, color="#222222" if figure.kind == "bars" else colour, lw=0.8)
    if figure.kind == "bars":
        axes.axhline(0, color="#888888", linewidth=0.8)

    _name_ticks(axes, list(map(str, names)))


def _name_ticks(axes: Axes, names: list[str]) -> None:
    """As they are if they fit, else folded, else slanted."""
    canvas: Any = axes.figure
    room = (canvas.get_figwidth() / canvas.axes[0].get_gridspec().ncols - 0.7) / len(names)
    if len(names) > 20 and all(name.isdigit() for name in names):  # of many numbers, a few will do
        every = 5 * math.ceil(len(names) / 100)
        names, room = [name if int(name) % every == 0 else "" for name in names], room * every
    axes.set_xlim(-0.6, len(names) - 0.4)
    for texts in (names, list(map(_folded, names))):
        if LETTER * max(len(line) for text in texts for line in text.split("\n")) <= room:
            axes.set_xticks(range(len(names)), texts)
            return
    axes.set_xticks(range(len(names)), names, rotation=35, ha="right")


def _bounds(point: Estimate) -> tuple[float, float]:
    if point.low is None or point.high is None:
        return math.nan, math.nan
    return point.low, point.high
