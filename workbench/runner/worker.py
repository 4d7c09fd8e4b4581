"""The process that carries out one run. The scheduler starts it, holding the run's lock."""

import errno
import faulthandler
import gc
import os
import signal
import sqlite3
import sys
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

from rdt.errors import InputError, TrainingDiverged
from rdt.events import Event
from workbench.runner.failures import DISK_FULL, explain_error
from workbench.runner.launching import wake_scheduler
from workbench.runner.logs import Narrator, log
from workbench.runner.recorder import Recorder, StoppedEarly
from workbench.store import Run, Status, Store, record_events
from workbench.store.lifecycle import is_stopping, mark_ended

RESERVE_BYTES = 1_000_000


def work(store: Store, run_id: int, device: str) -> None:
    recorder = Recorder(partial(record_events, store, run_id), partial(is_stopping, store, run_id))
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(recorder, "stopping", True))

    # The scheduler starts this process inside the transaction that marks the run. Taking a turn
    # at writing waits for that, and shows if the scheduler died before it could commit.
    with store.transaction():
        runs = [run for run in store.runs([run_id]) if run.status == "running"]
    if not runs:
        return

    # Given up at the end, so that a full disk still has room to record that it is full.
    reserve = store.folder(run_id) / ".reserve"
    status: Status
    reason = None
    try:
        reserve.write_bytes(bytes(RESERVE_BYTES))
        finished = train(runs[0], store.folder(run_id), device, recorder)
        recorder.flush()
        status = "finished" if finished else "stopped"
    except StoppedEarly:
        status = "stopped"
    except Exception as error:
        status, reason = "failed", explain_error(error)
        if not isinstance(error, InputError | TrainingDiverged):
            log(traceback.format_exc().rstrip())

    reserve.unlink(missing_ok=True)
    log(f"{status.capitalize()}. {reason or ''}".strip())
    with suppress(sqlite3.Error):  # the reason for a failure matters more than its last rows
        recorder.flush()
    mark_ended(store, run_id, status, reason)


def train(run: Run, folder: Path, device: str, recorder: Recorder) -> bool:
    """Whether the run reached its end."""
    log(f"Run {run.id}, attempt {run.attempts}, process {os.getpid()}")
    for draft in folder.rglob(".*.partial"):  # left by a worker that was killed while saving
        draft.unlink()

    # Importing torch makes a great many objects and no garbage, so collecting only slows it.
    gc.disable()
    from rdt import training
    from rdt.spec import load_spec

    gc.freeze()
    gc.enable()

    narrator = Narrator(run.steps)

    def listener(event: Event) -> None:
        narrator(event)
        recorder(event)

    return training.run(
        load_spec(run.spec),
        folder=folder,
        listener=listener,
        should_stop=recorder.should_stop,
        dataset_hash=run.dataset_hash,
        device=device,
    ).finished


def main() -> None:
    home, run_id, device = sys.argv[1:]
    faulthandler.enable()
    with Store(Path(home)) as store:
        try:
            work(store, int(run_id), device)
        except sqlite3.OperationalError as error:
            if explain_error(error) == DISK_FULL:  # too full even to say so, but for this status
                sys.exit(errno.ENOSPC)
            raise
        if store.any_queued():
            wake_scheduler(store)  # in case it was killed meanwhile
    os._exit(0)  # all is saved, and taking torch apart would hold the core for a while longer


if __name__ == "__main__":
    main()
