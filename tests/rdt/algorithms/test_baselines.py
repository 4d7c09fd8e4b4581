import numpy as np
import pytest
import torch

from rdt.algorithms.critics import Critics
from rdt.algorithms.sac import TanhGaussian
from rdt.datasets import Trajectories
from rdt.errors import InputError
from rdt.spec import Situation, resolve
from rdt.spec.baselines import ActorCriticSpec
from rdt.units import Shapes
from tests.logs import learner_on, made_up_log
from tests.rdt.algorithms import plain_baselines as plain

# Rates are high and the extra terms large, so that a slip in any of them shows within a few steps.
SMALL = {"preset": "paper", "steps": 4, "width": 8, "batch_size": 6, "learning_rate": 0.03}
VALUES = SMALL | {"target_rate": 0.3, "discount": 0.9, "critic_learning_rate": 0.05}
IQL = VALUES | {"algo": "iql", "dropout": 0, "beta_advantage": 12}
RIQL = IQL | {"algo": "riql", "quantile": 0.3, "huber_threshold": 0.7}
RIQL |= {"lowest_value": 0.5, "highest_value": 1.4}
SAC = VALUES | {"temperature": 0.3, "critics": 3}
CQL = SAC | {"algo": "cql", "critics": 2, "conservatism": 2, "action_samples": 2}
UWMSG = SAC | {"algo": "uwmsg", "uncertainty_scale": 60, "reward_scale": 2}
RORL = SAC | {"algo": "rorl", "layers": 2, "critic_layers": 2, "state_samples": 3}
RORL |= {"smoothing_radius": 1, "critic_smoothing": 20, "policy_smoothing": 5}
RORL |= {"ood_radius": 0.5, "ood_weight": 3, "ood_penalty": 2, "ood_decay": 0.8}
OPTIMISERS = {
    "actor": ("optimiser", "actor_optimiser"),
    "critics": ("critic_optimiser",),
    "value": ("value_optimiser",),
    "log_temperature": ("temperature_optimiser",),
}


@pytest.mark.parametrize(
    ("truth", "choices", "discrete"),
    [
        (plain.PlainBC, SMALL | {"algo": "bc", "dropout": 0}, False),
        (plain.PlainBC, SMALL | {"algo": "bc", "dropout": 0}, True),
        (plain.PlainBC, SMALL | {"algo": "rbc", "beta_action": 2}, False),
        (plain.PlainBC, SMALL | {"algo": "rbc", "beta_action": 2}, True),
        (plain.PlainIQL, IQL, False),
        (plain.PlainIQL, IQL, True),
        (plain.PlainRIQL, RIQL, False),
        (plain.PlainRIQL, RIQL, True),
        (plain.PlainCQL, CQL, False),
        (plain.PlainUWMSG, UWMSG, False),
        (plain.PlainRORL, RORL, False),
    ],
)
def test_a_whole_run_matches_the_plain_implementation(truth, choices, discrete):
    data = made_up_log(lengths=(1, 3, 6, 2), discrete=discrete)
    learner = learner_on(data, **choices)
    expected = truth(learner.spec, data, learner.state_dict())

    for step in range(1, learner.spec.steps + 1):
        with torch.random.fork_rng(devices=[]):
            losses = expected.update()
        metrics = learner.update(learner.phase(step))
        assert {name: metrics[name].item() for name in losses} == pytest.approx(losses, rel=1e-3)
        for part, gradient in expected.gradients.items():
            (name,) = (name for name in OPTIMISERS[part] if hasattr(learner, name))
            ours = getattr(learner, name).gradient
            assert (ours - gradient).norm() <= 1e-3 * gradient.norm(), (step, part)


def test_large_float32_critics_agree_with_one_network_at_a_time():
    """At this size, products take the route through oneDNN."""
    torch.manual_seed(0)
    spec = ActorCriticSpec(dataset="made up", width=128, critics=3)
    critics = Critics(spec, Shapes(30, 4, discrete=False), torch.float32)
    states, actions = torch.randn(200, 30), torch.randn(2, 200, 4, requires_grad=True)

    expected = []
    for member in range(3):
        features = torch.cat([states.expand(2, -1, -1), actions], -1)
        for layer in (critics.first, *critics.hidden, critics.head):
            outputs = features @ layer.weight[member].T + layer.bias[member, :, 0]
            features = outputs.relu()
        expected.append(outputs[..., 0])
    results = [critics(states, actions), torch.stack(expected)]
    torch.testing.assert_close(*results)
    inputs = [actions, *critics.parameters()]
    gradients = [torch.autograd.grad(each.square().mean(), inputs) for each in results]
    torch.testing.assert_close(*gradients)


