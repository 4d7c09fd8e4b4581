"""Sending runs to Ray, as far as can be seen without it."""

import socket

import pytest

from workbench import runner
from workbench.runner import Destination, destinations
from workbench.runner.locks import dispatcher_lock, try_lock
from workbench.runner.scheduler import Scheduler
from workbench.store.lifecycle import update_run


@pytest.fixture
def silent_port():
    """One of our own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ray", "head"], "is not a Ray address"),
        (["--ray", ""], "is not a Ray address"),
        (["--ray", "../x:1"], "is not a Ray address"),
        (["--ray", "127.0.0.1:99999"], "is not a Ray address"),
        (["--ray", "ray://127.0.0.1:10001"], "Ray Client is not supported"),
        (["--ray", "local", "--gpu-share", "0"], "Give a share from"),
        (["--ray", "local", "--gpu-share", "nan"], "Give a share from"),
        (["--gpu-share", "0.5"], "A GPU share is for Ray"),
        (["--ray", "auto", "--device", "cuda:1"], "Ask for cuda, not cuda:1"),
    ],
)
def test_bad_input_queues_nothing(store, cli, tiny, flags, message):
    printed = cli("train", tiny["dataset"], *flags)
    assert (printed.status, store.ids()) == (2, [])
    assert message in printed.err


def test_a_cluster_that_is_not_there_is_refused_at_once(store, cli, tiny, silent_port):
    printed = cli("train", tiny["dataset"], "--ray", silent_port)
    assert (printed.status, store.ids()) == (2, [])
    assert f"No Ray cluster answers at {silent_port}" in printed.err


def test_without_ray_the_remedy_is_named(store, cli, tiny, monkeypatch):
    monkeypatch.setattr(destinations, "find_spec", lambda name: None)
    assert "pip install '.[ray]'" in cli("train", tiny["dataset"], "--ray", "local").err


@pytest.mark.parametrize(
    ("python", "reason"),
    [(None, "No Ray cluster answers"), ("/bin/false", "may say why"), ("/no", "could not start")],
)
def test_runs_whose_dispatcher_cannot_work_are_lost_and_can_go_elsewhere(
    store, cli, tiny, no_scheduler, silent_port, python, reason
):
    ids = runner.sweep(store, runner.Study("", tiny | {"seed": "0-2"})).ids
    with store.transaction():
        for run in store.runs():
            launch = run.launch | ({"python": python} if python else {})
            update_run(store, run.id, cluster=silent_port, launch=launch)
    printed = cli("runs", "wait", *ids)
    assert (printed.status, printed.err.count(reason)) == (1, 1)
    assert "Run 1 is lost, like 2 others" in printed.err

    assert cli("runs", "resume", "--all").status == 2
    assert cli("runs", "resume", "--all", "--ray", "none").status == 0
    assert {(run.status, run.cluster) for run in store.runs()} == {("queued", None)}


def test_only_a_sweep_that_names_a_place_moves_queued_runs(store, tiny, no_scheduler):
    study = runner.Study("", tiny)
    with try_lock(dispatcher_lock(store, "auto")):
        runner.sweep(store, study)
        assert runner.sweep(store, study, destination=Destination("auto")).queued == [1]
        assert runner.sweep(store, study).queued == []
        assert not Scheduler(store).tick()
        assert (store.run(1).status, store.run(1).cluster) == ("queued", "auto")
        runner.stop(store, [1])
