"""D4RL's conventions for Kitchen, on Gymnasium's simulator. Imports gymnasium-robotics.

Stored rewards count the subtasks that are complete at each step, so the policy is shown those.
The score counts each subtask once.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium_robotics.envs.franka_kitchen.kitchen_env import OBS_ELEMENT_INDICES
from numpy.typing import NDArray

from rdt.datasets import Trajectories
from rdt.errors import InputError
from rdt.tasks.known import Task
from rdt.tasks.registry import make_env

GOAL = slice(30, 60)  # D4RL's observation: 30 positions, then the 30 that are wanted


def goal_of(data: Trajectories) -> tuple[float, ...] | None:
    """The constant goal of data in D4RL's form. The median is proof against corrupt rows."""
    if data.layout.nested or data.layout.size != GOAL.stop:
        return None
    rows = data.observations[:: max(1, data.steps // 1000), GOAL]
    return tuple(np.median(rows, axis=0).tolist())


def make_kitchen(task: Task, goal: tuple[float, ...] | None) -> gymnasium.Env[Any, Any]:
    if goal is None:
        return _Scored(make_env(task))
    wanted = np.array(goal)
    subtasks = [name for name, at in OBS_ELEMENT_INDICES.items() if abs(wanted[at]).max() > 0.1]
    if not subtasks:
        raise InputError("The goal, observation columns 30 to 59, names no kitchen subtask.")
    env = make_env(task, tasks_to_complete=subtasks, remove_task_when_completed=False)
    return _AsD4RL(_Scored(env), wanted)


class _Scored(gymnasium.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        *outcome, info = self.env.step(action)
        done = len(info["episode_task_completions"])
        success = done == len(self.env.get_wrapper_attr("goal"))
        return *outcome, {"scored_return": done, "success": success}


class _AsD4RL(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], goal: NDArray[np.float64]) -> None:
        super().__init__(env)
        self.wanted = goal

    def observation(self, observation: Any) -> NDArray[np.float64]:
        values = observation["observation"]  # the arm's positions and speeds, then the objects'
        return np.concatenate([values[:9], values[18:39], self.wanted])
