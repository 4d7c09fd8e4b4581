"""Auditing rewards, from the state, the action and the next state.

A surprising reward is often the very point of a task, so rewards get more benefit of the doubt.
"""

from collections.abc import Iterator

import numpy as np

from rdt.auditing.evidence import Actions, States
from rdt.auditing.log import LINEAR_ROUNDS, Conclusion, Log
from rdt.auditing.mixture import Witness
from rdt.auditing.network import Floats, Mask, Rows
from rdt.auditing.predictor import FINEST_SCALE, OPENNESS, Context, Prediction, error_scale
from rdt.auditing.track import Track

NEIGHBOUR = 0.05  # the weight of merely agreeing with the last reward, or with the next
QUICKEST = 0.05  # in σ: among rewards that move faster, to be near a neighbour proves nothing
FEW, FEW_BOTH_WAYS = 0.02, 0.005  # shares of the steps, below which surprises are taken as real
STRETCH = 16
FEWEST = 8
ABSURD = 1000  # in σ


class Rewards:
    def __init__(self, log: Log) -> None:
        data = log.data
        self.log, self.model = log, log.predictor(3, effort=0.8)
        self.track = track = Track(data.rewards[:, None], log.before[: log.steps], prizes=True)
        self.episodes = np.repeat(np.arange(data.episodes), data.lengths)
        self.endings = np.zeros(data.steps, np.intp)
        self.endings[data.starts[1:] - 1] = 1 + data.terminated

        # A level is real, unless it is a commoner reward with its sign flipped.
        values, counts = np.unique(data.rewards[track.levels[:, 0]], return_counts=True)
        usual = dict(zip(values.tolist(), counts.tolist(), strict=True))
        flipped = [value for value in usual if usual.get(-value, 0) > usual[value]]
        track.levels[np.isin(data.rewards, flipped) & (self.endings == 0)] = False

        # At first, trust the rewards that have their like nearby.
        track.measure(log.blocks()[0])
        values = track.observed(np.arange(data.steps))[:, 0]
        gaps = [np.abs(values - np.roll(values, shift)) for shift in (-3, -2, -1, 1, 2, 3)]
        self._trust_better_half(np.sort(gaps, axis=0)[1])

    def examine(self, number: int, states: States, actions: Actions) -> None:
        track, nearest = self.track, self._nearest_trusted()
        majority = max(2 * float(np.mean(track.scores < 0)) - 1, 0)  # by which the trusted lead
        errors = np.zeros(self.log.steps, np.float32)
        for turn in self.log.turns(number):
            rows, after = turn.rows, self.log.after[turn.rows]
            after = np.where(after < 0, rows, after)
            neighbours = nearest[rows]  # (n, 2)
            lesson, found = track.lesson(turn), neighbours >= 0
            nearby = track.screened(neighbours)[..., 0] * found
            features = np.column_stack(
                [
                    *map(states.settled, (rows, after)),
                    *map(states.standing, (rows, after)),
                    *(actions.settled(rows), nearby),
                ]
            ).astype(np.float32)
            if lesson:
                self.pace = error_scale(lesson.targets - nearby[:, :1], lesson.trust)
                attention = np.maximum(lesson.attention, OPENNESS * majority)
                lesson = lesson._replace(attention=attention, curiosity=min(2 * majority, 1))
            best = self.model(Context(features, self.endings[rows]), lesson)
            if majority < 0.3:  # with so much noise, a vague prediction has only learned the noise
                np.minimum(best.scale, max(0.15, 5 * float(np.median(best.scale))), out=best.scale)
            witnesses = [Witness(best)]
            if turn.hears_neighbours:
                witnesses += [self._witness(nearby[:, [side]], found[:, side]) for side in (0, 1)]
                witnesses += self._adjacent(rows, best)
            track.judge(turn, witnesses)
            errors[rows] = np.abs(track.observed(rows) - best.mean)[:, 0]
        if number < LINEAR_ROUNDS:
            self._trust_better_half(errors)

    def _trust_better_half(self, errors: Floats) -> None:
        """Least trimmed squares, to get started: one column gives the mixture too little to go
        on. Trimming each stretch by itself keeps every phase of a task in view."""
        stretches = np.pad(errors, (0, -len(errors) % STRETCH), "reflect").reshape(-1, STRETCH)
        limits = np.repeat(np.median(stretches, axis=1), STRETCH)[: len(errors)]
        self.track.doubt(errors > np.maximum(limits, FINEST_SCALE))

    def _adjacent(self, rows: Rows, best: Prediction) -> Iterator[Witness]:
        """Noise does not repeat itself, so even a doubted reward can confirm the one beside it.
        Flipped signs do repeat."""
        track = self.track
        signs = np.sign(best.mean * track.spread + track.centre)
        for beside in self.log.before[rows], self.log.step(self.log.after[rows]):
            flipped = np.sign(track.given[beside]) == -signs
            usable = (beside >= 0) & ~(flipped | track.missing(beside))[:, 0]
            yield self._witness(track.observed(beside), usable)

    def _witness(self, rewards: Floats, found: Mask) -> Witness:
        return Witness(
            Prediction(rewards, np.full_like(rewards, min(self.pace[0], QUICKEST))),
            NEIGHBOUR * found,
        )

    def _nearest_trusted(self) -> Rows:
        """(N, 2) the nearest trusted rows of the episode, before and after; each stands in for
        the other at need, and -1 for both."""
        rows = np.arange(self.log.steps)
        trusted = np.concatenate([[-1], rows[self.track.scores < 0], [-1]])
        places = [
            np.searchsorted(trusted[1:-1], rows),
            np.searchsorted(trusted[1:-1], rows + 1) + 1,
        ]
        nearest = trusted[np.column_stack(places)]
        nearest[self.episodes[nearest] != self.episodes[:, None]] = -1
        return np.where(nearest < 0, nearest[:, ::-1], nearest)

    def conclude(self) -> Conclusion:
        """Goals and crashes are rare, one-sided, and often end an episode. Faults are not."""
        track, everything = self.track, np.arange(self.log.steps)
        surprises = (track.observed(everything) - track.standard(track.estimate))[:, 0]
        surprising = (track.scores > 0) & ~track.missing(everything)[:, 0]
        inner = self.endings == 0 if np.mean(self.endings == 0) > 0.5 else everything
        up, down = (np.mean((surprising & side)[inner]) for side in (surprises > 0, surprises < 0))
        both_ways = up + down >= FEW_BOTH_WAYS and min(up, down) >= (up + down) / 4
        if surprising.sum() < FEWEST or not (up + down >= FEW or both_ways):
            absurd = (np.abs(surprises) > ABSURD) & (track.levels.mean() < 0.5)
            track.scores[surprising & ~absurd] = -3
        return track.conclude()