def test_the_target_averages_steps_too_small_for_bfloat16():
    learner = learner_on(made_up_log(), **IQL | {"precision": "bfloat16", "target_rate": 0.001})
    start = learner.target.network.hidden[0].weight.float()
    learner.critic_optimiser.weights *= 1.5
    for _ in range(1000):
        learner.target.follow()
    moved = learner.target.network.hidden[0].weight
    assert moved.dtype == torch.bfloat16
    torch.testing.assert_close(moved.float(), start * (1.5 - 0.5 * 0.999**1000), atol=0, rtol=0.005)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_iql_learns_the_true_values_of_a_chain(precision):
    """Five steps with reward 1 each: from step t, the value is a geometric sum."""
    steps = np.arange(5)
    data = Trajectories.from_arrays(np.eye(5), np.zeros((5, 1)), np.ones(5), steps == 4)
    sizes = {"width": 32, "batch_size": 32, "critic_learning_rate": 3e-3, "precision": precision}
    learner = learner_on(data, **IQL | sizes | {"discount": 0.7, "target_rate": 0.1})
    seen = []
    for _ in range(250):
        learner.update(None)
        seen.append(learner.target(learner.data.states, learner.data.actions))
    values = torch.stack(seen[-100:]).mean(0)  # at a constant rate, they circle the answer
    truth = (1 - 0.7 ** (5 - steps)) / (1 - 0.7)
    np.testing.assert_allclose(values, [truth, truth], rtol=0.03)


def test_a_saturated_action_keeps_a_finite_density():
    policy = TanhGaussian(torch.tensor([[-40.0, 40.0]]), torch.zeros(1, 2))
    actions, log_densities = policy.sample(5)
    assert actions.abs().eq(1).all()
    assert log_densities.isfinite().all()


@pytest.mark.parametrize("algo", ["cql", "uwmsg", "rorl"])
def test_discrete_actions_are_refused_by_methods_that_cannot_take_them(algo):
    with pytest.raises(InputError, match=f"{algo} takes continuous actions only.*iql"):
        learner_on(made_up_log(discrete=True), algo=algo)


@pytest.mark.parametrize(
    ("algo", "task", "corrupt", "expected"),
    [
        ("bc", "hopper", "none", {"steps": 10**6, "batch_size": 256, "learning_rate": 3e-4}),
        ("rbc", "hopper", "state:random", {"beta_action": 1}),
        ("rbc", "hopper", "state:adversarial", {"beta_action": 0.1}),
        ("rbc", "hopper", "all:random", {"beta_action": 0.1}),
        ("rbc", "door", "action:adversarial", {"beta_action": 10}),
        ("rbc", "kitchen", "all:adversarial", {"beta_action": 30}),
        ("defog", "door", "none", {"steps": 10**5, "freeze_from": 0.5, "attention_dropout": 0.1}),
        ("iql", "hopper", "none", {"beta_advantage": 3, "dropout": 0, "reward_scale": 1}),
        ("iql", "door", "none", {"beta_advantage": 0.5, "dropout": 0.1, "schedule": "cosine"}),
        ("riql", "hopper", "all:random", {"huber_threshold": 100, "critics": 3}),
        ("riql", "walker2d", "reward:adversarial", {"huber_threshold": 1 / 9, "quantile": 0.1}),
        ("riql", "door", "state:random", {"huber_threshold": 1, "highest_value": None}),
        ("cql", "hopper", "none", {"conservatism": 10, "learning_rate": 3e-5}),
        ("uwmsg", "walker2d", "reward:random", {"uncertainty_scale": 0.3, "critics": 10}),
        ("rorl", "hopper", "none", {"ood_weight": 0.5, "ood_decay": 1e-6, "layers": 3}),
    ],
)
def test_paper_presets_hold_the_published_values(algo, task, corrupt, expected):
    family = {"door": "adroit", "kitchen": "kitchen"}.get(task, "mujoco")
    choices = {"dataset": task, "algo": algo, "preset": "paper", "corrupt": corrupt}
    spec = resolve(choices, Situation(task=task, family=family))
    assert spec.model_dump(include=set(expected)) == expected
