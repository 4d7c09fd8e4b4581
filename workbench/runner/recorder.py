"""Between a training loop and wherever its events are kept. It knows no process or database."""

import time
from collections.abc import Callable

from rdt.events import Event, Report, Stage, Started

INTERVAL = 0.5  # seconds between writes, and between looks for a request to stop


class StoppedEarly(Exception):
    """The run was asked to stop before training began, when there is nothing to save."""


class Recorder:
    """A run's listener and its `should_stop`. It writes in batches, so that it costs little."""

    def __init__(
        self,
        write: Callable[[list[Event]], None],
        stop_requested: Callable[[], bool],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.write, self.stop_requested, self.clock = write, stop_requested, clock
        self.pending: list[Event] = []
        self.due = clock()
        self.stage = ""
        self.started = self.reported = self.stopping = False

    def __call__(self, event: Event) -> None:
        self.pending.append(event)
        # Progress can wait for the next batch, once the user has seen it begin.
        match event:
            case Report():
                can_wait, self.reported = self.reported, True
            case Stage(name):
                can_wait, self.stage = name == self.stage, name
            case _:
                can_wait = False
                self.started |= isinstance(event, Started)
        if not can_wait:
            self.flush()
        # Preparing can take hours, when an attacker trains, and the loop does not ask until after.
        if self.should_stop() and not self.started:
            raise StoppedEarly

    def should_stop(self) -> bool:
        if self.clock() >= self.due:
            self.flush()
            self.stopping |= self.stop_requested()
            self.due = self.clock() + INTERVAL
        return self.stopping

    def flush(self) -> None:
        if self.pending:
            self.write(self.pending)
            self.pending = []
