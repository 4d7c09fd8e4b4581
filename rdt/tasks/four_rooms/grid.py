"""The rules of Four Rooms, for many tasks at once. Cells are (x, y), with y downwards."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rdt.tasks.four_rooms.views import (
    AGENT,
    AHEAD,
    CENTRE,
    GOAL,
    HEADINGS,
    SHAPE,
    SIZE,
    WALLS,
    centred,
)

LEFT, RIGHT, FORWARD = ACTIONS = range(3)
MIDDLE = SIZE // 2  # the row and the column of the inner walls
ROOM_CELLS = tuple((x, y) for y in range(SIZE) for x in range(SIZE) if x % MIDDLE and y % MIDDLE)

Cell = tuple[int, int]
Doors = tuple[int, ...]  # four places, each 0 to 2: in the north, south, west and east inner wall


class RoomsTask(NamedTuple):
    doors: Doors
    agent: Cell
    direction: int  # east, south, west, north
    goal: Cell

    def to_json(self) -> dict[str, Any]:
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in self._asdict().items()
        }


def door_cells(doors: Doors) -> list[Cell]:
    north, south, west, east = doors
    return [(MIDDLE, 1 + north), (MIDDLE, 5 + south), (1 + west, MIDDLE), (5 + east, MIDDLE)]


def wall_map(doors: Doors) -> NDArray[np.bool_]:
    """Indexed [y, x]."""
    walls = np.zeros((SIZE, SIZE), np.bool_)
    walls[::MIDDLE] = walls[:, ::MIDDLE] = True
    for x, y in door_cells(doors):
        walls[y, x] = False
    return walls


def advance(
    walls: NDArray[np.bool_], poses: NDArray[np.int64], actions: NDArray[np.int64]
) -> NDArray[np.int64]:
    """The poses (n, 3), as x, y and direction, after one action each among walls (n, 9, 9)."""
    cells, directions = poses[:, :2], poses[:, 2]
    x, y = (cells + HEADINGS[directions]).T
    moves = (actions == FORWARD) & ~walls[np.arange(len(walls)), y, x]
    turned = (directions + (actions == RIGHT) - (actions == LEFT)) % len(HEADINGS)
    return np.column_stack([cells + HEADINGS[directions] * moves[:, None], turned])


class Rooms:
    """One episode of each task, side by side: a `Simulator` that equals the MiniGrid one."""

    def __init__(self, tasks: Sequence[RoomsTask]) -> None:
        self.walls = np.array([wall_map(task.doors) for task in tasks])
        self.goals = np.array([task.goal for task in tasks])
        self.starts = np.array([(*task.agent, task.direction) for task in tasks])
        self.reset()

    def reset(self) -> NDArray[np.float32]:
        self.poses = self.starts.copy()
        self.actions: list[list[int]] = [[] for _ in self.starts]  # as taken so far
        return self.observe(np.arange(len(self.starts)))

    def step(
        self, running: NDArray[np.int64], actions: NDArray[np.int64]
    ) -> tuple[NDArray[np.float32], NDArray[np.float64], NDArray[np.bool_]]:
        self.poses[running] = advance(self.walls[running], self.poses[running], actions)
        for episode, action in zip(running.tolist(), actions.tolist(), strict=True):
            self.actions[episode].append(action)
        arrived = (self.poses[running, :2] == self.goals[running]).all(1)
        return self.observe(running), arrived.astype(np.float64), arrived

    def observe(self, episodes: NDArray[np.int64]) -> NDArray[np.float32]:
        """Flat views (n, 324)."""
        cells, directions = self.poses[episodes, :2], self.poses[episodes, 2]
        views, each = np.zeros((len(episodes), *SHAPE), np.float32), np.arange(len(episodes))
        views[:, AGENT, CENTRE, CENTRE] = 1
        views[:, WALLS] = centred(self.walls[episodes], cells)
        for plane, offsets in (AHEAD, HEADINGS[directions]), (GOAL, self.goals[episodes] - cells):
            x, y = (CENTRE + offsets.T) % SIZE
            views[each, plane, y, x] = 1
        return views.reshape(len(episodes), -1)
