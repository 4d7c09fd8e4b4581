"""The encoder, and whole runs."""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import rdt
from rdt import training
from rdt.corrections import RECORD_FILE, load_record
from rdt.errors import InputError
from rdt.evaluation import evaluate
from rdt.events import Report
from rdt.planning import plan_for, plan_run
from rdt.tasks import find_task
from rdt.tasks.four_rooms.datasets import collect, logged_tasks
from rdt.tasks.four_rooms.encoder import AlignView, Convolution
from rdt.tasks.four_rooms.grid import Rooms, RoomsTask
from rdt.tasks.four_rooms.results import generalisation_gap, replay
from rdt.tasks.four_rooms.splits import SPLITS, training_tasks
from rdt.tasks.four_rooms.views import SHAPE
from tests.logs import made_up_log
from tests.rdt.algorithms.test_device_contract import StaysOnDevice

QUICK = {"convolutions": 2, "channels": 4, "width": 8, "evaluations": 1, "episodes": 2}
QUICK |= {"device": "cpu", "steps": 4}


@pytest.fixture(scope="module")
def log():
    return collect(training_tasks(8), epsilon=0.3)


def test_a_task_looks_the_same_aligned_however_the_world_is_turned():
    tasks = [RoomsTask((0, 1, 2, 2), (1, 2), 3, (6, 7))]
    for _ in range(3):  # a quarter turn clockwise takes (x, y) to (8 - y, x)
        (north, south, west, east), (x, y), direction, (goal_x, goal_y) = tasks[-1]
        doors = west, east, 2 - south, 2 - north
        tasks.append(RoomsTask(doors, (8 - y, x), (direction + 1) % 4, (8 - goal_y, goal_x)))
    views = torch.tensor(Rooms(tasks).reset())
    assert torch.equal(AlignView()(views), views[0].expand(4, -1))


def test_the_convolution_equals_a_plain_one():
    torch.manual_seed(0)
    network = Convolution(5, 3, False).eval()
    views = torch.tensor(Rooms(training_tasks(6)).reset())
    planes = views.view(-1, *SHAPE)
    own = F.conv2d(planes[:, 2:], network.from_cell[..., None, None], network.bias)
    features = own.relu()
    for weight in network.from_features:
        wrapped = F.pad(features, (1, 1, 1, 1), "circular")
        beside = F.unfold(wrapped, 3).view(6, 5, 9, 9, 9)[:, :, [1, 3, 5, 7]].amax(2)
        both = torch.cat([features, beside], 1)
        features = (own + F.conv2d(both, weight.T[..., None, None])).relu()
    y, x = [4, 5, 4, 3], [5, 4, 3, 4]
    near = torch.einsum("bcn,c->bn", features[:, :, y, x], network.output)
    expected = torch.cat([near - near.mean(1, keepdim=True), *planes[:, 1:3, y, x].unbind(1)], 1)
    torch.testing.assert_close(network(views.view(2, 3, -1)), expected.view(2, 3, -1))


def test_a_short_run_generalises_far_beyond_chance():
    """Plain cloning solves about a fifth of these."""
    choices = {"steps": 250, "convolutions": 8, "batch_size": 32, "evaluations": 1, "device": "cpu"}
    result = rdt.train("four-rooms-optimal", **choices)
    assert tuple(outcome.split for outcome in result.outcomes) == SPLITS["test"]
    assert min(outcome.score for outcome in result.outcomes) >= 50
    assert not any(score.count for score in result.corrections.values())


def test_success_steps_and_replay_of_a_policy_that_only_walks_on(log, tmp_path):
    rollout = SimpleNamespace(act=lambda views, _: np.full(len(views), 2), keep=lambda _: None)
    policy = SimpleNamespace(
        start=lambda *_, **__: rollout, actor=SimpleNamespace(context=1), target_return=None
    )
    facing, away = (RoomsTask((0, 0, 0, 0), (2, 1), way, (5, 1)) for way in (0, 2))
    (tmp_path / "two.json").write_text(json.dumps([facing.to_json(), away.to_json()]))
    [outcome] = evaluate(
        policy, find_task(log), log, episodes=40, seed=0, tasks=tmp_path / "two.json"
    )
    assert (outcome.split, outcome.success_rate, outcome.score) == ("two.json", 0.5, 50)
    played = [(each.success, each.length, each.details["optimal"]) for each in outcome.episodes]
    assert played == [(True, 3, 3), (False, 20, 5)]
    shown = replay(json.loads(json.dumps(outcome.episodes[1].details)))
    assert shown.policy == [(2, 1, 2)] + [(1, 1, 2)] * 20
    assert shown.shortest[-4:] == [(2, 1, 0), (3, 1, 0), (4, 1, 0), (5, 1, 0)]
    assert (shown.goal, shown.walls[1][4], shown.walls[2][4]) == ((5, 1), False, True)


