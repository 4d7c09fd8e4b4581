"""Auditing continuous states: a forward filter, a backward filter, and their meeting."""

import numpy as np

from rdt.auditing.evidence import Actions
from rdt.auditing.log import ABSENT, WIDE, Conclusion, Log, blank
from rdt.auditing.mixture import Witness
from rdt.auditing.network import Floats, Mask, Rows
from rdt.auditing.predictor import Context, Lesson, Prediction
from rdt.auditing.track import Track

ONE_SIDE = 0.2  # the weight of agreeing only with the past, or only with the future
LIKE_OTHER_ENDS = 0.01  # and of merely starting, or ending, as other episodes do
PACE = 2.0


class ContinuousStates:
    def __init__(self, log: Log) -> None:
        self.log, self.track = log, Track(log.observations, log.before)
        self.from_past, self.from_future = self.track.estimate.copy(), self.track.estimate.copy()
        self.forward, self.backward = log.predictor(3, effort=0.6), log.predictor(3, effort=0.6)
        self.between = log.predictor(5)

    def examine(self, number: int, actions: Actions) -> None:
        for turn in self.log.turns(number, finals=True):
            rows, track = turn.rows, self.track
            between, forward, backward = self._predict(rows, actions, track.lesson(turn))
            witnesses = [Witness(between)]
            # A real jump, such as a reset or an impact, is confirmed by the steps after it.
            weights = np.array([ONE_SIDE * turn.hears_neighbours, 0, LIKE_OTHER_ENDS], np.float32)
            for prediction, links in (forward, self.log.before), (backward, self.log.after):
                witnesses.append(Witness(prediction, weights[self.standing(links[rows])]))
            track.judge(turn, witnesses, smooth=self._smooth(rows))
            self.from_past[rows] = track.mend(rows, forward)
            self.from_future[rows] = track.mend(rows, backward)

    def _predict(self, rows: Rows, actions: Actions, lesson: Lesson | None) -> list[Prediction]:
        before, after = self.log.before[rows], self.log.after[rows]
        earlier = np.hstack([self.past(before), actions.logged(before)])
        later = blank(np.hstack([self.future(after), actions.logged(self.log.step(rows))]), after)
        behind, ahead = self.standing(before), self.standing(after)
        forward = self.forward(Context(earlier, behind), lesson)
        backward = self.backward(Context(later, ahead), lesson)

        edge = (behind == ABSENT) | (ahead == ABSENT)
        both = np.hstack([earlier, later])
        both[edge] = 0
        between = self.between(Context(both, np.where(edge, 4, 2 * behind + ahead)), lesson)
        # Some cases are too rare to learn well. There, the two sides are simply multiplied.
        share = 1 / (1 + (forward.scale / backward.scale) ** 2)
        sharper = np.minimum(forward.scale, backward.scale)  # two vague sides say the same thing
        scale = np.where(sharper < 0.5, np.sqrt(share) * forward.scale, sharper)
        rare = edge | (np.log(between.scale / scale).mean(axis=1) > np.log(1.5))
        between.mean[rare] = (share * forward.mean + (1 - share) * backward.mean)[rare]
        between.scale[rare] = scale[rare]
        return [between, forward, backward]

    def _smooth(self, rows: Rows) -> Mask:
        """Cells that keep to their column's pace on either side, whatever the predictions say."""
        smooth = np.zeros((len(rows), self.from_past.shape[1]), np.bool_)
        for estimates, links in (
            (self.from_past, self.log.before),
            (self.from_future, self.log.after),
        ):
            near, far = estimates[links[rows]], estimates[links[links[rows]]]
            known = (links[rows] >= 0) & (links[links[rows]] >= 0)
            step = np.abs(np.where(self.track.lost[rows], near, self.track.given[rows]) - near)
            smooth |= known[:, None] & (
                step <= PACE * np.abs(near - far) + 0.02 * self.track.spread
            )
        return smooth

    def past(self, rows: Rows) -> Floats:
        return self._side(self.from_past, self.log.before, rows)

    def future(self, rows: Rows) -> Floats:
        return self._side(self.from_future, self.log.after, rows)

    def _side(self, estimates: Floats, links: Rows, rows: Rows) -> Floats:
        further = np.where(links[rows] >= 0, links[rows], rows)
        places = np.column_stack([rows, further] if estimates.shape[1] < WIDE else [rows])
        return blank(self.track.standard(estimates[places]).reshape(len(rows), -1), rows)

    def settled(self, rows: Rows) -> Floats:
        return self.track.standard(self.track.estimate[rows])

    def standing(self, rows: Rows) -> Rows:
        return np.where(rows < 0, ABSENT, self.track.doubted[rows])

    def conclude(self) -> Conclusion:
        return self.track.conclude()
