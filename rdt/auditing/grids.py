"""Auditing binary states, such as grids, where corruption flips cells."""

import numpy as np

from rdt.auditing.evidence import Actions
from rdt.auditing.log import ABSENT, Conclusion, Log, blank
from rdt.auditing.mixture import CERTAIN, LEAST_RATE
from rdt.auditing.network import Floats, Mask, Rows
from rdt.datasets.trajectories import blocks, unusable

PASSES = 3
RIDGE = 2.0
WRONG = 0.75  # how far from its prediction a cell must be to look flipped


def is_binary(observations: Floats) -> bool:
    """Allowing for missing values and a few wild ones."""
    odd = sum(np.sum((part != 0) & (part != 1) & ~unusable(part)) for part in blocks(observations))
    return bool(odd < 0.002 * observations.size)


class BinaryStates:
    """Each cell is predicted from the other cells of its own step and of the two beside it."""

    def __init__(self, log: Log) -> None:
        self.log, self.given = log, log.observations == 1
        self.missing = ~self.given & (log.observations != 0)
        self.estimate = self.given.copy()
        self.scores = np.zeros(len(self.given), np.float32)

    def examine(self, number: int, actions: Actions) -> None:
        if number >= PASSES:
            return
        errors = self._errors()
        flipped = (errors > WRONG) & ~self.missing
        self.scores = np.where(self.missing.any(axis=1), CERTAIN, _flip_odds(flipped))
        changed = flipped & (self.scores > 0)[:, None] | self.missing & (errors > 0.5)
        self.estimate = self.given ^ changed

    def _errors(self) -> Floats:
        """(n, S) how far each given cell is from a ridge regression that has seen neither it
        nor its row. One inverse gives all those regressions (Sherman and Morrison)."""
        width, errors = self.given.shape[1], np.empty(self.given.shape, np.float16)
        for index, rows in enumerate(self.log.blocks(finals=True)):
            sides = [self.past(links[rows]) for links in (self.log.before, self.log.after)]
            cells = np.hstack([self.settled(rows), *sides])
            if index == 0:
                mean = cells.mean(axis=0)
                gram = (cells - mean).T @ (cells - mean) + RIDGE * np.eye(len(mean))
                inverse = np.linalg.inv(gram).astype(np.float32)
            pulls, own = (cells - mean) @ inverse, inverse.diagonal()[:width]
            if index == 0:
                unexplained = np.maximum(1 - np.sum(pulls * (cells - mean), 1, keepdims=True), 1e-4)
                residuals = pulls[:, :width] / (own * unexplained + pulls[:, :width] ** 2)
            else:
                residuals = pulls[:, :width] / own
            errors[rows] = np.abs(self.given[rows] - np.clip(cells[:, :width] - residuals, 0, 1))
        return errors

    def settled(self, rows: Rows) -> Floats:
        return self.estimate[rows].astype(np.float32)

    def past(self, rows: Rows) -> Floats:
        return blank(self.settled(rows), rows)

    future = past

    def standing(self, rows: Rows) -> Rows:
        return np.where(rows < 0, ABSENT, self.scores[rows] > 0)

    def conclude(self) -> Conclusion:
        cells = (self.estimate != self.given) | self.missing
        return Conclusion(self.scores, cells, self.estimate[cells].astype(np.float32))


def _flip_odds(flipped: Mask) -> Floats:
    """Log odds from a mixture of two Poisson laws for the count of cells that look flipped."""
    counts = flipped.sum(axis=1)
    # Corruption strikes every column. A state that is merely new surprises in a few.
    everywhere = np.quantile(flipped.mean(axis=0), 0.4) * flipped.shape[1]
    if everywhere < 0.5 * counts.mean() or not everywhere:
        return np.full(len(counts), np.log(LEAST_RATE), np.float32)
    corrupt = (counts > counts.mean()).astype(np.float64)
    for _ in range(20):
        high, low = ((counts @ side + 0.5) / (side.sum() + 1) for side in (corrupt, 1 - corrupt))
        prior = np.log((corrupt.sum() + 0.5) / ((1 - corrupt).sum() + 0.5))
        odds = prior + counts * np.log(high / low) - (high - low)
        corrupt = (1 + np.tanh(odds / 2)) / 2
    if high < 5 * low:  # one law fits: the cells are just hard to predict
        odds = np.full(len(counts), np.log(LEAST_RATE))
    return np.where(counts > 0, odds, np.minimum(odds, -1)).astype(np.float32)
