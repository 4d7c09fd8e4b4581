"""The process that sees a cluster's runs through. One runs for each address, and exits when idle.

It holds the lock of each run that is under way, so if it dies they are lost, like any others.
"""

import fcntl
import os
import signal
import sqlite3
import sys
import time
import traceback
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any

import ray
from ray import exceptions

from rdt.errors import InputError
from workbench.runner.attempt import Ending
from workbench.runner.cluster import task
from workbench.runner.cluster.backlog import Backlog, Demand, Nodes
from workbench.runner.cluster.connection import connected
from workbench.runner.cluster.errand import Errand
from workbench.runner.cluster.post import Letter, Ticket, open_post
from workbench.runner.cluster.supplies import Supplies
from workbench.runner.control import stop
from workbench.runner.failures import OUT_OF_MEMORY, explain_error
from workbench.runner.launching import give_up_on
from workbench.runner.liveness import tend
from workbench.runner.logs import append_log, log, stamped
from workbench.store import Run, Store, Watcher
from workbench.store.lifecycle import AT_ONCE, mark_ended, mark_queued, update_run

TICK = 0.1  # seconds, unless a message comes sooner
LINGER = 5.0  # seconds without work. A search queues its next trial sooner, and Ray starts slowly
NODES_SECONDS = 2.0  # between looks at the cluster's nodes
MOST_DEATHS = 3  # of a run's task, with no checkpoint in between
DEATHS = (
    exceptions.WorkerCrashedError,
    exceptions.NodeDiedError,
    exceptions.LocalRayletDiedError,
    exceptions.ObjectLostError,
)
KEEPS_DYING = (
    f"Its process or node died {MOST_DEATHS} times without a new checkpoint. Ray's logs on the "
    "node may say why. Resume the run."
)


