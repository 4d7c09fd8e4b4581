from collections import Counter

import numpy as np
import pytest
import torch

from rdt.algorithms.defog import Phase
from rdt.algorithms.transformer import every_token
from tests.logs import TINY, learner_on, made_up_log

DEFOG = TINY | {"algo": "defog", "preset": "paper", "dropout": 0, "attention_dropout": 0}


def plain_errors(learner, data, first_row, kept):
    """One unpadded window's errors, its tokens laid out one at a time."""
    actor, spec = learner.actor, learner.spec
    episode = np.searchsorted(data.starts, first_row, side="right") - 1
    start, end = data.starts[episode : episode + 2]
    rows, tokens = range(first_row, min(first_row + spec.context, end)), []
    for row in rows:
        source = next(earlier for earlier in range(row, -1, -1) if kept[earlier])
        time, span = actor.embed_time.weight[row - start], actor.embed_span.weight[row - source]
        return_to_go = torch.tensor([data.rewards[source:end].sum() * spec.return_scale])
        tokens.append(actor.embed_return(return_to_go) + time + span)
        tokens.append(actor.embed_state(learner.data.states[source]) + time + span)
        tokens.append(actor.embed_action(learner.data.actions[row]) + time)
    outputs = actor.transform(torch.stack(tokens).view(1, len(rows), 3, -1), every_token)[0]
    for row, predicted in zip(rows, actor.action_head(outputs[1::3]), strict=True):
        if data.discrete:
            yield -predicted.softmax(0)[data.actions[row]].log().item()
        else:
            yield np.mean((predicted.tanh().detach().numpy() - data.actions[row]) ** 2)


@pytest.mark.parametrize("discrete", [False, True])
def test_the_loss_matches_windows_built_by_hand(discrete):
    data = made_up_log(lengths=(1, 3, 9, 2), discrete=discrete)
    learner = learner_on(data, **DEFOG | {"return_scale": 0.1, "drop_rate": 0.6})
    with torch.random.fork_rng(devices=[]):
        kept = torch.rand(data.steps) >= 0.6
        first_rows = learner.draw().rows[:, 0].tolist()
    kept[data.starts[:-1]] = True
    errors = [error for first in first_rows for error in plain_errors(learner, data, first, kept)]
    assert len(errors) < 8 * 4  # so there is padding to leave out
    assert learner.update(learner.phase(1))["loss"].item() == pytest.approx(np.mean(errors), 1e-5)


def test_windows_lie_inside_episodes_and_reach_their_last_steps():
    learner = learner_on(made_up_log(lengths=(2, 4, 6)), **DEFOG | {"batch_size": 12_000})
    shares = Counter(learner.draw().rows[:, 0].tolist())
    assert shares == pytest.approx({0: 2000, 2: 4000, 6: 2000, 7: 2000, 8: 2000}, rel=0.08)


def test_frames_are_dropped_anew_every_so_often():
    data = made_up_log(lengths=[50] * 100)
    learner = learner_on(data, **DEFOG | {"redraw_every": 3})
    masks = []
    for step in range(1, 5):
        learner.update(learner.phase(step))
        masks.append(learner.arrived.numpy() == np.arange(data.steps))
    assert [np.array_equal(mask, masks[0]) for mask in masks] == [True, True, True, False]
    assert masks[0][data.starts[:-1]].all()
    assert masks[0].mean() == pytest.approx(0.2 * 0.98 + 0.02, abs=0.02)


def test_the_second_half_moves_only_the_span_embedding_and_the_action_head():
    learner = learner_on(made_up_log(), **DEFOG | {"steps": 4, "weight_decay": 0.5})
    moved = []
    for step in range(1, 5):
        before = {name: each.clone() for name, each in learner.actor.named_parameters()}
        learner.update(learner.phase(step))
        after = learner.actor.named_parameters()
        moved.append({name for name, each in after if not torch.equal(each, before[name])})
    assert "embed_state.weight" in moved[1]
    assert moved[2] == moved[3] == {"embed_span.weight", "action_head.weight", "action_head.bias"}


def test_acting_is_training_with_nothing_dropped():
    learner = learner_on(made_up_log(lengths=[20]), **DEFOG)
    learner.update(Phase(redraws=True, frozen=False))
    history = learner.read(learner.draw())
    trained = learner.actor.predict_through_fog(history, torch.zeros_like(history.timesteps))
    torch.testing.assert_close(learner.actor.act(history), trained[:, -1])
