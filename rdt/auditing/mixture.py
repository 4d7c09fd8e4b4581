"""The odds that values are corrupt, given predictions of them. All in units of each column's σ.

A row is healthy, or has noise in all its columns, or has spikes in some. The rates and sizes of
the faults are estimated from the log by expectation-maximisation, so a clean log gives rates near
zero, where a fixed threshold would flag a fixed tail.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdt.auditing.network import Floats, Mask
from rdt.auditing.predictor import DEGREES, Prediction

LOG_STUDENT_PEAK = float(np.log(3 / 8))  # with four degrees of freedom
JOLT, JOLT_SHARE = 3.0, 0.05  # real events, such as contacts, widen all of a row's errors at once
SMALLEST_SPIKE, SPIKE_SCALE = 4.0, 5.0
ALLOWANCE = 0.015  # the share of rows that may look noisy through the predictions' own failures
LEAST_RATE = 1e-4
CERTAIN = 1000.0  # the log odds of a value that is plainly missing


class Witness(NamedTuple):
    """One account of what healthy values would be. To agree with any one is enough."""

    prediction: Prediction
    weight: Floats | float = 1.0  # (n,)


class Verdict(NamedTuple):
    scores: Floats  # (n,) the log odds of any fault
    noisy: Floats  # (n,) the chance of noise across the row
    spiked: Floats  # (n, C) the chance that the cell alone is wrong, or missing


class Mixture:
    def __init__(self, varying: Mask, faintest: float) -> None:
        """`faintest` is the least noise to look for."""
        self.varying, columns = varying, len(varying)
        self.learned = False
        self.noise_rate = 0.4  # suspicion fades more surely than it grows
        self.noise_mean = np.zeros(columns, np.float32)
        self.noise_variance = np.full(columns, 0.5, np.float32)
        self.faintest, self.least_variance = faintest, 0.0
        self.noised = varying  # the columns that the noise reaches
        self.spike_rates = np.full(columns, 0.01 / columns, np.float32)

    def judge(
        self,
        values: Floats,
        witnesses: Sequence[Witness],
        missing: Mask,
        ordinary: Mask,
        hints: Floats | float,
    ) -> Verdict:
        """The first witness is the best. `ordinary` cells are no spikes, and `hints` (n,) are log
        odds of noise from other evidence."""
        present = (~missing & self.varying).astype(np.float32)
        spike_odds = self.spike_rates * (present * ~ordinary)
        total_weight = sum(witness.weight for witness in witnesses)
        accounts = [(witness.prediction, witness.weight / total_weight) for witness in witnesses]
        best = witnesses[0].prediction
        accounts.append((Prediction(best.mean, JOLT * best.scale), JOLT_SHARE))

        # Log likelihoods: with no fault, with any spikes or none, and with noise.
        spike = spike_odds * _spike_density(values - best.mean)
        healthy, quiet, spiked = [], [], []
        for (mean, scale), weight in accounts:
            log_density = _student(values - mean, scale) * present
            odds = spike * np.exp(np.minimum(-log_density, 60))
            healthy.append(log_density.sum(axis=1) + np.log(np.float32(weight) + 1e-30))
            quiet.append(np.log1p(odds).sum(axis=1))
            spiked.append(odds / (1 + odds))
        variance = best.scale**2 + np.maximum(self.noise_variance, self.least_variance)
        squares = np.minimum((values - best.mean - self.noise_mean) ** 2 / variance, 1e4)
        noise = -0.5 * ((squares + np.log(2 * np.pi * variance)) * present).sum(axis=1)
        noise += hints + math.log(self.noise_rate / (1 - self.noise_rate))

        without, gains = np.array(healthy, np.float64), np.array(quiet, np.float64)
        top = np.maximum((without + gains).max(axis=0), noise)
        shares, noisy = np.exp(without + gains - top), np.exp(noise - top)
        faulty = (shares * -np.expm1(-gains)).sum(axis=0) + noisy
        scores = np.log(faulty + 1e-300) + top - np.logaddexp.reduce(without)
        total = shares.sum(axis=0) + noisy
        cells = np.einsum("wn,wnc->nc", (shares / total).astype(np.float32), np.array(spiked))
        return Verdict(
            np.where(missing.any(axis=1), CERTAIN, scores).astype(np.float32),
            (noisy / total).astype(np.float32),
            np.maximum(cells, missing),
        )

    def learn(self, values: Floats, best: Prediction, verdict: Verdict, missing: Mask) -> None:
        present = ~missing
        seen = present.any(axis=1)
        # Faults strike easy rows as often as hard ones. The predictions' own failures do not.
        vagueness = np.log(best.scale).sum(axis=1)
        easy = seen & (vagueness <= np.median(vagueness))
        overall, if_easy = (verdict.noisy[rows].sum() / (rows.sum() + 1) for rows in (seen, easy))
        rate = (overall + min(overall, if_easy)) / 2 - ALLOWANCE - 3 / len(values)
        if self.learned:  # noise that can seldom be pointed to is only a way of fitting the tails
            rate = min(rate, 3 * np.mean(verdict.noisy > 0.5))
        self.noise_rate = float(np.clip(rate, LEAST_RATE, 0.6))
        spikes = (verdict.spiked * present).sum(axis=0) / (present.sum(axis=0) + 1)
        self.spike_rates = np.clip((spikes + spikes.mean()) / 2, LEAST_RATE / len(spikes), 0.5)

        # The noise's moments, leaning on the rows whose predictions are closest.
        errors = values - best.mean
        closeness = (self.noise_variance + 0.1) / (self.noise_variance + 0.1 + best.scale**2)
        weights = verdict.noisy[:, None] * present * closeness**3
        total = weights.sum(axis=0) + 2
        self.noise_mean = (weights * errors).sum(axis=0) / total
        excess = (errors - self.noise_mean) ** 2 - 1.3 * best.scale**2
        self.noise_variance = np.maximum(((weights * excess).sum(axis=0) + 2) / total, 0)
        self.noise_variance *= self.varying
        # Noise that spares most columns, or is lost in every column's error, is too easy to find
        # in a healthy log.
        closest = np.median(best.scale, axis=0).min(where=self.varying, initial=1)
        usual = np.quantile(self.noise_variance, 0.75)
        self.least_variance = float(max(self.faintest**2, 0.25 * usual, 1.5 * closest**2))
        sound = np.maximum(1 - verdict.noisy[:, None] - verdict.spiked, 0) * closeness**3
        if_noisy, if_sound = (np.average(errors**2, 0, each + 1e-9) for each in (weights, sound))
        material = self.noise_variance > 0.02 * self.noise_variance.mean()
        self.noised = material & (if_noisy > 1.5 * if_sound)
        self.learned = True

    def rescale(self, factors: Floats) -> None:
        self.noise_mean *= factors
        self.noise_variance *= factors**2

    def mend(self, values: Floats, prediction: Prediction, verdict: Verdict) -> Floats:
        """The posterior mean: where the prediction is vague, or the fault is, little changes."""
        mean, scale = prediction  # its variance is twice the squared scale
        gain = self.noise_variance / (self.noise_variance + 2 * scale**2)
        denoising = gain * (mean - values) - (1 - gain) * self.noise_mean
        noisy = np.minimum(verdict.noisy[:, None], 1 - verdict.spiked)
        return values + noisy * denoising + verdict.spiked * (mean - values)


def _student(errors: Floats, scale: Floats) -> Floats:
    tails = (DEGREES + 1) / 2 * np.log1p((errors / scale) ** 2 / DEGREES)
    return LOG_STUDENT_PEAK - np.log(scale) - tails


def _spike_density(errors: Floats) -> Floats:
    """Cauchy's, hollowed out: an error that is small for its column is more likely the model's."""
    squares = errors**2
    hollow = np.minimum(0.01 + (squares / SMALLEST_SPIKE**2) ** 3, 1)
    return hollow / (np.pi * SPIKE_SCALE * (1 + squares / SPIKE_SCALE**2))
