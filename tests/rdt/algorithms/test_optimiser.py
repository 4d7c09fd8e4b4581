import math

import pytest
import torch
from torch import nn

from rdt.algorithms.optimiser import Optimiser
from rdt.spec import RunSpec


def spec(**settings):
    return RunSpec(dataset="unused", **{"steps": 100, "learning_rate": 0.01} | settings)


def network():
    torch.manual_seed(0)
    return nn.Sequential(*(nn.Linear(a, b) for a, b in [(4, 8), (8, 16), (16, 8), (8, 16)]))


def loss_of(model, step):
    inputs = torch.randn(32, 4, generator=torch.Generator().manual_seed(step))
    return (model(inputs) - inputs.repeat(1, 4).sin()).square().mean()


def test_muon_and_adamw_take_the_steps_of_torchs_own():
    ours, theirs = network(), network()
    start = nn.utils.parameters_to_vector(ours.parameters()).detach()
    matrices = [layer.weight for layer in ours[1:]]
    optimiser = Optimiser(ours.parameters(), spec(weight_decay=0.3), matrices)
    rest = [theirs[0].weight, *(layer.bias for layer in theirs)]
    peers = [
        torch.optim.AdamW(rest, lr=0.01, weight_decay=0.3),
        torch.optim.Muon(
            [layer.weight for layer in theirs[1:]],
            lr=0.01,
            weight_decay=0.3,
            adjust_lr_fn="match_rms_adamw",
        ),
    ]
    for step in range(8):
        optimiser.step(loss_of(ours, step))
        theirs.zero_grad()
        loss_of(theirs, step).backward()
        for peer in peers:
            peer.step()
    moved, expected = (
        nn.utils.parameters_to_vector(model.parameters()) - start for model in (ours, theirs)
    )
    assert (moved - expected).norm() < 0.05 * expected.norm()  # torch's Muon works in bfloat16


@pytest.mark.parametrize(
    ("settings", "done", "share"),
    [
        ({}, 50, 1),
        ({"warmup": 0.2}, 0, 0.05),
        ({"warmup": 0.2}, 70, 1),
        ({"warmup": 0.2, "schedule": "linear"}, 40, 0.75),
        ({"schedule": "cosine"}, 25, (1 + math.cos(math.pi / 4)) / 2),
        ({"schedule": "cosine", "final_rate": 0.1}, 99, 0.1),
    ],
)
def test_the_schedule(settings, done, share):
    optimiser = Optimiser(network().parameters(), spec(**settings))
    optimiser.count += done
    assert float(optimiser.rate()) == pytest.approx(0.01 * share)


def test_steps_too_small_for_bfloat16_add_up():
    weight = nn.Parameter(torch.ones(3, dtype=torch.bfloat16))
    optimiser = Optimiser([weight], spec(learning_rate=1e-3))
    for _ in range(100):
        optimiser.step(weight.float().sum())
    assert weight.tolist() == pytest.approx([0.9] * 3, abs=0.004)
