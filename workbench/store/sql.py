"""The user's own SQL, which can read the database and do nothing else."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from rdt.errors import InputError
from workbench.store.database import BUSY_SECONDS, Database

MOST_ROWS = 1_000_000
LONGEST_VALUE = 10_000_000  # bytes

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_DESCRIBING = {
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
}
_HARMLESS_WITHOUT_A_VALUE = {"journal_mode", "page_count", "page_size", "user_version"}


@dataclass(frozen=True)
class Answer:
    columns: list[str]  # all different
    rows: list[tuple[Any, ...]]
    truncated: bool  # whether there were more rows than the limit


@dataclass(frozen=True)
class Relation:
    name: str
    kind: str  # "table" or "view"
    sql: str  # with the comments that explain its columns


def relations(store: Database) -> list[Relation]:
    """The public tables and views, in the schema's order."""
    rows = store.rows(
        "SELECT name, type, sql FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT LIKE '%sqlite%' ORDER BY rowid"
    )
    return [Relation(*row) for row in rows]


def query(
    store: Database,
    sql: str,
    *,
    limit: int = MOST_ROWS,
    seconds: float | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Answer:
    """Run one statement that reads, for at most `seconds`, or until `cancelled()`."""
    deadline = time.monotonic() + (seconds or float("inf"))
    uri = f"{store.path.as_uri()}?mode=ro"
    connection = sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
    with closing(connection):
        # Read-only mode alone would let ATTACH and VACUUM INTO write other files.
        connection.set_authorizer(_authorise)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
        connection.set_progress_handler(lambda: cancelled() or time.monotonic() > deadline, 50_000)
        try:
            cursor = connection.execute(sql)
            rows = cursor.fetchmany(limit + 1)
        except (sqlite3.Error, ValueError) as error:
            raise InputError(_explain(error)) from None
    if cursor.description is None:
        raise InputError("Give a query that returns rows, such as: select * from results")
    columns = _distinct([column[0] for column in cursor.description])
    return Answer(columns, rows[:limit], len(rows) > limit)


def _authorise(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        name = str(first).lower()
        allowed = name in _DESCRIBING or (name in _HARMLESS_WITHOUT_A_VALUE and second is None)
    else:
        # Older SQLites ask to update the schema table when they first meet json_each.
        allowed = action in _READING or (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _explain(error: Exception) -> str:
    match getattr(error, "sqlite_errorname", None):
        case "SQLITE_AUTH" | "SQLITE_READONLY":
            return "The database is read-only here. Use SELECT; `workbench runs` changes runs."
        case "SQLITE_INTERRUPT":
            return "The query was stopped before it ended. Narrow it, as with: where run_id = 1"
        case _:
            return f"The query failed: {str(error).rstrip('.')}. See `workbench db schema`."


def _distinct(names: list[str]) -> list[str]:
    """Number repeated names, such as the two `id`s of a join, so that JSON keeps them all."""
    seen: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in seen or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}_{number}"
        seen.append(candidate)
    return seen
