"""The database of runs. No other package writes SQL."""

from workbench.store.database import default_home, finite
from workbench.store.filters import Filter
from workbench.store.labels import change_tags, set_name, set_notes
from workbench.store.reading import Store, Watcher
from workbench.store.records import (
    LIVE,
    RESUMABLE,
    STATUSES,
    Run,
    Series,
    Status,
    StoredEvaluation,
    StoredStudy,
)
from workbench.store.results import add_evaluation, record_events
from workbench.store.sql import Answer, Relation, query, relations

__all__ = [
    "LIVE",
    "RESUMABLE",
    "STATUSES",
    "Answer",
    "Filter",
    "Relation",
    "Run",
    "Series",
    "Status",
    "Store",
    "StoredEvaluation",
    "StoredStudy",
    "Watcher",
    "add_evaluation",
    "change_tags",
    "default_home",
    "finite",
    "query",
    "record_events",
    "relations",
    "set_name",
    "set_notes",
]