def test_the_gap():
    assert generalisation_gap({"train": 1.0, "test_unreachable": 0.25, "test_novel": 0}) == 0.75
    assert generalisation_gap({"validation_unreachable": 0.5}) is None


@pytest.mark.parametrize("algo", ["dt", "bc"])
def test_validation_runs_see_no_other_split(algo, log):
    result = rdt.train(log, algo=algo, splits="validation", **QUICK)
    assert tuple(outcome.split for outcome in result.outcomes) == SPLITS["validation"]


def test_the_splits_follow_the_episodes_that_are_kept(log):
    tasks = training_tasks(8)
    assert logged_tasks(log) == tasks
    assert logged_tasks(replace(log, extras={})) == tasks
    flips = np.random.default_rng(0).random(log.observations.shape) < 0.05
    noisy = replace(log, observations=np.abs(log.observations - flips))
    assert logged_tasks(noisy.select([2, 5])) == (tasks[2], tasks[5])


def test_corrections_are_scored_against_the_given_rows(tmp_path):
    clean = rdt.load_dataset("four-rooms-optimal")
    choices = QUICK | {"dataset": "log", "algo": "rdt", "steps": 200, "batch_size": 128}
    spec = plan_for(clean, choices | {"corrupt": "reward:random", "convolutions": 1}).spec
    result = training.run(spec, source=clean, folder=tmp_path)
    record = load_record(tmp_path / RECORD_FILE).elements["reward"]
    assert len(record.changed) == clean.steps
    assert record.changed.sum() == result.corrections["reward"].count > 40
    assert record.corrupt[record.changed].mean() > 0.9


def test_a_resumed_run_ends_as_an_unbroken_one(log, tmp_path):
    spec = plan_for(log, QUICK | {"dataset": "log", "steps": 8, "corrupt": "all:random"}).spec
    events = []

    def halfway():
        return any(isinstance(event, Report) and event.step == 6 for event in events)

    training.run(spec, source=log, folder=tmp_path, listener=events.append, should_stop=halfway)
    resumed, whole = training.run(spec, source=log, folder=tmp_path), training.run(spec, source=log)
    weights = (each.policy.actor.state_dict() for each in (resumed, whole))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert (resumed.outcomes, resumed.corrections) == (whole.outcomes, whole.corrections)


@pytest.mark.parametrize("algo", ["dt", "rdt", "bc"])
def test_paper_is_the_thesis_plain_recipe(algo):
    spec = plan_run({"dataset": "four-rooms-optimal", "algo": algo, "preset": "paper"}).spec
    assert (spec.steps, spec.batch_size, spec.learning_rate, spec.width) == (15_000, 324, 5e-4, 256)
    assert not any([spec.align_view, spec.mirror, spec.hindsight, spec.stitch, spec.reverse])
    if algo != "bc":
        assert (spec.encoder, spec.blocks, spec.heads, spec.context) == ("mlp", 6, 8, 20)


def test_the_switches_are_refused_on_other_data():
    with pytest.raises(InputError, match="mirror is only for runs in Four Rooms"):
        plan_for(made_up_log(), {"dataset": "log", "mirror": True})


def test_a_run_imports_no_simulator():
    script = (
        f"import rdt, sys; rdt.train('four-rooms-optimal', **{QUICK});"
        "assert not {'gymnasium', 'minigrid', 'minari'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_encoder_can_be_recorded_as_a_cuda_graph():
    network = torch.nn.Sequential(AlignView(), Convolution(4, 2, False)).to("meta")
    views = torch.empty(3, 1, 324, device="meta")
    with StaysOnDevice():
        torch.autograd.grad(network(views).sum(), list(network.parameters()))
