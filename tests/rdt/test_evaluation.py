from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from numpy.testing import assert_array_equal

import rdt
from rdt.datasets import Continuous
from rdt.errors import InputError
from rdt.evaluation import evaluate, held_out_error
from rdt.randomness import stream
from rdt.tasks import find_task, fit_to_task
from tests.rdt.datasets.logs import log
from tests.rdt.scripted import Scripted


class Endless(gymnasium.Env):
    """Pays its action. Reports `key` as true on step 2 alone."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,))
    action_space = gymnasium.spaces.Box(np.float32([0, -9]), np.float32([5, 9]))

    def __init__(self, key="nothing"):
        self.key = key

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(3), {}

    def step(self, action):
        self.time += 1
        return np.full(3, self.time), action[0], False, False, {self.key: self.time == 2}


@pytest.fixture(autouse=True)
def endless(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Endless-v0", EnvSpec("Endless-v0", Endless))


def run(policy, data, **options):
    [outcome] = evaluate(policy, find_task(data), data, **{"episodes": 1, "seed": 0} | options)
    return outcome


def constant(value):
    return Scripted(lambda seen, _: np.full((len(seen), 2), value, np.float32))


def wobble(seen, _):
    return np.float32(0.3) * np.sign(seen[:, 5:8])


def lean(seen, _):
    return (seen[:, 2] > 0).astype(np.int64)


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    ("env_id", "state_size", "rule"),
    [("Hopper-v4", 11, wobble), ("Hopper-v5", 11, wobble), ("CartPole-v1", 4, lean)],
)
def test_a_batch_equals_plain_gymnasium_one_episode_at_a_time(env_id, state_size, rule):
    expected, env = [], gymnasium.make(env_id)
    for seed in stream(7, "episodes").integers(2**31, size=27).tolist():
        observation, rewards, ended = env.reset(seed=seed)[0], [], False
        while not ended:
            observation, reward, *flags, _ = env.step(rule(np.float32([observation]), 0)[0])
            rewards.append(reward)
            ended = any(flags)
        expected.append((sum(rewards), len(rewards)))
    returns, lengths = np.array(expected).T
    assert len(set(lengths)) > 1

    outcome = run(Scripted(rule), log(state_size=state_size, env_id=env_id), episodes=27, seed=7)
    assert [episode.length for episode in outcome.episodes] == lengths.tolist()
    assert [episode.total_reward for episode in outcome.episodes] == pytest.approx(returns)
    assert outcome.return_mean == pytest.approx(returns.mean())
    assert outcome.success_rate is None
    score = 100 * (returns.mean() + 20.272305) / (3234.3 + 20.272305)
    assert outcome.score == (None if env_id == "CartPole-v1" else pytest.approx(score))


def test_threads_that_evaluate_at_once_get_the_same_numbers():
    data = log(state_size=11, env_id="Hopper-v4")
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(lambda _: run(Scripted(wobble), data, episodes=3), range(6)))
    assert all(outcome == outcomes[0] for outcome in outcomes)


@pytest.mark.parametrize(
    ("longest", "limit", "expected"), [(5, None, 1000), (1500, None, 1500), (5, 8, 8)]
)
def test_an_environment_that_never_ends_is_capped(longest, limit, expected):
    outcome = run(constant(2), log([longest], env_id="Endless-v0"), limit=limit)
    assert (outcome.episodes[0].length, outcome.return_mean) == (expected, 2 * expected)


@pytest.mark.parametrize(("limit", "expected"), [(None, 200), (230, 230)])
def test_the_environments_time_limit_holds_unless_another_is_given(limit, expected):
    policy = Scripted(lambda seen, _: seen[:, :1])
    assert run(policy, log(env_id="Pendulum-v1"), limit=limit).episodes[0].length == expected


def test_actions_are_clipped_and_the_policy_hears_the_last_reward():
    policy = constant(7)
    run(policy, log(env_id="Endless-v0"), limit=3)
    assert_array_equal(policy.rewards, [[0], [5], [5]])


@pytest.mark.parametrize(
    ("key", "limit", "rate"),
    [("success", 1, 0), ("success", 3, 1), ("is_success", 2, 1), ("is_success", 3, 0)],
)
def test_success_follows_the_environments_convention(key, limit, rate):
    data = log(env_id="Endless-v0", extras={"env_settings": {"key": key}})
    assert run(constant(0), data, limit=limit).success_rate == rate


def test_every_observation_is_perturbed_but_the_simulator_is_not():
    policy = constant(0)
    run(policy, log(env_id="Endless-v0"), limit=3, perturb=lambda seen, _: seen + 0.5)
    assert [seen[0, 0] for seen in policy.seen] == [0.5, 1.5, 2.5]


def test_dictionary_observations_with_text_reach_the_policy_flat():
    seen = {"image": np.zeros((10, 7, 7, 3)), "direction": np.zeros(10), "mission": ["go"] * 10}
    data = log(observations=seen, actions=np.arange(10) % 3, env_id="MiniGrid-Empty-5x5-v0")
    policy = Scripted(lambda _, step: [[2, 2, 1, 2, 2][step]])
    outcome = run(policy, fit_to_task(data, find_task(data)))
    assert outcome.return_mean == pytest.approx(1 - 0.9 * 5 / 100)
    assert [(rows.shape, rows[0, 0]) for rows in policy.seen[2:4]] == [((1, 148), 0), ((1, 148), 1)]


def test_a_task_file_is_refused_where_it_means_nothing(tmp_path):
    with pytest.raises(InputError, match="--tasks is for Four Rooms"):
        run(constant(0), log(env_id="Endless-v0"), tasks=tmp_path)


@pytest.mark.parametrize("actions", [{}, {"actions": np.arange(21) % 3 + 2}], ids=["real", "ids"])
def test_held_out_error_equals_replaying_each_episode(actions):
    data = log([9, 1, 2, 9], **actions)
    settings = {"steps": 30, "width": 16, "context": 3, "clamp_inputs": False, "evaluations": 1}
    policy, errors = rdt.train(data, algo="dt", **settings).policy, []
    for episode in (data.select([index]) for index in range(data.episodes)):
        policy.reset(target_return=episode.returns[0])
        reward, executed = 0.0, None
        for row, logged in enumerate(episode.actions):
            action = policy.act(episode.observations[row], reward, executed)
            errors.append(action != logged if data.discrete else (action - logged) ** 2)
            reward, executed = episode.rewards[row], logged
    outcome = held_out_error(policy, data)
    assert outcome.action_error == pytest.approx(np.mean(errors), rel=1e-4)
    assert (outcome.score, outcome.return_mean) == (None, None)


@pytest.mark.parametrize(
    ("lengths", "changes"),
    [
        ([1] * 10, {}),
        ([1200], {}),
        ([4, 1, 5], {"rewards": np.zeros(10), "observations": np.full((10, 3), 7.0)}),
        ([4, 1, 5], {"rewards": -np.ones(10)}),
    ],
    ids=["one-step", "long", "constant", "negative"],
)
def test_awkward_logs_train_and_roll_out_past_their_length(lengths, changes):
    data = log(lengths, env_id="Endless-v0", **changes)
    settings = {"steps": 4, "width": 8, "blocks": 1, "evaluations": 1, "episodes": 2}
    result = rdt.train(data, algo="rdt", correct="off", episode_limit=max(lengths) + 30, **settings)
    [outcome] = result.outcomes
    assert outcome.episodes[0].length == max(lengths) + 30
    assert np.isfinite(outcome.return_mean)
    assert outcome.target_return == pytest.approx(data.returns.max(), abs=1e-3)


@pytest.mark.parametrize("space", [None, Continuous((0, -30), (5, 30))], ids=["none", "declared"])
def test_the_policy_covers_each_dimensions_whole_range(space):
    sides = np.arange(40) % 2
    actions = np.array([[0.2, -28], [4.8, 28]])[sides]
    data = log([4] * 10, observations=2.0 * sides, actions=actions, action_space=space)
    policy = rdt.train(data, algo="dt", steps=150, width=16, context=1, learning_rate=4e-3).policy
    for side in (0, 1):
        policy.reset()
        assert policy.act([2.0 * side]) == pytest.approx(actions[side], rel=0.15, abs=0.5)
