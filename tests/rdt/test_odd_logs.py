"""Clean logs that are unlike the paper's."""

from dataclasses import replace

import numpy as np
import pytest

from rdt import training
from rdt.datasets import Continuous
from rdt.spec import Situation, resolve
from rdt.units import Units
from tests.logs import made_up_log, tiny_spec

LOG = made_up_log([30] * 10)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (3e4, 1.7e12)])
def test_states_in_any_unit_reach_the_network_at_about_unit_size(unit, offset):
    log = replace(LOG, observations=(LOG.observations * unit + offset).astype(np.float32))
    spreads = Units.of(log).encode_states(log.observations).std(0)
    assert 0.4 < spreads.min() <= spreads.max() < 1.1


def test_placeholder_bounds_are_no_bounds():
    log = replace(LOG, action_space=Continuous.within(float(np.finfo(np.float32).max), 3))
    encoded = Units.of(log).encode_actions(log.actions)
    np.testing.assert_allclose([-encoded.min(0), encoded.max(0)], 1, rtol=1e-5)


def test_sparse_rewards_survive_the_default_method():
    log = replace(LOG, rewards=LOG.flags()[0].astype(np.float32))
    assert training.run(tiny_spec(log, steps=60), source=log).policy.target_return == 1


@pytest.mark.parametrize("algo", ["rdt", "rbc"])
def test_an_uncommon_discrete_action_is_learned(algo):
    log = made_up_log([30] * 40, discrete=True, state_size=2)
    first, second = log.observations.T
    log = replace(log, actions=np.where(first > 5.5, 2, second > 2))  # an eighth are 2
    spec = tiny_spec(log, algo, steps=250, width=32, batch_size=64, learning_rate=0.01)
    assert training.run(spec, source=log).policy.act([9.0, 2.0]) == 2


def test_unknown_tasks_of_any_size_take_the_codes_values():
    choices = {"dataset": "", "algo": "rdt", "preset": "paper-code"}
    spec = resolve(choices, Situation(large=True))
    assert (spec.embedding_dropout, spec.beta_action, spec.zeta) == (0.2, 1, 6)
