"""Slow work, kept off the thread that answers keys."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import Any

from textual.dom import DOMNode

from rdt.errors import InputError
from workbench.store import default_home

Calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
# What can go wrong outside the program. Anything else is a fault in it.
EXPECTED = (InputError, OSError, sqlite3.Error, MemoryError)
FAULTS_FILE = "app-faults.log"


class Job:
    """One recurring piece of work, such as reading the curves of the run under the cursor.

    It has a thread of its own. Of the requests made while that is busy only the last is kept, so
    holding down a key builds no backlog.
    """

    def __init__(self, owner: DOMNode) -> None:
        self._owner = owner
        self._next: tuple[Callable[[], Any], Callable[[Any], Any], Callable[[str], Any]] | None
        self._next = None
        self.busy = False
        # Not an executor, whose thread would keep the app from quitting during a download.
        self._calls: Calls = SimpleQueue()
        Thread(target=_serve, args=[self._calls], daemon=True).start()
        weakref.finalize(self, self._calls.put, None)

    def start[Result](
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """Run `work` in a thread, then `then` or `failed` on the app's own."""
        self._next = work, then, failed or self._complain
        if not self.busy:
            self.busy = True
            self._owner.run_worker(self._drain())

    async def _drain(self) -> None:
        try:
            while self._next:
                (work, then, failed), self._next = self._next, None
                future: Future[Any] = Future()
                self._calls.put((work, future))
                try:
                    result = await asyncio.wrap_future(future)
                except EXPECTED as error:
                    then, result = failed, str(error) or repr(error)
                except Exception as error:
                    then, result = failed, _report_fault(error)
                if self._owner.app.is_running:
                    then(result)
        finally:
            self.busy = False

    def _complain(self, message: str) -> None:
        self._owner.app.notify(message, severity="error", timeout=10)


def _report_fault(error: Exception) -> str:
    """One view that cannot be made is no reason to close the others."""
    path = default_home() / FAULTS_FILE
    with suppress(OSError), path.open("a", encoding="utf-8") as file:
        traceback.print_exception(error, file=file)
    return f"A fault in the workbench: {error!r}. Please report it, with {path}."


def _serve(calls: Calls) -> None:
    for work, future in iter(calls.get, None):
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
        del work, future  # they may hold the job, whose end is what ends this thread


def run_command(home: Path, *arguments: str) -> None:
    """Run a `workbench` command that needs torch or matplotlib, which the app never loads.

    It carries on if the app closes. Raises InputError with its last words if it fails.
    """
    with TemporaryFile("w+", errors="replace") as messages:
        status = subprocess.call(
            [sys.executable, "-P", "-m", "workbench", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=messages,
            env=os.environ | {"WORKBENCH_HOME": str(home)},
            start_new_session=True,
        )
        if status:
            messages.seek(0)
            last = messages.read().strip().rpartition("\n")[2]
            raise InputError(last or f"`workbench {arguments[0]}` ended with status {status}.")
