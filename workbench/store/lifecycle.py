"""Writing runs: adding them, moving them between states, deleting them."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from workbench.store.database import Database, to_json
from workbench.store.reading import IN_LIST
from workbench.store.records import Status

AT_ONCE = 2  # as `stopping`: without a checkpoint
_IDLE = {"pid": None, "stopping": 0, "stage": None, "stage_done": None, "stage_total": None}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def update_run(store: Database, run_id: int, **columns: Any) -> None:
    """Set columns, dicts and lists as JSON, and let watchers know that the run changed."""
    assignments = "".join(f"{column} = ?, " for column in columns)
    values = [to_json(item) if isinstance(item, dict | list) else item for item in columns.values()]
    with store.transaction() as connection:
        connection.execute(
            f"UPDATE runs SET {assignments} revision = (SELECT revision FROM clock) WHERE id = ?",
            [*values, run_id],
        )


def add_run(
    store: Database,
    *,
    spec: dict[str, Any],
    choices: Mapping[str, Any],
    dataset: str,
    dataset_hash: str,
    identity: str,
    group_id: str,
    **columns: Any,
) -> int:
    """Queue a run, and return its id. `columns` are any others of the `runs` table."""
    row = {key: spec[key] for key in ("algo", "preset", "seed", "steps")} | {
        "dataset": dataset,
        "corruption": "+".join(spec["corrupt"]) or "none",
        "created_at": now(),
        "identity": identity,
        "group_id": group_id,
        "dataset_hash": dataset_hash,
        "choices": to_json(choices),
        "spec": to_json(spec),
    }
    with store.transaction():
        run_id = store.insert("runs", row)
        update_run(store, run_id, **columns)
    return run_id


def mark_running(
    store: Database, run_id: int, pid: int, device: str, node: str | None = None
) -> None:
    with store.transaction():
        [(attempts, began)] = store.rows(
            "SELECT attempts, started_at FROM runs WHERE id = ?", [run_id]
        )
        update_run(
            store,
            run_id,
            status="running",
            pid=pid,
            device=device,
            node=node,
            stage="starting",
            attempts=attempts + 1,
            started_at=began or now(),
        )


def mark_ended(store: Database, run_id: int, status: Status, error: str | None = None) -> None:
    update_run(store, run_id, status=status, error=error, ended_at=now(), **_IDLE)


def mark_queued(store: Database, run_id: int, **columns: Any) -> None:
    update_run(store, run_id, status="queued", error=None, ended_at=None, **_IDLE, **columns)


def is_stopping(store: Database, run_id: int) -> bool:
    return bool(store.value("SELECT stopping FROM runs WHERE id = ?", [run_id]))


def delete_runs(store: Database, ids: Iterable[int]) -> None:
    with store.transaction() as connection:
        connection.execute(f"DELETE FROM runs WHERE id {IN_LIST}", [json.dumps(list(ids))])


def add_to_study(
    store: Database, name: str, metadata: Mapping[str, Any], members: Iterable[tuple[int, str]]
) -> None:
    """Add runs, each with its block's label, to those that the study already has."""
    with store.transaction() as connection:
        connection.execute(
            "INSERT INTO studies VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET metadata = excluded.metadata "
            "WHERE excluded.metadata != '{}'",  # a run that joins by hand leaves the title be
            [name, to_json(metadata)],
        )
        for run_id, label in members:
            sql = "INSERT OR IGNORE INTO study_runs VALUES (?, ?, ?)"
            if connection.execute(sql, [run_id, name, label]).rowcount:
                update_run(store, run_id)


def save_slots(store: Database, device: str, slots: int | None) -> None:
    """None goes back to the default."""
    with store.transaction() as connection:
        connection.execute("DELETE FROM slots WHERE device = ?", [device])
        if slots is not None:
            connection.execute("INSERT INTO slots VALUES (?, ?)", [device, slots])
