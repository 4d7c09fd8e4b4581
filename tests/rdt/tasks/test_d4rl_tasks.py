"""The paper's tasks, against their simulators and against logs recorded in them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rdt.datasets import load_dataset
from rdt.datasets.spaces import space_from_gymnasium
from rdt.evaluation import evaluate
from rdt.tasks import KNOWN, find_task, fit_to_task, simulator_missing
from rdt.tasks.registry import registered_spec
from rdt.tasks.simulators import borrow
from tests.rdt.datasets.logs import log
from tests.rdt.scripted import Scripted

PAPERS = [task for task in KNOWN if task.family in ("mujoco", "kitchen", "adroit")]
GOAL = np.zeros(30)
GOAL[[17, 18, 19, 22]] = -0.69, -0.05, 0.37, -0.75
GOAL[23:] = -0.23, 0.75, 1.62, 0.99, 0, 0, -0.06


def require(task):
    if reason := simulator_missing(task):
        pytest.skip(reason)


@pytest.mark.parametrize("task", PAPERS, ids=lambda task: task.name)
def test_a_task_is_as_its_simulator_says_and_forgets_each_evaluation(task):
    require(task)
    size = len(task.action_space.low)
    observations = np.resize(GOAL, (10, 60))[:, : task.observation_size]
    data = log(observations=observations, action_size=size)
    with borrow(task, data, 1) as [env]:
        assert env.reset(seed=0)[0].shape == (task.observation_size,)
        assert space_from_gymnasium(env.action_space) == task.action_space
    assert registered_spec(task.env_id).max_episode_steps == task.episode_limit

    policies = [Scripted(lambda seen, _: np.sin(9 * seen[:, :size])) for _ in range(3)]
    for policy, seed in zip(policies, [0, 1, 0], strict=True):
        evaluate(policy, task, data, episodes=1, seed=seed, limit=12)
    assert_array_equal(policies[0].seen, policies[2].seen)
    assert not np.array_equal(policies[0].seen[0], policies[1].seen[0])


def test_kitchens_subtasks_follow_the_goal_in_the_data():
    task = find_task(log(), "kitchen")
    require(task)
    mixed = GOAL.copy()
    mixed[[11, 12, 19]] = -0.88, -0.01, 0
    with borrow(task, log(observations=np.resize(mixed, (10, 60))), 1) as [env]:
        assert set(env.unwrapped.goal) == {"microwave", "kettle", "bottom burner", "light switch"}


@pytest.mark.parametrize(
    "name", ["generated/kitchen-complete-generated.hdf5", "minari/generated/kitchen/complete-v0"]
)
def test_kitchen_replays_as_it_was_logged(shared_data, name):
    data = load_dataset(shared_data / name)
    task = find_task(data)
    require(task)
    episode = fit_to_task(data, task).select([0])
    policy = Scripted(lambda _, step: episode.actions[None, step])
    [outcome] = evaluate(policy, task, data, episodes=1, seed=0, limit=60)
    assert_allclose(policy.seen[0][0], episode.observations[0], atol=0.05)
    # The microwave is open by then. Each step since pays 1, and the score counts it once.
    assert outcome.return_mean == pytest.approx(episode.rewards[:60].sum(), abs=3)
    assert (outcome.return_mean > 5, outcome.score, outcome.success_rate) == (True, 25, 0)
