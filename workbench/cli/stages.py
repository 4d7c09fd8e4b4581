"""A progress bar for work that a command does itself, such as a download."""

from collections.abc import Iterator
from contextlib import contextmanager

from rdt.events import Event, Listener, Note, Stage
from workbench.cli.output import console, say


@contextmanager
def showing_stages() -> Iterator[Listener]:
    """A listener that draws the current stage on stderr. In a pipe, it names each stage once."""
    from rich import progress

    terminal = console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=terminal,
        transient=True,
        redirect_stdout=False,
        disable=not terminal.is_terminal,
    )

    def listen(event: Event) -> None:
        if isinstance(event, Note):
            say(event.message)
        if not isinstance(event, Stage):
            return
        if not bar.tasks or bar.tasks[0].description != event.name:
            for finished in bar.task_ids:
                bar.remove_task(finished)
            bar.add_task(event.name, total=event.total)
            if bar.disable:
                say(f"{event.name}…")
            else:
                bar.start()
        bar.update(bar.task_ids[0], completed=event.done, total=event.total)

    try:
        yield listen
    finally:
        if bar.live.is_started:
            bar.stop()
