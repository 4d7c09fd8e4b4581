"""Every later version must open what earlier ones stored. Fix the code, and never a sample."""

import json
import re
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

import rdt
from rdt import checkpoint, corrections, policy_files, training
from rdt.spec import load_spec
from workbench import runner
from workbench.analysis.views import compare_runs
from workbench.analysis.writing import as_json
from workbench.runner.corrections import load_corrections
from workbench.store import Store, database, query, relations
from workbench.store.lifecycle import update_run
from workbench.store.searches import searches

SAMPLES = [file.parent for file in sorted(Path(__file__).parent.glob("*/recorded.json"))]


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def recorded(request, home, monkeypatch):
    """What a sample held when it was made. A copy of it is the home, and the working folder."""
    shutil.copytree(request.param, home, dirs_exist_ok=True)
    monkeypatch.chdir(home)
    return json.loads((home / "recorded.json").read_bytes())


@pytest.fixture
def store(recorded):
    with Store() as store:
        yield store


def test_every_row_of_every_table_is_kept(recorded, store):
    for table, rows in recorded["tables"].items():
        found = query(store, f"select {', '.join(rows[0])} from {table}").rows
        assert Counter(found) == Counter(tuple(row.values()) for row in rows)
    assert all(
        query(store, f"select * from {view.name}").rows
        for view in relations(store)
        if view.kind == "view"
    )


def test_its_runs_are_understood(recorded, store):
    runs = store.runs()
    assert [load_spec(run.spec).algo for run in runs] == ["rdt-auto", "dt", "bc", "rdt"]
    for run in runs:
        data = rdt.load_dataset(run.spec["dataset"])
        assert data.content_hash() == run.dataset_hash
    means = {g["algo"]: g["mean"] for g in as_json(compare_runs(store, runs))["groups"]}
    rows = {row["algo"]: row for row in recorded["tables"]["runs"]}
    assert means["dt"] == rows["dt"]["return_mean"]
    assert means["bc"] == rows["bc"]["action_error"] == searches(store)[0].ranked[0].value
    halted = store.run("halted")
    changed = load_corrections(store, halted).elements["action"].changed
    assert changed.sum() == halted.corrections["action"].count > 0


@pytest.mark.parametrize("name", ["continuous", "discrete"])
def test_a_policy_acts_as_it_did(recorded, name):
    policy = rdt.load_policy(name)
    observations, rewards, actions = zip(*recorded["episodes"][name], strict=True)
    if columns := policy.columns.get("state"):
        observations = [dict(zip(columns, each, strict=True)) for each in observations]
    assert len(np.unique(actions)) > 1
    np.testing.assert_allclose(
        list(map(policy.act, observations, rewards, strict=True)), actions, atol=1e-4
    )


def test_a_checkpoint_is_restored_whole(store):
    run = store.run("halted")
    path = store.folder(run.id) / checkpoint.CHECKPOINT_FILE
    stored = {name: tensor.clone() for name, tensor in load_file(path).items()}
    copied = path.stat().st_ino

    # Stopped before any update, it saves what it restored. Later draws vary with the processor.
    result = training.run(load_spec(run.spec), folder=path.parent, should_stop=lambda: True)
    assert (result.step, path.stat().st_ino != copied) == (run.step, True)
    again = load_file(path)
    torch.testing.assert_close({name: again[name] for name in stored}, stored, rtol=0, atol=0)


def test_a_stopped_run_resumes_to_its_end(store, home):
    run = store.run("halted")
    before = store.metric(run.id, "loss")
    update_run(store, run.id, spec=run.spec | {"dataset": str(home / run.spec["dataset"])})
    [ended] = runner.wait(store, runner.resume(store, [run.id]), timeout=300)
    assert (ended.status, ended.error) == ("finished", None)
    after = store.metric(run.id, "loss")
    assert after.steps == list(range(1, run.steps + 1))
    assert after.values[: run.step] == before.values


def test_todays_formats_have_a_sample():
    def versions(sample):
        def header(name):
            with safe_open(next(sample.glob(f"runs/*/{name}")), "numpy") as file:
                return file.metadata()

        stored = sqlite3.connect(f"{(sample / 'runs.db').as_uri()}?immutable=1", uri=True)
        return (
            stored.execute("PRAGMA user_version").fetchone()[0],
            json.loads(header(checkpoint.CHECKPOINT_FILE)["run"])["format"],
            int(header(corrections.RECORD_FILE)["format"]),
            policy_files.read_policy(sample / "continuous")[0]["format"],
        )

    formats = (module.FORMAT_VERSION for module in (checkpoint, corrections, policy_files))
    assert (database.VERSION, *formats) in map(versions, SAMPLES), "See tests/formats/make.py"


def test_no_sample_holds_a_path():
    files = [file for sample in SAMPLES for file in sample.rglob("*") if file.is_file()]
    path = re.compile(rb'["=:]/[\w.-]{2,}/[\w.-]{2,}')
    assert [file for file in files if path.search(file.read_bytes())] == []
