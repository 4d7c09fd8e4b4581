import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import rdt
from rdt import training
from rdt.checkpoint import CHECKPOINT_FILE, load_checkpoint
from rdt.corrections import RECORD_FILE, load_record
from rdt.errors import InputError, TrainingDiverged
from rdt.events import Evaluation, Report, Started
from rdt.spec.methods import BUILT_IN
from tests.logs import TINY, made_up_log, tiny_spec
from tests.runs import assert_same_run, run_in_parts

LOG = made_up_log([1, 3, 12, 30, 7, 20])


@pytest.mark.parametrize("algo", BUILT_IN)
def test_a_resumed_run_ends_with_the_same_bits(algo, tmp_path):
    spec = tiny_spec(LOG, algo, steps=20, corrupt="all:random", evaluations=3)
    whole = run_in_parts(spec, LOG, tmp_path / "whole")
    assert_same_run(run_in_parts(spec, LOG, tmp_path / "parts", stops=[0, 10, 13, 20]), whole)


def test_a_stop_between_reports_loses_no_metric(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "REPORTS", 4)
    spec = tiny_spec(LOG, steps=20, zeta=1, precision="bfloat16")
    whole = run_in_parts(spec, LOG, tmp_path / "whole")
    assert list(whole.reports) == [5, 10, 15, 20]
    assert whole.reports[20][1]["action"].count > 0
    assert_same_run(run_in_parts(spec, LOG, tmp_path / "parts", stops=[7, 13]), whole)


def test_the_seed_decides_the_result_and_the_callers_state_is_kept():
    def weights(seed):
        policy = rdt.train(LOG, algo="dt", steps=5, seed=seed, device="cpu", **TINY).policy
        return torch.nn.utils.parameters_to_vector(policy.actor.parameters())

    first = weights(1)
    torch.manual_seed(123)
    state = torch.get_rng_state()
    assert torch.equal(weights(1), first)
    assert not torch.equal(weights(2), first)
    assert torch.equal(torch.get_rng_state(), state)


def test_without_a_simulator_it_learns_and_reports_held_out_error():
    log, events = made_up_log([40] * 20), []
    sizes = TINY | {"batch_size": 32, "width": 32, "blocks": 1}
    result = rdt.train(log, algo="dt", steps=200, listener=events.append, **sizes)
    (outcome,) = result.outcomes
    assert result.score is None
    assert outcome.action_error < 0.2 * log.actions.var()
    assert next(each for each in events if isinstance(each, Started)).facts["episodes"] == 18
    assert [each.step for each in events if isinstance(each, Evaluation)][-1] == 200


def test_corrections_are_scored_against_the_truth(tmp_path):
    log = made_up_log([40] * 10)
    spec = tiny_spec(log, steps=200, corrupt="reward:random", batch_size=32)
    score = training.run(spec, source=log, folder=tmp_path).corrections["reward"]

    record = load_record(tmp_path / RECORD_FILE).elements["reward"]
    changed, corrupt = record.corrected != record.given, record.given != record.clean
    assert score.count == changed.sum() > 20
    assert score.precision == (changed & corrupt).sum() / changed.sum() > 0.8
    assert score.recall == (changed & corrupt).sum() / corrupt.sum()
    left = np.square(record.corrected - record.clean).sum()
    assert score.error_left == pytest.approx(
        left / np.square(record.given - record.clean).sum(), rel=1e-3
    )


def test_on_data_that_we_did_not_corrupt_only_the_count_is_known():
    score = rdt.train(LOG, algo="rdt", steps=20, zeta=1, **TINY).corrections["action"]
    assert score.count > 0
    assert (score.precision, score.recall, score.error_left) == (None, None, None)


@pytest.mark.parametrize("reward", [0.0, -2.0])
def test_constant_columns_and_rewards_train(reward):
    log = made_up_log([5] * 4)
    log.observations[:, 1], log.actions[:, 0], log.rewards[:] = 3.3, 0.5, reward
    log = rdt.Trajectories.from_arrays(log.observations, log.actions, log.rewards, *log.flags())
    policy = rdt.train(log, algo="rdt", steps=10, correct="action", **TINY).policy
    assert policy.target_return == 5 * reward
    assert policy.act(log.observations[0] + 0.01)[0] == 0.5


def test_a_loss_that_is_not_finite_fails_the_run_after_it_is_reported():
    events = []
    with pytest.raises(TrainingDiverged, match="loss became nan by update"):
        rdt.train(LOG, algo="dt", steps=50, learning_rate=1e30, listener=events.append, **TINY)
    assert np.isnan([each for each in events if isinstance(each, Report)][-1].metrics["loss"])


def test_a_changed_dataset_or_a_damaged_checkpoint_is_refused(tmp_path):
    spec = tiny_spec(LOG, steps=4)
    training.run(spec, source=LOG, folder=tmp_path)
    with pytest.raises(InputError, match="has changed"):
        training.run(spec, source=replace(LOG, rewards=LOG.rewards + 1), folder=tmp_path)

    path = tmp_path / CHECKPOINT_FILE
    assert load_checkpoint(path)[0].step == 4
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="is damaged"):
        training.run(spec, source=LOG, folder=tmp_path)


def test_training_on_a_file_imports_no_simulator(tmp_path):
    rdt.save_dataset(LOG, tmp_path / "log.hdf5")
    script = (
        "import sys, rdt.planning\n"
        "rdt.planning.plan_run({'dataset': sys.argv[1]})\n"
        "assert 'torch' not in sys.modules\n"
        "rdt.train(sys.argv[1], algo='rdt', steps=2)\n"
        "assert not {'gymnasium', 'mujoco', 'minari', 'torch._dynamo'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "log.hdf5"], check=True)
