"""A run's log: what its worker says, and whatever else the process prints."""

import re
import time
from contextlib import suppress
from pathlib import Path

from rdt.events import Evaluation, Event, Note, Outcome, Report, Stage, Started
from workbench.store import Store

TAIL_BYTES = 1_000_000
PROGRESS_LINES = 20  # in a run


def log_path(store: Store, run_id: int) -> Path:
    return store.folder(run_id) / "log.txt"


def dispatcher_log(store: Store, address: str) -> Path:
    return store.home / "clusters" / f"{address}.log"


def read_log(store: Store, run_id: int, start: int = 0) -> tuple[str, int]:
    """The log's whole lines from byte `start`, and the byte to go on from.

    A negative `start` counts from the end. Control characters are left out.
    """
    path = log_path(store, run_id)
    if not path.exists():
        return "", 0
    with path.open("rb") as file:
        start = file.seek(start if start >= 0 else max(0, path.stat().st_size + start))
        written = file.read()
    lines = written[: written.rfind(b"\n") + 1]
    text = re.sub(
        r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", lines.decode(errors="replace")
    )
    return text, start + len(lines)


def log_tail(store: Store, run_id: int, lines: int = 200) -> str:
    text, _ = read_log(store, run_id, -TAIL_BYTES)
    return "".join(text.splitlines(keepends=True)[-lines:]) if lines else ""


def stamped(message: str) -> str:
    return f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {message}\n"


def append_log(store: Store, run_id: int, text: str) -> None:
    """For a run that has no process here to print it."""
    if text:
        with suppress(OSError):
            store.folder(run_id).mkdir(parents=True, exist_ok=True)
            with log_path(store, run_id).open("ab") as file:
                file.write(text.encode(errors="backslashreplace"))


def log(message: str) -> None:
    """Print a line, which in a worker goes to the log. A full disk loses the line alone."""
    with suppress(OSError):
        print(stamped(message), end="")


class Narrator:
    """A listener that logs what a person would want to know of a run of `steps` updates."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.stage = ""
        self.lines = 0

    def __call__(self, event: Event) -> None:
        match event:
            case Stage(name) if name != self.stage:
                self.stage = name
                log(name.capitalize())
            case Note(message):
                log(message)
            case Started(step, facts):
                self.lines = step * PROGRESS_LINES // self.steps
                log(f"From update {step:,}, on {facts.get('device')} in {facts.get('precision')}")
            case Report(step) if step * PROGRESS_LINES // self.steps > self.lines:
                self.lines = step * PROGRESS_LINES // self.steps
                parts = [f"{name} {value:.4g}" for name, value in event.metrics.items()]
                parts += [f"{s.count:,} {name}s corrected" for name, s in event.corrections.items()]
                log(f"Update {step:,} ({event.updates_per_second:.0f}/s): {', '.join(parts)}")
            case Evaluation(step, _, outcomes) if outcomes:
                log(f"Evaluated update {step:,}: {'; '.join(map(_figures, outcomes))}")


def _figures(outcome: Outcome) -> str:
    figures = {
        "score": outcome.score,
        "return": outcome.return_mean,
        "success rate": outcome.success_rate,
        "held-out action error": outcome.action_error,
    }
    known = (f"{name} {value:.4g}" for name, value in figures.items() if value is not None)
    return f"{outcome.split} {', '.join(known)}".strip()
