import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from rdt.corruption import corrupt
from rdt.datasets import Discrete
from rdt.errors import InputError
from rdt.spec import ELEMENTS, RunSpec
from tests.rdt.datasets.logs import columns, log

LENGTHS = [100] * 200
SPREADS = np.array([1, 50, 0], np.float32)
CLEAN = log(LENGTHS, observations=columns(LENGTHS)["observations"] * SPREADS + 7)


def attack(corruption, data=CLEAN, **settings):
    return corrupt(data, RunSpec(dataset="log", corrupt=corruption, **settings))


def is_uniform(values, radius):
    return stats.kstest(values, "uniform", (-radius, 2 * radius)).pvalue > 1e-3


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_the_mask_marks_exactly_what_changed(element, rate):
    before = CLEAN.content_hash()
    result = attack(f"{element}:random", rate=rate)
    assert list(result.masks) == [element]
    assert result.masks[element].mean() == pytest.approx(rate, abs=0.01)
    for other in ELEMENTS:
        changed = (result.data.values(other) != CLEAN.values(other)).reshape(CLEAN.steps, -1)
        assert_array_equal(changed.any(axis=1), result.masks.get(other, False))
    assert CLEAN.content_hash() == before


@pytest.mark.parametrize("element", ["state", "action"])
def test_noise_is_uniform_and_independent_in_units_of_each_columns_deviation(element):
    result, clean = attack(f"{element}:random", scale=2), CLEAN.values(element)[:, :2]
    noise = ((result.data.values(element)[:, :2] - clean) / clean.std(0))[result.masks[element]]
    assert all(is_uniform(column, 2) for column in noise.T)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.05


def test_a_constant_column_stays_and_actions_are_not_clipped():
    data = attack("all:random").data
    assert (data.observations[:, 2] == 7).all()
    assert data.actions.max() > 1.5


def test_rewards_are_replaced_or_negated():
    result = attack("reward:random", scale=0.01)
    assert is_uniform(result.data.rewards[result.masks["reward"]], 0.3)
    result = attack("reward:adversarial", scale=2)
    mask = result.masks["reward"]
    assert mask.mean() == pytest.approx(0.3, abs=0.01)
    assert_allclose(result.data.rewards, np.where(mask, -2, 1) * CLEAN.rewards)


def test_a_zero_reward_survives_negation_to_the_bit():
    result = attack("reward:adversarial", log(rewards=np.zeros(10)), rate=1)
    assert not result.masks["reward"].any()
    assert result.data.rewards.tobytes() == bytes(40)


def test_a_mix_is_its_parts_with_independent_masks():
    mixed = attack("all:random")
    for element in ELEMENTS:
        alone = attack(f"{element}:random")
        assert_array_equal(mixed.data.values(element), alone.data.values(element))
    correlations = np.corrcoef(list(mixed.masks.values()))
    assert abs(correlations - np.eye(3)).max() < 0.03


def test_the_corruption_seed_decides():
    def digest(**seeds):
        return attack("all:random", **seeds).data.content_hash()

    assert digest(seed=1) == digest(seed=2, corruption_seed=1) != digest(seed=2)


def test_a_corrupted_state_is_also_its_predecessors_successor():
    result = attack("state:random")
    following, known = result.data.successors()
    rows = np.flatnonzero(known)
    assert_array_equal(following[rows], result.data.observations[rows + 1])
    changed = (following != CLEAN.successors()[0]).any(axis=1)
    assert_array_equal(changed[rows], result.masks["state"][rows + 1])


def test_a_discrete_action_becomes_any_other_with_equal_chance():
    data = log(LENGTHS, actions=np.full(20_000, 3), action_space=Discrete(4, start=2))
    result = attack("action:random", data)
    ids, counts = np.unique(result.data.actions[result.masks["action"]], return_counts=True)
    assert ids.tolist() == [2, 4, 5]
    assert counts.sum() == pytest.approx(6000, rel=0.03)
    assert stats.chisquare(counts).pvalue > 1e-3


def test_binary_cells_are_flipped():
    data = log(LENGTHS, observations=np.random.default_rng(0).random((20_000, 5, 5)) < 0.2)
    observations = attack("state:random", data, rate=0.5, scale=2).data.observations
    assert set(np.unique(observations)) == {0, 1}
    for value in (0, 1):
        flipped = observations[data.observations == value] != value
        assert flipped.mean() == pytest.approx(0.5 * 0.1, rel=0.05)


def test_data_with_no_deviation_to_measure_is_refused():
    with pytest.raises(InputError, match="rewards is nan"):
        attack("state:random", log(rewards=np.full(10, np.nan)))
