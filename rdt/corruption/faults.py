"""Faults that real logs have. Each strikes about `rate` of the steps, and gives new values for all.

Values come as (N, C), with rewards and discrete actions as one column.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rdt.datasets import Trajectories
from rdt.spec import RunSpec

Values = NDArray[Any]
# From the values, each column's ε·σ, and the rest.
Fault = Callable[[Values, Values, Trajectories, RunSpec, Generator], Values]

RUN_LENGTHS = (5, 20)
SPIKE_SIZES = (5, 10)  # in ε·σ


def draw_runs(data: Trajectories, rate: float, rng: Generator) -> NDArray[np.intp]:
    """(N,) the first row of the run that each step is in, or -1. Runs stay within episodes."""
    lengths = rng.integers(RUN_LENGTHS[0], RUN_LENGTHS[1] + 1, data.steps // RUN_LENGTHS[0] + 1)
    firsts = np.union1d(np.cumsum(lengths), data.starts[:-1])
    firsts = firsts[firsts < data.steps]
    struck = np.where(rng.random(len(firsts)) < rate, firsts, -1)
    return np.repeat(struck, np.diff(firsts, append=data.steps))


def stuck(values: Values, _: Values, data: Trajectories, spec: RunSpec, rng: Generator) -> Values:
    """For a run of steps, one column keeps its last good value."""
    firsts = draw_runs(data, spec.rate, rng)
    rows = np.flatnonzero(firsts >= 0)
    columns = rng.integers(values.shape[1], size=data.steps)[firsts[rows]]
    last_good = firsts[rows] - ~np.isin(firsts[rows], data.starts)
    faulty = values.copy()
    faulty[rows, columns] = values[last_good, columns]
    return faulty


def dropped(values: Values, _: Values, data: Trajectories, spec: RunSpec, rng: Generator) -> Values:
    return np.where(_lost(values, spec.rate, rng), 0, values)


def nan(values: Values, _: Values, data: Trajectories, spec: RunSpec, rng: Generator) -> Values:
    return np.where(_lost(values, spec.rate, rng), np.nan, values)


def spike(
    values: Values, sizes: Values, data: Trajectories, spec: RunSpec, rng: Generator
) -> Values:
    """One column of a step jumps up or down."""
    rows = np.flatnonzero(rng.random(data.steps) < spec.rate)
    columns = rng.integers(values.shape[1], size=len(rows))
    jumps = rng.choice([-1, 1], len(rows)) * rng.uniform(*SPIKE_SIZES, len(rows))
    faulty = values.copy()
    faulty[rows, columns] += jumps * sizes[columns]
    return faulty


def bias(
    values: Values, sizes: Values, data: Trajectories, spec: RunSpec, rng: Generator
) -> Values:
    """Whole episodes are logged with the same offset, of ±ε·σ in each column."""
    episodes = rng.permutation(data.episodes)[: int(np.ceil(spec.rate * data.episodes))]
    rows = np.repeat(np.isin(np.arange(data.episodes), episodes), data.lengths)
    faulty = values.copy()
    faulty[rows] += rng.choice([-1, 1], len(sizes)) * sizes
    return faulty


def _lost(values: Values, rate: float, rng: Generator) -> NDArray[np.bool_]:
    """Half of the struck steps lose one column, and half lose all."""
    count, width = values.shape
    struck, whole = rng.random((count, 1)) < rate, rng.random((count, 1)) < 0.5
    return struck & (whole | (rng.integers(width, size=(count, 1)) == np.arange(width)))


FAULTS: dict[str, Fault] = {each.__name__: each for each in (stuck, dropped, nan, spike, bias)}
