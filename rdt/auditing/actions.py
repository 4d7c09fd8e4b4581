"""Auditing actions. Their evidence is the next state: what was done shows in what happened."""

import numpy as np
from numpy.typing import NDArray

from rdt.auditing.evidence import States
from rdt.auditing.log import BLOCK, ROUNDS, WIDE, Conclusion, Log, blank
from rdt.auditing.mixture import CERTAIN, LEAST_RATE, Witness
from rdt.auditing.network import Floats, Mask, Rows
from rdt.auditing.predictor import Context, Lesson
from rdt.auditing.track import Track
from rdt.datasets import Continuous, Discrete

MANY = 0.07  # a share of the steps
NEARBY = np.arange(-4, 5)
FOLDS, GRADES = 3, 8
PEERS, NEAREST = 3000, 8


class ContinuousActions:
    def __init__(self, log: Log) -> None:
        given, space = log.data.actions, log.data.action_space
        assert isinstance(space, Continuous)
        self.log, self.track = log, Track(given, log.before[: log.steps])
        self.inverse = log.predictor(6)
        # Leaving the bounds is evidence as far as the log shows it to be, so guessing is harmless.
        bounds = np.array([space.low, space.high], np.float32)
        low, high = np.where(np.isfinite(bounds), bounds, np.sign(bounds))
        self.outside = ((given < low) | (given > high)).any(axis=1)
        self.healthy_outside, self.noisy_outside = 0.2, 0.6

    def examine(self, number: int, states: States) -> None:
        log, track = self.log, self.track
        for turn in log.turns(number):
            rows, after = turn.rows, log.after[turn.rows]
            if lesson := track.lesson(turn):
                attention = np.maximum(
                    lesson.attention, self._openness(rows) * (1 - track.spiked[rows])
                )
                lesson = lesson._replace(attention=attention)
            neighbours = self.logged(log.before[rows]), self.logged(log.step(after))
            features = np.hstack([states.past(rows), states.future(after), *neighbours])
            cases = 3 * states.standing(rows) + states.standing(after)
            outside = self.outside[rows]
            hints = np.log(
                _chance(outside, self.noisy_outside) / _chance(outside, self.healthy_outside)
            )
            track.judge(turn, [Witness(self.inverse(Context(features, cases), lesson))], hints)
            if turn.learns:
                self.healthy_outside = _share(outside, 1 - track.noisy[rows])
                self.noisy_outside = max(_share(outside, track.noisy[rows]), self.healthy_outside)

    def _openness(self, rows: Rows) -> Floats:
        """(n, 1) the attention that doubted rows keep. Surprises that are few, or that crowd
        together within the bounds, may be a regime that is yet to be learned."""
        noisy = self.track.noisy
        odd = (noisy > 0.5) & ~self.outside
        chance = odd.mean()
        crowd = odd.take(rows[:, None] + NEARBY, mode="clip").mean(axis=1)
        crowded = crowd > chance + 3 * np.sqrt(chance * (1 - chance) / len(NEARBY))
        return np.maximum(crowded & odd[rows], 1 - noisy.mean() / MANY)[:, None]

    def logged(self, rows: Rows) -> Floats:
        if not self.track.measured:
            self.track.measure(self.log.blocks()[0])
        values, doubt = self.track.screened(rows), 1 - self.track.trust(rows)
        return blank(np.column_stack([values, values * doubt, doubt.mean(axis=1)]), rows)

    def settled(self, rows: Rows) -> Floats:
        values = self.track.standard(self.track.estimate[rows])
        return np.column_stack([values, np.mean(values**2, axis=1)])  # effort is often charged for

    def conclude(self) -> Conclusion:
        return self.track.conclude()


