"""Comparisons as numbers, for JSON and CSV."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from workbench.analysis.exhibits import Exhibit, Table
from workbench.analysis.groups import REPEAT, TUNED, Group
from workbench.analysis.published import published_score
from workbench.analysis.settings import differences
from workbench.wording import setting_text

Record = dict[str, Any]


def group_records(groups: Sequence[Group], published: bool = False) -> list[Record]:
    """One record for each group. `settings` holds those that differ between them."""
    differing = [key for key in differences(groups) if key not in ("algo", "corrupt")]
    return [
        _figures(group)
        | (_published(group) if published else {})
        | {
            "runs": [run.id for run in group.runs],
            "seeds": [run.seed for run in group.runs],
            "values": group.finals,
            "failed_runs": [run.id for run in group.failures],
            "names": list(dict.fromkeys(run.name for run in group.all_runs if run.name)),
            "group": group.key,
            "settings": {key: group.settings[key] for key in differing if key in group.settings},
        }
        for group in groups
    ]


def flat(record: Record) -> Record:
    """For CSV: a column for each setting, and lists as text."""
    record = record | record.get("settings", {})
    return {
        key: ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
        for key, value in record.items()
        if key != "settings"
    }


def exhibit_records(exhibit: Exhibit) -> list[Record]:
    """A table's cells as they are shown, or a figure's points as numbers."""
    if isinstance(exhibit, Table):
        return [
            {column: cell.text for column, cell in zip(exhibit.columns, row, strict=True)}
            for row in exhibit.rows
        ]
    return [
        {"panel": panel.title.replace("\n", ", "), "series": series.label, "x": x}
        | {"measure": panel.y_label}
        | asdict(point)
        for panel in exhibit.panels
        for series in panel.series
        for x, point in series.points.items()
    ]


def _figures(group: Group) -> Record:
    final, best = group.final, group.best
    low, high, over = (final.low, final.high, "seeds") if final else (None, None, None)
    if final and final.n == 1:
        over = None
        if (margin := group.episode_margin) is not None:
            low, high, over = final.value - margin, final.value + margin, "episodes"
    failed = len(group.failures)
    repeated, tuned = (len(group.left_out.get(reason, ())) for reason in (REPEAT, TUNED))
    return {
        "dataset": group.dataset,
        "corruption": group.corruption,
        "method": group.method,
        "algo": group.sample.algo,
        "corrupt": setting_text(group.settings["corrupt"]),
        "measure": group.measure.name,
        "n": len(group.runs),
        "mean": final and final.value,
        "low": low,
        "high": high,
        "interval_over": over,
        "best_mean": best and best.value,
        "best_low": best and best.low,
        "best_high": best and best.high,
        "failed": failed,
        "unfinished": len(group.all_runs) - len(group.runs) - failed - repeated - tuned,
        "repeated": repeated,
        "tuned_on": tuned,
    }


def _published(group: Group) -> Record:
    score = published_score(group)
    return {
        "published_mean": score and score.mean,
        "published_deviation": score and score.deviation,
        "published_other_data": score and score.other_data,
        "published_other_settings": score and list(score.other_settings),
        "published_doubt": score and score.doubt,
    }
