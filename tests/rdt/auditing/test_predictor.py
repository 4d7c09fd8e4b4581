import numpy as np
import pytest
import torch
from scipy import stats

from rdt.auditing.mixture import Mixture, Witness, _spike_density
from rdt.auditing.network import BATCH, Network
from rdt.auditing.predictor import Context, Lesson, Prediction, Predictor, error_scale

RANDOM = np.random.default_rng(0)


def lesson_of(targets, portion):
    trust = np.ones_like(targets)
    return Lesson(targets, targets, trust, trust, portion)


def test_the_networks_gradient_is_torchs():
    network = Network(4, 2, updates=10, rng=RANDOM)
    network.weights += RANDOM.normal(0, 0.1, len(network.weights))
    inputs = RANDOM.normal(size=(1, 4)).astype("f")
    layers = [torch.tensor(layer, requires_grad=True) for layer in network.layers]
    outputs = torch.tensor(inputs).expand(BATCH, -1)
    for depth, layer in enumerate(layers):
        outputs = (outputs.relu() if depth else outputs) @ layer[:-1] + layer[-1]
    (outputs.square().sum(1).mean() / 2).backward()

    network.train(inputs, np.array([0]), lambda outputs, rows: outputs, updates=1)
    for ours, theirs in zip(network.layer_gradients, layers, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, rtol=1e-3, atol=1e-5)


def test_with_few_rows_no_prediction_rests_on_its_own_row():
    features = RANDOM.normal(size=(30, 8)).astype("f")
    targets = features[:, :2] + RANDOM.normal(0, 0.01, (30, 2)).astype("f")
    context = Context(features, np.zeros(30, np.intp))
    predicted = Predictor(1, 0, RANDOM)(context, lesson_of(targets, 0)).mean

    without = Predictor(1, 0, RANDOM)
    without(Context(*(part[1:] for part in context)), lesson_of(targets[1:], 0))
    np.testing.assert_allclose(predicted[0], without(context, None).mean[0], atol=1e-4)


def test_the_network_learns_a_curve_and_where_it_is_vague():
    x = RANDOM.uniform(-2, 2, (3000, 1)).astype("f")
    y = np.abs(x) + np.where(x > 0, 0.3, 0.03).astype("f") * RANDOM.normal(size=x.shape).astype("f")
    mean, scale = Predictor(1, 300, RANDOM)(Context(x, np.zeros(3000, np.intp)), lesson_of(y, 1))
    assert np.abs(mean - np.abs(x)).mean() < 0.05
    assert scale[x > 0.5].mean() > 4 * scale[x < -0.5].mean()


@pytest.mark.parametrize("share", [0.35, 0.5])
def test_error_scale_recovers_a_student_t(share):
    errors = 0.2 * stats.t(4).ppf(np.linspace(0.0001, 0.9999, 2999))[:, None]
    assert error_scale(errors, np.ones_like(errors), share) == pytest.approx(0.2, rel=0.01)


def test_the_odds_follow_from_bayes_rule():
    values = RANDOM.normal(0, 0.5, (50, 2)).astype("f")
    mixture, nowhere = Mixture(np.ones(2, bool), 0.1), np.zeros((50, 2), bool)
    witness = Witness(Prediction(0 * values, 0 * values + 0.1))
    verdict = mixture.judge(values, [witness], nowhere, nowhere, 0.0)

    spikes = mixture.spike_rates * _spike_density(values)
    accounts = [(1, stats.t(4, scale=0.1).pdf(values)), (0.05, stats.t(4, scale=0.3).pdf(values))]
    healthy = sum(weight * density.prod(1) for weight, density in accounts)
    unnoised = sum(weight * (density + spikes).prod(1) for weight, density in accounts)
    noisy = 0.4 / 0.6 * stats.norm(scale=np.sqrt(0.51)).pdf(values).prod(1)
    np.testing.assert_allclose(verdict.scores, np.log((noisy + unnoised) / healthy - 1), atol=1e-3)
    np.testing.assert_allclose(verdict.noisy, noisy / (noisy + unnoised), atol=1e-4)
