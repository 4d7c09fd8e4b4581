"""Draws a plot in braille: a cell holds 2 × 4 dots.

A chart takes about a millisecond, however many points it has, so a screen of them can follow
live runs.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from workbench.tui.widgets.plot import Axis, Floats, Plot, Series, smoothed
from workbench.tui.widgets.text import elided, number, plain

BRAILLE = 0x2800
DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], np.uint32)
BLOCKS = np.array([ord(block) for block in " ▁▂▃▄▅▆▇█"], np.uint32)
BLANK = ord(" ")
TINT = 0.14  # of a band
MOST_BANDS = 16

Colours = Mapping[str, str]  # a theme's variables


@lru_cache(4096)
def _style(colour: str, background: str, tints: tuple[str, ...] = (), bold: bool = False) -> Style:
    behind = Color.parse(background)
    for tint in tints:
        behind = behind.blend(Color.parse(tint), TINT / len(tints) ** 0.5)
    return Style(color=Color.parse(colour).rich_color, bgcolor=behind.rich_color, bold=bold)


def draw(
    plot: Plot,
    width: int,
    height: int,
    colours: Colours,
    *,
    log: bool = False,
    smoothing: float = 0,
    selected: bool = False,
    pointer: int | None = None,
) -> list[Strip]:
    """`height` lines of `width` cells. The title gives the values under the column `pointer`."""

    def ink(variable: str, bold: bool = False) -> Style:
        return _style(colours[variable[1:]], colours["background"], bold=bold)

    series = [
        replace(one, y=smoothed(one.y, smoothing)) if plot.noisy and smoothing else one
        for one in plot.series
    ]
    log = log and plot.kind == "lines"
    x = Axis.covering([one.x for one in series] + [plot.x_span or ()], plot.log_x)
    y = Axis.covering([one.y for one in series] + [() if log else plot.y_span or ()], log)
    if y and (bands := [edge for one in series for edge in one.band or ()]):
        y = y.stretched_towards(bands)
    title = [
        Segment(
            elided(plain(plot.title), width).plain,
            ink("$primary" if selected else "$foreground", True),
        ),
        Segment(" log" * log, ink("$muted")),
    ]
    rows = height - 2
    y_ticks = y.ticks(max(2, (rows + 1) // 2)) if y and rows > 0 else []
    margin = max([4, *(len(label) for _, label in y_ticks)])
    columns = width - margin - 1

    if x and y and min(rows, columns) > 0:
        canvas = _Canvas(columns, rows)
        for index, one in sorted(enumerate(series), key=lambda item: item[1].front):
            canvas.add(index, one, x, y, bars=plot.kind == "bars")
        if plot.highlight is not None:
            canvas.tint[:, _cell(x.place(plot.highlight), 2 * columns) // 2] = 1
        labels = {int(_cell(1 - place, 4 * rows)) // 4: label for place, label in y_ticks}
        body = [
            [
                Segment(labels.get(row, "").rjust(margin), ink("$muted")),
                Segment("┤" if row in labels else "│", ink("$rule")),
                *segments,
            ]
            for row, segments in enumerate(canvas.segments(series, colours))
        ]
        body.append([Segment(" " * (margin + 1) + _x_labels(x, columns), ink("$muted"))])
        at = None
        if pointer is not None and 0 <= pointer - margin - 1 < columns:
            at = x.value((pointer - margin - 1) / max(columns - 1, 1))
            title.append(Segment(f" at {number(at)}", ink("$muted")))
        room = width - Segment.get_line_length(title)
        for one in series if plot.readout or at is not None else ():
            text = f" {number(_value_at(one, at))}"
            if (room := room - len(text)) >= 0:
                title.append(Segment(text, ink(one.colour)))
    else:
        reason = "nothing above zero" if log else "nothing yet"
        body = [[]] * (rows // 2) + [[Segment(reason.center(width), ink("$muted"))]]
    lines = [title, *body, *[[]] * height][:height]
    return [Strip(line).adjust_cell_length(width, ink("$muted")) for line in lines]


class _Canvas:
    def __init__(self, columns: int, rows: int) -> None:
        self.dots = np.zeros((rows, columns), np.uint32)
        self.glyphs = np.zeros((rows, columns), np.uint32)  # markers and bars, which hide dots
        self.owner = np.full((rows, columns), -1)  # the series that colours each cell
        self.tint = np.zeros((rows, columns), int)  # a bit for each band that lies behind it

    def add(self, index: int, series: Series, x: Axis, y: Axis, bars: bool) -> None:
        rows, columns = self.dots.shape
        across, up = x.place(series.x), y.place(series.y)
        if not len(across):
            return
        centres = (np.arange(columns) + 0.5) / columns
        if bars:
            nearest = np.abs(centres[:, None] - across).argmin(axis=1)
            eighths = np.ceil(np.nan_to_num(up[nearest]) * 8 * rows).astype(int)
            self.glyphs = BLOCKS[(eighths - 8 * np.arange(rows)[::-1, None]).clip(0, 8)]
            self.owner[:] = index
            return
        if series.band and index < MOST_BANDS:
            low, high = (
                np.interp(centres, across, y.place(edge), np.nan, np.nan) for edge in series.band
            )
            heights = 1 - (np.arange(rows)[:, None] + 0.5) / rows
            self.tint[(low <= heights) & (heights <= high)] |= 1 << index

        known = np.isfinite(across + up)
        gaps_before = np.cumsum(~known)[known]
        left, top = _cell(across[known], 2 * columns), _cell(1 - up[known], 4 * rows)
        if series.line and known.any():
            line_left, line_top = _joined(*_thinned(left, top, gaps_before))
            cells = line_top // 4, line_left // 2
            self.dots[cells] = 0  # a cell has one colour, so it shows one series
            np.bitwise_or.at(self.dots, cells, DOT_BITS[line_top % 4, line_left % 2])
            self.glyphs[cells] = 0
            self.owner[cells] = index
        if series.marker:
            self.glyphs[top // 4, left // 2] = ord(series.marker)
            self.owner[top // 4, left // 2] = index

    def segments(self, series: list[Series], colours: Colours) -> list[list[Segment]]:
        rows, columns = self.dots.shape
        codes = np.where(self.glyphs, self.glyphs, np.where(self.dots, BRAILLE + self.dots, BLANK))
        text = codes.astype("<u4").tobytes().decode("utf-32-le")
        # Blank cells take the colour on their left, which makes for fewer segments.
        last_drawn = np.maximum.accumulate(np.where(self.owner >= 0, np.arange(columns), 0), axis=1)
        owner = np.take_along_axis(self.owner, last_drawn, axis=1)
        changes = np.diff((owner + 1) << MOST_BANDS | self.tint, prepend=-1) != 0
        starts = np.flatnonzero(changes).tolist()
        hues = [colours[one.colour[1:]] for one in series]
        owners, tints = owner.ravel().tolist(), self.tint.ravel().tolist()
        lines: list[list[Segment]] = [[] for _ in range(rows)]
        for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
            bits = tints[start]
            behind = tuple(hues[index] for index in range(bits.bit_length()) if bits >> index & 1)
            style = _style(hues[owners[start]], colours["background"], behind)
            lines[start // columns].append(Segment(text[start:end], style))
        return lines


Pixels = NDArray[np.int64]


def _cell(places: Floats | float, size: int) -> Pixels:
    return np.rint(np.clip(places, 0, 1) * (size - 1)).astype(np.int64)


def _thinned(left: Pixels, top: Pixels, piece: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """The first, highest, lowest and last point of each column: the same picture as all give."""
    firsts = np.flatnonzero(np.diff(left, prepend=-1) | np.diff(piece, prepend=-1))
    if len(left) <= 4 * len(firsts):
        return left, top, piece
    lasts = np.r_[firsts[1:], len(left)] - 1
    extremes = np.minimum.reduceat(top, firsts), np.maximum.reduceat(top, firsts)
    tops = np.column_stack([top[firsts], *extremes, top[lasts]]).ravel()
    return left[firsts].repeat(4), tops, piece[firsts].repeat(4)


def _joined(left: Pixels, top: Pixels, piece: Pixels) -> tuple[Pixels, Pixels]:
    """The points, and the dots on the straight lines between neighbours in the same piece."""
    joined = np.diff(piece, append=-1) == 0
    run, rise = np.diff(left, append=0) * joined, np.diff(top, append=0) * joined
    lengths = np.maximum(np.maximum(abs(run), abs(rise)), 1)
    point = np.arange(len(left)).repeat(lengths)
    along = (np.arange(len(point)) - (np.cumsum(lengths) - lengths)[point]) / lengths[point]
    return (
        left[point] + np.rint(run[point] * along).astype(np.int64),
        top[point] + np.rint(rise[point] * along).astype(np.int64),
    )


def _x_labels(axis: Axis, columns: int) -> str:
    line = ""
    for place, label in axis.ticks(max(2, columns // 9)):
        start = min(max(round(place * (columns - 1)) - len(label) // 2, 0), columns - len(label))
        if not line or start > len(line):
            line = line.ljust(start) + label
    return line


def _value_at(series: Series, x: float | None) -> float | None:
    """The value nearest to `x`, or the last. None where it is undefined, as a precision can be."""
    xs, ys = np.asarray(series.x, np.float64), np.asarray(series.y, np.float64)
    if not len(xs):
        return None
    value = float(ys[-1 if x is None else np.abs(xs - x).argmin()])
    return None if np.isnan(value) else value
