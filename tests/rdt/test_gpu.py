"""Run with `pytest -m gpu`."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch

from rdt import evaluator, training
from rdt.corrections import RECORD_FILE, load_record
from rdt.events import Evaluation, Report
from rdt.spec.methods import BUILT_IN
from rdt.stepper import Stepper
from tests.logs import made_up_log, tiny_spec
from tests.runs import assert_same_run, run_in_parts

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]

LOG = made_up_log([1, 3, 12, 30, 7, 20] * 4)
REPLAYED = {"device": "cuda"}


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.03)])
@pytest.mark.parametrize("heads", [1, 4])
def test_updates_agree_with_the_cpus(precision, tolerance, heads):
    """Both are given the same windows. The CPU's updates match the plain implementation's."""
    settings = {"dropout": 0, "embedding_dropout": 0, "width": 64, "heads": heads, "zeta": 1}
    settings |= {"steps": 10, "learning_rate": 1e-4, "muon": False}
    cpu = training.build_learner(tiny_spec(LOG, **settings), LOG, "float32")
    gpu = training.build_learner(tiny_spec(LOG, device="cuda", **settings), LOG, precision)
    for step in range(1, 11):
        rows = torch.randint(LOG.steps, (32,))
        cpu.data.draw_rows = lambda count, rows=rows: rows
        gpu.data.draw_rows = lambda count, rows=rows: rows.cuda()
        expected, metrics = cpu.update(cpu.phase(step)), gpu.update(gpu.phase(step))
        assert metrics["loss"].item() == pytest.approx(expected["loss"].item(), rel=tolerance)
        if step == 1:
            norms = [each.optimiser.gradient.norm().item() for each in (gpu, cpu)]
            assert norms[0] == pytest.approx(norms[1], rel=tolerance)
    if precision == "float32":
        assert cpu.rewritten()["reward"].any()
        state = {name: value.cpu() for name, value in gpu.state_dict().items()}
        torch.testing.assert_close(state, dict(cpu.state_dict()), atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("algo", BUILT_IN)
def test_replaying_and_resuming_change_no_bit(algo, tmp_path):
    spec = tiny_spec(LOG, algo, **REPLAYED, steps=24, corrupt="all:random", evaluations=3)
    eager = run_in_parts(spec.model_copy(update={"cuda_graph": False}), LOG, tmp_path / "eager")
    assert_same_run(run_in_parts(spec, LOG, tmp_path / "replayed"), eager)
    assert_same_run(run_in_parts(spec, LOG, tmp_path / "parts", stops=[9, 17]), eager)


def test_corrections_are_made_under_replay_without_waiting_for_the_device(tmp_path):
    spec = tiny_spec(LOG, **REPLAYED, steps=400, corrupt="reward:random", batch_size=32)
    score = training.run(spec, source=LOG, folder=tmp_path).corrections["reward"]
    assert min(score.precision, score.recall) > 0.7
    assert load_record(tmp_path / RECORD_FILE).elements["reward"].changed.sum() == score.count

    stepper = Stepper(training.build_learner(spec, LOG, "bfloat16"))
    stepper.update(400)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(50):
            stepper.update(400)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert stepper.learner.optimiser.count == 51


def test_a_slow_evaluation_stalls_no_update_and_survives_a_stop(tmp_path, monkeypatch):
    spec = tiny_spec(LOG, **REPLAYED, steps=30, evaluations=3)
    expected = run_in_parts(spec, LOG, tmp_path / "whole").evaluations
    measure, released, events = evaluator.held_out_error, threading.Event(), []

    def once_released(*arguments):
        assert released.wait(60)
        return measure(*arguments)

    def should_stop():
        if any(isinstance(each, Report) and each.step == 25 for each in events):
            released.set()
        return released.is_set()

    monkeypatch.setattr(evaluator, "held_out_error", once_released)
    options = {"source": LOG, "folder": tmp_path / "stopped", "listener": events.append}
    assert training.run(spec, should_stop=should_stop, **options).step == 25
    assert not any(isinstance(each, Evaluation) for each in events)
    assert training.run(spec, **options).finished
    assert {each.step: each.outcomes for each in events if isinstance(each, Evaluation)} == expected


@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_can_be_resumed_on_the_other_kind_of_device(devices, tmp_path):
    spec, events = tiny_spec(LOG, steps=20), []
    options = {"source": LOG, "folder": tmp_path, "listener": events.append}
    first = training.run(spec, device=devices[0], should_stop=lambda: len(events) > 10, **options)
    assert 0 < first.step < 20
    assert training.run(spec, device=devices[1], **options).finished
    assert [each.step for each in events if isinstance(each, Report)] == list(range(1, 21))


def test_runs_that_share_a_card_end_as_they_would_alone(tmp_path):
    spec = tiny_spec(LOG, **REPLAYED, steps=300)
    alone = training.run(spec, source=LOG, folder=tmp_path / "alone").policy
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        endings = [pool.submit(run_in_parts, spec, LOG, tmp_path / str(n)) for n in range(3)]
        for ending in endings:
            for name, weight in alone.actor.state_dict().items():
                assert torch.equal(ending.result().state[f"actor.{name}"].float(), weight)
