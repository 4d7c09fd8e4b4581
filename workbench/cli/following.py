"""Waiting on runs: progress on stderr, Ctrl-C, and the result with its exit status."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from workbench.cli.output import console, print_json, say
from workbench.cli.run_views import (
    details,
    duration,
    print_run,
    print_runs,
    result,
    state,
    summary,
)
from workbench.wording import counted

if TYPE_CHECKING:
    from rich.table import Table

    from workbench.store import Run, Store

MOST_BARS = 16


@contextmanager
def noting_interrupts() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM only add to a list, so that neither can cut a write short."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def follow(
    store: Store,
    ids: Sequence[int],
    interrupts: Sequence[int] = (),
    own: Sequence[int] = (),
    timeout: float | None = None,
) -> list[Run]:
    """Wait for runs. An interrupt stops those that are this command's `own`; a second kills."""
    from workbench import runner

    obstacles: set[str] = set()

    def tell(runs: list[Run]) -> None:
        for obstacle in {run.stage for run in runs if run.stage and run.status == "queued"}:
            if obstacle not in obstacles:
                obstacles.add(obstacle)
                say(f"Runs are {obstacle}, which the cluster lacks so far.", "yellow")
        show(runs)

    with _showing_progress() as show:
        runs = runner.wait(store, ids, tell, timeout=timeout, give_up=lambda: bool(interrupts))
    if not interrupts:
        return runs
    if stopping := runner.stop(store, own):
        say(f"Stopping {counted(len(stopping))} at a checkpoint. Ctrl-C again stops at once.")
        runner.wait(store, stopping, give_up=lambda: len(interrupts) > 1)
        runner.wait(store, runner.stop(store, stopping, force=True))
    return store.runs(ids)


@contextmanager
def _showing_progress() -> Iterator[Callable[[list[Run]], None]]:
    """Bars in a terminal. Elsewhere, a line for each change of state and each quarter done."""
    from rich.live import Live

    terminal = console(stderr=True)
    if terminal.is_terminal:
        with Live(
            console=terminal, transient=True, auto_refresh=False, redirect_stdout=False
        ) as live:
            yield lambda runs: live.update(_bars(runs), refresh=True)
        return

    told: dict[int, str] = {}

    def tell(runs: list[Run]) -> None:
        for run in runs:
            quarters = 4 * run.step // run.steps
            news = f"{25 * quarters}% done" if quarters and state(run) == "running" else state(run)
            if told.setdefault(run.id, news) != news:
                told[run.id] = news
                say(f"Run {run.id} ({run.label}): {news}")

    yield tell


def _bars(runs: list[Run]) -> Table:
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True, max_width=max(console(stderr=True).width - 58, 12))
    table.add_column(width=20)
    table.add_column(no_wrap=True)
    shown = [run for run in runs if run.status == "running" or len(runs) == 1]
    for run in shown[:MOST_BARS]:
        done, total, words = run.stage_done or 0, run.stage_total, [state(run)]
        if words == ["running"]:
            done, total = run.step, run.steps
            left = [f"{duration(run.seconds_left)} left"] if run.seconds_left else []
            words = [f"{run.updates_per_second or 0:.0f}/s", *left, result(run) or ""]
        table.add_row(f"{run.id} {run.label}", ProgressBar(total, done), "  ".join(words))
    if len(runs) > 1:
        ended = sum(not run.live for run in runs)
        share = sum(run.step / run.steps if run.live else 1 for run in runs)
        table.add_row("All runs", ProgressBar(len(runs), share), f"{ended} of {len(runs)} ended")
    return table


def print_result(store: Store, runs: list[Run], as_json: bool, *, single: bool) -> None:
    """`single` asks for one run in full, rather than a list."""
    if as_json:
        print_json(details(store, runs[0]) if single and runs else list(map(summary, runs)))
    elif single and runs:
        print_run(store, runs[0])
    elif runs:
        print_runs(runs)


def exit_unless_finished(
    runs: list[Run], ids: Sequence[int], interrupts: Sequence[int] = ()
) -> None:
    unfinished = [run for run in runs if run.status != "finished"]
    by_cause: dict[tuple[str, str], list[int]] = {}
    for run in unfinished:
        if run.error:
            by_cause.setdefault((run.status, run.error), []).append(run.id)
    for (status, error), (first, *others) in by_cause.items():
        fate = "is lost" if status == "lost" else "failed"
        alike = f", like {counted(len(others), 'other')}" if others else ""
        say(f"Run {first} {fate}{alike}: {error}", "red")
    if halted := [str(run.id) for run in unfinished if run.status in ("stopped", "lost")]:
        some = " ".join(halted) if len(halted) <= 10 else "--status stopped,lost"
        say(f"To go on: workbench runs resume {some}")
    if deleted := len(ids) - len(runs):
        say(f"{counted(deleted)} deleted meanwhile.", "red")
    if interrupts and unfinished:
        raise typer.Exit(128 + interrupts[0])
    if unfinished or deleted:
        raise typer.Exit(1)
