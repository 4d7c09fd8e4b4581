"""Turning a run's events into rows. An event that comes twice leaves one set of rows."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rdt.events import Checkpointing, Evaluation, Event, Note, Outcome, Report, Stage, Started
from workbench.store.database import Database, finite, to_json
from workbench.store.lifecycle import update_run

_FIGURES = ("score", "return_mean", "success_rate", "action_error")
_TRAINING = {"stage": "training", "stage_done": None, "stage_total": None}


def record_events(store: Database, run_id: int, events: Sequence[Event]) -> None:
    """Store `events` in one transaction."""
    columns: dict[str, Any] = {}
    # A checkpoint must never be on the disk without the rows that lead up to it.
    with store.transaction(durable=any(isinstance(event, Checkpointing) for event in events)):
        for event in events:
            match event:
                case Stage(name, done, total):
                    columns |= {"stage": name, "stage_done": done, "stage_total": total}
                case Note(message):
                    _add_message(store, run_id, message)
                case Started(step, facts):
                    columns |= _rewind(store, run_id, step) | {"facts": facts} | _TRAINING
                case Report():
                    columns |= _add_report(store, run_id, event) | _TRAINING
                case Evaluation():
                    columns |= _add_scheduled_evaluation(store, run_id, event)
                case Checkpointing(step):
                    columns["step"] = step
        update_run(store, run_id, **columns)


def add_evaluation(
    store: Database,
    run_id: int,
    step: int,
    outcomes: Sequence[Outcome],
    *,
    perturbation: str | None = None,
    scale: float = 0.0,
    seed: int | None = None,
) -> None:
    """Store an evaluation asked for after training, in place of any made on the same terms."""
    terms = {"origin": "eval", "step": step, "perturbation": perturbation, "scale": scale}
    with store.transaction() as connection:
        for place, outcome in enumerate(outcomes):
            key = _key(run_id, outcome) | terms | {"seed": seed}
            same = " AND ".join(f"{column} IS :{column}" for column in key)
            connection.execute(f"DELETE FROM evaluations WHERE {same}", key)
            _add_outcome(store, key | {"headline": place == 0}, outcome)
        update_run(store, run_id)


def _add_message(store: Database, run_id: int, message: str) -> None:
    messages = json.loads(store.value("SELECT messages FROM runs WHERE id = ?", [run_id]))
    if message not in messages:
        update_run(store, run_id, messages=[*messages, message])


def _rewind(store: Database, run_id: int, step: int) -> dict[str, Any]:
    """Forget what an earlier worker reported past the checkpoint that this one starts from."""
    later = "WHERE run_id = ? AND step > ?"
    for table in ("metrics", "timings", "corrections"):
        store.rows(f"DELETE FROM {table} {later}", [run_id, step])
    store.rows(f"DELETE FROM evaluations {later} AND origin = 'training'", [run_id, step])

    # Beside max(), SQLite takes a query's other columns from the row that holds the maximum.
    latest = store.rows(
        "SELECT element, count, precision, recall, error_left, max(step) FROM corrections "
        "WHERE run_id = ? GROUP BY element",
        [run_id],
    )
    names = ("count", "precision", "recall", "error_left")
    corrections = {row[0]: dict(zip(names, row[1:-1], strict=True)) for row in latest}
    return {"step": step, "corrections": corrections} | _headline(store, run_id)


def _add_report(store: Database, run_id: int, report: Report) -> dict[str, Any]:
    step = report.step
    corrections = {element: asdict(score) for element, score in report.corrections.items()}
    _insert(store, "metrics", [(run_id, name, step, x) for name, x in report.metrics.items()])
    _insert(store, "timings", [(run_id, step, report.seconds, report.updates_per_second)])
    _insert(
        store,
        "corrections",
        [(run_id, element, step, *score.values()) for element, score in corrections.items()],
    )
    return {
        "step": step,
        "seconds": report.seconds,
        "updates_per_second": finite(report.updates_per_second),
        "corrections": corrections,
    }


def _add_scheduled_evaluation(store: Database, run_id: int, event: Evaluation) -> dict[str, Any]:
    store.rows(
        "DELETE FROM evaluations WHERE run_id = ? AND origin = 'training' AND step = ?",
        [run_id, event.step],
    )
    terms = {"origin": "training", "step": event.step, "seconds": event.seconds, "scale": 0.0}
    for place, outcome in enumerate(event.outcomes):
        _add_outcome(store, _key(run_id, outcome) | terms | {"headline": place == 0}, outcome)
    return _headline(store, run_id)


def _key(run_id: int, outcome: Outcome) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "split": outcome.split,
        "target_return": outcome.target_return,
        "episodes": len(outcome.episodes),
    }


def _add_outcome(store: Database, columns: dict[str, Any], outcome: Outcome) -> None:
    row = columns | {name: finite(getattr(outcome, name)) for name in _FIGURES}
    evaluation_id = store.insert("evaluations", row)
    rows = []
    for number, episode in enumerate(outcome.episodes):
        success = None if episode.success is None else bool(episode.success)
        details = to_json(episode.details) if episode.details else None
        reward, length = float(episode.total_reward), int(episode.length)
        rows.append((evaluation_id, number, reward, length, success, details))
    _insert(store, "episodes", rows)


def _headline(store: Database, run_id: int) -> dict[str, Any]:
    """The columns of `runs` that sum up its evaluations."""
    source = "FROM evaluations WHERE run_id = ? AND origin = 'training' AND headline"
    [last] = store.rows(f"SELECT max(step), {', '.join(_FIGURES)} {source}", [run_id])
    [best] = store.rows(f"SELECT max(score), step {source} AND score IS NOT NULL", [run_id])
    names = ("evaluated_step", *_FIGURES, "best_score", "best_step")
    return dict(zip(names, (*last, *best), strict=True))


def _insert(store: Database, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        marks = ", ".join("?" * len(rows[0]))
        store.connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)
