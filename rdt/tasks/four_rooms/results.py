"""Reading what an evaluation stored. Imports neither torch nor a simulator."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from rdt.tasks.four_rooms.grid import Cell, RoomsTask, wall_map
from rdt.tasks.four_rooms.oracle import Pose, follow, shortest_path
from rdt.tasks.four_rooms.task_files import parse_task


class Replay(NamedTuple):
    walls: list[list[bool]]  # [y][x]
    goal: Cell
    policy: list[Pose]  # (x, y, direction), from the start
    shortest: list[Pose]


def episode_details(task: RoomsTask, actions: Iterable[int]) -> dict[str, Any]:
    return {
        "task": task.to_json(),
        "optimal": len(shortest_path(task)),
        "actions": "".join(map(str, actions)),
    }


def replay(details: Mapping[str, Any]) -> Replay:
    """The path that the policy took in an episode, beside the shortest."""
    task = parse_task(details["task"])

    def poses(actions: Iterable[int]) -> list[Pose]:
        start: Pose = (*task.agent, task.direction)
        return list(accumulate(actions, lambda at, a: follow(task.doors, at, a), initial=start))

    walls, taken = wall_map(task.doors).tolist(), map(int, details["actions"])
    return Replay(walls, task.goal, poses(taken), poses(shortest_path(task)))


def generalisation_gap(success: Mapping[str, float | None]) -> float | None:
    """Success on training tasks less that on unreachable test tasks, given success by split."""
    seen, unseen = success.get("train"), success.get("test_unreachable")
    return None if seen is None or unseen is None else seen - unseen
