"""Four Rooms as a MiniGrid environment. Importing this module registers it with Gymnasium."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Goal
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray

from rdt.errors import InputError
from rdt.tasks.four_rooms import ENV_ID, STEP_LIMIT
from rdt.tasks.four_rooms.grid import ACTIONS, MIDDLE, door_cells
from rdt.tasks.four_rooms.splits import training_tasks
from rdt.tasks.four_rooms.task_files import parse_task, parse_tasks
from rdt.tasks.four_rooms.views import AGENT, AHEAD, CENTRE, GOAL, SHAPE, SIZE, WALLS


def _mission() -> str:
    return "reach the goal"


class FourRoomsEnv(MiniGridEnv):
    """Each reset draws one of `tasks`, given as in a task file; by default the built-in
    training tasks. `reset(options={"task": ...})` sets the task instead."""

    def __init__(
        self,
        tasks: Sequence[dict[str, Any]] | None = None,
        max_steps: int = STEP_LIMIT,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(
            MissionSpace(_mission),
            grid_size=SIZE,
            max_steps=max_steps,
            render_mode=render_mode,
            highlight=False,  # the agent sees the whole grid
        )
        self.tasks = training_tasks() if tasks is None else parse_tasks(list(tasks))
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.observation_space = spaces.Box(0, 1, SHAPE, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        chosen = (options or {}).get("task")
        self._choices = self.tasks if chosen is None else [parse_task(chosen)]
        observation, _ = super().reset(seed=seed)
        return observation, {"task": self.task.to_json()}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if action not in ACTIONS:
            raise InputError(f"The action is {action}. It must be 0, 1 or 2.")
        observation, reward, terminated, truncated, _ = super().step(action)
        info = {"success": terminated}
        return observation, float(reward), terminated, truncated and not terminated, info

    def gen_obs(self) -> NDArray[np.float32]:
        planes = np.zeros(SHAPE, np.float32)
        kinds = np.reshape([cell.type if cell else "" for cell in self.grid.grid], (SIZE, SIZE))
        planes[WALLS], planes[GOAL] = kinds == "wall", kinds == "goal"
        (x, y), (ahead_x, ahead_y) = self.agent_pos, self.front_pos
        planes[AGENT, y, x] = planes[AHEAD, ahead_y, ahead_x] = 1
        return np.roll(planes, (CENTRE - y, CENTRE - x), (1, 2))

    def _gen_grid(self, width: int, height: int) -> None:
        self.task = self._choices[self.np_random.integers(len(self._choices))]
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        self.grid.horz_wall(0, MIDDLE)
        self.grid.vert_wall(MIDDLE, 0)
        for x, y in door_cells(self.task.doors):
            self.grid.set(x, y, None)
        self.put_obj(Goal(), *self.task.goal)
        self.agent_pos, self.agent_dir = self.task.agent, self.task.direction

    def _reward(self) -> float:
        return 1.0  # MiniGrid's own falls with the steps taken


gymnasium.register(ENV_ID, entry_point=f"{__name__}:FourRoomsEnv")
