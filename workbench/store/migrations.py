"""The schema's history. Add a migration and raise `database.VERSION`; never edit an old one."""

from importlib.resources import files

from sqlite_utils import Database, Migrations

migrations = Migrations("workbench")


@migrations()
def create_runs(db: Database) -> None:
    db.executescript((files("workbench.store") / "0001_runs.sql").read_text(encoding="utf-8"))
    db.execute("PRAGMA user_version = 1")


@migrations()
def create_searches(db: Database) -> None:
    db.executescript((files("workbench.store") / "0002_searches.sql").read_text(encoding="utf-8"))
    db.execute("PRAGMA user_version = 2")
