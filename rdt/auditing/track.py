"""One continuous element of a log, and what the audit believes of it so far."""

from collections.abc import Sequence

import numpy as np

from rdt.auditing.log import Conclusion, Turn
from rdt.auditing.mixture import CERTAIN, Mixture, Verdict, Witness
from rdt.auditing.network import Floats, Mask, Rows
from rdt.auditing.predictor import OPENNESS, Lesson, Prediction
from rdt.auditing.screening import interpolate, screen

# In σ: how far out the predictors see, and how far out values are told apart.
REACH, HORIZON = 30.0, 1e4
MATERIAL = 0.05  # in σ
DOUBT = 0.3  # the share of a row's cells from which the row as a whole is doubted


class Track:
    """Every round judges the given values afresh, so any verdict or repair can be undone."""

    def __init__(self, given: Floats, before: Rows, prizes: bool = False) -> None:
        """With `prizes`, as among rewards, the large is likelier real and the faint is let be."""
        self.faintest = 0.8 if prizes else 0.1
        self.given, self.estimate = given, np.empty_like(given)
        screened = np.empty((4, *given.shape), np.bool_)
        for at in range(given.shape[1]):
            column = given[:, at].copy()
            screened[..., at] = found = screen(column, before, prizes)
            self.estimate[:, at] = interpolate(column, ~(found.lost | found.dropped | found.stuck))
        self.lost, self.dropped, self.stuck, self.levels = screened
        self.varying = np.ptp(self.estimate, axis=0) > 0
        self.doubt(np.zeros(len(given), np.bool_))
        self.centre, self.spread = np.zeros_like(given[0]), np.ones_like(given[0])
        self.measured = False

    def missing(self, rows: Rows | slice) -> Mask:
        return self.lost[rows] | self.dropped[rows] | self.stuck[rows]

    def doubt(self, noisy: Mask) -> None:
        """Starts afresh, doubting only those rows (N,), and what is missing."""
        missing, self.mixture = self.missing(slice(None)), Mixture(self.varying, self.faintest)
        self.noisy, self.spiked = noisy.astype(np.float32), missing.astype(np.float32)
        self.scores = np.where(noisy | missing.any(axis=1), CERTAIN, -CERTAIN).astype(np.float32)
        self.doubted = self.noisy + self.spiked.mean(axis=1) > DOUBT

    def trust(self, rows: Rows) -> Floats:
        return np.maximum(1 - self.noisy[rows, None] - self.spiked[rows], 0)

    def measure(self, rows: Rows) -> None:
        """Takes the units from the values now trusted, as faults inflate a plain σ."""
        values, weights = self.estimate[rows], self.trust(rows).astype(np.float64) + 1e-30
        centre = np.average(values, 0, weights)
        spread = np.sqrt(np.average((values - centre) ** 2, 0, weights))
        # A column may move only in the rare rows that an early round doubts.
        spread = np.max([spread, 0.1 * values.std(0, np.float64), 1e-5 * np.abs(centre)], axis=0)
        spread = np.where(spread > 1e-20, spread, 1).astype(np.float32)
        if self.mixture.learned:
            self.mixture.rescale(np.minimum(self.spread / spread, 1e3))
        self.centre, self.spread, self.measured = centre.astype(np.float32), spread, True

    def standard(self, values: Floats, reach: float = REACH) -> Floats:
        return np.clip((values - self.centre) / self.spread, -reach, reach)

    def observed(self, rows: Rows) -> Floats:
        """The given values, standardised, with estimates for those that are lost."""
        return self.standard(self._replacing(self.lost[rows], rows), HORIZON)

    def screened(self, rows: Rows) -> Floats:
        """The same, with estimates for all cells that are wrong on their own."""
        return self.standard(self._replacing(self.spiked[rows] > 0.5, rows))

    def _replacing(self, cells: Mask, rows: Rows) -> Floats:
        values = self.given[rows]
        values[cells] = self.estimate[rows][cells] if cells.any() else 0
        return values

    def lesson(self, turn: Turn) -> Lesson | None:
        if not turn.learns:
            return None
        rows, trust = turn.rows, self.trust(turn.rows)
        if turn.measures:
            self.measure(rows)
        attention = np.maximum(trust, np.float32(OPENNESS) * self.dropped[rows])
        return Lesson(self.observed(rows), self.screened(rows), trust, attention, turn.portion)

    def judge(
        self,
        turn: Turn,
        witnesses: Sequence[Witness],
        hints: Floats | float = 0.0,
        smooth: Mask | bool = False,
    ) -> None:
        """`hints` (n,) are log odds of noise from other evidence. `smooth` cells are no spikes."""
        rows, best = turn.rows, witnesses[0].prediction
        if turn.acquits:
            self._acquit(rows, best)
        values, missing = self.observed(rows), self.missing(rows)
        exact = self.levels[rows] | ~self.varying
        hints = hints - np.float32(CERTAIN) * exact.all(axis=1)  # noise leaves no value exact
        verdict = self.mixture.judge(values, witnesses, missing, exact | smooth, hints)
        if turn.learns:
            self.mixture.learn(values, best, verdict, missing)
        self.scores[rows], self.noisy[rows], self.spiked[rows] = verdict
        self.doubted[rows] = verdict.noisy + verdict.spiked.mean(axis=1) > DOUBT
        if turn.learns:
            sure = self.trust(rows) > 0.5
            low = values.min(axis=0, where=sure, initial=HORIZON)
            high = values.max(axis=0, where=sure, initial=-HORIZON)
            self.limits = np.minimum(low, high), np.maximum(low, high)  # with none sure, no limit
        self.estimate[rows] = self.mend(rows, best)

    def mend(self, rows: Rows, prediction: Prediction) -> Floats:
        """Those rows in raw units, moved towards `prediction` as far as they are doubted, and
        kept within the range of the trusted values."""
        verdict = Verdict(self.scores[rows], self.noisy[rows], self.spiked[rows])
        mended = self.mixture.mend(self.observed(rows), prediction, verdict)
        mended = np.where(self.trust(rows) > 0.5, mended, np.clip(mended, *self.limits))
        return mended * self.spread + self.centre

    def _acquit(self, rows: Rows, best: Prediction) -> None:
        """Clears the columns whose zeros or repeats are what the predictions expected."""
        errors = np.abs(self.observed(rows) - best.mean)
        surprise = np.minimum(errors / best.scale, 5)
        usual = np.average(surprise, 0, self.trust(rows) + 1e-9)
        for suspects in (self.dropped, self.stuck):
            theirs, material = (
                np.average(each, 0, suspects[rows] + 1e-9) for each in (surprise, errors > MATERIAL)
            )
            suspects[:, (theirs < 1.25 * usual) | (material < 0.4)] = False

    def conclude(self) -> Conclusion:
        flagged = np.flatnonzero(self.scores > 0)
        blame = self.noisy[flagged, None] * self.mixture.noised
        blame += self.spiked[flagged]
        cells = np.zeros(self.given.shape, np.bool_)
        cells[flagged] = (blame > 0.5) | (blame == blame.max(axis=1, keepdims=True))

        # A column that only ever takes a few values is repaired to one of them.
        healthy = self.scores < 0
        for at in np.flatnonzero(self.levels[healthy].sum(axis=0) > 0.95 * healthy.sum()):
            levels = np.unique(self.given[self.levels[:, at], at])
            nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, self.estimate[flagged, at])
            self.estimate[flagged, at] = levels[nearest]
        return Conclusion(self.scores, cells, self.estimate[cells])
