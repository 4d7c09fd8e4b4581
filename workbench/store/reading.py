"""Reading runs and their results."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import fields

from rdt.errors import InputError, unknown
from rdt.events import Episode
from workbench.store.database import Database, Parameters
from workbench.store.records import Origin, Run, Series, Status, StoredEvaluation, StoredStudy

_JOINED = {
    "_tags": "(SELECT json_group_array(tag) FROM tags WHERE run_id = id)",
    "_studies": "(SELECT json_group_array(DISTINCT study) FROM study_runs WHERE run_id = id)",
}
_RUN_COLUMNS = ", ".join(_JOINED.get(field.name, field.name.lstrip("_")) for field in fields(Run))

# One parameter holds a whole list, so no list meets SQLite's limit on parameters.
IN_LIST = "IN (SELECT value FROM json_each(?))"


class Store(Database):
    """The database, with its readers. The writers are functions that take a store."""

    def _runs(self, where: str, parameters: Parameters = ()) -> list[Run]:
        rows = self.rows(f"SELECT {_RUN_COLUMNS} FROM runs WHERE {where}", parameters)
        # Sorted here, since ORDER BY id would tempt SQLite to scan the table and skip its indexes.
        return [Run(*row) for row in sorted(rows)]

    def runs(self, ids: Iterable[int] | None = None) -> list[Run]:
        """All runs, or those of `ids` that exist, oldest first."""
        if ids is None:
            return self._runs("1")
        return self._runs(f"id {IN_LIST}", [json.dumps(list(ids))])

    def runs_with_status(self, *statuses: Status) -> list[Run]:
        return self._runs(f"status {IN_LIST}", [json.dumps(statuses)])

    def runs_with_identity(self, identities: Iterable[str]) -> list[Run]:
        return self._runs(f"identity {IN_LIST}", [json.dumps(list(identities))])

    def runs_changed_since(self, revision: int) -> list[Run]:
        return self._runs("revision > ?", [revision])

    def ids(self, status: Status | None = None) -> list[int]:
        where, parameters = ("status = ?", [status]) if status else ("1", [])
        return sorted(row[0] for row in self.rows(f"SELECT id FROM runs WHERE {where}", parameters))

    def awaited_queues(self) -> list[str | None]:
        """The address of each cluster that a run is queued for, and None for this machine."""
        sql = "SELECT DISTINCT cluster FROM runs WHERE status = 'queued'"
        return [cluster for (cluster,) in self.rows(sql)]

    def run(self, reference: int | str) -> Run:
        """The one run that `reference` means."""
        runs = self.find([reference])
        if len(runs) > 1:
            ids = ", ".join(str(run.id) for run in runs[:10])
            raise InputError(f"{reference!r} means {len(runs)} runs ({ids}). Give one id.")
        return runs[0]

    def find(self, references: Iterable[int | str]) -> list[Run]:
        """The runs meant by ids, names, ranges such as "3-7", and "last", in the order given."""
        found: dict[int, Run] = {}
        for reference in map(str, references):
            if re.fullmatch(r"[0-9]{1,18}", reference):
                runs = self._runs("id = ?", [int(reference)])
            elif span := re.fullmatch(r"([0-9]{1,18})-([0-9]{1,18})", reference):
                runs = self._runs("id BETWEEN ? AND ?", [int(end) for end in span.groups()])
            elif reference == "last":
                runs = self._runs("id = (SELECT max(id) FROM runs)")
            else:
                runs = []
            if not runs and reference and reference.isprintable():
                runs = self._runs("name = ?", [reference])
            if not runs:
                raise InputError(f"There is no run {reference!r}. See `workbench runs list`.")
            found |= {run.id: run for run in runs}
        return list(found.values())

    def metric_names(self, run_id: int) -> list[str]:
        sql = "SELECT DISTINCT name FROM metrics WHERE run_id = ? ORDER BY name"
        return [name for (name,) in self.rows(sql, [run_id])]

    def metric(self, run_id: int, name: str, after: int = -1) -> Series:
        """A metric past step `after`. A run rewrites its tail when its `attempts` rises."""
        sql = "SELECT step, value FROM metrics WHERE run_id = ? AND name = ? AND step > ?"
        return _series(self.rows(f"{sql} ORDER BY step", [run_id, name, after]))

    def metrics(self, run_id: int, after: int = -1) -> dict[str, Series]:
        return {name: self.metric(run_id, name, after) for name in self.metric_names(run_id)}

    def timings(self, run_id: int) -> dict[str, Series]:
        """The series "seconds" and "updates_per_second"."""
        return self._columns("timings", ("seconds", "updates_per_second"), "run_id = ?", [run_id])

    def corrections(self, run_id: int) -> dict[str, dict[str, Series]]:
        """By element, the series "count", "precision", "recall" and "error_left"."""
        names = ("count", "precision", "recall", "error_left")
        where = "run_id = ? AND element = ?"
        elements = self.rows("SELECT DISTINCT element FROM corrections WHERE run_id = ?", [run_id])
        return {
            element: self._columns("corrections", names, where, [run_id, element])
            for (element,) in elements
        }

    def _columns(
        self, table: str, names: tuple[str, ...], where: str, parameters: Parameters
    ) -> dict[str, Series]:
        sql = f"SELECT step, {', '.join(names)} FROM {table} WHERE {where} ORDER BY step"
        rows = self.rows(sql, parameters)
        return {
            name: _series([(row[0], row[column]) for row in rows])
            for column, name in enumerate(names, 1)
        }

    def evaluations(
        self, run_ids: Iterable[int], origin: Origin = "training", *, latest: bool = False
    ) -> list[StoredEvaluation]:
        """By run, step and split. `latest` keeps those of each run's last evaluated step."""
        columns = ", ".join(f"e.{name}" for name in StoredEvaluation._fields)
        at_step = "AND e.step = runs.evaluated_step" if latest else ""
        rows = self.rows(
            f"SELECT {columns} FROM runs CROSS JOIN evaluations AS e ON run_id = runs.id "
            f"WHERE runs.id {IN_LIST} AND origin = ? {at_step} ORDER BY runs.id, e.step, e.id",
            [json.dumps(list(run_ids)), origin],
        )
        return list(map(StoredEvaluation._make, rows))

    def episodes(self, evaluation_id: int) -> list[Episode]:
        rows = self.rows(
            "SELECT total_reward, length, success, details FROM episodes "
            "WHERE evaluation_id = ? ORDER BY episode",
            [evaluation_id],
        )
        return [
            Episode(
                math.nan if reward is None else reward,
                length,
                None if success is None else bool(success),
                json.loads(details or "{}"),
            )
            for reward, length, success, details in rows
        ]

    def study_names(self) -> list[str]:
        """The studies that have runs."""
        sql = "SELECT DISTINCT study FROM study_runs ORDER BY study"
        return [name for (name,) in self.rows(sql)]

    def study(self, name: str) -> StoredStudy:
        if name not in (names := self.study_names()):
            if not names:
                raise InputError(f"No study has been run here. Try `workbench sweep {name}`.")
            raise unknown("study", name, names)
        metadata = self.value("SELECT metadata FROM studies WHERE name = ?", [name])
        sql = "SELECT run_id, label FROM study_runs WHERE study = ? ORDER BY run_id, label"
        return StoredStudy(name, json.loads(metadata), self.rows(sql, [name]))

    def slots(self) -> dict[str, int]:
        """The slots that the user has set, by device."""
        return dict(self.rows("SELECT device, slots FROM slots"))


def _series(rows: list[tuple[int, float | None]]) -> Series:
    return Series(
        [step for step, _ in rows], [math.nan if value is None else value for _, value in rows]
    )


class Watcher:
    """Every run, kept current at the cost of reading only those that changed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.runs: dict[int, Run] = {}  # oldest first
        self.revision = -1

    def refresh(self) -> set[int]:
        """The ids of the runs that were added, changed or deleted since the last call."""
        revision = self.store.revision()
        if revision == self.revision:
            return set()
        changed = {run.id: run for run in self.store.runs_changed_since(self.revision)}
        runs = self.runs | changed  # a new dict, so that another thread may be reading the old one
        deleted: set[int] = set()
        if self.store.value("SELECT count(*) FROM runs") != len(runs):
            deleted = runs.keys() - set(self.store.ids())
            runs = {run_id: run for run_id, run in runs.items() if run_id not in deleted}
        self.runs, self.revision = runs, revision
        return changed.keys() | deleted
