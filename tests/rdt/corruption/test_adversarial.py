import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from rdt import training
from rdt.cache import cache_folder
from rdt.corruption import adversarial, corrupt
from rdt.corruption.adversarial import attacker_policy
from rdt.corruption.attacker import STAGE, attacker_inputs, load_attacker
from rdt.datasets import Continuous, Discrete, Trajectories
from rdt.errors import InputError
from rdt.events import Stage
from rdt.spec import RunSpec
from tests.logs import made_up_log, tiny_spec


class Stop(Exception):
    pass


def spec_for(corrupt="none", **choices):
    small = {"dataset": "made up", "device": "cpu", "attacker_steps": 4}
    return RunSpec.parse(small | {"corrupt": corrupt} | choices)


def bandit(observations, actions, rewards, space):
    """Every step ends its episode, so the true Q is the reward."""
    return Trajectories.from_arrays(
        observations, actions, rewards, np.ones(len(rewards), bool), action_space=space
    )


def attackers_values(clean, spec, data):
    attacker = load_attacker(clean, spec)
    states = torch.tensor(attacker.units.encode_states(data.observations))
    actions = torch.tensor(attacker.units.encode_actions(data.actions))
    return attacker.critics(states, actions).amin(0).numpy()


def stages(work):
    events = []
    work(events.append)
    return [event for event in events if isinstance(event, Stage)]


def test_pgd_lowers_the_value_more_than_noise_does_and_stays_in_its_bound(monkeypatch):
    """The units are far from the networks' own, and the last column is constant."""
    monkeypatch.setitem(adversarial.ROWS_AT_ONCE, "cpu", 64)
    random = np.random.default_rng(0)
    plain_states, plain_actions = random.normal(size=(300, 3)), random.uniform(-1, 1, (300, 2))
    states = plain_states * [100, 0.01, 0] + [500, 1, 7]
    rewards = plain_states[:, 0] - plain_states[:, 1] + plain_actions[:, 0] - plain_actions[:, 1]
    clean = bandit(states, plain_actions * [10, 0.1], rewards, Continuous((-10, -0.1), (10, 0.1)))

    for element in ("state", "action"):
        spec = spec_for(f"{element}:adversarial", scale=0.5, attacker_steps=40)
        attacked = corrupt(clean, spec)
        noisy = corrupt(clean, spec_for(f"{element}:random", scale=0.5))
        mask = attacked.masks[element]
        np.testing.assert_array_equal(mask, noisy.masks[element])

        moved = attacked.data.values(element) - clean.values(element)
        bound = 0.5 * clean.deviation(element)
        assert (np.abs(moved) <= bound * 1.0001).all()
        assert not moved[~mask].any()
        # 100 steps of 0.01ε carry a start from anywhere in ±ε to the harmful half of the box.
        assert (moved[mask, :2] * [1, -1] <= 1e-3 * bound[:2]).mean() > 0.97
        np.testing.assert_allclose(moved[mask, :2].mean(0), 0.75 * bound[:2] * [-1, 1], rtol=0.15)

        before, by_noise, by_pgd = (
            attackers_values(clean, spec, data)[mask] for data in (clean, noisy.data, attacked.data)
        )
        assert (by_pgd < by_noise).all()
        assert (before - by_pgd).mean() > 5 * abs((before - by_noise).mean())


def test_discrete_attacks_find_the_worst_action_and_the_worst_cells():
    random = np.random.default_rng(0)
    cells, actions = random.integers(0, 2, (400, 10)), random.integers(5, 8, 400)
    clean = bandit(cells, actions, 3.0 * cells[:, 4] - 2 * (actions == 6), Discrete(3, start=5))
    spec = spec_for("state:adversarial+action:adversarial", rate=1, scale=2, attacker_steps=60)
    attacked = corrupt(clean, spec).data

    assert (attacked.actions == 6).all()
    assert attacked.binary
    flipped = attacked.observations != cells
    assert flipped.mean() == pytest.approx(0.05 * 2, abs=0.015)
    assert flipped[flipped.any(1) & (cells[:, 4] == 1), 4].all()
    assert not flipped[cells[:, 4] == 0, 4].any()
    chances = attacker_policy(clean, spec)(clean.observations)
    assert chances.shape == (400, 3)
    np.testing.assert_allclose(chances.sum(1), 1, rtol=1e-5)


def test_the_attackers_policy_takes_raw_observations():
    data = made_up_log()
    data = replace(data, observations=data.observations * 1000 - 4e4)
    actions = attacker_policy(data, spec_for(attacker_steps=40))(data.observations)
    assert np.square(actions - data.actions).mean() < 0.3 * data.actions.var()


