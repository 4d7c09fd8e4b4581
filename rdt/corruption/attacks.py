"""Training-time corruption (Xu et al. 2024, appendix C.1), in raw units. Nothing is clipped."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rdt.corruption.faults import FAULTS, draw_runs
from rdt.corruption.noise import flip_cells, uniform_noise
from rdt.datasets import Discrete, Trajectories
from rdt.datasets.trajectories import FIELDS
from rdt.errors import InputError
from rdt.events import Listener, ignore
from rdt.randomness import stream
from rdt.spec import Element, RunSpec

REWARD_RANGE = 30  # a random reward is uniform within ±30ε

Rows = NDArray[np.intp]
# Gives the new values of one element in those rows, computed from the clean data.
Attack = Callable[[Trajectories, Element, Rows, RunSpec, Generator, Listener], NDArray[Any]]


@dataclass(frozen=True)
class Corrupted:
    data: Trajectories
    masks: dict[Element, NDArray[np.bool_]]  # (N,) for each attacked element: what changed


def corrupt(clean: Trajectories, spec: RunSpec, listener: Listener = ignore) -> Corrupted:
    """Apply `spec.corrupt`. Each element is attacked alike, whichever others are.

    A state is stored once, so a corrupted one is also its predecessor's successor.
    """
    if spec.attacks:
        clean.require_finite()
    changes: dict[str, Any] = {}
    masks = {}
    for element, mode in spec.attacks.items():
        rng = stream(spec.seed_for("corruption"), element)
        values = clean.values(element)
        if mode in FAULTS:
            attacked = _fault(clean, element, mode, spec, rng)
        else:
            attacked = _attack(clean, element, mode, spec, rng, listener)
        # A zero reward survives negation. To miss it is no fault of a detector's.
        masks[element] = (attacked != values).reshape(clean.steps, -1).any(axis=1)
        changes[FIELDS[element]] = attacked
    return Corrupted(replace(clean, **changes), masks)


def _attack(
    clean: Trajectories,
    element: Element,
    mode: str,
    spec: RunSpec,
    rng: Generator,
    listener: Listener,
) -> NDArray[Any]:
    if mode == "burst":
        rows = np.flatnonzero(draw_runs(clean, spec.rate, rng) >= 0)
    else:
        rows = np.flatnonzero(rng.random(clean.steps) < spec.rate)
    values = clean.values(element)
    if len(rows):
        attacked = ATTACKS[mode](clean, element, rows, spec, rng, listener)
        values = values.copy()
        values[rows] = attacked
    return values


def _fault(
    clean: Trajectories, element: Element, mode: str, spec: RunSpec, rng: Generator
) -> NDArray[Any]:
    values = clean.values(element)
    if element == "action" and clean.discrete and mode != "stuck":
        raise InputError(
            f"The actions of {clean.name} are discrete, so action:{mode} has no meaning. "
            "Choose random, adversarial, stuck or burst."
        )
    sizes = spec.scale * np.atleast_1d(clean.deviation(element))
    faulty = FAULTS[mode](values.reshape(clean.steps, -1), sizes, clean, spec, rng)
    return faulty.reshape(values.shape)


def _random(
    clean: Trajectories,
    element: Element,
    rows: Rows,
    spec: RunSpec,
    rng: Generator,
    listener: Listener,
) -> NDArray[Any]:
    values, space = clean.values(element)[rows], clean.action_space
    if element == "reward":
        return uniform_noise(values.shape, REWARD_RANGE * spec.scale, rng)
    if element == "action" and isinstance(space, Discrete):
        shifts = rng.integers(1, max(2, space.count), len(rows))
        return (values - space.start + shifts) % space.count + space.start
    if element == "state" and clean.binary:
        return flip_cells(values, spec.scale, rng)
    values += uniform_noise(values.shape, spec.scale * clean.deviation(element), rng)
    return values


def _adversarial(
    clean: Trajectories,
    element: Element,
    rows: Rows,
    spec: RunSpec,
    rng: Generator,
    listener: Listener,
) -> NDArray[Any]:
    if element == "reward":
        return 0 - spec.scale * clean.rewards[rows]  # a bare minus would leave -0.0 as a clue
    from rdt.corruption.adversarial import attack

    return attack(clean, element, rows, spec, rng, listener)


ATTACKS: dict[str, Attack] = {"random": _random, "adversarial": _adversarial, "burst": _random}
