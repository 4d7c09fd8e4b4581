"""The terminal app: a view of the store, the runner and the analysis."""

from collections.abc import Sequence


def run_app(watch: Sequence[int] = ()) -> None:
    """Open the app on its Runs page, with the runs `watch` selected."""
    from workbench.tui.app import Workbench

    app = Workbench(watch)
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
