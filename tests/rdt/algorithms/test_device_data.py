from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from rdt.algorithms.corrector import Corrector
from rdt.algorithms.device_data import DeviceData, ReturnsToGo, Windows
from rdt.algorithms.layers import Dropout
from rdt.units import Units
from tests.logs import made_up_log


def resident(data):
    return DeviceData(data, Units.of(data), torch.device("cpu"))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=8), st.integers(1, 9))
def test_returns_to_go_follow_rewritten_rewards(lengths, context):
    log = made_up_log(lengths)
    data = resident(log)
    returns_to_go = ReturnsToGo(data, context)
    torch.manual_seed(0)
    rewritten = data.draw_windows(6, context)
    data.rewards[rewritten.rows] = rewritten.rows.float().sin() * 100
    returns_to_go.refresh(rewritten)

    rewards = data.rewards.double().numpy()
    ends = np.repeat(log.starts[1:], lengths)
    expected = np.array([rewards[row:end].sum() for row, end in enumerate(ends)])
    rows, real = windows = data.windows_from(torch.arange(log.steps), context)
    np.testing.assert_allclose(returns_to_go(windows)[real], expected[rows[real]], rtol=1e-6)
    np.testing.assert_allclose(returns_to_go.everywhere(), expected, atol=1e-9)


def test_windows_start_uniformly_and_stay_in_their_episode():
    log = made_up_log([1, 3, 16])
    torch.manual_seed(0)
    rows, real = resident(log).draw_windows(20_000, 4)
    assert chisquare(rows[:, 0].bincount()).pvalue > 0.01
    episodes = np.searchsorted(log.starts, rows.numpy(), "right")
    assert (episodes == episodes[:, :1]).all()
    assert (
        real.sum(1).numpy() == np.minimum(log.starts[episodes[:, 0]] - rows[:, 0].numpy(), 4)
    ).all()


@pytest.mark.parametrize("finals_known", [False, True])
def test_a_timeout_has_its_true_successor_or_is_dropped(finals_known):
    log = replace(made_up_log([2, 2]), terminated=np.array([False, True]))
    log = replace(log, rewards=np.arange(4, dtype=np.float32))
    if finals_known:
        log = replace(log, final_observations=np.full((2, 5), 7, np.float32))
    data = resident(log)
    torch.manual_seed(0)
    batch = data.draw_transitions(200)
    rows = batch.rewards.long().numpy()
    assert set(rows) == ({0, 1, 2, 3} if finals_known else {0, 2, 3})
    assert (batch.continues.numpy() == (rows != 3)).all()
    np.testing.assert_allclose(
        batch.next_states, data.units.encode_states(log.successors()[0])[rows]
    )


def test_among_copies_of_a_row_the_last_flagged_one_wins():
    values = torch.zeros(4)
    corrector = Corrector(values, zeta=2, decay=1)
    corrector.observe(torch.tensor([[0.0, 2.0]]), torch.ones(1, 2))  # mean 1, deviation 1
    corrector.rewrite(
        Windows(torch.tensor([[1, 1, 1, 2, 3]]), torch.tensor([[True, True, True, True, False]])),
        errors=torch.tensor([[9.0, 9.0, 1.0, 2.9, 9.0]]),
        predictions=torch.tensor([[10.0, 20.0, 30.0, 40.0, 50.0]]),
    )
    assert values.tolist() == [0, 20, 0, 0]
    assert corrector.rewritten.tolist() == [False, True, False, False]


def test_dropout_masks_are_unbiased_and_unrelated():
    torch.manual_seed(0)
    dropout = Dropout(0.2)
    masks = torch.stack([dropout(torch.ones(500)) for _ in range(2000)])
    assert masks.unique().tolist() == [0, 1.25]
    assert masks.mean() == pytest.approx(1, abs=0.005)
    assert (masks.T.corrcoef() - torch.eye(500)).abs().max() < 0.12  # 5.4 deviations
    assert torch.equal(dropout.eval()(masks), masks)
