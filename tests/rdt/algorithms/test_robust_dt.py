import numpy as np
import pytest
import torch

from tests.logs import TINY, learner_on, made_up_log
from tests.rdt.algorithms.plain_rdt import PlainRDT, forward

PLAIN = TINY | {
    "preset": "paper",
    "steps": 12,
    "warmup": 0.25,
    "learning_rate": 1e-3,
    "weight_decay": 0.1,
    "dropout": 0,
    "embedding_dropout": 0,
    "return_scale": 0.05,
}
ROBUST = PLAIN | {"algo": "rdt", "beta_action": 2, "beta_reward": 3, "reward_weight": 0.5}
ROBUST |= {"reward_scale": 0.25, "zeta": 0.8, "correct": "both"}


def shaken(learner):
    """Initial weights hide mistakes: gains are 1, biases 0, and attention is nearly flat."""
    optimiser = learner.optimiser
    optimiser.weights += 0.2 * torch.randn_like(optimiser.weights)
    for flat, part in zip(optimiser.working, optimiser.weights.split(optimiser.sizes), strict=True):
        flat.copy_(part)
    return learner


def next_first_rows(learner):
    with torch.random.fork_rng(devices=[]):
        return learner.data.draw_rows(learner.spec.batch_size)


@pytest.mark.parametrize(
    ("choices", "discrete"),
    [
        (PLAIN | {"algo": "dt"}, False),
        (PLAIN | {"algo": "dt", "use_returns": False, "use_timesteps": False}, True),
        (ROBUST, False),
        (ROBUST | {"heads": 4, "correct_every": 2}, False),
        (ROBUST | {"reward_weight": 0, "correct": "action"}, False),
        (ROBUST, True),
    ],
)
def test_a_whole_run_matches_the_plain_implementation(choices, discrete):
    data = made_up_log(discrete=discrete)
    learner = shaken(learner_on(data, **choices))
    plain = PlainRDT(learner.spec, data, learner.actor.state_dict())
    names = [name for name, _ in learner.actor.named_parameters()]

    for step in range(1, learner.spec.steps + 1):
        loss, gradients = plain.update(next_first_rows(learner).tolist())
        metrics = learner.update(learner.phase(step))
        assert metrics["loss"].item() == pytest.approx(loss, rel=1e-4)
        expected = torch.cat([gradients[name].flatten() for name in names])
        np.testing.assert_allclose(learner.optimiser.gradient, expected, atol=2e-6, rtol=1e-3)

    for element in ("action", "reward"):
        np.testing.assert_allclose(learner.data.values(element), plain.values[element], atol=1e-4)
    for element, rewritten in learner.rewritten().items():
        assert set(rewritten.nonzero()[:, 0].tolist()) == plain.corrected[element] != set()


@pytest.mark.parametrize("heads", [1, 2])
@pytest.mark.parametrize("width", [16, 128])  # the second is large enough for oneDNN
def test_outputs_and_gradients_match_the_plain_implementation(heads, width):
    data = made_up_log()
    sizes = {"heads": heads, "width": width, "batch_size": 24}
    learner = shaken(learner_on(data, **ROBUST | sizes))
    plain = PlainRDT(learner.spec, data, learner.actor.state_dict())
    first_rows = next_first_rows(learner)

    windows = learner.data.windows_from(first_rows, learner.spec.context)
    _, predictions = learner.predict(windows)
    for place, first in enumerate(first_rows.tolist()):
        rows, inputs = plain.window(first)
        actions, rewards = forward(plain.weights, learner.spec, *inputs)
        expected = {"action": actions, "reward": rewards / learner.spec.reward_scale}
        for element, values in expected.items():
            ours = predictions[element][place, : len(rows)]
            np.testing.assert_allclose(ours, values[: len(rows)].detach(), atol=2e-3)

    _, gradients = plain.update(first_rows.tolist())
    learner.update(False)
    expected = torch.cat(
        [gradients[name].flatten() for name, _ in learner.actor.named_parameters()]
    )
    assert (learner.optimiser.gradient - expected).norm() < 1e-3 * expected.norm()


def test_bfloat16_gradients_are_near_those_of_float32_for_every_parameter():
    data = made_up_log(lengths=[200] * 3)
    gradients = {}
    for precision in ("float32", "bfloat16"):
        sizes = {"batch_size": 64, "context": 20, "precision": precision}
        learner = learner_on(data, **ROBUST | sizes)
        errors, _ = learner.predict(learner.data.draw_windows(64, 20))
        (errors["action"] + errors["reward"]).mean().backward()
        gradients[precision] = {
            name: p.grad.float() for name, p in learner.actor.named_parameters()
        }
    for name, exact in gradients["float32"].items():
        assert (gradients["bfloat16"][name] - exact).norm() <= 0.03 * exact.norm(), name


@pytest.mark.parametrize("heads", [1, 4])
def test_a_prediction_sees_nothing_later_than_its_own_token(heads):
    learner = shaken(learner_on(made_up_log(), **ROBUST | {"heads": heads}))
    history = learner.read(learner.data.draw_windows(8, 4))
    before = learner.actor(history, with_action_tokens=True)

    history.actions[:, 2:] += 1
    history.states[:, 3:] += 1
    history.returns[:, 3:] += 1
    after = learner.actor(history, with_action_tokens=True)
    assert torch.equal(after[:, :2], before[:, :2])
    assert torch.equal(after[:, 2, 0], before[:, 2, 0])  # an action's prediction does not see it
    assert not torch.allclose(after[:, 2, 1], before[:, 2, 1])  # its reward's prediction does


def test_padding_reaches_no_loss_statistic_or_correction():
    """With one-step episodes, all but a window's first slot is padding."""
    data = made_up_log(lengths=[1] * 20)
    runs = {}
    for context in (1, 4):
        choices = ROBUST | {"context": context, "clip_norm": None, "learning_rate": 1e-12}
        learner = learner_on(data, **choices)
        losses = [learner.update(step > 6)["loss"].item() * context for step in range(1, 13)]
        runs[context] = (losses, learner.correctors["action"].moments, learner.data.actions)
    for short, padded in zip(runs[1], runs[4], strict=True):
        np.testing.assert_allclose(padded, short, rtol=1e-4, atol=1e-6)
