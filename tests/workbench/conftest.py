import json
import time
from dataclasses import dataclass

import numpy as np
import pytest

from rdt.datasets import Trajectories, save_dataset
from tests.made_up_runs import MadeUpRuns
from workbench import runner
from workbench.cli import main
from workbench.runner.locks import scheduler_lock, try_lock
from workbench.store import Store


@pytest.fixture
def store(home):
    """The test's own store. Whatever still runs in it afterwards is killed."""
    with Store(home) as store:
        yield store
        real = [run.id for run in store.runs_with_status("queued", "running") if run.launch]
        if real:
            runner.wait(store, runner.stop(store, real, force=True), timeout=60)


@pytest.fixture
def no_scheduler(store):
    """Keeps queued runs queued, by standing in for the scheduler."""
    with try_lock(scheduler_lock(store)) as lock:
        yield lock
        runner.stop(store, store.ids("queued"))


@pytest.fixture
def made_up(store, no_scheduler):
    """`made_up("finished", algo="dt", seed=1, score=40)` adds a run, and returns its id."""
    runs = MadeUpRuns(store)
    yield runs
    runs.close()


@pytest.fixture
def tiny(tmp_path):
    """The choices of a real run that takes moments, on a small file with no environment."""
    random = np.random.default_rng(0)
    states = random.normal(size=(240, 4))
    ends = np.arange(1, 241) % 20 == 0
    data = Trajectories.from_arrays(states, np.tanh(states[:, :2]), states[:, 2], terminals=ends)
    save_dataset(data, tmp_path / "tiny log.hdf5")
    sizes = {"width": 8, "blocks": 1, "context": 2, "batch_size": 8, "evaluations": 2, "steps": 20}
    return {"dataset": str(tmp_path / "tiny log.hdf5"), "device": "cpu"} | sizes


@pytest.fixture
def until():
    """`until(condition)` waits for it to hold, and returns its value."""

    def wait(condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)
        return value

    return wait


@dataclass
class Printed:
    status: int
    out: str
    err: str

    @property
    def json(self):
        """Fails on NaN and Infinity, which Python's reader would take."""
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(store, capsys):
    """`cli("runs", "list", "--json")` runs a command in this process."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Printed(ending.value.code or 0, *capsys.readouterr())

    return call
