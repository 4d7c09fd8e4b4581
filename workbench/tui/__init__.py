"""The terminal app: a view of the store, the runner and the analysis."""

import gc
from collections.abc import Sequence


def run_app(watch: Sequence[int] = ()) -> None:
    """Open the app on its Runs page, with the runs `watch` selected."""
    gc.disable()  # starting makes little garbage, and looking for it takes a sixth of the time
    from workbench.tui.app import Workbench

    app = Workbench(watch, loaded=_collect_lightly)
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)


def _collect_lightly() -> None:
    """With the usual settings, a collection now and then holds up a key for 0.1 s or more."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 20)
    gc.enable()
