"""Several episodes, stepped side by side."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rdt.datasets import ObservationLayout, Trajectories
from rdt.tasks.known import Task
from rdt.tasks.registry import make_env

Step = tuple[NDArray[np.float32], NDArray[np.float64], NDArray[np.bool_]]

# Environments between evaluations, by what they were made from.
_idle: defaultdict[Hashable, list[Any]] = defaultdict(list)


class Simulator(Protocol):
    def reset(self) -> NDArray[np.float32]:
        """Start all n episodes. Returns their observations (n, S)."""

    def step(self, running: NDArray[np.intp], actions: NDArray[Any]) -> Step:
        """Act in the m episodes numbered `running`: observations (m, S), rewards, which ended."""


class Environments:
    """A Simulator of Gymnasium environments, one for each seed."""

    def __init__(
        self, envs: Sequence[Any], seeds: Sequence[int], layout: ObservationLayout
    ) -> None:
        self.envs, self.seeds, self.layout = envs, seeds, layout
        self.last_infos: list[dict[str, Any]] = [{} for _ in envs]
        self.succeeded = [False for _ in envs]
        self.terminated = [False for _ in envs]  # as against cut off

    def reset(self) -> NDArray[np.float32]:
        first = [env.reset(seed=seed)[0] for env, seed in zip(self.envs, self.seeds, strict=True)]
        # A dataset may hold, as a plain array, what the environment gives as a dictionary.
        if not self.layout.nested:
            self.layout = ObservationLayout.of(first[0])
        return self._rows(first)

    def step(self, running: NDArray[np.intp], actions: NDArray[Any]) -> Step:
        space = self.envs[0].action_space
        if np.issubdtype(actions.dtype, np.integer):
            actions = actions.tolist()
        else:
            actions = np.clip(actions.reshape(-1, *space.shape), space.low, space.high)
        observations, rewards, ended = [], [], []
        for episode, action in zip(running.tolist(), actions, strict=True):
            observation, reward, terminated, truncated, info = self.envs[episode].step(action)
            observations.append(observation)
            rewards.append(reward)
            ended.append(terminated or truncated)
            self.last_infos[episode], self.terminated[episode] = info, bool(terminated)
            if info.get("success"):
                self.succeeded[episode] = True
        return self._rows(observations), np.array(rewards, float).ravel(), np.array(ended, bool)

    def success(self, episode: int) -> bool | None:
        """By the two conventions: `success` on any step, or `is_success` on the last."""
        info = self.last_infos[episode]
        if self.succeeded[episode] or "success" in info:
            return self.succeeded[episode]
        return bool(info["is_success"]) if "is_success" in info else None

    def _rows(self, observations: list[Any]) -> NDArray[np.float32]:
        if not self.layout.nested:
            return np.array(observations, np.float32).reshape(len(observations), -1)
        return np.stack([self.layout.flatten(observation) for observation in observations])


@contextmanager
def borrow(task: Task, data: Trajectories, count: int) -> Iterator[list[Any]]:
    """`count` environments that no other thread is using.

    Those of known tasks are kept for the next call, since a seeded reset is known to restore
    them fully. Any other might carry state from one evaluation into the next.
    """
    make, goal = partial(make_env, task), None
    if task.family == "kitchen":
        from rdt.tasks.kitchen import goal_of, make_kitchen

        goal = goal_of(data)
        make = partial(make_kitchen, task, goal)
    idle = _idle[task.recipe, goal]
    envs: list[Any] = []
    try:
        for _ in range(count):
            try:
                envs.append(idle.pop())
            except IndexError:
                envs.append(make())
        yield envs
    finally:
        for env in envs:
            if task.family == "unknown":
                env.close()
            else:
                idle.append(env)
