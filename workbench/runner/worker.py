"""The process that carries out one run. The scheduler starts it, holding the run's lock."""

import errno
import faulthandler
import os
import signal
import sqlite3
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from rdt.files import clear_drafts
from workbench.runner.attempt import ending_of, train
from workbench.runner.failures import DISK_FULL, explain_error
from workbench.runner.launching import wake_scheduler
from workbench.runner.logs import log
from workbench.runner.recorder import Recorder
from workbench.store import Store, record_events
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

    run, folder = runs[0], store.folder(run_id)
    # Given up at the end, so that a full disk still has room to record that it is full.
    reserve = folder / ".reserve"

    def carry_out() -> bool:
        log(f"Run {run.id}, attempt {run.attempts}, process {os.getpid()}")
        clear_drafts(folder)
        reserve.write_bytes(bytes(RESERVE_BYTES))
        return train(run, folder, device, recorder)

    ending = ending_of(carry_out)
    reserve.unlink(missing_ok=True)
    log(str(ending))
    with suppress(sqlite3.Error):  # the reason for a failure matters more than its last rows
        recorder.flush()
    mark_ended(store, run_id, *ending)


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
        if None in store.awaited_queues():
            wake_scheduler(store)  # in case it was killed meanwhile
    os._exit(0)  # all is saved, and taking torch apart would hold the core for a while longer


if __name__ == "__main__":
    main()
