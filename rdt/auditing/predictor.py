"""Predicting an element from what surrounds it, with the error to expect of each prediction."""

from typing import NamedTuple

import numpy as np

from rdt.auditing.network import Floats, Network, Rows

DEGREES = 4  # of freedom, of the Student-t law that healthy errors follow
STUDENT_QUANTILES = {0.35: 0.490, 0.5: 0.741}  # of its absolute value
FINEST_SCALE, VAGUEST_SCALE = 0.003, 1.5  # in σ
RIDGES = (0.1, 5.0, 500.0)  # in rows
# Attention that a doubted value may keep. Faults strike anywhere, and the loss shrugs them off.
# Real events recur in the same surroundings, so the network learns them, and the doubt lifts.
OPENNESS = 0.1
BLIND = 0.25  # the share of trusted values below which a case cannot tell its own error
HELD_OUT = 10  # the network never trains on one row in so many


class Context(NamedTuple):
    """What n predictions rest on."""

    features: Floats  # (n, D) standardised
    cases: Rows  # (n,) which neighbours are there and trusted; each case has its own linear map


class Prediction(NamedTuple):
    mean: Floats  # (n, C)
    scale: Floats  # (n, C)


class Lesson(NamedTuple):
    """What to learn, in one round, before predicting."""

    given: Floats  # (n, C) standardised
    targets: Floats  # the same, with estimates for cells that are wrong on their own
    trust: Floats  # (n, C)
    attention: Floats  # (n, C) the network's weights
    portion: float  # of the network's training, to be done now
    curiosity: float = 0.0  # the least weight for the network's mean, if not its scale


class Predictor:
    """Ridge regression, for the exact laws of a log, and a network for what that leaves."""

    def __init__(self, cases: int, updates: int, rng: np.random.Generator) -> None:
        self.cases, self.updates, self.rng = cases, updates, rng
        self.network: Network | None = None

    def __call__(self, context: Context, lesson: Lesson | None) -> Prediction:
        features = np.column_stack([context.features, np.ones(len(context.cases), np.float32)])
        members = [np.flatnonzero(context.cases == case) for case in range(self.cases)]
        if lesson:
            mean = self._regress(features, members, lesson)
        else:
            mean = np.empty((len(features), self.scales.shape[1]), np.float32)
            for rows, linear_map in zip(members, self.maps, strict=True):
                mean[rows] = features[rows] @ linear_map
        scale = self.scales[context.cases]
        if lesson and lesson.portion and not self.network:
            self.whitener = _whitener(context.features)
            size = len(self.whitener) + self.cases
            self.network = Network(size, 2 * mean.shape[1], self.updates, self.rng)
        if self.network:
            kinds = np.eye(self.cases, dtype=np.float32)[context.cases]
            inputs = np.column_stack([context.features @ self.whitener, kinds])
            sight = ~self.blind[context.cases, None]
            if lesson:
                seen = lesson._replace(attention=lesson.attention * sight)
                self._train(self.network, inputs, (lesson.given - mean) / scale, seen)
            shift, log_scale = np.split(self.network(inputs) * sight, 2, axis=1)
            mean, scale = mean + scale * shift, scale * _bounded_exp(log_scale)
            if lesson:  # a network is too sure of itself, by a factor that unseen rows reveal
                errors = ((lesson.targets - mean) / np.maximum(scale, FINEST_SCALE))[::HELD_OUT]
                self.caution = np.maximum(error_scale(errors, lesson.trust[::HELD_OUT]), 1)
            scale *= self.caution
        return Prediction(mean, np.clip(scale, FINEST_SCALE, VAGUEST_SCALE))

    def _regress(self, features: Floats, members: list[Rows], lesson: Lesson) -> Floats:
        """Fits the linear maps. Returns predictions that do not rest on their own rows."""
        mean, trust = np.empty_like(lesson.targets), lesson.trust
        self.maps = np.zeros((self.cases, features.shape[1], mean.shape[1]), np.float32)
        self.scales = np.ones((self.cases, mean.shape[1]), np.float32)
        # Within a burst, a case is blind: it sees hardly a healthy row. Noisy ones teach the same
        # map, but not the scale, nor the network.
        self.blind = np.array([trust[rows].sum() < BLIND * trust[rows].size for rows in members])
        for case, rows in enumerate(members):
            if not len(rows):
                continue
            own, targets = features[rows], lesson.targets[rows]
            weights = np.maximum(trust[rows], 1 if self.blind[case] else 0.01)
            used = np.append((own[:, :-1] != own[0, :-1]).any(axis=0), True)
            roots = weights.mean(axis=1, keepdims=True)
            self.maps[case, used], errors = _ridge(own.compress(used, axis=1), targets, roots)
            mean[rows] = targets - errors
            self.scales[case] = error_scale(errors, weights - 0.01, 0.35)  # half may be corrupt
        self.scales[self.blind] = np.minimum(self.scales[self.blind], 4 * self.scales[0])
        return mean

    def _train(self, network: Network, inputs: Floats, errors: Floats, lesson: Lesson) -> None:
        weights = np.hstack([np.maximum(lesson.attention, lesson.curiosity), lesson.attention])

        def slope(outputs: Floats, rows: Rows) -> Floats:
            """Of the Student-t likelihood. The mean's is damped where the scale is small, or
            the easy rows would take the whole network (Seitzer et al. 2022)."""
            shift, log_scale = np.split(outputs, 2, axis=1)
            scale = _bounded_exp(log_scale)
            z = (errors[rows] - shift) / scale
            pull = (DEGREES + 1) * z / (DEGREES + z * z)
            stretch = (1 - pull * z) / 2
            stretch[(log_scale < -4) & (stretch > 0)] = 0
            return np.hstack([-pull / np.sqrt(scale), stretch]) * weights[rows]

        useful = weights.max(axis=1) > 0.01
        useful[::HELD_OUT] = False
        if useful.any():
            network.train(inputs, np.flatnonzero(useful), slope, int(lesson.portion * self.updates))


