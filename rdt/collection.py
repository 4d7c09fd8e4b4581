"""New datasets: from Four Rooms' oracle, or from a trained policy in its own task."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rdt.datasets import Trajectories
from rdt.datasets.trajectories import ENV_EXTRAS
from rdt.errors import InputError
from rdt.evaluation import episode_limit, side_by_side
from rdt.events import Listener, Stage, ignore
from rdt.randomness import stream
from rdt.recording import join, record
from rdt.spec.run import LARGEST_SEED
from rdt.tasks import Task
from rdt.tasks.four_rooms import datasets as rooms
from rdt.tasks.four_rooms.splits import training_tasks
from rdt.tasks.four_rooms.task_files import read_tasks
from rdt.tasks.simulators import Environments, borrow

if TYPE_CHECKING:
    from rdt.policy import Policy

EPISODES = 100  # by default, where no list of tasks says how many
MOST_EPISODES = 10_000


@dataclass(frozen=True)
class Order:
    """What to collect."""

    episodes: int | None = None  # in Four Rooms, by default one on each task
    epsilon: float = 0.0  # the chance that an action is random
    tasks: Path | None = None  # a Four Rooms task file
    seed: int = 0

    def __post_init__(self) -> None:
        ranges = {"episodes": (1, MOST_EPISODES), "epsilon": (0, 1), "seed": (0, LARGEST_SEED)}
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} is {value}. It must be from {low} to {high:,}.")


def collect_oracle(order: Order) -> Trajectories:
    """Four Rooms' shortest paths. With no task file, the seed draws 40 training tasks too."""
    tasks = read_tasks(order.tasks) if order.tasks else training_tasks(seed=order.seed)
    return rooms.collect(tasks, episodes=order.episodes, epsilon=order.epsilon, seed=order.seed)


def collect_policy(
    policy: Policy, task: Task, data: Trajectories, order: Order, listener: Listener = ignore
) -> Trajectories:
    """The episodes of a `policy` that learned from `data`."""
    if task.family == "four-rooms":
        return rooms.collect(
            read_tasks(order.tasks) if order.tasks else rooms.logged_tasks(data),
            episodes=order.episodes,
            epsilon=order.epsilon,
            seed=order.seed,
            start=partial(policy.start, seed=order.seed),
        )
    if order.tasks:
        raise InputError(f"{task.env_id} draws its own start states. --tasks is for Four Rooms.")

    # Not evaluation's stream: a policy trained on this log must not be tested on its starts.
    rng, count = stream(order.seed, "collection"), order.episodes or EPISODES
    seeds, parts = rng.integers(2**31, size=count).tolist(), []
    for first in range(0, count, side_by_side(task)):
        listener(Stage("collecting", first, count))
        batch = seeds[first : first + side_by_side(task)]
        with borrow(task, data, len(batch)) as envs:
            simulator = Environments(envs, batch, data.layout)
            part = record(
                simulator,
                policy.start(len(batch), seed=batch[0]),
                data.action_space,
                data.layout,
                limit=policy.spec.episode_limit or episode_limit(task, data),
                epsilon=order.epsilon,
                rng=rng,
            )
        parts.append(replace(part, terminated=np.array(simulator.terminated)))
    extras = {key: data.extras[key] for key in ENV_EXTRAS if key in data.extras}
    own_env = data.env_id is None or task.env_id == data.env_id
    return replace(join(parts), env_id=task.env_id, extras=extras if own_env else {})
