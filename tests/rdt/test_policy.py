import json

import numpy as np
import pytest
import torch

import rdt
from rdt.datasets import Continuous, Discrete
from rdt.errors import InputError
from tests.logs import TINY, made_up_log
from tests.rdt.algorithms.plain_rdt import forward

LOG = made_up_log([12])


def trained(log=LOG, **choices):
    settings = {"algo": "dt", "steps": 20, "learning_rate": 0.02, "device": "cpu"}
    return rdt.train(log, **TINY | settings | choices).policy


@pytest.fixture(scope="module")
def policy():
    return trained(use_timesteps=True)


def test_acting_matches_the_plain_model_on_the_last_steps_of_the_episode(policy):
    weights = {name: value.double() for name, value in policy.actor.state_dict().items()}
    states = torch.tensor((LOG.observations - LOG.observations.mean(0)) / LOG.observations.std(0))
    returns = torch.tensor(LOG.rewards[::-1].cumsum()[::-1] / LOG.rewards.sum())
    policy.reset()
    for step in range(12):
        previous = (LOG.rewards[step - 1], LOG.actions[step - 1]) if step else (0, None)
        action = policy.act(LOG.observations[step], *previous)
        seen = slice(max(step - 3, 0), step + 1)
        inputs = (each[seen].double() for each in (returns, states, torch.tensor(LOG.actions)))
        real = torch.ones(seen.stop - seen.start, dtype=torch.bool)
        expected, _ = forward(weights, policy.spec, *inputs, seen.start, real)
        np.testing.assert_allclose(action, expected[-1], atol=1e-4)


def test_a_saved_policy_acts_the_same_and_is_not_overwritten(policy, tmp_path):
    policy.save(tmp_path / "a policy é")
    loaded = rdt.load_policy(tmp_path / "a policy é")
    policy.reset()
    for observation in LOG.observations:
        assert (loaded.act(observation, 1.0) == policy.act(observation, 1.0)).all()
    with pytest.raises(InputError, match="already holds a policy"):
        policy.save(tmp_path / "a policy é")


def test_a_long_control_loop_stays_within_the_trained_range(policy, monkeypatch):
    seen, act = [], policy.actor.act
    monkeypatch.setattr(policy.actor, "act", lambda history: seen.append(history) or act(history))
    policy.reset()
    for _ in range(120):
        policy.act(LOG.observations[0], 5.0)
    assert seen[-1].timesteps.tolist() == [[8, 9, 10, 11]]
    assert LOG.rewards[-1] / LOG.rewards.sum() - 1e-6 <= seen[-1].returns.min() <= 1


def test_actions_cover_bounds_that_differ_by_dimension():
    signs = np.resize([[-1.0], [1.0]], (40, 1))
    actions = np.where(signs < 0, [-5, 100], [0, 300])
    space = Continuous((-5.0, 100.0), (0.0, 300.0))
    log = rdt.Trajectories.from_arrays(signs, actions, np.ones(40), action_space=space)
    policy = trained(log, steps=100)
    np.testing.assert_allclose(policy.act([-1.0]), [-5, 100], rtol=0.05)
    np.testing.assert_allclose(policy.act([1.0], 1), [0, 300], rtol=0.05, atol=0.2)


def test_discrete_actions_keep_their_ids_and_are_sampled_from_the_softmax(monkeypatch):
    log = made_up_log([12], discrete=True)
    log = rdt.Trajectories.from_arrays(
        log.observations, log.actions + 5, log.rewards, action_space=Discrete(3, start=5)
    )
    chances = torch.tensor([0.1, 0.6, 0.3])
    for sampling, expected in [("greedy", [0, 1, 0]), ("sampled", chances)]:
        policy = trained(log, steps=1, sampling=sampling)
        monkeypatch.setattr(policy.actor, "act", lambda seen: chances.log().expand(5000, 3))
        ids = policy.start(5000).act(np.zeros((5000, 5), np.float32), np.zeros(5000))
        np.testing.assert_allclose(np.bincount(ids - 5, minlength=3) / 5000, expected, atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "should be 5 values"),
        (([np.nan] * 5,), "NaN or infinity"),
        (([1e30] * 5,), "a value past"),
        (([0] * 5, 0, [1]), "must be 3 finite values"),
    ],
)
def test_bad_input_is_named(policy, arguments, message):
    with pytest.raises(InputError, match=message):
        policy.act(*arguments)


def test_missing_damaged_and_newer_policies_are_refused(policy, tmp_path):
    with pytest.raises(InputError, match="is not a saved policy"):
        rdt.load_policy(tmp_path)
    policy.save(tmp_path)
    (tmp_path / "policy.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        rdt.load_policy(tmp_path)
    (tmp_path / "policy.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer RDT Workbench"):
        rdt.load_policy(tmp_path)
