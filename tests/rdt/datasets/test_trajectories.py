from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rdt.datasets import Continuous, Discrete, Trajectories, describe
from rdt.errors import InputError
from tests.rdt.datasets.logs import columns, log


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30, -1e300])
@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("observations", "observations column 1"),
        ("actions", "actions column 1"),
        ("rewards", "rewards"),
    ],
)
def test_unusable_values_load_but_are_refused_by_place(name, label, value):
    arrays = columns([4, 1, 5])
    arrays[name] = arrays[name].astype(float)
    arrays[name][(7, 1)[: arrays[name].ndim]] = value
    data = Trajectories.from_arrays(**arrays)
    facts = describe(data)
    assert facts.unusable_values == 1
    assert abs(facts.return_mean) < 10
    with pytest.raises(InputError, match=f"{label} is .* in episode 2, step 2"):
        data.require_finite()


def test_an_unusable_final_observation_and_an_unknown_id_are_refused():
    following = np.zeros((10, 3))
    following[3, 2] = np.nan
    with pytest.raises(InputError, match="next_observations column 2 is nan in episode 0, step 3"):
        log(next_observations=following).require_finite()
    with pytest.raises(InputError, match="action is 3 in episode 0, step 3"):
        log(actions=np.arange(10), action_space=Discrete(3)).require_finite()


def test_a_subsample_is_whole_episodes_in_order():
    lengths = np.random.default_rng(0).integers(1, 6, 100)
    labels = np.repeat(np.arange(100), lengths)
    data = log(lengths, observations=labels, rewards=labels, next_observations=labels + 0.5)
    part = data.subsample(0.29, seed=1)
    kept = part.observations[part.starts[:-1], 0].astype(int)
    assert len(set(kept)) == 29
    assert_array_equal(kept, np.sort(kept))
    assert_array_equal(part.rewards, np.repeat(kept, lengths[kept]))
    assert_array_equal(part.terminated, kept % 2 == 0)
    assert_array_equal(part.final_observations[:, 0], kept + 0.5)
    assert part.content_hash() == data.subsample(0.29, seed=1).content_hash()
    assert part.content_hash() != data.subsample(0.29, seed=2).content_hash()
    assert data.subsample(0.001, seed=0).episodes == 1


def test_successors_never_cross_into_the_next_episode():
    following, known = log([2, 3], observations=np.arange(5)).successors()
    assert known.tolist() == [True, False, True, True, False]
    assert following[:, 0].tolist() == [1, 1, 3, 4, 4]
    following, known = log([2, 3], observations=np.arange(7)).successors()
    assert known.all()
    assert following[:, 0].tolist() == [1, 2, 4, 5, 6]


def test_deviation_is_exact_for_long_and_constant_columns():
    observations = np.random.default_rng(0).normal(1e3, [1, 0.01, 0], (300_000, 3)) + 0.1
    data = log([300_000], observations=observations)
    assert_allclose(data.deviation("state")[:2], observations.std(axis=0)[:2], rtol=1e-4)
    assert data.deviation("state")[2] == 0


def test_the_hash_follows_content_and_not_labels():
    data = log()
    assert replace(data, name="other", notes=("note",)).content_hash() == data.content_hash()
    variants = [
        data,
        replace(data, observations=data.observations + 1),
        replace(data, actions=-data.actions),
        replace(data, rewards=data.rewards[::-1]),
        replace(data, starts=np.array([0, 3, 5, 10])),
        replace(data, terminated=~data.terminated),
        replace(data, final_observations=data.observations[:3]),
        replace(data, action_space=Continuous.within(1, 2)),
        replace(data, env_id="Hopper-v4"),
        replace(data, extras={"episode_limit": 5}),
    ]
    assert len({variant.content_hash() for variant in variants}) == len(variants)
