"""What shows in a column's digits alone: missing values, dropped readings and stuck sensors."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rdt.auditing.network import Floats, Mask, Rows
from rdt.datasets import Trajectories
from rdt.datasets.trajectories import FIELDS, unusable

WILD = 1e4
COMMON = 0.005  # the share of a column's visits from which one exact value is a level of it


class Screened(NamedTuple):
    """(n,) each. `dropped` and `stuck` are suspicions, which the predictions may still clear."""

    lost: Mask  # NaN, infinite, or orders of magnitude beyond the rest
    dropped: Mask
    stuck: Mask
    levels: Mask  # a value that the column keeps coming back to: a limit, a flag, a goal's reward


def screen(column: Floats, before: Rows, prizes: bool = False) -> Screened:
    """`before` is each row's predecessor, or -1. With `prizes`, no level is too high to be real."""
    usable = ~unusable(column)
    usable &= np.abs(column) < _wild_from(np.abs(column[usable]))
    column = np.where(usable, column, 0)
    follows = (before >= 0) & usable & usable[before]
    moves = np.abs(column - column[before]) * follows
    repeats = follows & (moves == 0)

    # A visit is a run of equal values. Rounding makes all values recur; a level recurs more.
    values, which, counts = np.unique(column, return_inverse=True, return_counts=True)
    visits = np.bincount(which[usable & ~repeats], minlength=len(values))[which]
    rare = usable & (visits <= max(2, COMMON * np.sum(usable & ~repeats)))
    continuous = np.sum(rare & ~repeats) > 0.3 * usable.sum()
    if rare.sum() > 20:
        rare &= visits <= 5 * np.median(visits[rare]) - 3
    if not continuous:
        nothing = np.zeros_like(usable)
        return Screened(
            ~usable, nothing, nothing, usable & (~rare | (counts[which] > len(column) / 10))
        )

    zeros = usable & (column == 0)
    beside = slice(max(np.searchsorted(values, 0) - 3, 0), np.searchsorted(values, 0) + 4)
    magnitude = float(np.abs(column[rare]).mean())
    dropped = zeros & _look_dropped(zeros, moves, magnitude, counts[beside][values[beside] != 0])

    # Rounding repeats a value too, about as often as it moves it by one notch.
    notch = np.median(np.diff(values)) if np.mean(visits[rare] > 1) > 0.2 else 0
    rounded = np.sum((moves > 0) & (moves < 1.5 * notch))
    stuck = repeats & rare & (2 * rounded < repeats.sum() < 0.45 * follows.sum())
    # A body comes to rest gently, where a sensor sticks in mid-motion.
    firsts = np.maximum.accumulate(np.where(repeats, 0, np.arange(len(column))))
    moving = moves[firsts] > np.maximum(2e-4 * column[rare].std(dtype=float), 2e-5 * np.abs(column))
    if np.sum(stuck & moving) < 0.6 * stuck.sum():
        stuck &= moving

    # A level far from all else is a code, such as -999.
    low, high = column[rare].min(), column[rare].max()
    plausible = (column > low - (high - low)) & (prizes | (column < high + (high - low)))
    return Screened(~usable, dropped, stuck, usable & ~rare & ~dropped & plausible)


def _wild_from(sizes: Floats) -> float:
    """The size at which the larger values leap away from the bulk, if they do."""
    larger = np.sort(sizes)[int(0.6 * len(sizes)) :]
    leaps = np.flatnonzero((larger[1:] > WILD * larger[:-1]) & (larger[1:] > WILD))
    leaps = leaps[larger[leaps] > 0]
    return float(larger[leaps[0] + 1]) if len(leaps) else np.inf


def _look_dropped(zeros: Mask, moves: Floats, magnitude: float, beside: Rows) -> bool:
    """A real zero is approached, and often lasts. A dropped reading strikes at any value."""
    entries = zeros & (moves > 0)
    share, by_rounding = zeros.mean(), beside.sum() / max(len(beside), 1) - 1
    if not entries.any() or share > 0.4 or zeros.sum() < 4 * by_rounding:
        return False
    brief = entries.sum() > (0.85 - share) * zeros.sum()
    return bool(moves[entries].mean() > 0.5 * magnitude and (brief or share < 0.15))


def interpolate(column: Floats, kept: Mask) -> Floats:
    """`column` with straight lines between the values that are `kept`; zeros if none is."""
    if not kept.any():
        return np.zeros_like(column)
    filled, rows = column.copy(), np.arange(len(column))
    filled[~kept] = np.interp(rows[~kept], rows[kept], column[kept])
    return filled


def fill_unusable(data: Trajectories) -> Trajectories:
    """`data` with rough stand-ins for NaN, infinite and absurd values. No audit, and no repair."""
    changes: dict[str, Any] = {}
    for name in (*FIELDS.values(), "final_observations"):
        values = getattr(data, name)
        if values is not None and unusable(values).any():
            columns = values.reshape(len(values), -1).T
            filled = [interpolate(column, ~unusable(column)) for column in columns]
            changes[name] = np.column_stack(filled).reshape(values.shape)
    return replace(data, **changes) if changes else data
