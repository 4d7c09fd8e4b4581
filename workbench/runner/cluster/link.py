"""A task's line to the dispatcher. It stands in for the database, the log and the cache."""

import io
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from rdt.events import Event
from workbench.runner.cluster.folders import Mirror
from workbench.runner.cluster.messages import Claim, Fetch, Keep, Message, Progress, Release
from workbench.runner.recorder import INTERVAL


class Link:
    """One message is under way at a time, so they arrive in order, and training need not wait.

    Answers are awaited as futures. In `ray.get`, Ray would lend the run's cores to another run.
    """

    def __init__(self, send: Callable[[Message], Future[Any]], mirror: Mirror) -> None:
        self.send, self.mirror = send, mirror
        self.log = io.StringIO()
        self.workplaces: dict[str, Mirror] = {}
        self.under_way: Future[Any] | None = None
        self.sent_at = time.monotonic()
        self.told_to_stop = False

    def report(self, events: list[Event]) -> None:
        """Send `events`, with whatever has been logged and saved since the last time."""
        self.settle()
        text = self.log.getvalue()
        self.log.seek(0)
        self.log.truncate()
        workplaces = {name: mirror.changes() for name, mirror in self.workplaces.items()}
        self.under_way = self.send(Progress(events, text, self.mirror.changes(), workplaces))
        self.sent_at = time.monotonic()

    def stop_requested(self) -> bool:
        if time.monotonic() - self.sent_at >= INTERVAL:
            self.report([])  # only an answer can bring the request
        return self.told_to_stop

    def settle(self) -> None:
        """Wait until all that was reported is kept."""
        if self.under_way:
            self.told_to_stop |= not self.under_way.result()
            self.under_way = None

    def _ask(self, message: Message) -> Any:
        self.settle()
        return self.send(message).result()

    def fetch(self, name: str) -> bytes | None:
        reference = self._ask(Fetch(name))
        return reference.future().result() if reference else None

    def claim(self, name: str) -> Path | None:
        if (files := self._ask(Claim(name))) is None:
            return None
        self.workplaces[name] = Mirror(self.mirror.folder.with_name(name), files)
        return self.workplaces[name].folder

    def keep(self, name: str, content: bytes) -> None:
        self._ask(Keep(name, content))

    def release(self, name: str) -> None:
        if self.workplaces.pop(name, None):
            self._ask(Release(name))
