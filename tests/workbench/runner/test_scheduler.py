"""The scheduler, with shell scripts in place of workers."""

import errno
import os
import signal
import sys

import pytest

from workbench import runner
from workbench.runner import launching, scheduler
from workbench.runner.locks import scheduler_lock, try_lock
from workbench.runner.scheduler import Scheduler
from workbench.store.lifecycle import update_run


@pytest.fixture
def queue(store, made_up, tmp_path):
    """`queue(script)` queues a run whose interpreter is that script."""
    runner.set_slots(store, "cpu", 2)

    def add(script="exec sleep 600", launch=None, **choices):
        run_id = made_up("queued", **choices)
        python = tmp_path / f"python-{run_id}"
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o755)
        own = {"python": str(python), "gpus": [], "variables": {}}
        update_run(store, run_id, launch=own | (launch or {}))
        return run_id

    return add


@pytest.fixture
def start(store):
    """Makes schedulers that the test ticks by hand."""
    made = []
    yield lambda: made.append(Scheduler(store)) or made[-1]
    for each in made:
        for child in each.children.values():
            child.process.kill()
            child.process.wait()
        each.reap()


def states(store):
    return [run.status for run in store.runs()]


def test_runs_start_in_order_as_slots_come_free(store, queue, start, until):
    for _ in range(4):
        queue()
    ours = start()
    ours.tick(), ours.tick()
    assert states(store) == ["running", "running", "queued", "queued"]

    os.kill(store.run(1).pid, signal.SIGKILL)
    until(lambda: ours.tick() and store.run(3).pid)
    assert states(store) == ["lost", "running", "running", "queued"]

    ours.tick()
    runner.set_slots(store, "cpu", 3)
    ours.tick()
    assert states(store) == ["lost", "running", "running", "running"]


def test_a_new_scheduler_counts_the_workers_that_survived(store, queue, start, until):
    for _ in range(3):
        queue()
    dead = start()
    dead.tick()
    for child in dead.children.values():
        child.lock.close()

    successor = start()
    successor.tick()
    assert states(store) == ["running", "running", "queued"]

    os.kill(store.run(2).pid, signal.SIGKILL)
    until(lambda: successor.tick() and store.run(3).pid)
    assert states(store) == ["running", "lost", "running"]


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        ("kill -TERM $$", "stopped", ""),
        ("kill -KILL $$", "lost", "killed (SIGKILL)"),
        ("ulimit -c 0; kill -SEGV $$", "failed", "crashed (Segmentation fault"),
        ("exit 3", "failed", "exited with status 3"),
        (f"exit {errno.ENOSPC}", "failed", "The disk is full"),
    ],
)
def test_a_worker_that_ends_without_a_word(store, queue, start, until, script, status, reason):
    neighbour, run_id, ours = queue(), queue(script), start()
    until(lambda: ours.tick() and not store.run(run_id).live)
    run = store.run(run_id)
    assert (run.status, run.pid, store.run(neighbour).status) == (status, None, "running")
    assert reason in (run.error or "")


def test_a_kill_by_the_kernel_is_called_out_of_memory(store, queue, start, until, monkeypatch):
    monkeypatch.setattr(scheduler, "memory_kills", iter([7, 8]).__next__)
    run_id, ours = queue("kill -KILL $$"), start()
    until(lambda: not ours.tick())
    assert store.run(run_id).status == "failed"
    assert store.run(run_id).error.startswith("Out of memory.")


def test_a_missing_interpreter_fails_its_run_alone(store, queue, start):
    queue(launch={"python": "/no/such/python"}), queue()
    start().tick()
    assert states(store) == ["failed", "running"]
    assert "/no/such/python" in store.run(1).error


def test_a_worker_gets_its_own_variables_and_not_the_schedulers(
    store, queue, start, until, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("MUJOCO_GL", "egl")
    launch = {"gpus": ["cuda:5", "cuda:3"], "variables": {"CUDA_VISIBLE_DEVICES": "5,3"}}
    script = 'echo "$CUDA_VISIBLE_DEVICES ${MUJOCO_GL-unset} $OMP_NUM_THREADS $7"'
    run_id, ours = queue(script, launch, device="cuda:1", threads=3), start()
    until(lambda: not ours.tick())
    assert runner.log_tail(store, run_id) == "5,3 unset 3 cuda:1\n"
    assert store.run(run_id).device == "cuda:3"


def test_a_launch_holds_absolute_paths_and_no_secrets(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "logs")
    monkeypatch.setenv("PYTHONPATH", "plugins")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setenv("HF_TOKEN", "secret")
    launch = launching.current_launch()
    assert launch["python"] == sys.executable
    assert launch["variables"]["MINARI_DATASETS_PATH"] == str(tmp_path / "logs")
    assert launch["variables"]["PYTHONPATH"] == str(tmp_path / "plugins")
    assert "secret" not in str(launch)

    monkeypatch.setenv("MINARI_DATASETS_PATH", "elsewhere")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    renewed = launching.renewed_launch(launch)["variables"]
    assert renewed == launch["variables"] | {"CUDA_VISIBLE_DEVICES": "2"}


def test_a_run_is_lost_when_its_lock_is_free_though_its_pid_lives(store, made_up):
    alive, dead, stopping = (made_up("running") for _ in range(3))
    runner.stop(store, [stopping], force=True)  # the pid is this test's, and must be left alone
    made_up.locks[dead].close(), made_up.locks[stopping].close()
    runner.tend(store)
    assert states(store) == ["running", "lost", "stopped"]
    assert store.run(alive).pid == os.getpid()


def test_the_scheduler_starts_on_demand_and_exits_when_idle(store, queue, no_scheduler, until):
    ids = [queue("exit 3") for _ in range(3)]
    no_scheduler.close()
    assert [run.attempts for run in runner.wait(store, ids, timeout=120)] == [1, 1, 1]
    until(lambda: try_lock(scheduler_lock(store))).close()
