"""The submitting machine's side of one task: it does all the writing that a local worker would."""

import os
from concurrent.futures import Future
from typing import Any, BinaryIO

from rdt.files import clear_drafts
from workbench.runner.attempt import Ending
from workbench.runner.cluster.folders import pack, unpack
from workbench.runner.cluster.messages import Begin, Claim, Fetch, Keep, Message, Progress, Release
from workbench.runner.cluster.post import Ticket
from workbench.runner.cluster.supplies import Supplies, shelf_of
from workbench.runner.locks import try_lock, worker_lock
from workbench.runner.logs import append_log, stamped
from workbench.store import Run, Store, record_events
from workbench.store.lifecycle import is_stopping, mark_running


class Errand:
    def __init__(
        self, store: Store, supplies: Supplies, run: Run, ticket: Ticket, task: Any
    ) -> None:
        self.store, self.supplies, self.run, self.ticket = store, supplies, run, ticket
        self.task = task
        self.result: Future[Ending | None] = task.future()
        self.shelf = shelf_of(run)
        self.lock: BinaryIO | None = None  # the run's, from when it begins
        self.saved = False  # whether the run has got any further for good

    def is_for(self, run: Run | None) -> bool:
        """Whether the run, as it now is, still wants what the task was sent to do."""
        return run is not None and _terms(run) == _terms(self.run)

    def answer(self, message: Message) -> Any:
        match message:
            case Begin():
                return self._begin(message)
            case Progress():
                return self._record(message)
            case Fetch(name):
                return self.supplies.attack(self.shelf, name)
            case Claim(name):
                workplace = self.shelf.claim(name)
                return pack(workplace) if workplace else None
            case Keep(name, content):
                self.shelf.keep(name, content)
            case Release(name):
                self.shelf.release(name)
        return None

    def close(self) -> None:
        for name in list(self.shelf.claims):
            self.shelf.release(name)
        if self.lock:
            self.lock.close()

    def _begin(self, begin: Begin) -> Any:
        store, run_id = self.store, self.run.id
        with store.transaction():
            if not any(map(self.is_for, store.runs([run_id]))):
                return None
            self.lock = try_lock(worker_lock(store, run_id))
            if self.lock is None:  # its last worker is still on its way out
                return None
            mark_running(store, run_id, os.getpid(), begin.device, begin.node)
        run = store.run(run_id)
        where = f"process {begin.process} on {begin.node}"
        append_log(store, run_id, stamped(f"Run {run_id}, attempt {run.attempts}, {where}"))
        clear_drafts(store.folder(run_id))
        return run, pack(store.folder(run_id))

    def _record(self, progress: Progress) -> bool:
        store, run_id = self.store, self.run.id
        append_log(store, run_id, progress.log)
        if progress.events:  # first: a checkpoint must never be here without its rows
            record_events(store, run_id, progress.events)
        unpack(progress.files, store.folder(run_id))
        for name, files in progress.workplaces.items():
            unpack(files, self.shelf.folder / name)
        self.saved |= bool(progress.files) or any(progress.workplaces.values())
        return not is_stopping(store, run_id)


def _terms(run: Run) -> tuple[Any, ...]:
    return run.status, run.cluster, run.spec, run.launch
