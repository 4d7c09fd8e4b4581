"""Real workers, on tiny runs."""

import errno
import os
import signal
import sqlite3

import numpy as np
import pytest
import torch

import rdt
from rdt import training
from rdt.errors import InputError
from rdt.events import Report, Started
from rdt.planning import plan_run
from tests.benchmarks.stress import stress
from tests.logs import made_up_log
from workbench import runner
from workbench.runner import worker
from workbench.runner.failures import DISK_FULL, OUT_OF_MEMORY
from workbench.store.lifecycle import mark_running


@pytest.fixture
def work_here(store, no_scheduler, monkeypatch):
    """Does a worker's work in this process, which saves importing torch again."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def work(run_id):
        store.folder(run_id).mkdir(parents=True, exist_ok=True)
        mark_running(store, run_id, os.getpid(), "cpu")
        worker.work(store, run_id, "cpu")
        return store.run(run_id)

    return work


def submit(store, choices, **changes):
    return runner.submit(store, [plan_run(choices | changes)])[0]


def test_ten_updates_and_ten_more_equal_twenty(store, tiny, work_here, monkeypatch):
    choices = tiny | {"corrupt": "all:random", "correct_from": 0, "zeta": 0.5}
    whole, halves = submit(store, choices), submit(store, choices)
    work_here(whole)

    with monkeypatch.context() as patch:
        patch.setattr("workbench.runner.recorder.INTERVAL", 0)
        patch.setattr(worker, "is_stopping", lambda store, n: store.run(n).step == 10)
        stopped = work_here(halves)
    assert (stopped.status, stopped.step) == ("stopped", 10)
    assert runner.resume(store, [whole, halves]) == [halves]
    assert work_here(halves).status == "finished"

    assert store.metrics(halves) == store.metrics(whole)
    assert store.run(halves).corrections == store.run(whole).corrections
    assert store.run(whole).corrections["reward"].count > 0
    one, other = (store.folder(n) / "policy" / "policy.safetensors" for n in (whole, halves))
    assert one.read_bytes() == other.read_bytes()


def test_a_loss_that_is_not_finite_fails_the_run_with_the_reason(store, tiny, work_here, cli):
    run = work_here(submit(store, tiny, learning_rate=1e30, clip_norm="none"))
    assert run.status == "failed"
    assert "Lower learning_rate" in run.error
    assert cli("runs", "metrics", run.id, "--json").json[-1]["loss"] is None
    assert cli("runs", "show", run.id, "--json").json["error"] == run.error
    assert cli("runs", "wait", run.id).status == 1


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda: torch.empty(2**60, dtype=torch.uint8), OUT_OF_MEMORY),
        (lambda: np.empty(2**60, np.uint8), OUT_OF_MEMORY),
        (raising(torch.OutOfMemoryError("CUDA out of memory. Tried")), "Out of GPU memory"),
        (raising(OSError(errno.ENOSPC, "No space left on device")), DISK_FULL),
        (raising(KeyError("oops")), "KeyError: 'oops'. The log has the traceback."),
    ],
)
def test_a_fault_gets_a_readable_reason(store, tiny, work_here, monkeypatch, fault, reason):
    def run(*_, listener, **__):
        listener(Started(0, {}))
        for step in (1, 2):
            listener(Report(step, 1.0, 1.0, {"loss": 1.0}, {}))
        fault()

    monkeypatch.setattr(training, "run", run)
    run = work_here(submit(store, tiny))
    assert (run.status, run.step) == ("failed", 2)
    assert run.error.startswith(reason)


def test_a_database_that_cannot_grow_fails_the_run_with_the_reason(store, tiny, work_here):
    run_id = submit(store, tiny, steps=200)
    store.rows(f"PRAGMA max_page_count = {store.value('PRAGMA page_count') + 2}")
    assert work_here(run_id).error == DISK_FULL
    with pytest.raises(sqlite3.OperationalError, match="full"):
        store.rows("INSERT INTO studies VALUES ('x', zeroblob(100000))")


def test_a_dataset_that_changed_is_refused_by_resume_and_by_the_worker(store, tiny, work_here):
    stopped, queued = submit(store, tiny), submit(store, tiny)
    runner.stop(store, [stopped])
    rdt.save_dataset(made_up_log(), tiny["dataset"], force=True)

    with pytest.raises(InputError, match="has changed since run 1 was queued"):
        runner.resume(store, [stopped])
    assert store.run(stopped).status == "stopped"
    assert "has changed" in work_here(queued).error


def test_a_worker_whose_scheduler_died_before_marking_the_run_does_nothing(store, tiny, work_here):
    run_id = submit(store, tiny)
    worker.work(store, run_id, "cpu")
    assert (store.run(run_id).status, store.metrics(run_id)) == ("queued", {})


def test_sigterm_stops_sigkill_loses_and_deleting_kills(store, tiny, until):
    def training_run(past):
        def check():
            run = store.run(run_id)
            assert run.live, run.error
            return run if run.step > past else None

        return until(check)

    run_id = submit(store, tiny, steps=10**7)
    os.kill(training_run(past=0).pid, signal.SIGTERM)
    [stopped] = runner.wait(store, [run_id])
    assert (stopped.status, stopped.pid) == ("stopped", None)

    runner.resume(store, [run_id])
    os.kill(training_run(past=stopped.step).pid, signal.SIGKILL)
    assert runner.wait(store, [run_id])[0].status == "lost"
    assert f"From update {stopped.step:,}," in runner.log_tail(store, run_id)

    runner.resume(store, [run_id])
    pid = until(lambda: store.run(run_id).pid)
    runner.delete(store, [run_id])
    assert (store.ids(), store.folder(run_id).exists()) == ([], False)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_random_kills_lose_and_double_nothing(tmp_path):
    killed, store = stress(tmp_path, kills=4, steps=300)
    assert killed == {"worker": 2, "scheduler": 1, "app": 1}
    assert len(store.ids("finished")) == len(store.ids()) >= 2
