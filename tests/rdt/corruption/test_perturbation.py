import numpy as np
import pytest
from scipy import stats

from rdt.corruption.perturbation import Perturbation, build_perturb, parse_perturbations
from rdt.errors import InputError
from rdt.spec import RunSpec
from tests.rdt.datasets.logs import log

SPEC = RunSpec(dataset="log")
CLEAN = log([2], observations=[[-1, 10, 5], [1, 30, 5]])
RADIUS = 0.5 * np.array([1.001, 10.001, 0.001])
SEEN = np.random.default_rng(1).normal(size=(2000, 3)).astype(np.float32)


def noise(mode):
    perturb = build_perturb(Perturbation(mode, 0.5), CLEAN, SPEC)
    return (perturb(SEEN, np.random.default_rng(0)) - SEEN) / RADIUS


def test_random_noise_is_uniform_in_raw_units():
    for column in noise("random").T:
        assert stats.kstest(column, "uniform", (-1, 2)).pvalue > 1e-3


def test_action_diff_keeps_the_draw_that_moves_the_attackers_action_most(monkeypatch):
    monkeypatch.setattr(
        "rdt.corruption.adversarial.attacker_policy", lambda *_: lambda rows: 3 * rows[:, :1]
    )
    size = abs(noise("action-diff"))
    assert size.max() <= 1.001
    # The largest of 50 uniform draws has the mean 50/51. Other columns cannot move the action.
    assert size[:, 0].mean() == pytest.approx(50 / 51, abs=0.002)
    assert size[:, 1].mean() == pytest.approx(0.5, abs=0.03)


def test_binary_observations_stay_binary():
    perturb = build_perturb(Perturbation("random", 2), log([2], observations=np.eye(2)), SPEC)
    seen = perturb(np.ones((10_000, 2), np.float32), np.random.default_rng(0))
    assert set(np.unique(seen)) == {0, 1}
    assert seen.mean() == pytest.approx(0.9, abs=0.01)


def test_scale_zero_needs_no_attacker():
    assert build_perturb(Perturbation("action-diff", 0), CLEAN, SPEC) is None


def test_scales_are_one_a_list_or_the_papers():
    def parsed(text):
        return [str(one) for one in parse_perturbations(text)]

    assert parsed("Action_Diff:0.5") == ["action-diff:0.5"]
    assert parsed("random:0, 0.3,0.3") == ["random:0", "random:0.3"]
    assert parsed("random") == [f"random:{tenths / 10:g}" for tenths in range(6)]


@pytest.mark.parametrize("text", ["random:", "random:-1", "random:nan", "random:big", "randon:1"])
def test_bad_perturbations_are_refused(text):
    with pytest.raises(InputError, match=r"must be numbers|Did you mean 'random'"):
        parse_perturbations(text)
