"""What a chart shows, and the arithmetic of its axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.tui.widgets.text import number

Floats = NDArray[np.float64]
LARGEST = 1e300  # so that the width of any range is finite


@dataclass(frozen=True, eq=False)
class Series:
    """Values at rising `x`. One that is not finite leaves a gap."""

    x: ArrayLike
    y: ArrayLike
    colour: str = "$series-0"
    label: str = ""
    line: bool = True
    marker: str = ""  # a character to put on each point
    front: bool = False  # drawn over the others
    band: tuple[ArrayLike, ArrayLike] | None = None  # low and high, at each x


@dataclass(frozen=True, eq=False)
class Plot:
    title: str
    series: Sequence[Series]
    kind: Literal["lines", "bars"] = "lines"
    x_span: tuple[float, float] | None = None  # the axis covers at least this
    y_span: tuple[float, float] | None = None
    log_x: bool = False
    highlight: float | None = None  # an x whose column is shaded
    noisy: bool = False  # whether smoothing applies
    readout: bool = False  # whether the title shows each series' last value


@dataclass(frozen=True)
class Axis:
    """Maps values to places from 0 to 1. `low` and `high` are logarithms on a log axis."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def covering(cls, arrays: Sequence[ArrayLike], log: bool = False) -> Axis | None:
        """None if no value can be drawn."""
        values = _scaled(np.concatenate([[], *arrays]), log)
        values = values[np.isfinite(values)]
        if not len(values):
            return None
        low, high = float(values.min()), float(values.max())
        if high - low <= max(1e-9 * abs(high), 1 / LARGEST):
            margin = abs(high) / 10 if abs(high) > 1 / LARGEST and not log else 1.0
            low, high = low - margin, high + margin
        return cls(low, high, log)

    def stretched_towards(self, arrays: Sequence[ArrayLike]) -> Axis:
        """At most three times as long, since two seeds give bands that would flatten any curve."""
        other, length = Axis.covering(arrays, self.log) or self, self.high - self.low
        low = max(min(other.low, self.low), self.low - length)
        return Axis(low, min(max(other.high, self.high), self.high + length), self.log)

    def place(self, values: ArrayLike) -> Floats:
        return (_scaled(values, self.log) - self.low) / (self.high - self.low)

    def value(self, place: float) -> float:
        scaled = self.low + place * (self.high - self.low)
        return 10**scaled if self.log else scaled

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """The places and labels of two to about `most` round values."""
        if not self.log:
            values = _round_values(self.low, self.high, most)
        elif math.floor(self.high) > math.ceil(self.low):
            powers = _round_values(self.low, self.high, most, least_step=1)
            values = [10.0**power for power in powers]
        else:
            values = _round_values(10**self.low, 10**self.high, most)
        for digits in range(3, 16):
            labels = [number(value, digits) for value in values]
            if len(set(labels)) == len(labels):
                break
        return list(zip(self.place(values).tolist(), labels, strict=True))


def smoothed(values: ArrayLike, share: float) -> Floats:
    """The mean over a centred window of `share` of the points. Gaps stay gaps."""
    y = np.asarray(values, np.float64)
    known = np.isfinite(y)
    index = np.arange(len(y))
    # The window narrows at both ends, so that a steep start is not dragged towards the rest.
    reach = np.minimum(math.ceil(share * len(y) / 2), np.minimum(index, index[::-1]))
    sums, counts = (np.cumsum(np.r_[0, part]) for part in (np.where(known, y, 0), known))
    first, last = index - reach, index + reach + 1
    means = (sums[last] - sums[first]) / np.maximum(counts[last] - counts[first], 1)
    return np.where(known, means, np.nan)


def _scaled(values: ArrayLike, log: bool) -> Floats:
    """NaN for what cannot be drawn."""
    array = np.asarray(values, np.float64)
    drawable = np.isfinite(array) & (array > 0 if log else True)
    array = np.where(drawable, array, np.nan).clip(-LARGEST, LARGEST)
    return np.log10(array.clip(1 / LARGEST)) if log else array


def _round_values(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten: the finest that give at most `most`."""
    unit = max(10.0 ** math.floor(math.log10((high - low) / max(most, 4))), least_step)
    values = [low, high]
    for step in (unit * factor for factor in (1, 2, 5, 10, 20, 50)):
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        if len(multiples) < 2:
            break
        values = [multiple * step for multiple in multiples]
        if len(values) <= most:
            break
    return values
