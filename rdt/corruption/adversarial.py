"""Adversarial states and actions: those nearby that the attacker's critics value least."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from rdt import hardware
from rdt.algorithms.critics import Critics
from rdt.corruption.attacker import attacker_inputs, load_attacker
from rdt.corruption.memo import remembered
from rdt.corruption.noise import FLIP_CHANCE, uniform_noise
from rdt.datasets import Trajectories
from rdt.events import Listener, Stage, ignore
from rdt.spec import Element, RunSpec

REVISION = 1  # raise it when the same inputs are attacked otherwise, to pass over what is cached
PGD_STEPS = 100
PGD_STEP_SIZE = 0.01  # of ε
ROWS_AT_ONCE = {"cpu": 1024, "cuda": 32_768}


def attack(
    clean: Trajectories,
    element: Element,
    rows: NDArray[np.intp],
    spec: RunSpec,
    rng: Generator,
    listener: Listener = ignore,
) -> NDArray[Any]:
    """New raw values for the states or actions in `rows`, with the other element held clean.

    They are cached like the attacker, so runs on different devices meet the same bits.
    """
    if element == "action" and clean.discrete:
        draws: NDArray[Any] = np.zeros(len(rows))
    elif element == "state" and clean.binary:  # as many cells as the random attack would flip
        chance = min(FLIP_CHANCE * spec.scale, 1)
        draws = rng.binomial(clean.observations.shape[1], chance, len(rows))
    else:
        draws = uniform_noise((len(rows), clean.values(element).shape[1]), spec.scale, rng)

    inputs = {
        "revision": REVISION,
        "attacker": attacker_inputs(clean, spec),
        "element": element,
        "scale": spec.scale,
        "draws": [hashlib.sha256(each.tobytes()).hexdigest() for each in (rows, draws)],
    }
    made = remembered(
        inputs, lambda _: {"values": _search(clean, element, rows, draws, spec, listener)}, listener
    )
    return made["values"].numpy()


def attacker_policy(
    clean: Trajectories, spec: RunSpec, listener: Listener = ignore
) -> Callable[[NDArray[np.float32]], NDArray[np.float32]]:
    """From raw observations (n, S) to the attacker's actions in [-1, 1], or their chances."""
    if spec.device != "cpu":  # a policy may be evaluated where the GPU that it trained on is not
        spec = spec.model_copy(update={"device": "auto"})
    attacker = load_attacker(clean, spec, listener)

    def act(observations: NDArray[np.float32]) -> NDArray[np.float32]:
        outputs = attacker.actor(torch.from_numpy(attacker.units.encode_states(observations)))
        return (outputs.softmax(-1) if clean.discrete else outputs).numpy()

    return act


def _search(
    clean: Trajectories,
    element: Element,
    rows: NDArray[np.intp],
    draws: NDArray[Any],
    spec: RunSpec,
    listener: Listener,
) -> Tensor:
    attacker = load_attacker(clean, spec, listener)
    device, units = hardware.choose_device(spec.device), attacker.units
    critics, values = attacker.critics.to(device), clean.values(element)[rows]
    deviation = clean.deviation(element)
    unit = units.state_spread if element == "state" else units.action_reach
    on_device = partial(torch.tensor, device=device)
    reach = on_device(deviation / np.where(unit, unit, 1))  # σ, in the critics' units

    size = ROWS_AT_ONCE[device.type]
    with hardware.training_on(device, threads=1):
        for first in range(0, len(rows), size):
            listener(Stage(f"attacking {element}s", first, len(rows)))
            part = slice(first, first + size)
            states = on_device(units.encode_states(clean.observations[rows[part]]))
            actions = on_device(units.encode_actions(clean.actions[rows[part]]))
            drawn = on_device(draws[part])
            if element == "action" and clean.discrete:
                worst = critics.outputs(states).amin(0).argmin(0)
                values[part] = units.decode_actions(worst.cpu().numpy())
            elif element == "state" and clean.binary:
                values[part] = _flip_worst(critics, states, actions, drawn).cpu().numpy()
            else:
                offsets = _descend(critics, element, states, actions, reach, drawn, spec.scale)
                values[part] += offsets.cpu().numpy() * deviation
    return torch.from_numpy(values)


def _descend(
    critics: Critics,
    element: Element,
    states: Tensor,
    actions: Tensor,
    reach: Tensor,
    offsets: Tensor,
    scale: float,
) -> Tensor:
    """Projected gradient descent from `offsets`, which are in deviations and stay within ±ε."""
    for _ in range(PGD_STEPS):
        if element == "state":
            slope = _slope(critics, states + offsets * reach, actions, element)
        else:
            slope = _slope(critics, states, actions + offsets * reach, element)
        offsets = (offsets - PGD_STEP_SIZE * scale * slope.sign()).clamp(-scale, scale)
    return offsets


def _flip_worst(critics: Critics, cells: Tensor, actions: Tensor, counts: Tensor) -> Tensor:
    """Flips in each row the `counts` cells that, to first order, lower its value most."""
    change = _slope(critics, cells, actions, "state") * (1 - 2 * cells)
    ranks = change.argsort(dim=1, stable=True).argsort(1)
    return torch.where(ranks < counts[:, None], 1 - cells, cells)


@torch.enable_grad()
def _slope(critics: Critics, states: Tensor, actions: Tensor, element: Element) -> Tensor:
    """The gradient of min(Q₁, Q₂), row by row, with respect to `element`."""
    pair = {"state": states.detach(), "action": actions.detach()}
    moved = pair[element].requires_grad_()
    return torch.autograd.grad(critics(*pair.values()).amin(0).sum(), moved)[0]
