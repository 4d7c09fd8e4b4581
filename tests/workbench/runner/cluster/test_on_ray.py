"""Real Ray, on loopback. Starting it is slow, so each test is a long story."""

import ipaddress
import re
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file

import rdt
from tests.ray_cluster import two_nodes
from workbench import runner
from workbench.runner.locks import dispatcher_lock, try_lock
from workbench.runner.logs import dispatcher_log
from workbench.store import Store

PATIENCE = 300  # seconds
ROWS = (
    "SELECT * FROM metrics ORDER BY 1, 2, 3",
    "SELECT * FROM corrections ORDER BY 1, 2, 3",
    "SELECT run_id, step FROM timings ORDER BY 1, 2",
    "SELECT run_id, origin, step, action_error FROM evaluations ORDER BY 1, 2, 3",
    "SELECT id, status, step, identity, action_error, corrections FROM runs ORDER BY 1",
)


@pytest.fixture
def study(tiny, tmp_path):
    def write(more):
        # Read by Python itself, and so within sight of the hook that bars nodes from this folder.
        rdt.save_dataset(rdt.load_dataset(tiny["dataset"]), tmp_path / "log.npz")
        sizes = [f"{key} = {tiny[key]}" for key in ("width", "blocks", "context", "batch_size")]
        (tmp_path / "study.toml").write_text("\n".join(['dataset = "log.npz"', *sizes, more]))
        return tmp_path / "study.toml"

    return write


@pytest.fixture
def dispatcher(store, until):
    """`dispatcher(address)` is its process. None outlives the test."""
    found = {}

    def find(address):
        log = dispatcher_log(store, address)
        started = until(lambda: re.search(r"as process (\d+)", log.read_text()), PATIENCE)
        found[address] = psutil.Process(int(started[1]))
        return found[address]

    yield find
    for address, process in found.items():
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        until(lambda address=address: try_lock(dispatcher_lock(store, address)), PATIENCE).close()


@pytest.fixture
def cluster(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    with two_nodes(
        PYTHONPATH=str(Path(__file__).with_name("on_nodes")),
        SUBMITTERS_FOLDER=str(tmp_path_factory.getbasetemp()),
        BRAKE=str(tmp_path / "brake"),
    ) as nodes:
        yield nodes


def test_a_study_outlives_a_node_and_its_dispatcher_and_equals_the_local_queues(
    cluster, store, cli, study, dispatcher, until, tmp_path, monkeypatch
):
    def reached(condition):
        def check():
            runs = store.runs()
            assert not any(run.error for run in runs), [run.error for run in runs]
            return condition(*runs) and runs

        return until(check, PATIENCE)

    path = study(
        "algo = 'rdt'\nsteps = 200\nevaluations = 20\nseed = [0, 1]\ncorrect_from = 0\nzeta = 0.5\n"
        "corrupt = 'action:adversarial+reward:random'\nattacker_steps = 5\n"
        "corruption_seed = 0\nsample_seed = 0"
    )
    with monkeypatch.context() as patch:  # it makes an attacker of its own
        patch.setenv("RDT_CACHE", str(tmp_path / "local cache"))
        local = Store(tmp_path / "local")
        runner.sweep(local, runner.read_study(path))

    (tmp_path / "brake").touch()
    command = ["sweep", path, "--ray", cluster.address, "--json"]
    assert cli(*command, "--detach").status == 0
    first = dispatcher(cluster.address)

    # One on each node, with rows past the checkpoint at update 10.
    reached(lambda *runs: all(run.status == "running" and run.step > 11 for run in runs))
    assert len(store.metric(1, "loss").steps) > 11
    assert [run.device for run in store.runs()] == ["cpu", "cpu"]
    assert runner.device_loads(store)[0].used == 0
    cluster.kill_second_node()
    runs = reached(lambda *runs: any(run.status == "queued" for run in runs))
    moved, survivor = sorted(runs, key=lambda run: run.status)

    # Stopping the other frees the one core that is left.
    stopped = cli("runs", "stop", survivor.id, "--json").json
    assert (stopped["status"], stopped["attempts"]) == ("stopped", 1)
    until(lambda: "From update 10," in runner.log_tail(store, moved.id), PATIENCE)
    reached(lambda *runs: runs[moved.id - 1].step > 11)
    assert "Its process or node died" in runner.log_tail(store, moved.id)
    shipped = re.findall(r"Shipped the (\w+)", dispatcher_log(store, cluster.address).read_text())
    assert shipped == ["dataset", "attack"]
    made = [runner.log_tail(store, run.id).count("Training the attacker") for run in runs]
    assert sorted(made) == [0, 1]

    first.send_signal(signal.SIGKILL)
    assert runner.wait(store, [moved.id], timeout=PATIENCE)[0].status == "lost"
    (tmp_path / "brake").unlink()
    again = cli(*command)
    dispatcher(cluster.address)
    assert again.status == 0, again.err
    assert [run["cluster"] for run in again.json] == [cluster.address] * 2
    assert (store.run(moved.id).attempts, store.run(survivor.id).attempts) == (3, 2)
    assert f"From update {stopped['step']}," in runner.log_tail(store, survivor.id)

    runner.wait(local, local.ids(), timeout=PATIENCE)
    for sql in ROWS:
        assert store.rows(sql) == local.rows(sql) != []
    for file in ("policy/policy.safetensors", "corrections.safetensors"):
        for run in runs:
            ours, theirs = (load_file(each.folder(run.id) / file) for each in (store, local))
            np.testing.assert_equal(ours, theirs)
    assert cli("eval", moved.id, "--json").json["action_error"] == local.run(moved.id).action_error
    assert cli("export", moved.id, "--out", tmp_path / "policy").status == 0
    assert rdt.load_policy(tmp_path / "policy").spec.seed == moved.seed


def test_a_private_instance_tunes_on_loopback_and_leaves_nothing_behind(
    store, cli, study, dispatcher, until, tiny
):
    path = study("algo = 'dt'\nsteps = 4\nseed = 0\n[tune.space]\nwarmup = [0.0, 0.5, 1.0]")
    tuned = cli("tune", path, "--ray", "local", "--trials", 2, "--parallel", 1, "--json")
    assert [trial["status"] for trial in tuned.json["trials"]] == ["finished"] * 2, tuned.err
    assert "--ray local" in tuned.err

    endless = ["train", tiny["dataset"], "--steps", 10**7, "--ray", "local", "--detach", "--json"]
    run_id = cli(*endless, "--algo", "dt", "--set", "width=8").json["id"]
    until(lambda: store.run(run_id).step or not store.run(run_id).live, PATIENCE)
    process = dispatcher("local")
    family = [process, *process.children(recursive=True)]
    commands, ends = [], []
    for each in family:
        with suppress(psutil.NoSuchProcess):  # Ray ends idle workers
            commands += each.cmdline()
            ends += [end for one in each.net_connections() for end in (one.laddr, one.raddr) if end]
    programs = {Path(word).name for word in commands}
    assert "raylet" in programs
    assert "dashboard.py" not in programs  # which would ask metadata services where it is
    assert len(ends) > 5
    assert all(ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback for end in ends)

    worker = int(re.search(r"process (\d+) on", runner.log_tail(store, run_id))[1])
    assert worker in [each.pid for each in family]
    assert cli("runs", "stop", run_id, "--force", "--json").json["status"] == "stopped"
    until(lambda: not psutil.pid_exists(worker), PATIENCE)
    process.terminate()
    until(lambda: not any(map(is_alive, family)), PATIENCE)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
