"""The terminal app: a view of the store, the runner and the analysis."""

import gc
import os
import select
import signal
from collections.abc import Sequence
from threading import Thread

STDIN = 0


def run_app(watch: Sequence[int] = ()) -> None:
    """Open the app on its Runs page, with the runs `watch` selected."""
    gc.disable()  # starting makes little garbage, and looking for it takes a sixth of the time
    from workbench.tui.app import Workbench

    app = Workbench(watch, loaded=_collect_lightly)
    if os.isatty(STDIN):
        Thread(target=_end_with_the_terminal, daemon=True).start()
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)


def _end_with_the_terminal() -> None:
    """A terminal that closes signals only its first process, and `make` does not pass that on.
    Textual would go on reading the dead terminal, with a whole core."""
    hang_up = select.poll()
    hang_up.register(STDIN, select.POLLHUP)
    if any(events & select.POLLHUP for _, events in hang_up.poll()):
        os.kill(os.getpid(), signal.SIGHUP)


def _collect_lightly() -> None:
    """With the usual settings, a collection now and then holds up a key for 0.1 s or more."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 20)
    gc.enable()
