"""Logging a behaviour, with a share of random actions, as a new dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rdt.datasets import Discrete, ObservationLayout, Trajectories
from rdt.datasets.spaces import ActionSpace
from rdt.errors import InputError
from rdt.tasks.simulators import Simulator


class Behaviour(Protocol):
    """Episodes that advance together, as in `rdt.policy.Rollout`."""

    def act(
        self,
        observations: NDArray[np.float32],
        rewards: NDArray[Any],
        executed_actions: NDArray[Any] | None = None,
    ) -> NDArray[Any]: ...

    def keep(self, going_on: NDArray[np.bool_]) -> None: ...


def record(
    simulator: Simulator,
    behaviour: Behaviour,
    space: ActionSpace,
    layout: ObservationLayout,
    *,
    limit: int,
    epsilon: float,
    rng: Generator,
) -> Trajectories:
    """The simulator's episodes, cut at `limit`. An action is random with chance `epsilon`."""
    observations = simulator.reset()
    finals, terminated = observations.copy(), np.zeros(len(observations), np.bool_)
    running, rewards, actions = np.arange(len(observations)), np.zeros(len(observations)), None
    steps: list[tuple[NDArray[Any], ...]] = []
    while len(running) and len(steps) < limit:
        actions = _blunder(behaviour.act(observations, rewards, actions), space, epsilon, rng)
        following, rewards, ended = simulator.step(running, actions)
        steps.append((running, observations, actions, rewards.astype(np.float32)))
        finals[running], terminated[running] = following, ended
        behaviour.keep(~ended)
        running, observations = running[~ended], following[~ended]
        actions, rewards = actions[~ended], rewards[~ended]

    episodes, *columns = map(np.concatenate, zip(*steps, strict=True))
    order = np.argsort(episodes, kind="stable")
    observations, actions, earned = (column[order] for column in columns)
    starts = np.concatenate([[0], np.bincount(episodes).cumsum()])
    return Trajectories(observations, actions, earned, starts, terminated, space, layout, finals)


def join(parts: Sequence[Trajectories]) -> Trajectories:
    """The episodes of several recordings in one environment, in order."""
    arrays = ("observations", "actions", "rewards", "terminated", "final_observations")
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays
    }
    starts = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()
    return replace(parts[0], starts=starts, **joined)


def _blunder(
    actions: NDArray[Any], space: ActionSpace, epsilon: float, rng: Generator
) -> NDArray[Any]:
    random = rng.random(len(actions)) < epsilon
    if isinstance(space, Discrete):
        return np.where(random, space.start + rng.integers(space.count, size=len(actions)), actions)
    actions = np.clip(actions, space.low, space.high).astype(np.float32)
    if epsilon:
        if not np.isfinite([space.low, space.high]).all():
            raise InputError("These actions have no bounds to draw random ones in. Drop --epsilon.")
        actions[random] = rng.uniform(space.low, space.high, actions[random].shape)
    return actions