def test_the_attacker_trains_once_as_a_visible_stage():
    data = made_up_log()
    first = stages(lambda tell: corrupt(data, spec_for("all:adversarial"), tell))
    assert first[:5] == [Stage(STAGE, done, 4) for done in range(5)]
    assert [each.name for each in first[5:]] == ["attacking states", "attacking actions"]
    assert stages(lambda tell: corrupt(data, spec_for("all:adversarial"), tell)) == []

    other = stages(lambda tell: corrupt(data, spec_for("state:adversarial", scale=2), tell))
    assert [each.name for each in other] == ["attacking states"]
    assert {path.suffix for path in cache_folder("attacks").iterdir()} <= {".safetensors", ".lock"}


def test_attackers_differ_by_what_they_learn_from_and_not_by_their_victim():
    data = made_up_log()
    key = attacker_inputs(data, spec_for())
    victims = {"algo": "bc", "preset": "paper", "precision": "float32", "threads": 2, "steps": 9}
    victims |= {"env": "none", "device": "cuda", "seed": 5, "corruption_seed": 0, "scale": 3}
    assert attacker_inputs(replace(data, name="renamed"), spec_for(**victims)) == key
    for other in [
        attacker_inputs(data, spec_for(seed=1)),
        attacker_inputs(data, spec_for(corruption_seed=1)),
        attacker_inputs(data, spec_for(attacker_steps=5)),
        attacker_inputs(data.select([0, 1, 2]), spec_for()),
        attacker_inputs(replace(data, rewards=data.rewards + 1), spec_for()),
    ]:
        assert other != key


def test_a_miss_a_hit_and_a_resumption_give_the_same_bits(tmp_path, monkeypatch):
    data = made_up_log()
    spec = tiny_spec(data, "bc", corrupt="all:adversarial", attacker_steps=3, steps=6)
    weights = [training.run(spec, source=data).policy.actor.state_dict() for _ in ("miss", "hit")]

    answers = iter([False] * 3)
    training.run(spec, source=data, folder=tmp_path, should_stop=lambda: next(answers, True))
    monkeypatch.setenv("RDT_CACHE", str(tmp_path / "emptied"))
    weights.append(training.run(spec, source=data, folder=tmp_path).policy.actor.state_dict())
    for other in weights[1:]:
        torch.testing.assert_close(other, weights[0], rtol=0, atol=0)


def test_an_attacker_that_was_stopped_goes_on_to_the_same_bits(tmp_path, monkeypatch):
    data, spec = made_up_log(), spec_for(attacker_steps=6)
    whole = load_attacker(data, spec).state_dict()

    def stop_at_four(event):
        if event.done == 4:
            raise Stop

    monkeypatch.setenv("RDT_CACHE", str(tmp_path))
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(Stop):
        load_attacker(data, spec, stop_at_four)
    resumed = stages(lambda tell: load_attacker(data, spec, tell))
    assert [each.done for each in resumed] == [3, 4, 5, 6]
    torch.testing.assert_close(load_attacker(data, spec).state_dict(), whole, rtol=0, atol=0)


def test_runs_that_need_one_attacker_at_once_train_it_once():
    data, spec, waiting = made_up_log(), spec_for(), threading.Semaphore(0)
    trainers = []

    def listen(event):
        if event == Stage(STAGE, 0, 4):
            trainers.append(threading.current_thread())
            assert all(waiting.acquire(timeout=60) for _ in range(4))
        elif event.name.startswith("waiting"):
            waiting.release()

    with ThreadPoolExecutor(3) as pool:
        attackers = list(pool.map(lambda _: load_attacker(data, spec, listen), range(3)))
    assert len(trainers) == 1
    for other in attackers[1:]:
        torch.testing.assert_close(other.state_dict(), attackers[0].state_dict(), rtol=0, atol=0)


def test_a_damaged_attacker_is_trained_again():
    data = made_up_log()
    load_attacker(data, spec_for())
    (path,) = cache_folder("attacks").glob("*.safetensors")
    whole = {name: each.clone() for name, each in load_file(path).items()}
    path.write_bytes(path.read_bytes()[:5000])
    load_attacker(data, spec_for())
    torch.testing.assert_close(load_file(path), whole, rtol=0, atol=0)


def test_attacking_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    corrupt(made_up_log(), spec_for("state:adversarial"))
    assert torch.equal(torch.get_rng_state(), before)


def test_what_prevents_an_attack_is_named(tmp_path, monkeypatch):
    data, spec = made_up_log(lengths=[1] * 9), spec_for("action:adversarial", rate=1)
    with pytest.raises(InputError, match=r"known next state.*random mode"):
        corrupt(replace(data, terminated=~data.terminated), spec)

    (tmp_path / "a file").touch()
    monkeypatch.setenv("RDT_CACHE", str(tmp_path / "a file"))
    with pytest.raises(InputError, match="set RDT_CACHE"):
        corrupt(data, spec)
