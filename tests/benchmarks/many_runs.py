"""The local queue and the store, under a study of 5,000 tiny runs.

python -m tests.benchmarks.many_runs [RUNS]

The commands, planning, the scheduler, the locks, a process for each run and all its writing to
SQLite are real. Two things are left out, since they would take hours:

- A worker is forked from a process that has its imports, rather than starting Python.
- It does not train, and saves no checkpoint or policy. It reports 20 updates and 5 evaluations.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from tests.benchmarks.forked_worker import SETTINGS, ForkedWorker
from tests.benchmarks.run_overhead import core_seconds, require_finished, tiny_study
from workbench import runner
from workbench.runner import scheduler
from workbench.runner.locks import scheduler_lock, try_lock
from workbench.store import Store

SLOTS = 8


def command(store, *words):
    return subprocess.Popen(
        [sys.executable, "-m", "workbench", *map(str, words)],
        env=os.environ | {"WORKBENCH_HOME": str(store.home)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def cost_of(process):
    """Its seconds of a core, once it has ended well."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    assert process.wait() == 0
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(store, runs):
    study = tiny_study(store.home, range(runs))
    path = store.home / "tiny.toml"
    runner.write_study(runner.override(study, SETTINGS), path)
    runner.set_slots(store, "cpu", SLOTS)
    print(f"Planning and queueing: {cost_of(command(store, 'sweep', path, '--detach')):.1f} s")

    began, spent, own = time.perf_counter(), core_seconds(), time.process_time()
    waiting = command(store, "runs", "wait", "--study", "tiny")
    with patch.object(scheduler, "start_worker", ForkedWorker):
        scheduler.serve(store)
    shares = {"scheduler": time.process_time() - own, "waiting command": cost_of(waiting)}
    shares["worker"] = core_seconds() - spent - sum(shares.values())
    print(f"Through {SLOTS} slots: {time.perf_counter() - began:.0f} s on the clock")
    for who, seconds in shares.items():
        print(f"Each run costs the {who}: {1000 * seconds / runs:.1f} ms")

    require_finished(store.runs())
    assert {run.attempts for run in store.runs()} == {1}
    assert store.value("SELECT count(*) FROM metrics") == runs * SETTINGS["steps"]
    assert store.value("SELECT count(*) FROM evaluations") == runs * SETTINGS["evaluations"]
    size = store.value("PRAGMA page_count") * store.value("PRAGMA page_size")
    print(f"The database: {size / 1e6:.0f} MB")
    print(f"Sweeping again, with nothing to do: {cost_of(command(store, 'sweep', path)):.1f} s")
    print(f"`runs list`: {cost_of(command(store, 'runs', 'list')):.1f} s")


if __name__ == "__main__":
    print("Times are of one core, unless they say otherwise.")
    with (
        tempfile.TemporaryDirectory() as home,
        Store(Path(home)) as store,
        try_lock(scheduler_lock(store)),
    ):
        measure(store, int(sys.argv[1]) if sys.argv[1:] else 5000)
