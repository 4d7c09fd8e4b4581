"""Searches over settings, and their trials. This is all that tuning needs in order to resume."""

import json
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from workbench.store.database import Database, to_json
from workbench.store.lifecycle import now
from workbench.store.summaries import Column


@dataclass(frozen=True)
class Trial:
    number: int
    settings: dict[str, Any]
    status: Literal["running", "finished", "failed"] = "running"
    runs: list[int] = field(default_factory=list)
    by_seed: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def value(self) -> float | None:
        return fmean(self.by_seed) if self.by_seed else None


@dataclass(frozen=True)
class Search:
    id: int
    study: str
    space: dict[str, Any]  # as `[tune.space]` gives it
    objective: Column | None
    trials: list[Trial]

    @property
    def sign(self) -> int:
        """-1 where less is better."""
        return -1 if self.objective == "action_error" else 1

    @property
    def ranked(self) -> list[Trial]:
        """The finished trials, best first."""
        finished = [trial for trial in self.trials if trial.status == "finished"]
        return sorted(finished, key=lambda trial: -self.sign * fmean(trial.by_seed))

    def distributions(self) -> dict[str, Any]:
        """The space, in Optuna's terms."""
        from optuna import distributions

        def distribution(axis: Any) -> Any:
            if isinstance(axis, list):
                return distributions.CategoricalDistribution(axis)
            if axis["whole"]:
                step = axis["step"] or 1
                return distributions.IntDistribution(axis["low"], axis["high"], axis["log"], step)
            return distributions.FloatDistribution(
                axis["low"], axis["high"], axis["log"], axis["step"]
            )

        return {key: distribution(axis) for key, axis in self.space.items()}


def open_search(store: Database, study: str, fingerprint: str, space: dict[str, Any]) -> int:
    """The id of the study's search with this fingerprint, which is made if it is new."""
    with store.transaction():
        store.rows(  # no RETURNING: the SQLite of many clusters is older than that
            "INSERT INTO searches (study, fingerprint, space, updated_at) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (study, fingerprint) DO UPDATE SET updated_at = excluded.updated_at",
            [study, fingerprint, to_json(space), now()],
        )
        sql = "SELECT id FROM searches WHERE study = ? AND fingerprint = ?"
        return store.value(sql, [study, fingerprint])


def save_trial(
    store: Database, search_id: int, trial: Trial, objective: Column | None = None
) -> None:
    settings, runs, by_seed = map(to_json, (trial.settings, trial.runs, trial.by_seed))
    row = [search_id, trial.number, settings, trial.status, runs, by_seed, trial.value, trial.error]
    with store.transaction() as connection:
        connection.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        if objective:
            sql = "UPDATE searches SET objective = ? WHERE id = ?"
            connection.execute(sql, [objective, search_id])


def read_search(store: Database, search_id: int) -> Search:
    sql = "SELECT study, space, objective FROM searches WHERE id = ?"
    [(study, space, objective)] = store.rows(sql, [search_id])
    rows = store.rows(
        "SELECT number, settings, status, runs, by_seed, error FROM trials "
        "WHERE search_id = ? ORDER BY number",
        [search_id],
    )
    trials = [
        Trial(number, json.loads(settings), status, json.loads(runs), json.loads(by_seed), error)
        for number, settings, status, runs, by_seed, error in rows
    ]
    return Search(search_id, study, json.loads(space), objective, trials)


def searches(store: Database, study: str | None = None) -> list[Search]:
    """Every search, or those of one study, the last to be worked on first."""
    sql = "SELECT id FROM searches WHERE study = coalesce(?, study) ORDER BY updated_at DESC"
    return [read_search(store, search_id) for (search_id,) in store.rows(sql, [study])]
