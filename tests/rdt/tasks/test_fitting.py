import sys

import numpy as np
import pytest

from rdt.datasets import Continuous, Discrete
from rdt.errors import InputError
from rdt.tasks import find_task, fit_to_task, simulator_missing
from tests.rdt.datasets.logs import log


def fit(data, env=None):
    return fit_to_task(data, find_task(data, env))


@pytest.mark.parametrize(
    ("env", "name", "env_id"),
    [
        (None, "hopper", "Hopper-v5"),
        ("Walker2d-v5", "walker2d", "Walker2d-v5"),
        ("Walker2d-v2", "walker2d", "Walker2d-v4"),
        ("walker2d-medium-replay-v2", "walker2d", "Walker2d-v4"),
        ("door", "door", "AdroitHandDoor-v1"),
        ("CartPole-v1", "CartPole-v1", "CartPole-v1"),
    ],
)
def test_a_task_is_found_by_any_of_its_names(env, name, env_id):
    task = find_task(log(env_id="Hopper-v5"), env)
    assert (task.name, task.env_id) == (name, env_id)


def test_there_may_be_no_task():
    assert find_task(log()) is None
    assert find_task(log(env_id="Hopper-v5"), "none") is None


def test_scores_run_between_the_references_and_need_them():
    hopper = find_task(log(), "Hopper-v4")
    assert [hopper.score(-20.272305), hopper.score(3234.3)] == pytest.approx([0, 100])
    assert find_task(log(), "CartPole-v1").score(500) is None


def test_a_mistyped_environment_is_refused_but_a_recorded_one_may_be_elsewhere():
    with pytest.raises(InputError, match=r"CartPol-v1 cannot be made.*Did you mean: `CartPole`"):
        find_task(log(), "CartPol-v1")
    with pytest.raises(InputError, match="Hopper-v9 cannot be made"):
        find_task(log(), "Hopper-v9")
    data = log(env_id="OurRobot-v0")
    assert "OurRobot-v0 cannot be made here" in simulator_missing(find_task(data))
    assert fit(data) is data


def test_a_missing_package_is_named_and_known_spaces_still_apply(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium_robotics", None)
    data = log(state_size=39, action_size=28, env_id="AdroitHandDoor-v1")
    assert "pip install 'gymnasium-robotics' 'mujoco<3.12'" in simulator_missing(find_task(data))
    assert fit(data).action_space == Continuous.within(1, 28)


def test_the_environment_fills_in_what_the_data_did_not_declare():
    ids = np.arange(10) % 2
    swing = fit(log(actions=ids), "Pendulum-v1")
    assert (swing.action_space, swing.actions.dtype) == (Continuous.within(2, 1), np.float32)
    for actions in (ids, ids.astype(float)):
        car = fit(log(state_size=2, actions=actions), "MountainCar-v0")
        assert (car.action_space, car.actions.tolist()) == (Discrete(3), ids.tolist())
    half_open = log(action_size=1, action_space=Continuous((-0.5,), (np.inf,)))
    assert fit(half_open, "Pendulum-v1").action_space == Continuous((-0.5,), (2,))


@pytest.mark.parametrize(
    ("data", "env", "message"),
    [
        (log(), "Hopper-v4", "observations are 3 values, and the environment's are 11"),
        (log(state_size=11), "Hopper-v4", "An action has 2 values, but the space is 3 continuous"),
        (log(), "CartPole-v1", "the environment's are 4 values"),
        (log(state_size=4, action_size=1), "CartPole-v1", "actions are discrete, ids 0 to 1"),
        (log(state_size=4, actions=np.arange(10)), "CartPole-v1", "is 2 in episode 0, step 2"),
        (log(actions=np.arange(10), action_space=Discrete(10)), "Pendulum-v1", "are discrete"),
        (log(observations={"image": np.zeros((10, 9))}), "MiniGrid-Empty-5x5-v0", "image 7×7×3"),
    ],
)
def test_spaces_that_do_not_fit_are_refused(data, env, message):
    with pytest.raises(InputError, match=f"does not fit {env}.*{message}.*--env none"):
        fit(data, env)
