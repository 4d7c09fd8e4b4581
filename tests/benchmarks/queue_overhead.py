"""What the queue costs: the wait for a first update, and the share of training spent logging.

python -m tests.benchmarks.queue_overhead [DATASET]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from rdt import training
from rdt.planning import plan_run
from tests.made_up_runs import MadeUpRuns
from workbench import runner
from workbench.runner.logs import Narrator
from workbench.runner.recorder import Recorder
from workbench.store import Store, record_events
from workbench.store.lifecycle import is_stopping


def first_update(store, dataset, algo):
    """Seconds from typing `workbench train` until its first update is in the database."""
    began, run_id = time.perf_counter(), max(store.ids(), default=0) + 1
    # A run of 200 updates reports every one.
    command = [sys.executable, "-m", "workbench", "train", dataset, "--steps", "200", "--detach"]
    command += ["--algo", algo]
    environment = os.environ | {"WORKBENCH_HOME": str(store.home)}
    subprocess.run(command, env=environment, capture_output=True, check=True)
    while not (run := store.run(run_id)).step:
        assert run.live, run.error
        time.sleep(0.01)
    seconds = time.perf_counter() - began
    runner.wait(store, runner.stop(store, [run_id], force=True))
    return seconds


def logging_share(store, dataset):
    """The share of a `fast` run, without evaluations, spent in the worker's listener and polls."""
    spec = plan_run({"dataset": dataset, "env": "none", "corrupt": "all:random"}).spec
    run_id = MadeUpRuns(store)("stopped", done=0)
    recorder = Recorder(partial(record_events, store, run_id), partial(is_stopping, store, run_id))
    narrator, spent = Narrator(spec.steps), []

    def timing(function, *arguments):
        began = time.perf_counter()
        result = function(*arguments)
        spent.append(time.perf_counter() - began)
        return result

    folder = store.folder(run_id)
    folder.mkdir(parents=True)
    with runner.log_path(store, run_id).open("w", buffering=1) as log, redirect_stdout(log):
        began = time.perf_counter()
        training.run(
            spec,
            folder=folder,
            listener=partial(timing, lambda event: (narrator(event), recorder(event))),
            should_stop=partial(timing, recorder.should_stop),
        )
        return sum(spent) / (time.perf_counter() - began)


if __name__ == "__main__":
    dataset = sys.argv[1] if sys.argv[1:] else "hopper-replay"
    with tempfile.TemporaryDirectory() as home, Store(Path(home)) as store:
        for algo in ("rdt", "rdt-auto"):  # the second audits the data first
            wait = statistics.median(first_update(store, dataset, algo) for _ in range(3))
            print(f"From the command to {algo}'s first update: {wait:.2f} s")
        share = logging_share(store, dataset)
    print(f"Logging: {share:.2%} of training")
