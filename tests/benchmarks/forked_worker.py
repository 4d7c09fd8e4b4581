"""A worker that costs milliseconds: forked with its imports done, and only pretending to train."""

import multiprocessing
import os
import sys

from rdt.events import Checkpointing
from rdt.spec import Situation, resolve
from tests.made_up_runs import events_of, rising_to
from workbench import runner
from workbench.runner import worker
from workbench.store import Store

SETTINGS = {"steps": 20, "evaluations": 5}
SPEC = resolve({"dataset": "any", "algo": "bc"} | SETTINGS, Situation())
EVENTS = [*events_of(SPEC, SPEC.steps, rising_to(50), seed=0), Checkpointing(SPEC.steps)]

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__, "tests.benchmarks.run_overhead", "unittest.mock"])


def pretend_to_train(run, folder, device, recorder):
    for event in EVENTS:
        recorder(event)
    return True


def work(home, run_id):
    with Store(home) as store, runner.log_path(store, run_id).open("a", buffering=1) as sys.stdout:
        worker.train = pretend_to_train
        worker.work(store, run_id, "cpu")
        os._exit(0)


class ForkedWorker:
    """In place of `launching.start_worker`."""

    def __init__(self, store, run, slot, lock):
        self.process = FORKS.Process(target=work, args=(store.home, run.id))
        self.process.start()
        self.pid = self.process.pid

    def poll(self):
        return self.process.exitcode
