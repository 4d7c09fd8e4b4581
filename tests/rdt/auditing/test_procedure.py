import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import rdt
from rdt.auditing import log
from rdt.datasets import Discrete, Trajectories
from rdt.errors import InputError
from rdt.spec import ELEMENTS
from tests.logs import made_up_log
from tests.rdt.auditing.rig import corrupted, error_left, f1, pendulums

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CLEAN = pendulums()


@pytest.fixture(autouse=True)
def brief_networks(monkeypatch):
    monkeypatch.setattr(log, "MOST_UPDATES", 100)


def assert_only_faults_changed(findings):
    for element, cells in findings.cells.items():
        given, repaired = (
            data.values(element).reshape(cells.shape)
            for data in (findings.given, findings.repaired)
        )
        assert repaired[~cells].tobytes() == given[~cells].tobytes()
        assert np.array_equal(findings.flags[element], findings.scores[element] > 0)
    findings.repaired.require_finite()


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_noise_in_every_element_is_found_and_repaired(rate):
    dirty = corrupted(CLEAN, "all:random", rate)
    untouched = dirty.data.content_hash()
    findings = rdt.audit(dirty.data)
    assert dirty.data.content_hash() == untouched
    assert_only_faults_changed(findings)
    for element, least_f1, most_left in (
        ("state", 0.97, 0.15),
        ("action", 0.55, 0.7),
        ("reward", 0.95, 0.05),
    ):
        assert f1(findings.flags[element], dirty.masks[element]) > least_f1
        assert error_left(findings, CLEAN, element) < most_left
    assert findings.rates == pytest.approx(dict.fromkeys(ELEMENTS, rate), rel=0.4)


def test_a_clean_log_is_left_alone():
    assert all(flags.mean() < 0.005 for flags in rdt.audit(CLEAN).flags.values())


@pytest.mark.parametrize("mode", ["spike", "dropped", "nan", "stuck"])
def test_faults_of_real_logs_are_pinned_on_their_columns(mode):
    dirty = corrupted(CLEAN, f"all:{mode}", 0.05, seed=1)
    findings = rdt.audit(dirty.data)
    assert_only_faults_changed(findings)
    for element, cells in findings.cells.items():
        faulty = (dirty.data.values(element) != CLEAN.values(element)).reshape(cells.shape)
        assert f1(cells, faulty) > 0.9
        assert cells[~faulty].mean() < 0.01
        assert error_left(findings, CLEAN, element) < (0.8 if mode == "stuck" else 0.3)


def test_bursts_and_flipped_rewards():
    dirty = corrupted(CLEAN, "state:burst+reward:adversarial", 0.15)
    findings = rdt.audit(dirty.data)
    assert all(f1(findings.flags[each], mask) > 0.95 for each, mask in dirty.masks.items())


def test_noise_leaves_a_column_that_it_spares_untouched():
    observations = corrupted(CLEAN, "state:random").data.observations.copy()
    observations[:, 5] = CLEAN.observations[:, 5]
    findings = rdt.audit(replace(CLEAN, observations=observations))
    assert findings.cells["state"][:, 5].mean() < 0.01
    assert error_left(findings, CLEAN, "state") < 0.1


@pytest.mark.parametrize("value", [np.inf, 1e30, 1e9, 5e3, -999])
def test_absurd_values_are_repaired(value):
    observations, rewards = CLEAN.observations.copy(), CLEAN.rewards.copy()
    observations[5::23, 1] = value
    rewards[700] = -abs(value) * 100
    findings = rdt.audit(replace(CLEAN, observations=observations, rewards=rewards))
    assert np.abs(findings.repaired.observations - CLEAN.observations).max() < 0.2
    assert np.abs(findings.repaired.rewards - CLEAN.rewards).max() < 0.2


def test_rare_real_events_are_not_corruption():
    """A lone bonus, a fall's penalty, an impact that lasts, and a contact force."""
    observations, rewards = CLEAN.observations.copy(), CLEAN.rewards.copy()
    rewards[[333, 1010]] += 100, 57.3
    rewards[CLEAN.starts[1:4] - 1] -= 100
    other, actions = pendulums(seed=1), CLEAN.actions.copy()
    for element, values in zip(ELEMENTS, (observations, actions, rewards), strict=True):
        values[440:480] = other.values(element)[40:80]
    contact = np.maximum(observations[:, [0]] + 0.3, 0)
    observations = np.hstack([observations, contact])
    findings = rdt.audit(
        replace(CLEAN, observations=observations, actions=actions, rewards=rewards)
    )
    assert np.array_equal(findings.repaired.rewards, rewards)
    assert not findings.flags["state"][435:445].any()
    assert findings.flags["state"].mean() < 0.005


