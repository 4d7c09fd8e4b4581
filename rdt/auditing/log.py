"""How a log's rows are linked, and the order in which the audit works through them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rdt.auditing.network import BATCH, Floats, Mask, Rows
from rdt.auditing.predictor import Predictor
from rdt.datasets import Trajectories

SAMPLE = 25_000  # rows to learn from; the rest are only judged
BLOCK = 2048
LINEAR_ROUNDS, NETWORK_ROUNDS = 4, 5
ROUNDS = LINEAR_ROUNDS + NETWORK_ROUNDS
EPOCHS, FEWEST_UPDATES, MOST_UPDATES = 40, 100, 1500  # of each network
WIDE = 100  # columns of a state, from which the predictors are shown less
TRUSTED, DOUBTED, ABSENT = range(3)  # how a neighbouring state stands


class Turn(NamedTuple):
    """One block of rows in one round."""

    rows: Rows
    round: int
    learns: bool
    portion: float  # of the networks' training

    @property
    def measures(self) -> bool:
        """Whether to take the units anew. They must not move under a network."""
        return self.learns and self.round <= LINEAR_ROUNDS

    @property
    def acquits(self) -> bool:
        return self.learns and self.round == ROUNDS - 3

    @property
    def hears_neighbours(self) -> bool:
        """Not at first, when corrupt neighbours could still vouch for one another."""
        return self.round >= 2


class Conclusion(NamedTuple):
    scores: Floats  # (n,)
    cells: Mask  # (n, C)
    repairs: NDArray[Any]  # a value for each cell at fault


class Log:
    """States have a row for each step, then one for each final observation. -1 is no row."""

    def __init__(self, data: Trajectories) -> None:
        self.data, self.steps, self.observations = data, data.steps, data.observations
        self.after = np.arange(1, data.steps + 1)
        self.after[data.starts[1:] - 1] = -1
        if data.final_observations is not None:
            self.observations = np.concatenate([data.observations, data.final_observations])
            self.after[data.starts[1:] - 1] = data.steps + np.arange(data.episodes)
            self.after = np.concatenate([self.after, np.full(data.episodes, -1)])
        self.before = np.full(len(self.after), -1)
        self.before[self.after[self.after >= 0]] = np.flatnonzero(self.after >= 0)

        self.rng = np.random.default_rng(0)
        self.order = self.rng.permutation(len(self.after))
        self.order[SAMPLE:].sort()
        self.updates = np.clip(EPOCHS * data.steps // BATCH, FEWEST_UPDATES, MOST_UPDATES)

    def blocks(self, finals: bool = False) -> list[Rows]:
        """The sample, then all other rows."""
        order = self.order if finals else self.order[self.order < self.steps]
        return np.split(order, range(SAMPLE, len(order), BLOCK))

    def turns(self, number: int, finals: bool = False) -> Iterator[Turn]:
        portion = (number >= LINEAR_ROUNDS) / NETWORK_ROUNDS
        for index, rows in enumerate(self.blocks(finals)):
            yield Turn(rows, number, index == 0, portion)

    def predictor(self, cases: int, effort: float = 1.0) -> Predictor:
        return Predictor(cases, int(effort * self.updates), self.rng)

    def step(self, rows: Rows) -> Rows:
        """Those rows, with -1 for final observations, which have no action or reward."""
        return np.where(rows < self.steps, rows, -1)


def blank(features: Floats, rows: Rows) -> Floats:
    """`features`, zeroed where there is no row."""
    features[rows < 0] = 0
    return features
