"""Estimates with 95% intervals: over one group's seeds, and over several conditions at once.

The aggregates follow Agarwal et al. 2021, "Deep Reinforcement Learning at the Edge of the
Statistical Precipice": seeds are resampled within each condition, never across them.
"""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

TAIL = 0.025
RESAMPLES = 2_000
# For up to ten seeds, since importing scipy would take a fifth of the second that `compare` has.
T_QUANTILES = (
    12.7062047,
    4.30265273,
    3.18244631,
    2.77644511,
    2.57058184,
    2.44691185,
    2.36462425,
    2.30600414,
    2.26215716,
)

Strata = Mapping[str, Sequence[float]]  # each condition's values, one per seed, under a stable key
Statistic = Callable[[list[np.ndarray]], np.ndarray]  # an (R, seeds) array a stratum -> (R,)


@dataclass(frozen=True)
class Estimate:
    """A figure from `n` values. The bounds are None where one value cannot give them."""

    value: float
    low: float | None
    high: float | None
    n: int

    @property
    def margin(self) -> float | None:
        """Half the interval's width."""
        return None if self.low is None or self.high is None else (self.high - self.low) / 2


def mean(values: Sequence[float]) -> Estimate:
    """The mean with Student's t interval, which unlike a bootstrap holds for a few seeds."""
    n = len(values)
    centre = math.fsum(value / n for value in values)
    if n == 1:
        return Estimate(centre, None, None, n)
    margin = _t_quantile(n - 1) * _standard_error(values)
    return Estimate(centre, centre - margin, centre + margin, n)


def mean_of_means(samples: Sequence[Sequence[float]]) -> Estimate:
    """The mean over conditions, each counting once, with the Welch–Satterthwaite interval."""
    n = sum(map(len, samples))
    centre = mean([mean(values).value for values in samples]).value
    if min(map(len, samples)) == 1:
        return Estimate(centre, None, None, n)
    errors = [_standard_error(values) / len(samples) for values in samples]
    if not (error := math.hypot(*errors)):
        return Estimate(centre, centre, centre, n)
    shares = zip(errors, samples, strict=True)
    degrees = 1 / sum((own / error) ** 4 / (len(values) - 1) for own, values in shares)
    margin = _t_quantile(degrees) * error
    return Estimate(centre, centre - margin, centre + margin, n)


def _standard_error(values: Sequence[float]) -> float:
    n = len(values)
    centre = math.fsum(value / n for value in values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(n * (n - 1))


def interquartile_mean(strata: Strata) -> Estimate:
    """The mean of the middle half of all runs."""

    def statistic(samples: list[np.ndarray]) -> np.ndarray:
        ranked = np.sort(np.concatenate(samples, axis=1), axis=1)
        cut = ranked.shape[1] // 4
        return ranked[:, cut : ranked.shape[1] - cut].mean(axis=1)

    return _bootstrap(strata, statistic)


def probability_of_improvement(ours: Strata, theirs: Strata) -> Estimate:
    """The chance that a run of ours beats one of theirs, on a condition drawn at random.

    The two list the same conditions in the same order. A tie counts as half.
    """

    def statistic(samples: list[np.ndarray]) -> np.ndarray:
        pairs = zip(samples[: len(ours)], samples[len(ours) :], strict=True)
        return np.mean([_share_of_wins(x, y) for x, y in pairs], axis=0)

    both = {**ours, **{f"against {key}": values for key, values in theirs.items()}}
    return _bootstrap(both, statistic, bounded=_has_spread(ours) and _has_spread(theirs))


def _has_spread(strata: Strata) -> bool:
    """With one seed everywhere, a bootstrap would give an interval of no width: false certainty."""
    return any(len(values) > 1 for values in strata.values())


def _share_of_wins(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(R, n), (R, m) -> (R,), a column at a time so that many seeds need no (R, n, m) array."""
    lead = sum(np.sign(x - column[:, None]) for column in y.T)
    return (np.mean(lead, axis=1) / y.shape[1] + 1) / 2


def _bootstrap(strata: Strata, statistic: Statistic, bounded: bool = True) -> Estimate:
    n = sum(map(len, strata.values()))
    value = float(statistic([np.array([values], dtype=float) for values in strata.values()])[0])
    if not (bounded and _has_spread(strata)):
        return Estimate(value, None, None, n)
    figures = statistic([_resample(key, values) for key, values in strata.items()])
    low, high = np.quantile(figures, [TAIL, 1 - TAIL])
    return Estimate(value, float(low), float(high), n)


def _resample(key: str, values: Sequence[float]) -> np.ndarray:
    """Seeded by the stratum alone, so that no figure depends on what else is shown."""
    generator = np.random.default_rng(zlib.crc32(key.encode()))
    return np.sort(values)[generator.integers(len(values), size=(RESAMPLES, len(values)))]


def _t_quantile(degrees: float) -> float:
    if degrees in range(1, len(T_QUANTILES) + 1):
        return T_QUANTILES[int(degrees) - 1]
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 1 - TAIL))
