"""Runs as the commands show them: as JSON, as rows of a table, and in full."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from workbench.cli.output import print_fields, print_table
from workbench.wording import setting_text

if TYPE_CHECKING:
    from workbench.store import Run, Store

SUMMARY_KEYS = (
    *("id", "name", "status", "pid", "algo", "dataset", "corruption", "preset", "seed"),
    *("step", "steps", "stage", "updates_per_second", "seconds", "seconds_left", "device"),
    *("score", "return_mean", "success_rate", "action_error", "evaluated_step"),
    *("best_score", "best_step", "error", "tags", "studies", "notes", "group_id", "created_at"),
    *("cluster", "node"),
)
DETAIL_KEYS = (
    *("task", "attempts", "started_at", "ended_at", "messages", "identity", "dataset_hash"),
    *("choices", "spec", "facts"),
)
MOST_SETTINGS = 3  # in a row of a table
STYLES = {
    "running": "cyan",
    "finished": "green",
    "failed": "red",
    "lost": "red",
    "stopped": "yellow",
}


def summary(run: Run) -> dict[str, Any]:
    corrections = {element: vars(score) for element, score in run.corrections.items()}
    return {key: getattr(run, key) for key in SUMMARY_KEYS} | {"corrections": corrections}


def details(store: Store, run: Run) -> dict[str, Any]:
    evaluations = store.evaluations([run.id]) + store.evaluations([run.id], "eval")
    return (
        summary(run)
        | {key: getattr(run, key) for key in DETAIL_KEYS}
        | _by_split(store, run)
        | {"folder": store.folder(run.id), "evaluations": [one._asdict() for one in evaluations]}
    )


def _by_split(store: Store, run: Run) -> dict[str, Any]:
    """The latest success rate on each split, where the task has several."""
    latest = store.evaluations([run.id], latest=True)
    success, gap = {one.split: one.success_rate for one in latest if one.split}, None
    if success:
        from rdt.tasks.four_rooms.results import generalisation_gap

        gap = generalisation_gap(success)
    return {"success_by_split": success, "generalisation_gap": gap}


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


def result(run: Run, bare_score: bool = False) -> str | None:
    """The run's best kind of figure, named, since only a score may be called a score."""
    if run.score is not None:
        return f"{'' if bare_score else 'score '}{run.score:.1f}"
    if run.success_rate is not None:
        return f"success {run.success_rate:.0%}"
    if run.return_mean is not None:
        return f"return {run.return_mean:.5g}"
    return None if run.action_error is None else f"action error {run.action_error:.4g}"


def state(run: Run) -> str:
    if run.status != "running":
        return run.status
    if run.stopping:
        return "stopping"
    return "running" if run.stage in (None, "training") else str(run.stage)


def print_runs(runs: Sequence[Run]) -> None:
    """A table, without the columns that are empty throughout."""
    from rich.text import Text

    scored = "Score" if all(run.score is not None or not result(run) for run in runs) else "Result"
    telling = _telling_settings(runs)
    rows = [
        {
            "Id": run.id,
            "Name": run.name,
            "Status": Text(state(run), STYLES.get(run.status, "dim")),
            "Method": run.algo,
            "Dataset": run.dataset,
            "Corruption": run.corruption.replace("+", " "),
            "Settings": _assignments({key: run.spec.get(key) for key in telling}),
            "Seed": run.seed,
            "Done": f"{100 * run.step // run.steps}%" if run.status != "finished" else "",
            "Left": duration(left) if (left := run.seconds_left) else "",
            scored: result(run, bare_score=scored == "Score"),
            "Tags": " ".join(run.tags),
        }
        for run in runs
    ]
    shown = [key for key in rows[0] if any(row[key] != "" for row in rows)]
    cells = [[row[key] for key in shown] for row in rows]
    print_table(shown, cells, right=("Id", "Seed", "Done", "Left", scored))


def _telling_settings(runs: Sequence[Run]) -> list[str]:
    """The chosen settings that tell apart runs whose other cells are alike, if they are few."""
    alike: dict[tuple[object, ...], dict[str, Run]] = {}
    for run in runs:
        cells = (run.name, run.algo, run.dataset, run.corruption, run.seed)
        alike.setdefault(cells, {})[run.group_id] = run
    telling = {
        key
        for twins in alike.values()
        if len(twins) > 1
        for key in {key for run in twins.values() for key in run.choices} - {"dataset"}
        if len({str(run.spec.get(key)) for run in twins.values()}) > 1
    }
    return sorted(telling) if len(telling) <= MOST_SETTINGS else []


def print_run(store: Store, run: Run, *, in_full: bool = False) -> None:
    from rich.text import Text

    final = run.status == "finished"
    speed = f", {run.updates_per_second:.0f} a second" if run.updates_per_second else ""
    left = f", {duration(run.seconds_left)} left" if run.seconds_left else ""
    fields: dict[str, Any] = {
        f"Run {run.id}": run.label,
        "Status": Text(state(run), STYLES.get(run.status, "dim")),
        "Reason": run.error,
        "Updates": f"{run.step:,} of {run.steps:,} in {duration(run.seconds)}{speed}{left}",
    }
    if run.evaluated_step is not None:
        when = "final" if final else f"at update {run.evaluated_step:,}"
        fields |= {
            f"Score ({when})": _figure(run.score, ".1f"),
            "Score (best)": _figure(run.best_score, ".1f", f" at update {run.best_step or 0:,}"),
            "Return": _figure(run.return_mean, ",.5g"),
            "Success": _figure(run.success_rate, ".0%"),
            "Held-out action error": _figure(run.action_error, ".4g"),
        }
    splits = _by_split(store, run)
    for split, success in splits["success_by_split"].items():
        fields |= {"Success": None, f"Success, {split}": _figure(success, ".1%")}
    fields["Generalisation gap"] = _figure(splits["generalisation_gap"], ".1%")
    for element, score in run.corrections.items():
        figures = {
            "precision": score.precision,
            "recall": score.recall,
            "error left": score.error_left,
        }
        known = [f"{name} {value:.2f}" for name, value in figures.items() if value is not None]
        fields[f"Corrected {element}s"] = ", ".join([f"{score.count:,}", *known])
    fields |= {"Tags": ", ".join(run.tags), "Studies": ", ".join(run.studies), "Notes": run.notes}
    if in_full:
        fields |= {
            "Messages": "\n".join(run.messages),
            "Process": run.pid,
            "Ray cluster": run.cluster,
            "Node": run.node,
            "Queued": run.created_at[:19].replace("T", " ") + " UTC",
            "Folder": store.folder(run.id),
            "Chosen": _assignments({key: run.spec.get(key) for key in run.choices}),
            "Other settings": _assignments(
                {k: v for k, v in run.spec.items() if k not in run.choices}
            ),
            "Facts": _assignments(run.facts),
        }
    print_fields(fields)


def _figure(value: float | None, form: str, suffix: str = "") -> str | None:
    return None if value is None else f"{value:{form}}{suffix}"


def _assignments(values: dict[str, Any], prefix: str = "") -> str:
    parts = (
        _assignments(value, f"{key}.")
        if isinstance(value, dict)
        else f"{prefix}{key}={setting_text(value)}"
        for key, value in values.items()
        if value is not None
    )
    return "  ".join(filter(None, parts))
