"""Judging a policy on each split. All the tasks are rolled out as one batch."""

from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from rdt.corruption.perturbation import Perturb
from rdt.datasets import Trajectories
from rdt.errors import InputError
from rdt.evaluation import roll_out
from rdt.events import Episode, Outcome
from rdt.tasks import Task
from rdt.tasks.four_rooms import STEP_LIMIT
from rdt.tasks.four_rooms.datasets import logged_tasks
from rdt.tasks.four_rooms.grid import Rooms, RoomsTask
from rdt.tasks.four_rooms.results import episode_details
from rdt.tasks.four_rooms.splits import SPLITS, split_tasks
from rdt.tasks.four_rooms.task_files import read_tasks

if TYPE_CHECKING:
    from rdt.policy import Policy

SIDE_BY_SIDE = 4096  # steps in the windows of one forward pass


def evaluate(
    policy: Policy,
    task: Task,
    data: Trajectories,
    *,
    episodes: int,
    seed: int,
    limit: int | None = None,
    target_return: float | None = None,
    perturb: Perturb | None = None,
    tasks: Path | None = None,
) -> tuple[Outcome, ...]:
    """As `rdt.evaluation.evaluate`. Each task is played once; a drawn split has `episodes`."""
    if tasks is None:
        train = logged_tasks(data)
        splits = {name: split_tasks(name, train, episodes) for name in SPLITS[policy.spec.splits]}
    else:
        splits = {tasks.name: read_tasks(tasks)}
    everything = [each for listed in splits.values() for each in listed]
    if not everything:
        raise InputError("The training tasks leave no validation task. Set splits to test.")

    played: list[Episode] = []
    size = max(SIDE_BY_SIDE // policy.actor.context, 1)
    for first in range(0, len(everything), size):
        batch: list[RoomsTask] = everything[first : first + size]
        rooms = Rooms(batch)
        returns, _ = roll_out(
            policy,
            rooms,
            limit=limit or STEP_LIMIT,
            seed=seed + first,
            target_return=target_return,
            perturb=perturb,
        )
        played += [
            Episode(total, len(actions), total > 0, episode_details(each, actions))
            for each, actions, total in zip(batch, rooms.actions, returns.tolist(), strict=True)
        ]

    target = policy.target_return if target_return is None else target_return
    outcomes, remaining = [], iter(played)
    for name, listed in splits.items():
        if own := tuple(islice(remaining, len(listed))):
            solved = fmean(episode.total_reward for episode in own)
            outcomes.append(Outcome(name, task.score(solved), solved, solved, None, target, own))
    return tuple(outcomes)
