"""What it costs to carry out a run that does next to nothing: here, in the queue, and on Ray.

python -m tests.benchmarks.run_overhead [RUNS_ON_RAY]

The runs are real: one update of a small network, a checkpoint, a policy and an evaluation. Two go
at a time. Core time is that of every process involved, and is the steadier figure.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import rdt
from tests.ray_cluster import two_nodes
from workbench import runner
from workbench.runner import scheduler
from workbench.runner.locks import dispatcher_lock, scheduler_lock, try_lock
from workbench.store import Store

SLOTS = 2
QUEUED_RUNS = 6  # each starts Python and imports torch


def tiny_study(folder, seeds):
    from tests.logs import made_up_log  # it imports torch, which a forked worker must not carry

    if not (dataset := folder / "log.npz").exists():
        rdt.save_dataset(made_up_log(), dataset)
    settings = {"algo": "bc", "width": 8, "batch_size": 8, "steps": 1, "evaluations": 1}
    return runner.Study("tiny", settings | {"dataset": str(dataset), "seed": list(seeds)})


def core_seconds():
    """Of this process and all that it has started."""
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def timed(what, runs=1):
    began, spent = time.perf_counter(), core_seconds()
    yield
    wall, cores = (time.perf_counter() - began) / runs, (core_seconds() - spent) / runs
    print(f"{what}: {cores:.3f} s of a core, {wall:.3f} s on the clock", flush=True)


def require_finished(runs):
    assert {run.status for run in runs} == {"finished"}, {run.error for run in runs}


def in_this_process(folder):
    from rdt import training

    first, *others = (each.plan.spec for each in runner.plan_study(tiny_study(folder, range(21))))
    training.run(first, folder=folder / "first")
    with timed("Each run in one warm process", len(others)):
        for spec in others:
            training.run(spec, folder=folder / str(spec.seed))


def in_the_queue(folder):
    with Store(folder / "queue") as store, try_lock(scheduler_lock(store)):
        runner.set_slots(store, "cpu", SLOTS)
        with timed("Each run in the local queue", QUEUED_RUNS):
            runner.sweep(store, tiny_study(folder, range(QUEUED_RUNS)))
            scheduler.serve(store)
        require_finished(store.runs())


def on_ray(folder, runs):
    os.environ["RAY_AUTH_MODE"] = "disabled"
    with two_nodes() as cluster, Store(folder / "ray") as store:

        def sweep(seeds):
            study, there = tiny_study(folder, seeds), runner.Destination(cluster.address)
            require_finished(runner.wait(store, runner.sweep(store, study, destination=there).ids))

        with timed("Joining the cluster, and a first run on each node"):
            sweep(range(SLOTS))
        with timed(f"Each of {runs:,} more runs on Ray", runs):
            sweep(range(SLOTS, SLOTS + runs))
        while not try_lock(dispatcher_lock(store, cluster.address)):
            time.sleep(0.1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        in_this_process(Path(home))
        in_the_queue(Path(home))
        on_ray(Path(home), int(sys.argv[1]) if sys.argv[1:] else 200)
