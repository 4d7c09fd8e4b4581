"""Grouping, statistics and reports: plain data out, and no torch in.

Exports load on first use, so that only a report pays for matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.analysis.aggregates import aggregate_table
    from workbench.analysis.averages import average_table
    from workbench.analysis.charts import against, bars, learning_curves, perturbation
    from workbench.analysis.exhibits import Cell, Exhibit, Figure, Panel, Series, Table, is_empty
    from workbench.analysis.grouping import group_runs
    from workbench.analysis.groups import Group
    from workbench.analysis.importance import (
        effects_figure,
        importance_figure,
        progress_figure,
        trial_table,
    )
    from workbench.analysis.labels import methods
    from workbench.analysis.report import write_report
    from workbench.analysis.scores import score_table
    from workbench.analysis.settings import settings_table, varied_settings
    from workbench.analysis.splits import (
        generalisation_gap,
        split_table,
        steps_against_optimum,
        success_by_split,
    )
    from workbench.analysis.statistics import Estimate
    from workbench.analysis.views import Comparison, View, compare_runs
    from workbench.analysis.writing import write_comparison

_EXPORTS = {
    "aggregates": ("aggregate_table",),
    "averages": ("average_table",),
    "charts": ("against", "bars", "learning_curves", "perturbation"),
    "exhibits": ("Cell", "Exhibit", "Figure", "Panel", "Series", "Table", "is_empty"),
    "grouping": ("group_runs",),
    "groups": ("Group",),
    "importance": ("effects_figure", "importance_figure", "progress_figure", "trial_table"),
    "labels": ("methods",),
    "report": ("write_report",),
    "scores": ("score_table",),
    "settings": ("settings_table", "varied_settings"),
    "splits": (
        "generalisation_gap",
        "split_table",
        "steps_against_optimum",
        "success_by_split",
    ),
    "statistics": ("Estimate",),
    "views": ("Comparison", "View", "compare_runs"),
    "writing": ("write_comparison",),
}

__all__ = [
    "Cell",
    "Comparison",
    "Estimate",
    "Exhibit",
    "Figure",
    "Group",
    "Panel",
    "Series",
    "Table",
    "View",
    "against",
    "aggregate_table",
    "average_table",
    "bars",
    "compare_runs",
    "effects_figure",
    "generalisation_gap",
    "group_runs",
    "importance_figure",
    "is_empty",
    "learning_curves",
    "methods",
    "perturbation",
    "progress_figure",
    "score_table",
    "settings_table",
    "split_table",
    "steps_against_optimum",
    "success_by_split",
    "trial_table",
    "varied_settings",
    "write_comparison",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"workbench.analysis.{module}"), name)
    raise AttributeError(f"module 'workbench.analysis' has no attribute {name!r}")
