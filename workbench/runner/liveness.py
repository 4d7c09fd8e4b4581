"""Keeping the recorded states true when processes die without a word."""

from collections.abc import Iterable

from workbench.runner.failures import VANISHED
from workbench.runner.launching import wake_dispatcher, wake_scheduler
from workbench.runner.locks import try_lock, worker_lock
from workbench.store import Status, Store
from workbench.store.lifecycle import mark_ended


def tend(store: Store) -> None:
    """Mark runs whose worker is gone, and see that a process serves each queue where runs wait."""
    mark_lost(store, store.ids("running"))
    for address in store.awaited_queues():
        wake_dispatcher(store, address) if address else wake_scheduler(store)


def mark_lost(store: Store, run_ids: Iterable[int]) -> None:
    for run_id in run_ids:
        # Held while marking, so that no new worker starts in between and is taken for the old.
        if lock := try_lock(worker_lock(store, run_id), shared=True):
            with lock:
                end_for_worker(store, run_id, "lost", VANISHED)


def end_for_worker(store: Store, run_id: int, status: Status, reason: str | None) -> None:
    """Record the end of a run whose worker is dead, unless the worker did so itself."""
    with store.transaction():
        for run in store.runs([run_id]):
            if run.status == "running" and run.stopping and status == "lost":
                mark_ended(store, run_id, "stopped")
            elif run.status == "running":
                mark_ended(store, run_id, status, reason)
