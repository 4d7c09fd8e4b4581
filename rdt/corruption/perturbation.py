"""Test-time perturbation: the policy sees a disturbed observation; the simulator is untouched."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rdt.corruption.noise import flip_cells, uniform_noise
from rdt.datasets import Trajectories
from rdt.errors import InputError, unknown
from rdt.events import Listener, ignore
from rdt.spec import RunSpec

MODES = ("random", "action-diff")
PAPER_SCALES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
LARGEST_SCALE = 1e6
CANDIDATES = 50  # draws, of which action-diff keeps the most harmful
SMALLEST_DEVIATION = 1e-3  # added to σ, so that constant columns move too

Observations = NDArray[np.float32]
Perturb = Callable[[Observations, Generator], Observations]  # raw rows (n, S), in and out


@dataclass(frozen=True)
class Perturbation:
    mode: str
    scale: float

    def __str__(self) -> str:
        return f"{self.mode}:{self.scale:g}"


def parse_perturbations(text: str) -> list[Perturbation]:
    """`MODE:SCALE`, `MODE:SCALE,SCALE,...`, or `MODE` alone for the paper's scales."""
    mode, colon, listed = text.strip().lower().partition(":")
    mode = mode.replace("_", "-")
    if mode not in MODES:
        raise unknown("perturbation", mode, MODES)
    try:
        scales = [float(scale) for scale in listed.split(",")] if colon else PAPER_SCALES
    except ValueError:
        scales = [math.nan]
    if not all(0 <= scale <= LARGEST_SCALE for scale in scales):
        raise InputError(
            f"The scales in {text!r} must be numbers from 0 to {LARGEST_SCALE:,.0f}, as in "
            f"{mode}:0.1 or {mode}:0.1,0.3,0.5."
        )
    return [Perturbation(mode, scale) for scale in dict.fromkeys(scales)]


def build_perturb(
    perturbation: Perturbation | None,
    clean: Trajectories,
    spec: RunSpec,
    listener: Listener = ignore,
) -> Perturb | None:
    """Noise in the units of `clean`, so it is the same for every method. None if there is none."""
    if perturbation is None or not perturbation.scale:
        return None
    radius = perturbation.scale * (clean.deviation("state") + SMALLEST_DEVIATION)

    def random(observations: Observations, rng: Generator) -> Observations:
        if clean.binary:
            return flip_cells(observations, perturbation.scale, rng)
        return observations + uniform_noise(observations.shape, radius, rng)

    if perturbation.mode == "random":
        return random

    from rdt.corruption.adversarial import attacker_policy

    attacker = attacker_policy(clean, spec, listener)

    def action_diff(observations: Observations, rng: Generator) -> Observations:
        count = len(observations)
        candidates = random(np.repeat(observations, CANDIDATES, axis=0), rng)  # (n · C, S)
        actions = attacker(np.concatenate([observations, candidates]))
        moved = actions[count:].reshape(count, CANDIDATES, -1) - actions[:count, None]
        worst = np.square(moved).sum(axis=2).argmax(axis=1)
        return candidates[np.arange(count) * CANDIDATES + worst]

    return action_diff
