"""The workbench's folder, and connections to the database in it."""

import json
import math
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from rdt.errors import InputError

VERSION = 3
BUSY_SECONDS = 120  # writers take turns, and a turn lasts about a millisecond

Parameters = Sequence[Any] | Mapping[str, Any]


def default_home() -> Path:
    """`$WORKBENCH_HOME`, else the user's data folder."""
    if home := os.environ.get("WORKBENCH_HOME"):
        return Path(home).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("rdt-workbench")


def finite(value: Any) -> Any:
    """`value` with None for each NaN and infinity, which JSON cannot hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return value


def to_json(value: Any) -> str:
    return json.dumps(finite(value), default=str)


class Database:
    """Opens `runs.db`, creating or migrating it first. Any thread may use it."""

    def __init__(self, home: Path | None = None) -> None:
        self.home = home.absolute() if home else default_home()
        self.path = self.home / "runs.db"
        self._local = threading.local()
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            version = self.value("PRAGMA user_version") if self.path.exists() else 0
            if version < VERSION:
                self._migrate()
        except (OSError, sqlite3.Error) as error:
            damaged = getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT")
            remedy = (
                "Restore a backup, or move it away."
                if damaged
                else "Its folder must take writes, even for reading. Mend that, or set "
                "WORKBENCH_HOME to another."
            )
            raise InputError(f"Cannot open {self.path}: {error}. {remedy}") from error
        if version > VERSION:
            raise InputError(
                f"{self.path} has format {version}, and this workbench reads up to {VERSION}. "
                "Upgrade rdt-workbench, or set WORKBENCH_HOME to another folder."
            )

    def _migrate(self) -> None:
        # Imported here because it takes a tenth of a second, which no other start should pay.
        import sqlite_utils
        from filelock import FileLock

        from workbench.store.migrations import migrations

        with FileLock(self.home / "migration.lock"):
            db = sqlite_utils.Database(self.connection, execute_plugins=False)
            db.enable_wal()
            with self._writing():
                migrations.apply(db)

    @property
    def connection(self) -> sqlite3.Connection:
        """This thread's connection."""
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = NORMAL")
            self._local.connection = connection
        return self._local.connection

    def folder(self, run_id: int) -> Path:
        """Where a run keeps its log, checkpoint and policy."""
        return self.home / "runs" / str(run_id)

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def insert(self, table: str, row: Mapping[str, Any]) -> int:
        """Add a row, inside a transaction, and return its id."""
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})"
        return self.connection.execute(sql, row).lastrowid or 0

    def revision(self) -> int:
        """A number that every write raises. Reading it takes microseconds."""
        return self.value("SELECT revision FROM clock")

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, alone among writers. An inner transaction joins the outer one.

        Any commit survives a crash. A `durable` one, with all before it, survives a power cut.
        """
        connection = self.connection
        if connection.in_transaction:
            yield connection
            return
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._writing():
            connection.execute("UPDATE clock SET revision = revision + 1")
            yield connection

    @contextmanager
    def _writing(self) -> Iterator[None]:
        # IMMEDIATE waits for the write lock. A plain BEGIN that reads first fails without waiting.
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        """Close this thread's connection. Those of other threads close when they end."""
        if hasattr(self._local, "connection"):
            self._local.connection.close()
            del self._local.connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
