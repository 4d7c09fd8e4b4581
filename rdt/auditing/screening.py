"""What shows in a column's digits alone: missing values, dropped readings and stuck sensors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rdt.auditing.network import Floats, Mask, Rows
from rdt.datasets import Trajectories
from rdt.datasets.trajectories import FIELDS, unusable

COMMON = 0.005  # the share of a column's visits from which one exact value is a level of it


class Screened(NamedTuple):
    """(n,) each. The first two are suspicions, which the predictions may still clear."""

    dropped: Mask
    stuck: Mask
    levels: Mask  # a value that the column keeps coming back to: a limit, a flag, a goal's reward


def screen(column: Floats, before: Rows) -> Screened:
    """`before` is each row's predecessor, or -1."""
    usable = ~unusable(column)
    column = np.where(usable, column, 0)
    follows = (before >= 0) & usable & usable[before]
    moves = np.abs(column - column[before]) * follows
    repeats = follows & (moves == 0)
    values, which, counts = np.unique(column, return_inverse=True, return_counts=True)
    visits = np.bincount(which[usable & ~repeats], minlength=len(values))
    rare = usable & (visits <= max(2, COMMON * visits.sum()))[which]
    nothing = np.zeros_like(usable)
    if np.sum(rare & ~repeats) <= 0.3 * usable.sum():  # the column is not a continuous one
        return Screened(nothing, nothing, usable & (~rare | (counts[which] > len(column) / 10)))

    rare &= visits[which] <= max(2, 5 * np.median(visits[which][rare]) - 3)
    zeros = usable & (column == 0)
    at = np.searchsorted(values, 0)
    beside = counts[max(at - 3, 0) : at + 4][values[max(at - 3, 0) : at + 4] != 0]
    dropped = zeros & _look_dropped(zeros, moves, np.abs(column[rare]).mean(), beside)
    # Rounding repeats a value too, about as often as it moves it by one notch.
    notch = np.median(np.diff(values)) if np.mean(visits[which][rare] > 1) > 0.2 else 0
    rounded = np.sum((moves > 0) & (moves < 1.5 * notch))
    stuck = nothing
    if 2 * rounded < repeats.sum() < 0.45 * follows.sum():
        # A body comes to rest gently, where a sensor sticks in mid-motion.
        firsts = np.maximum.accumulate(np.where(repeats, 0, np.arange(len(column))))
        moving = moves[firsts] > np.maximum(2e-4 * column[rare].std(), 2e-5 * np.abs(column))
        stuck = repeats & rare
        if np.sum(stuck & moving) < 0.6 * stuck.sum():
            stuck &= moving

    # A level far below all else is a code, such as -999.
    low, high = column[rare].min(), column[rare].max()
    return Screened(dropped, stuck, usable & ~rare & ~dropped & (column > low - (high - low)))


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
    changes = {}
    for name in (*FIELDS.values(), "final_observations"):
        values = getattr(data, name)
        if values is not None and unusable(values).any():
            columns = values.reshape(len(values), -1).T
            filled = [interpolate(column, ~unusable(column)) for column in columns]
            changes[name] = np.column_stack(filled).reshape(values.shape)
    return replace(data, **changes) if changes else data
