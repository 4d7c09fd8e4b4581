"""Locks that say whether a process is alive.

A parent takes the lock and its child inherits it, so it is held without a gap from before the
child starts until the child is gone, however it goes. `filelock` cannot hand a lock on.
"""

import fcntl
from pathlib import Path
from typing import BinaryIO

from workbench.store import Store


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """The locked file, or None if it is taken. The lock lasts until every copy is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def worker_lock(store: Store, run_id: int) -> Path:
    return store.folder(run_id) / "lock"


def scheduler_lock(store: Store) -> Path:
    return store.home / "scheduler.lock"


def dispatcher_lock(store: Store, address: str) -> Path:
    return store.home / "clusters" / f"{address}.lock"
