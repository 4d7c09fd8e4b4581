"""Kills workers, the scheduler and the app at random during a sweep, then checks that nothing
was lost or doubled: every run must have the very metrics of one that was left in peace.

    python -m tests.benchmarks.stress [KILLS] [SEED]
"""

import os
import pty
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from rdt import save_dataset, training
from rdt.events import Evaluation, Report
from rdt.spec import load_spec
from tests.logs import made_up_log
from workbench import runner
from workbench.store import Store

# Workers load this first, so that kills fall between checkpoints and in the middle of them.
FREQUENT_CHECKPOINTS = """
import sys
if "workbench.runner.worker" in sys.orig_argv:
    import rdt.training
    rdt.training.CHECKPOINT_SECONDS = 0.2
"""
STUDY = """
dataset = "log.hdf5"
corrupt = "all:random"
device = "cpu"
width = 8
blocks = 1
batch_size = 8
"""
VICTIMS = ("worker", "scheduler", "app", "worker")


class Stress:
    def __init__(self, folder, steps):
        self.store = Store(folder / "home")
        save_dataset(made_up_log(lengths=[20] * 10), folder / "log.hdf5")
        (folder / "sitecustomize.py").write_text(FREQUENT_CHECKPOINTS)
        self.study = folder / "stress.toml"
        self.study.write_text(f"{STUDY}steps = {steps}\n")
        self.environment = os.environ | {
            "WORKBENCH_HOME": str(self.store.home),
            "PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")]),
        }
        self.runs, self.app, self.terminal = 2, None, None

    def workbench(self, *arguments, **streams):
        command = [sys.executable, "-m", "workbench", *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, **streams)

    def sweep(self, *flags):
        seeds = f"0-{self.runs - 1}"
        process = self.workbench(
            "sweep", self.study, "--seed", seeds, *flags, stdout=-1, stderr=subprocess.STDOUT
        )
        output = process.communicate()[0].decode()
        assert process.returncode == 0, output

    def keep_busy(self):
        """Resume what was lost, add work if little is left, and keep the app open."""
        runner.tend(self.store)
        assert not (failed := self.store.runs_with_status("failed")), failed[0].error
        if len(self.store.runs_with_status("queued", "running")) < 2:
            self.runs = max(self.runs, len(self.store.ids("finished")) + 2)
            self.sweep("--detach")
        if self.app is None:
            self.terminal, screen = pty.openpty()
            os.set_blocking(self.terminal, False)
            self.app = self.workbench(stdin=screen, stdout=screen, stderr=screen)
            os.close(screen)
        assert self.app.poll() is None, "the app ended by itself"
        with suppress(BlockingIOError):
            os.read(self.terminal, 1_000_000)

    def kill(self, victim, chance):
        """Whether there was one to kill. Most workers are left until they are training."""
        if victim == "app":
            self.close_app()
            return True
        if victim == "worker":
            running = self.store.runs_with_status("running")
            pids = [run.pid for run in running if run.stage == "training" or chance.random() < 0.02]
        else:
            pids = []
            with suppress(FileNotFoundError):
                pids = re.findall(r"process (\d+)", (self.store.home / "scheduler.log").read_text())
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(chance.choice(pids))) if pids else None
            if process and str(self.store.home) in process.cmdline():
                process.kill()
                return True
        return False

    def close_app(self):
        if self.app:
            self.app.kill()
            self.app.wait()
            os.close(self.terminal)
            self.app = None

    def check(self):
        store = self.store
        runs = store.runs()
        assert sorted(run.seed for run in runs) == list(range(self.runs))
        assert store.rows("PRAGMA integrity_check") == [("ok",)]
        assert store.rows("PRAGMA foreign_key_check") == []
        for run in runs:
            assert run.status == "finished"
            events = []
            training.run(load_spec(run.spec), listener=events.append)
            reports = [event for event in events if isinstance(event, Report)]
            steps = [report.step for report in reports]
            assert store.metrics(run.id) == {
                name: (steps, [report.metrics[name] for report in reports])
                for name in reports[0].metrics
            }
            assert {name: one["count"] for name, one in store.corrections(run.id).items()} == {
                name: (steps, [report.corrections[name].count for report in reports])
                for name in reports[0].corrections
            }
            assert [(one.step, one.action_error) for one in store.evaluations([run.id])] == [
                (event.step, event.outcomes[0].action_error)
                for event in events
                if isinstance(event, Evaluation)
            ]


def stress(folder, kills, seed=0, steps=600):
    """Returns the kills by victim, and the store. Raises AssertionError if anything is amiss."""
    test, chance, killed = Stress(folder, steps), random.Random(seed), Counter()
    victims = [VICTIMS[number % len(VICTIMS)] for number in range(kills)]
    chance.shuffle(victims)
    try:
        for victim in victims:
            deadline = time.monotonic() + 300
            while True:
                assert time.monotonic() < deadline, f"no {victim} to kill"
                test.keep_busy()
                time.sleep(chance.uniform(0, 1))
                if test.kill(victim, chance):
                    break
            killed[victim] += 1
        test.close_app()
        # A run killed a moment ago may still be on record as running.
        runner.wait(test.store, test.store.ids())
        test.sweep()
        test.check()
    finally:
        test.close_app()
        runner.wait(test.store, runner.stop(test.store, test.store.ids(), force=True))
    return killed, test.store


if __name__ == "__main__":
    kills, seed = (int(number) for number in [*sys.argv[1:], *("100", "0")[len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as scratch:
        killed, store = stress(Path(scratch), kills, seed)
        runs, rows = store.runs(), store.value("SELECT count(*) FROM metrics")
        logs = "".join(runner.log_tail(store, run.id, 10_000) for run in runs)
        resumed = len(re.findall(r"From update [1-9]", logs))
    print(f"{killed.total()} kills: {dict(killed)}")
    print(
        f"{len(runs)} runs, {sum(run.attempts for run in runs)} workers, {resumed} resumed midway"
    )
    print(f"All finished, and all {rows:,} metric rows equal those of uninterrupted runs.")
