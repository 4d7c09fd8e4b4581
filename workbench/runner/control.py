"""What the user can do to runs that exist: wait, stop, resume, delete, export."""

import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from rdt.errors import InputError
from workbench.runner.destinations import GPU_SHARE, Destination
from workbench.runner.failures import dataset_changed
from workbench.runner.launching import WORKER, renewed_launch
from workbench.runner.liveness import tend
from workbench.store import RESUMABLE, Run, Store, Watcher
from workbench.store.lifecycle import AT_ONCE, delete_runs, mark_ended, mark_queued, update_run

POLL_SECONDS = 0.1
RUNS_A_SECOND = 10_000  # that a wait looks over at most, to leave the cores to the runs


def wait(
    store: Store,
    ids: Iterable[int],
    on_change: Callable[[list[Run]], None] | None = None,
    *,
    timeout: float | None = None,
    give_up: Callable[[], bool] = lambda: False,
) -> list[Run]:
    """The runs, less any deleted, once none is live, `timeout` seconds pass, or `give_up()`."""
    ids, watcher = list(ids), Watcher(store)
    began = time.monotonic()
    runs: list[Run] = []
    while True:
        tend(store)
        if not watcher.refresh().isdisjoint(ids):
            runs = [watcher.runs[run_id] for run_id in ids if run_id in watcher.runs]
            if on_change:
                on_change(runs)
        late = timeout is not None and time.monotonic() - began >= timeout
        if late or give_up() or not any(run.live for run in runs):
            return runs
        time.sleep(max(POLL_SECONDS, len(ids) / RUNS_A_SECOND))


def stop(store: Store, ids: Iterable[int], *, force: bool = False) -> list[int]:
    """Ask runs to save a checkpoint and stop; `force` kills them. Returns those that were live."""
    with store.transaction():
        runs = [run for run in store.runs(ids) if run.live]
        for run in runs:
            if run.status == "queued":
                mark_ended(store, run.id, "stopped")
            else:
                update_run(store, run.id, stopping=AT_ONCE if force else run.stopping or 1)
    for run in runs if force else ():
        _kill(store, run)
    return [run.id for run in runs]


def _kill(store: Store, run: Run) -> None:
    import psutil

    if run.pid is None or run.cluster:  # there, the dispatcher sees the request and ends the task
        return
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
        process = psutil.Process(run.pid)
        # A pid alone proves nothing: it may have passed to another process.
        match process.cmdline():
            case [*_, module, home, run_id, _] if (module, run_id) == (WORKER, str(run.id)):
                if store.home.samefile(home):
                    process.kill()


def resume(store: Store, ids: Iterable[int], destination: Destination | None = None) -> list[int]:
    """Queue stopped, lost and failed runs, to go on from their checkpoints. Returns those.

    Without a `destination`, each goes back to where it was last queued.
    """
    tend(store)
    runs = [run for run in store.runs(ids) if run.status in RESUMABLE]
    places = {
        run.id: destination or Destination(run.cluster, run.launch.get("gpu_share", GPU_SHARE))
        for run in runs
    }
    for place in set(places.values()):
        place.check(run.spec["device"] for run in runs if places[run.id] == place)
    _check_datasets(runs)
    columns = {run.id: places[run.id].columns(renewed_launch(run.launch)) for run in runs}
    with store.transaction():
        resumed = [run.id for run in store.runs(columns) if run.status in RESUMABLE]
        for run_id in resumed:
            mark_queued(store, run_id, **columns[run_id])
    tend(store)
    return resumed


def _check_datasets(runs: list[Run]) -> None:
    """Refuse at once a file that has changed. A worker checks too, and names as well as files."""
    from rdt.datasets import load_dataset

    @cache
    def content(file: str, columns: str | None) -> str:
        return load_dataset(file, columns=columns).content_hash()

    for run in runs:
        file, columns = run.spec["dataset"], run.spec.get("columns")
        if Path(file).is_absolute() and content(file, columns) != run.dataset_hash:
            raise dataset_changed(run)


def delete(store: Store, ids: Iterable[int]) -> None:
    """Remove runs, with their rows and folders. Live ones are killed first."""
    ids = list(ids)
    while True:
        if live := stop(store, ids, force=True):
            wait(store, live, timeout=1)
        with store.transaction():
            if not any(run.live for run in store.runs(ids)):
                delete_runs(store, ids)
                break
    for run_id in ids:
        shutil.rmtree(store.folder(run_id), ignore_errors=True)


def export_policy(store: Store, run: Run, folder: Path, force: bool = False) -> None:
    """Copy the run's latest policy to `folder`, for `rdt.load_policy`."""
    from rdt.policy_files import copy_policy

    source = store.folder(run.id) / "policy"
    if not source.exists() and run.status == "finished":
        raise InputError(f"Run {run.id}'s policy is gone from {source}. Restore it from a backup.")
    if not source.exists():
        remedy = "Wait for it." if run.live else "Resume it, or choose another run."
        raise InputError(f"Run {run.id} ({run.status}) has saved no policy yet. {remedy}")
    copy_policy(source, folder, overwrite=force)
