"""The process that gives queued runs their slots. Only one runs, and it exits when idle."""

import os
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from workbench.runner.failures import explain_exit, memory_kills
from workbench.runner.launching import start_worker
from workbench.runner.liveness import end_for_worker, mark_lost, tend
from workbench.runner.locks import try_lock, worker_lock
from workbench.runner.logs import log
from workbench.runner.slots import assign, capacity
from workbench.store import Run, Store, Watcher
from workbench.store.lifecycle import mark_ended, mark_running

TICK = 0.05  # seconds
PAUSE_AFTER_ERROR = 2.0


@dataclass(frozen=True)
class Child:
    process: subprocess.Popen[bytes]
    lock: BinaryIO  # a copy, so that nobody calls the run lost before its true end is recorded
    memory_kills: int  # when it started


class Scheduler:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.watcher = Watcher(store)
        self.children: dict[int, Child] = {}
        self.live: dict[int, Run] = {}
        self.capacity = capacity(store)
        self.settled = False  # whether nothing more can start until something changes

    def tick(self) -> bool:
        """Do what is due. Returns whether there is anything left to wait for."""
        self.reap()
        self.refresh()
        running = [run for run in self.live.values() if run.status == "running"]
        mark_lost(self.store, (run.id for run in running if run.id not in self.children))
        if not self.settled:
            queued = (run for _, run in sorted(self.live.items()) if run.status == "queued")
            choices = list(assign(queued, running, self.capacity))
            for run, device in choices:
                self.start(run, device)
            self.settled = not choices
        return bool(self.children) or len(self.live) > len(running)

    def refresh(self) -> None:
        revision = self.watcher.revision
        for run_id in self.watcher.refresh():
            before, run = self.live.pop(run_id, None), self.watcher.runs.get(run_id)
            if run and run.live and not run.cluster:
                self.live[run_id] = run
            if not (before and run and before.status == run.status == "running"):
                self.settled = False
        if self.watcher.revision != revision and self.store.slots() != self.capacity.chosen:
            self.capacity, self.settled = capacity(self.store), False

    def start(self, run: Run, device: str) -> None:
        """Start the run's worker, if the run is still as it was seen."""
        lock = try_lock(worker_lock(self.store, run.id))
        if lock is None:  # its last worker is still on its way out
            return
        try:
            with self.store.transaction():
                if self.store.runs([run.id]) != [run]:
                    return
                try:
                    process = start_worker(self.store, run, device, lock)
                except OSError as error:
                    reason = (
                        f"Its worker could not start ({error}). Mend that, then resume the run."
                    )
                    mark_ended(self.store, run.id, "failed", reason)
                    return
                self.children[run.id] = Child(process, lock, memory_kills())
                mark_running(self.store, run.id, process.pid, device)
        finally:
            if run.id not in self.children:
                lock.close()

    def reap(self) -> None:
        for run_id, child in list(self.children.items()):
            if (code := child.process.poll()) is not None:
                outcome = explain_exit(code, short_of_memory=memory_kills() > child.memory_kills)
                end_for_worker(self.store, run_id, *outcome)
                self.children.pop(run_id).lock.close()


def serve(store: Store) -> None:
    """Until there is nothing to wait for, or the database has been removed."""
    scheduler = Scheduler(store)
    while store.path.exists():
        try:
            if not scheduler.tick():
                return
            time.sleep(TICK)
        except (sqlite3.OperationalError, OSError) as error:
            log(f"Trying again: {error}")  # such as a full disk, which may not stay full
            time.sleep(PAUSE_AFTER_ERROR)


def main() -> None:
    home, lock = Path(sys.argv[1]), int(sys.argv[2])
    with Store(home) as store:
        log(f"Started as process {os.getpid()}")
        serve(store)
        os.close(lock)
        if store.path.exists():
            tend(store)  # whoever queued a run just now found the lock taken, and counts on us


if __name__ == "__main__":
    main()