class DiscreteActions:
    """A classifier that is surest where it is right errs there only as often as the log does."""

    def __init__(self, log: Log) -> None:
        space = log.data.action_space
        assert isinstance(space, Discrete)
        self.log, self.space = log, space
        self.invalid = log.data.outside_bounds()
        self.given = np.where(self.invalid, 0, log.data.actions - space.start)
        self.guesses = self.given.copy()
        self.scores = np.where(self.invalid, CERTAIN, -CERTAIN).astype(np.float32)

    def examine(self, number: int, states: States) -> None:
        if number < ROUNDS - 1 or self.space.count == 1:  # once, when the states are settled
            return
        log, certainty = self.log, np.zeros(self.log.steps, np.float32)
        contexts = self._contexts(states)
        for fold in range(FOLDS):  # no row is judged by a classifier that has seen it
            classifier = log.predictor(2, effort=0.4)
            for index, (rows, context) in enumerate(zip(log.blocks(), contexts, strict=True)):
                own, lesson = rows % FOLDS == fold, None
                if index == 0:
                    labels = self._one_hot(self.given[rows])
                    trust = np.ones_like(labels) * ~(own | self.invalid[rows])[:, None]
                    lesson = Lesson(labels, labels, trust, trust, portion=1.0)
                votes = classifier(context, lesson).mean[own]
                self.guesses[rows[own]] = votes.argmax(axis=1)
                certainty[rows[own]] = np.diff(np.sort(np.clip(votes, 0, 1))[:, -2:])[:, 0]
        self.scores = np.where(self.invalid, CERTAIN, self._odds(certainty)).astype(np.float32)

    def _contexts(self, states: States) -> list[Context]:
        """For each block: the actions of the steps that changed the state most alike, and the
        states themselves, unless they are so wide that they would drown those."""
        log, contexts = self.log, []
        peers = log.blocks()[0][:PEERS]
        their_changes = np.subtract(*self._ends(peers, states))
        units = their_changes.std(axis=0) if their_changes.shape[1] < WIDE else 1.0
        their_changes /= units + 1e-3
        lengths, labels = np.sum(their_changes**2, axis=1), self._one_hot(self.given[peers])
        for block in log.blocks():
            features = []
            for rows in np.array_split(block, len(block) // BLOCK + 1):
                now, then = self._ends(rows, states)
                changes = (now - then) / (units + 1e-3)
                distances = np.sum(changes**2, 1)[:, None] + lengths - 2 * changes @ their_changes.T
                distances = np.where(rows[:, None] == peers, 1e9, np.maximum(distances, 0))
                nearest = min(NEAREST, len(peers) - 1)
                reach = np.partition(distances, nearest)[:, [nearest]] + 0.01
                votes = (distances <= 1.2 * reach).astype(np.float32) @ labels + 0.3
                shown = [now, then] if now.shape[1] < WIDE else []
                features.append(np.hstack([votes / votes.sum(axis=1, keepdims=True), *shown]))
            contexts.append(
                Context(np.concatenate(features), (log.after[block] < 0).astype(np.intp))
            )
        return contexts

    def _ends(self, rows: Rows, states: States) -> tuple[Floats, Floats]:
        after = self.log.after[rows]
        return states.settled(rows), states.settled(np.where(after < 0, rows, after))

    def _odds(self, certainty: Floats) -> NDArray[np.float64]:
        differs, others = self.guesses != self.given, self.space.count - 1
        grades = np.argsort(np.argsort(certainty)) * GRADES // len(certainty)
        surest = differs[grades >= GRADES * 3 // 4]
        rate = surest.sum() / max(len(surest), 1)
        doubt = 2 * np.sqrt((rate + 0.01) / max(len(surest), 1))
        # Near chance, the next state says nothing, and a random policy is not a corrupt one.
        blind = rate > 0.9 * others / (others + 1)
        if rate < doubt + 0.01 or blind or rate < 0.6 * differs.mean():
            rate = LEAST_RATE
        shares = np.array([_share(differs, grades == grade) for grade in range(GRADES)])
        mistaken = np.clip((shares - rate) / (1 - rate - rate / others), 0.01, 0.99)[grades]
        ratios = np.where(differs, (1 - mistaken) / mistaken, mistaken / others / (1 - mistaken))
        return np.log(ratios * rate / (1 - rate))

    def _one_hot(self, actions: Rows) -> Floats:
        return np.eye(self.space.count, dtype=np.float32)[actions]

    def logged(self, rows: Rows) -> Floats:
        return blank(self._one_hot(self.given[rows]), rows)

    def settled(self, rows: Rows) -> Floats:
        return self._one_hot(np.where(self.scores[rows] > 0, self.guesses[rows], self.given[rows]))

    def conclude(self) -> Conclusion:
        flagged = (self.scores > 0) & (self.guesses != self.given) | self.invalid
        return Conclusion(self.scores, flagged[:, None], self.guesses[flagged] + self.space.start)


def _share(marked: Mask, weights: Floats | Mask) -> float:
    return (float(np.sum(marked * weights)) + 0.5) / (float(np.sum(weights)) + 1)


def _chance(happened: Mask, chance: float) -> Floats:
    return np.where(happened, chance, 1 - chance).astype(np.float32)
