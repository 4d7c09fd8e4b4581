"""Shortest paths by the true rules: for making datasets and judging policies, never learning."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from rdt.tasks.four_rooms.grid import ACTIONS, Cell, Doors, RoomsTask, advance, wall_map
from rdt.tasks.four_rooms.views import HEADINGS, SIZE

Pose = tuple[int, ...]  # x, y, direction
POSES = (SIZE, SIZE, len(HEADINGS))


@cache
def _moves(doors: Doors) -> NDArray[np.int64]:
    """Where each action leads from each pose, as flat indices: (actions, *POSES)."""
    walls = wall_map(doors)
    poses = np.argwhere(np.broadcast_to(~walls.T[..., None], POSES))
    each = np.broadcast_to(walls, (len(poses), SIZE, SIZE))
    moves = np.zeros((len(ACTIONS), *POSES), np.int64)
    for action in ACTIONS:
        after = advance(each, poses, np.full(len(poses), action))
        moves[action, *poses.T] = np.ravel_multi_index(after.T, POSES)
    return moves


@cache
def best_actions(doors: Doors, goal: Cell) -> NDArray[np.int8]:
    """An optimal action for every pose. Of several, going forward is preferred, then right."""
    moves, steps = _moves(doors), np.full(POSES, np.inf)
    while True:
        steps[goal] = 0
        after = steps.ravel()[moves]
        shorter = np.minimum(steps, after.min(0) + 1)
        if np.array_equal(shorter, steps):
            return (len(ACTIONS) - 1 - after[::-1].argmin(0)).astype(np.int8)
        steps = shorter


def follow(doors: Doors, pose: Pose, action: int) -> Pose:
    return tuple(map(int, np.unravel_index(_moves(doors)[action, *pose], POSES)))


def shortest_path(task: RoomsTask) -> list[int]:
    """The fewest actions that solve `task`, turns included."""
    best = best_actions(task.doors, task.goal)
    pose: Pose = (*task.agent, task.direction)
    actions: list[int] = []
    while pose[:2] != task.goal:
        actions.append(int(best[pose]))
        pose = follow(task.doors, pose, actions[-1])
    return actions