class Dispatcher:
    def __init__(self, store: Store, address: str) -> None:
        self.store, self.address = store, address
        self.watcher, self.backlog, self.supplies = Watcher(store), Backlog(), Supplies()
        self.post = open_post()
        self.errands: dict[int, Errand] = {}
        self.answers: dict[int, Any] = {}
        self.deaths: Counter[int] = Counter()
        self.serials = count()
        self.nodes: Nodes = []
        self.nodes_due = 0.0

    def tick(self) -> bool:
        """Do what is due. Returns whether there is anything left to wait for."""
        for errand in [each for each in self.errands.values() if each.result.done()]:
            self.conclude(errand)
        self.refresh()
        self.hand_out()
        letters = ray.get(self.post.exchange.remote(self.answers, TICK))
        self.answers = {letter.number: self.answer(letter) for letter in letters}
        return bool(self.errands or self.backlog)

    def refresh(self) -> None:
        for run_id in self.watcher.refresh():
            run, errand = self.watcher.runs.get(run_id), self.errands.get(run_id)
            if errand is None:
                self.line_up(run_id)
            elif errand.lock is None and not errand.is_for(run):
                self.dismiss(errand, None)
            elif run and run.stopping == AT_ONCE:
                self.dismiss(errand, Ending("stopped"))

    def waiting(self, run_id: int) -> Run | None:
        run = self.watcher.runs.get(run_id)
        ours = run and (run.status, run.cluster) == ("queued", self.address)
        return run if ours and run_id not in self.errands else None

    def line_up(self, run_id: int) -> None:
        if run := self.waiting(run_id):
            self.backlog.add(run)

    def hand_out(self) -> None:
        if not self.backlog:
            return
        if time.monotonic() >= self.nodes_due:
            self.nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self.nodes_due = time.monotonic() + NODES_SECONDS
        ahead = [Demand.of(each.run) for each in self.errands.values() if each.lock is None]
        for run in filter(None, map(self.waiting, self.backlog.take(ahead, self.nodes))):
            try:
                self.send(run)
            except (InputError, OSError, MemoryError, exceptions.ObjectStoreFullError) as error:
                self.end(run.id, Ending("failed", explain_error(error)))

    def send(self, run: Run) -> None:
        source, ticket = self.supplies.dataset(run), Ticket(run.id, next(self.serials))
        needs = Demand.of(run).resources(self.nodes)
        if not any(map(needs.fit, self.nodes)):  # one may yet join
            lack = "a GPU" if needs.gpus else "a CPU"
            update_run(self.store, run.id, stage=f"waiting for a node with {lack}")
        function = (task.on_gpu if needs.gpus else task.on_cpu).options(
            name=f"run {run.id}", num_cpus=needs.cpus, num_gpus=needs.gpus
        )
        sent = function.remote(self.post, ticket, source)
        self.errands[run.id] = Errand(self.store, self.supplies, run, ticket, sent)

    def answer(self, letter: Letter) -> Any:
        errand = self.errands.get(letter.ticket.run_id)
        if errand is None or errand.ticket != letter.ticket:
            return None
        try:
            return errand.answer(letter.message)
        except (OSError, sqlite3.OperationalError) as error:  # such as a full disk
            log(traceback.format_exc().rstrip())
            self.dismiss(errand, Ending("failed", explain_error(error)))
            return None

    def conclude(self, errand: Errand) -> None:
        try:
            ending = errand.result.result()
        except exceptions.OutOfMemoryError:
            ending = Ending("failed", OUT_OF_MEMORY)
        except exceptions.RayTaskError as error:  # before the run's own handling of faults
            ending = self.after_fault(errand, error)
        except DEATHS:
            ending = self.after_death(errand)
        except exceptions.RayError as error:
            ending = self.after_fault(errand, error)
        self.close(errand, ending)

    def after_fault(self, errand: Errand, error: Exception) -> Ending:
        append_log(self.store, errand.run.id, stamped(str(error)))
        last_line = str(error).strip().splitlines()[-1][:300].rstrip(".")
        return Ending(
            "failed",
            f"Ray could not run it ({last_line}). See that every node has the same packages "
            "installed, and room on its disk.",
        )

    def after_death(self, errand: Errand) -> Ending:
        run_id = errand.run.id
        self.deaths[run_id] = 1 if errand.saved else self.deaths[run_id] + 1
        if self.deaths[run_id] >= MOST_DEATHS:
            return Ending("lost", KEEPS_DYING)
        self.nodes_due = 0.0
        return Ending("queued", "Its process or node died. It goes on from its last checkpoint.")

    def dismiss(self, errand: Errand, ending: Ending | None) -> None:
        ray.cancel(errand.task, force=errand.lock is not None, recursive=False)
        self.close(errand, ending)

    def close(self, errand: Errand, ending: Ending | None) -> None:
        run_id = errand.run.id
        if ending:
            self.end(run_id, ending, begun=errand.lock is not None)
        self.errands.pop(run_id).close()  # only now, or a viewer would call the run lost
        self.line_up(run_id)

    def end(self, run_id: int, ending: Ending, begun: bool = False) -> None:
        store, (status, reason) = self.store, ending
        reason = reason and reason.replace(task.RUN_FOLDER, str(store.folder(run_id)))
        with store.transaction():
            runs = store.runs([run_id])
            # Until it has begun, the user may stop it or send it elsewhere at any time.
            if not (begun or [(r.status, r.cluster) for r in runs] == [("queued", self.address)]):
                return
            if status in ("queued", "lost") and runs[0].stopping:
                status, reason = "stopped", None
            if status == "queued":
                mark_queued(store, run_id)
            else:
                mark_ended(store, run_id, status, reason)
                del self.deaths[run_id]
            append_log(store, run_id, stamped(str(Ending(status, reason))))


def serve(store: Store, address: str) -> None:
    """Until there has been nothing to do for a while, or the database has been removed."""
    dispatcher, busy_at = Dispatcher(store, address), time.monotonic()
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    leaving = False
    while store.path.exists():
        if signals and not leaving:
            leaving = True
            live = store.runs_with_status("queued", "running")
            stop(store, [run.id for run in live if run.cluster == address])
        if dispatcher.tick():
            busy_at = time.monotonic()
        elif leaving or time.monotonic() - busy_at > LINGER:
            return


def main() -> None:
    home, address, lock = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    with Store(home) as store:
        log(f"Started as process {os.getpid()}, for Ray at {address}")
        try:
            with connected(address):
                serve(store, address)
        except InputError as error:
            give_up_on(store, address, str(error))
        except Exception:
            log(traceback.format_exc().rstrip())
            give_up_on(store, address)
        fcntl.flock(lock, fcntl.LOCK_UN)  # closing it would leave our parent's copy locked
        if store.path.exists():
            tend(store)  # whoever queued a run just now found the lock taken, and counts on us


if __name__ == "__main__":
    main()
