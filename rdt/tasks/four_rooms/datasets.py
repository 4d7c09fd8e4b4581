"""Logs of the oracle or a policy, and the tasks that a log was made on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import cycle, islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rdt.datasets import Discrete, ObservationLayout, Trajectories
from rdt.errors import InputError
from rdt.randomness import stream
from rdt.recording import Behaviour, join, record
from rdt.tasks.four_rooms import ENV_ID, LONGEST_EPISODE
from rdt.tasks.four_rooms.grid import ACTIONS, ROOM_CELLS, Rooms, RoomsTask
from rdt.tasks.four_rooms.oracle import best_actions
from rdt.tasks.four_rooms.splits import LAYOUTS, training_tasks
from rdt.tasks.four_rooms.task_files import parse_tasks
from rdt.tasks.four_rooms.views import CENTRE, GOAL, SHAPE, SIZE, WALLS, heading_scores

RECORD = "four_rooms"  # the key in a dataset's extras: {"episodes": count, "tasks": [...]}
LAYOUT = ObservationLayout((((), SHAPE),))
# The number of training tasks and, for each episode on a task, the share of random actions.
RECIPES = {
    "four-rooms-optimal": (40, [0.0]),
    "four-rooms-suboptimal": (40, [0.5]),
    "four-rooms-mixed": (40, [0.0, 0.5]),
    "four-rooms-random25": (40, [0.25]),
    "four-rooms-random75": (40, [0.75]),
    "four-rooms-random100": (40, [1.0]),
    "four-rooms-large": (320, [0.0]),
}


class Oracle:
    """The optimal `Behaviour`. It looks at the simulator, not at the observations."""

    def __init__(self, rooms: Rooms, tasks: Sequence[RoomsTask]) -> None:
        self.rooms, self.running = rooms, np.arange(len(tasks))
        self.best = np.array([best_actions(task.doors, task.goal) for task in tasks])

    def act(self, observations: Any, rewards: Any, executed_actions: Any = None) -> NDArray[Any]:
        return self.best[self.running, *self.rooms.poses[self.running].T].astype(np.int64)

    def keep(self, going_on: NDArray[np.bool_]) -> None:
        self.running = self.running[going_on]


def collect(
    tasks: Sequence[RoomsTask],
    *,
    episodes: int | None = None,
    epsilon: float = 0.0,
    seed: int = 0,
    start: Callable[[int], Behaviour] | None = None,
) -> Trajectories:
    """Episodes on each of `tasks` in turn; by default one each.

    The oracle acts, unless `start` begins that many episodes of another behaviour.
    """
    tasks = list(islice(cycle(tasks), episodes or len(tasks)))
    rooms = Rooms(tasks)
    data = record(
        rooms,
        start(len(tasks)) if start else Oracle(rooms, tasks),
        Discrete(len(ACTIONS)),
        LAYOUT,
        limit=LONGEST_EPISODE,
        epsilon=epsilon,
        rng=stream(seed, "random actions"),
    )
    return _labelled(data, tasks)


def built_in(name: str) -> Trajectories:
    count, shares = RECIPES[name]
    tasks = training_tasks(count)
    return _labelled(join([collect(tasks, epsilon=share) for share in shares]), tasks)


def logged_tasks(data: Trajectories) -> tuple[RoomsTask, ...]:
    """The distinct tasks of `data`'s episodes.

    A first observation shows the whole task, so that is what tells which of the recorded tasks
    a sub-sample has kept, or stands in for a missing record. It may have flipped cells.
    """
    firsts = data.observations[data.starts[:-1]]
    if RECORD not in data.extras:
        return tuple(dict.fromkeys(map(_likeliest_task, firsts)))
    try:
        tasks = parse_tasks(data.extras[RECORD]["tasks"])
        if data.extras[RECORD]["episodes"] == data.episodes:
            return tasks
    except (InputError, KeyError, TypeError) as error:
        raise InputError(f"{data.name} has a damaged record of its tasks: {error}") from None
    views = Rooms(tasks).reset()
    exact = {view.tobytes(): index for index, view in enumerate(views)}
    kept = {
        exact[first.tobytes()] if first.tobytes() in exact else (views @ first).argmax()
        for first in firsts
    }
    return tuple(tasks[index] for index in sorted(kept))


def _labelled(data: Trajectories, tasks: Sequence[RoomsTask]) -> Trajectories:
    listed = [task.to_json() for task in dict.fromkeys(tasks)]
    extras = {RECORD: {"episodes": data.episodes, "tasks": listed}}
    return replace(data, env_id=ENV_ID, name="four-rooms", extras=extras)


def _likeliest_task(observation: NDArray[np.float32]) -> RoomsTask:
    view = observation.reshape(SHAPE)
    places, wall_views = _wall_views()
    doors, agent = places[(wall_views @ view[WALLS].ravel()).argmax()]
    goals = np.roll(view[GOAL], (agent[1] - CENTRE, agent[0] - CENTRE), (0, 1))
    goal = max((cell for cell in ROOM_CELLS if cell != agent), key=lambda cell: goals[cell[::-1]])
    return RoomsTask(doors, agent, int(heading_scores(view).argmax()), goal)


@cache
def _wall_views() -> tuple[list[Any], NDArray[np.float32]]:
    """Every layout with every starting cell, and the walls as seen from there."""
    places = list(product(LAYOUTS, ROOM_CELLS))
    views = Rooms([RoomsTask(doors, cell, 0, cell) for doors, cell in places]).reset()
    return places, views.reshape(len(places), -1, SIZE * SIZE)[:, WALLS].copy()
