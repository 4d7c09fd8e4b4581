import numpy as np
import pytest

from rdt.errors import InputError
from rdt.spec import ELEMENTS
from tests.rdt.auditing.rig import corrupted, pendulums

CLEAN = pendulums(episodes=100)


def changes(mode, **settings):
    faulty = corrupted(CLEAN, f"state:{mode}", 0.2, **settings).data.observations
    return faulty, faulty != CLEAN.observations


@pytest.mark.parametrize("mode", ["stuck", "dropped", "nan", "spike", "burst", "bias"])
def test_the_mask_is_what_changed_at_about_the_rate(mode):
    dirty = corrupted(CLEAN, f"all:{mode}", 0.2)
    for element in ELEMENTS:
        values, clean = dirty.data.values(element), CLEAN.values(element)
        assert (values.dtype, values.shape) == (clean.dtype, clean.shape)
        assert np.array_equal(
            dirty.masks[element], (values != clean).reshape(len(clean), -1).any(1)
        )
        assert dirty.masks[element].mean() == pytest.approx(0.2, abs=0.04)
    assert not corrupted(CLEAN, f"state:{mode}", 0).masks["state"].any()


def test_a_stuck_column_repeats_a_value_of_its_own_episode():
    faulty, changed = changes("stuck")
    assert changed.sum(1).max() == 1
    rows, columns = np.nonzero(changed)
    assert not np.isin(rows, CLEAN.starts).any()
    held = faulty[rows, columns]
    assert np.all(
        (held == faulty[rows - 1, columns]) | (held == CLEAN.observations[rows - 1, columns])
    )


def test_readings_drop_singly_or_together():
    (zeroed, changed), (missing, _) = changes("dropped"), changes("nan")
    assert set(changed.sum(1)) == {0, 1, 6}
    assert np.all(zeroed[changed] == 0)
    assert np.array_equal(np.isnan(missing), changed)


def test_spikes_and_bias_are_sized_by_the_scale():
    faulty, changed = changes("spike", scale=2)
    sizes = np.abs(faulty - CLEAN.observations) / CLEAN.deviation("state")
    assert changed.sum(1).max() == 1
    assert 10 <= sizes[changed].min() < sizes[changed].max() <= 20

    faulty, changed = changes("bias", scale=2)
    offsets = ((faulty - CLEAN.observations) / CLEAN.deviation("state"))[changed.any(1)]
    np.testing.assert_allclose(offsets - 2 * np.sign(offsets[0]), 0, atol=1e-4)
    assert set(changed.reshape(100, -1).mean(1)) == {0, 1}


def test_bursts_last():
    struck = changes("burst")[1].any(1)
    assert struck[1:][struck[:-1]].mean() > 0.85


def test_discrete_actions_stick_but_do_not_spike():
    clean = pendulums(discrete=True)
    assert corrupted(clean, "action:stuck").data.actions.dtype == np.int64
    with pytest.raises(InputError, match="discrete"):
        corrupted(clean, "action:spike")