def _ridge(features: Floats, targets: Floats, roots: Floats) -> tuple[Floats, Floats]:
    """The map and its errors. `roots` are of the rows' weights; the last feature is constant."""
    weighted = features * roots
    gram, moments = weighted.T @ weighted, weighted.T @ (targets * roots)
    penalties = np.diag(np.append(np.ones(len(gram) - 1), 1e-6))
    least = 1e-5 * float(gram[-1, -1])
    if len(features) > 15 * len(gram):
        linear_map = np.linalg.solve(gram + (least + 0.01) * penalties, moments).astype(np.float32)
        return linear_map, targets - features @ linear_map

    fits = []  # with few rows, leave-one-out errors choose the penalty, and keep the scale honest
    for ridge in RIDGES:
        inverse = np.linalg.inv(gram + (least + ridge) * penalties).astype(np.float32)
        leverage = np.sum(weighted @ inverse * weighted, axis=1, keepdims=True)
        linear_map = inverse @ moments
        errors = (targets - features @ linear_map) / np.maximum(1 - leverage, 1e-3)
        fits.append((np.sum(roots**2 * np.abs(errors)), linear_map, errors))
    return min(fits, key=lambda fit: fit[0])[1:]


def error_scale(errors: Floats, weights: Floats, share: float = 0.5) -> Floats:
    """(C,) the Student-t scale that has the same quantile as the weighted `errors` (n, C)."""
    if len(errors) < 5:
        return np.ones(errors.shape[1], np.float32)
    stride = len(errors) // 3000 + 1
    sizes, weights = np.abs(errors[::stride]), weights[::stride] + 2e-4
    quantile = np.quantile(sizes, share, axis=0, weights=weights, method="inverted_cdf")
    return np.maximum(quantile / STUDENT_QUANTILES[share], FINEST_SCALE)


def _bounded_exp(log_scale: Floats) -> Floats:
    return np.exp(np.clip(log_scale, -4, 8))


def _whitener(features: Floats) -> Floats:
    """Neighbouring steps are nearly equal, and what tells lies in their small differences."""
    variances, axes = np.linalg.eigh(features.T @ features / len(features))
    return (axes / np.sqrt(np.maximum(variances, 0) + 0.05)).astype(np.float32)
