"""The schema's history. Add a migration and raise `database.VERSION`; never edit an old one."""

from importlib.resources import files

from sqlite_utils import Database, Migrations

migrations = Migrations("workbench")


def _apply(db: Database, version: int, name: str) -> None:
    script = files("workbench.store") / f"{version:04}_{name}.sql"
    db.executescript(script.read_text(encoding="utf-8"))
    db.execute(f"PRAGMA user_version = {version}")


@migrations()
def create_runs(db: Database) -> None:
    _apply(db, 1, "runs")


@migrations()
def create_searches(db: Database) -> None:
    _apply(db, 2, "searches")


@migrations()
def add_clusters(db: Database) -> None:
    _apply(db, 3, "clusters")
