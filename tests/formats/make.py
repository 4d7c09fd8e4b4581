"""Keeps a sample of all that this version stores: python -m tests.formats.make NAME

Run it after raising the version of any format. Older samples stay, and are never made again.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import rdt
from rdt import training
from rdt.spec import load_spec
from tests.logs import made_up_log
from workbench.runner.recorder import Recorder
from workbench.store import Store, record_events
from workbench.store.lifecycle import mark_ended, mark_running, update_run

SMALL = "--steps 20 --device cpu --set precision=float32 --set width=8 --set evaluations=2"
SEARCH = """
dataset = "log.parquet"
algo = "bc"
seed = 1000
tune = { trials = 1, space = { dropout = [0.1, 0.2] } }
"""


def workbench(words):
    subprocess.run([sys.executable, "-m", "workbench", *words.split()], check=True)


def stop_part_way(store, run_id, step):
    """Here and not in a worker, so that it stops at a known step, after corrections began."""
    asked = iter(range(step + 1))
    recorder = Recorder(lambda events: record_events(store, run_id, events), lambda: False)
    store.folder(run_id).mkdir(parents=True, exist_ok=True)
    mark_running(store, run_id, os.getpid(), "cpu")
    training.run(
        load_spec(store.run(run_id).spec),
        folder=store.folder(run_id),
        listener=recorder,
        should_stop=lambda: next(asked, step) == step,
    )
    recorder.flush()
    mark_ended(store, run_id, "stopped")


def fill(store):
    names = {"state": ["x", "y", "vitesse é"], "action": ["u", "v"]}
    log = made_up_log([25] * 6, state_size=3, action_size=2).named(names)
    rdt.save_dataset(log, "log.parquet")
    cart = made_up_log([10] * 4, discrete=True, state_size=4, action_size=2)
    rdt.save_dataset(cart, "cart.hdf5")
    Path("search.toml").write_text(SEARCH)

    attacked = f"log.parquet --corrupt all:random {SMALL} --set blocks=1"
    workbench(f"train {attacked} --algo rdt-auto --name audited --tag kept --study first")
    workbench(
        f"train cart.hdf5 --algo dt --env CartPole-v1 {SMALL} --set blocks=1 --set episodes=2"
    )
    workbench("eval 2 --perturb random:0.1")
    workbench(f"tune search.toml {SMALL}")
    workbench("export 1 --out continuous")
    workbench("export 2 --out discrete")
    workbench("slots cpu=0")
    workbench(f"train {attacked} --algo rdt --set zeta=1 --name halted --detach")
    stop_part_way(store, store.run("halted").id, 15)
    workbench("slots cpu=1")


def forget_this_machine(store):
    for run in store.runs():
        name = {"dataset": Path(run.spec["dataset"]).name}
        update_run(store, run.id, spec=run.spec | name, choices=run.choices | name, launch={})


def episode_of(policy):
    random = np.random.default_rng(0)
    steps = [(random.normal(2, 3, policy.units.shapes.state_size), 1.0) for _ in range(12)]
    return [
        [seen.tolist(), paid, np.asarray(policy.act(seen, paid)).tolist()] for seen, paid in steps
    ]


def keep(store, sample):
    sample.mkdir()
    store.connection.execute("VACUUM INTO ?", [str(sample / "runs.db")])
    halted = Path("runs", str(store.run("halted").id))
    shutil.copytree(store.home / halted, sample / halted, ignore=shutil.ignore_patterns("lock"))
    for name in ("log.parquet", "cart.hdf5"):
        shutil.copy(name, sample)
    policies = ("continuous", "discrete")
    for name in policies:
        shutil.copytree(name, sample / name)

    database = sqlite3.connect(sample / "runs.db")
    database.row_factory = sqlite3.Row
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    recorded = {
        "tables": {
            name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")]
            for (name,) in tables
            if "sqlite" not in name
        },
        "episodes": {name: episode_of(rdt.load_policy(name)) for name in policies},
    }
    (sample / "recorded.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    [sample] = (Path(__file__).absolute().with_name(name) for name in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["WORKBENCH_HOME"] = scratch
        with Store() as store:
            fill(store)
            forget_this_machine(store)
            keep(store, sample)
