"""Figures of many runs at once, summed up by SQLite so that thousands take milliseconds."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from workbench.store.database import Database
from workbench.store.reading import IN_LIST

Column = Literal["score", "return_mean", "success_rate", "action_error"]

_HEADLINES = (
    "FROM runs CROSS JOIN evaluations AS e ON e.run_id = runs.id {join} "
    f"WHERE runs.id {IN_LIST} AND origin = 'training' AND headline"
)


def bests(store: Database, ids: Iterable[int], column: Column, sign: int) -> dict[int, float]:
    """Each run's greatest figure during training, or with a negative `sign` its least."""
    source = _HEADLINES.format(join="")
    sql = f"SELECT runs.id, {'max' if sign > 0 else 'min'}(e.{column}) {source} GROUP BY runs.id"
    return dict(store.rows(sql, [json.dumps(list(ids))]))


def headline_curves(store: Database, ids: Iterable[int], column: Column) -> list[tuple[int, float]]:
    """The step and figure of every evaluation that these runs made during training."""
    source = _HEADLINES.format(join="")
    sql = f"SELECT e.step, e.{column} {source} AND e.{column} IS NOT NULL"
    return store.rows(sql, [json.dumps(list(ids))])


def final_returns(store: Database, ids: Iterable[int]) -> dict[int, list[float]]:
    """The return of each episode of each run's last evaluation."""
    source = _HEADLINES.format(join="CROSS JOIN episodes ON evaluation_id = e.id")
    sql = f"SELECT runs.id, total_reward {source} AND e.step = evaluated_step"
    returns = defaultdict(list)
    for run_id, total in store.rows(f"{sql} AND total_reward NOTNULL", [json.dumps(list(ids))]):
        returns[run_id].append(total)
    return returns


def seconds_per_update(store: Database, ids: Iterable[int]) -> dict[int, float]:
    """Each run's mean over its reports, which leave evaluation out."""
    sql = (
        f"SELECT run_id, avg(1 / updates_per_second) FROM timings WHERE run_id {IN_LIST} "
        "AND updates_per_second > 0 GROUP BY run_id"
    )
    return dict(store.rows(sql, [json.dumps(list(ids))]))