def test_sparse_rewards_are_restored_exactly():
    goals = (CLEAN.observations[:, 0] > np.quantile(CLEAN.observations[:, 0], 0.98)).astype("f")
    dirty = corrupted(replace(CLEAN, rewards=goals), "reward:random")
    repaired, struck = rdt.audit(dirty.data).repaired.rewards, dirty.masks["reward"]
    assert np.array_equal(repaired[~struck], goals[~struck])
    assert np.mean(repaired[struck] == goals[struck]) > 0.95


def test_rounded_values_are_not_stuck():
    rounded = replace(
        CLEAN, observations=CLEAN.observations.round(2), rewards=CLEAN.rewards.round(1)
    )
    assert all(flags.mean() < 0.005 for flags in rdt.audit(rounded).flags.values())


def test_discrete_actions_are_read_from_the_next_state():
    clean = pendulums(discrete=True, finals=True)
    assert not rdt.audit(clean).flags["action"].any()  # though the policy is random
    findings = rdt.audit(corrupted(clean, "action:random").data)
    assert np.mean(findings.repaired.actions == clean.actions) > 0.98


def test_discrete_actions_without_consequences_are_left_alone():
    clean = pendulums(discrete=True)
    actions = np.random.default_rng(1).permutation(clean.actions)
    actions[7] = 9  # outside the space
    findings = rdt.audit(replace(clean, actions=actions))
    assert np.flatnonzero(findings.flags["action"]).tolist() == [7]
    findings.repaired.require_finite()


def test_four_rooms():
    clean = rdt.load_dataset("four-rooms-optimal")
    assert rdt.audit(clean).repaired.content_hash() == clean.content_hash()
    dirty = corrupted(clean, "all:random")
    findings = rdt.audit(dirty.data)
    assert findings.repaired.binary
    assert f1(findings.flags["state"], dirty.masks["state"]) > 0.97
    assert error_left(findings, clean, "state") < 0.3
    assert np.array_equal(findings.repaired.rewards, clean.rewards)


def test_rows_beyond_the_sample_are_judged_as_well(monkeypatch):
    monkeypatch.setattr(log, "SAMPLE", 1500)
    monkeypatch.setattr(log, "BLOCK", 700)
    dirty = corrupted(pendulums(episodes=40, finals=True), "all:random")
    findings = rdt.audit(dirty.data)
    assert all(
        f1(findings.flags[each], dirty.masks[each]) > least
        for each, least in zip(ELEMENTS, (0.97, 0.7, 0.95), strict=True)
    )


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("lengths", [[1], [2], [1] * 40, [1, 3, 12, 30, 7], [1] * 2000])
def test_tiny_and_unpredictable_logs(lengths, discrete, monkeypatch):
    monkeypatch.setattr(log, "MOST_UPDATES", 1500)
    data = made_up_log(lengths, discrete)
    assert sum(flags.sum() for flags in rdt.audit(data).flags.values()) <= min(2, data.steps // 20)
    data.observations[0, 0] = data.rewards[-1] = np.nan
    assert_only_faults_changed(rdt.audit(data))


def test_constant_and_empty_columns_and_final_observations():
    clean = pendulums(episodes=4, finals=True)
    observations, finals = clean.observations.copy(), clean.final_observations.copy()
    observations[:, 0] = finals[:, 0] = 0.1
    observations[:, 1] = observations[9, 0] = finals[2, 3] = np.nan
    data = replace(clean, observations=observations, final_observations=finals)
    findings = rdt.audit(replace(data, rewards=0 * data.rewards))
    assert_only_faults_changed(findings)
    assert np.all(findings.repaired.observations[:, 0] == np.float32(0.1))
    assert findings.repaired.final_observations[2, 3] == pytest.approx(
        clean.final_observations[2, 3], abs=0.1
    )


def test_the_same_log_gives_the_same_bits():
    data = corrupted(pendulums(episodes=4), "all:random").data
    first, second = rdt.audit(data), rdt.audit(data)
    assert first.repaired.content_hash() == second.repaired.content_hash() != data.content_hash()


def test_too_wide_a_log_is_refused():
    wide = Trajectories.from_arrays(
        np.zeros((3, 2000)), [0, 1, 0], np.zeros(3), action_space=Discrete(2)
    )
    with pytest.raises(InputError, match="too wide to audit"):
        rdt.audit(wide)


def test_it_needs_no_torch():
    code = "import rdt, sys; rdt.audit(rdt.Trajectories.from_arrays([[1], [2]], [0., 1.], [0, 1]))"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_walker_sample(shared_data):
    clean = rdt.load_dataset(shared_data / "d4rl" / "walker2d-medium-replay-v2-sample.hdf5")
    dirty = corrupted(clean, "all:random")
    findings = rdt.audit(dirty.data)
    assert f1(findings.flags["state"], dirty.masks["state"]) > 0.97
    assert f1(findings.flags["reward"], dirty.masks["reward"]) > 0.95
    assert all(error_left(findings, clean, element) < 0.6 for element in ELEMENTS)
