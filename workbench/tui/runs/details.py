"""Everything that is known of a run, as text."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from textual.content import Content

from workbench import runner
from workbench.store import Run, Store
from workbench.tui.runs.columns import STATUS_STYLES
from workbench.tui.widgets.text import dotted, duration, muted, number, paragraphs, plain
from workbench.wording import setting_text

NAME_WIDTH = 22
PAIR_WIDTH = 38


def details(store: Store, run: Run, width: int) -> Content:
    return Content("\n").join(_lines(store, run, width))


def waiting(run: Run) -> Content:
    """Why a run has no charts."""
    if run.error:
        return paragraphs(run.error, "$error")
    if run.status == "queued":
        return muted("Waiting for a free slot.")
    if run.status == "running":
        return muted(f"{(run.stage or 'starting').capitalize()}{_stage_progress(run)}…")
    return muted("It ended before its first report. Press r to resume it.")


def _stage_progress(run: Run) -> str:
    return f": {run.stage_done:,} of {run.stage_total:,}" if run.stage_total else ""


def _lines(store: Store, run: Run, width: int) -> Iterator[Content]:
    yield plain(f"#{run.id} {run.label}", "bold")
    yield dotted(
        plain(run.status, STATUS_STYLES[run.status]),
        run.stage and run.stage + _stage_progress(run),
        f"{run.step:,} of {run.steps:,} updates",
        duration(run.seconds),
        run.device,
        run.cluster and f"Ray ({run.cluster}) {run.node or ''}".strip(),
        f"made {datetime.fromisoformat(run.created_at).astimezone():%Y-%m-%d %H:%M}",
        *(f"study {study}" for study in run.studies),
        *(plain(f"#{tag}", "$accent") for tag in run.tags),
    )
    for text, style in (
        (run.error, "$error"),
        (run.notes, "italic"),
        *((message, "$warning") for message in run.messages),
    ):
        if text:
            yield paragraphs(text, style)

    yield from _section("Results", _results(store, run), width)
    yield from _section("Chosen settings", run.choices, width)
    rest = {name: value for name, value in run.spec.items() if name not in run.choices}
    yield from _section(f"From the {run.preset} preset", rest, width)
    yield from _section("Derived", run.facts, width)
    yield Content("\n") + plain("Command", "bold $primary")
    yield plain(
        runner.command_line(
            runner.Study("", {name: [value] for name, value in run.choices.items()})
        )
    )


def _results(store: Store, run: Run) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for evaluation in store.evaluations([run.id], latest=True):
        for measure in ("score", "success_rate", "return_mean", "action_error"):
            if (value := getattr(evaluation, measure)) is not None:
                results[f"{evaluation.split} {measure}".strip()] = number(value)
    if run.best_score is not None:
        results["best score"] = f"{run.best_score:.1f} at {number(run.best_step)}"
    for element, score in run.corrections.items():
        known = {name: value for name, value in vars(score).items() if value is not None}
        results[f"corrected {element}s"] = f"{known.pop('count'):,}"
        results |= {f"{element} {name}": number(value) for name, value in known.items()}
    return results


def _section(title: str, values: Mapping[str, Any], width: int) -> Iterator[Content]:
    """Names beside values, in as many columns as fit. A long value takes several."""
    if not values:
        return
    yield Content("\n") + plain(title, "bold $primary")
    line = Content()
    for name, value in values.items():
        pair = muted(f"{name} ".ljust(NAME_WIDTH)) + plain(_text(value))
        start = -(-(line.cell_length + 1) // PAIR_WIDTH) * PAIR_WIDTH if line else 0
        if line and start + pair.cell_length > width:
            yield line
            line, start = Content(), 0
        line = line.pad_right(start - line.cell_length) + pair
    yield line


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    return setting_text(value)
