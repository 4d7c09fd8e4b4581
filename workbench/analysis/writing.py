"""A comparison as text: CSV, Markdown, LaTeX or JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from rdt.errors import InputError
from rdt.files import check_output, replacing
from workbench.analysis import formats
from workbench.analysis.aggregates import aggregates
from workbench.analysis.exhibits import Exhibit, Figure, Table, is_empty, tabulate
from workbench.analysis.labels import methods
from workbench.analysis.records import exhibit_records, flat, group_records
from workbench.analysis.settings import differences
from workbench.analysis.views import Comparison, View, followed_by
from workbench.store import finite

Format = Literal["csv", "markdown", "latex", "json"]
SUFFIXES: dict[str, Format] = {".csv": "csv", ".md": "markdown", ".tex": "latex", ".json": "json"}
MOST_RIVALS = 20  # with more methods than this, they are aggregated only on request
SUMMARIES = ("averages", "time")  # of a study's views, those that suit a terminal


def tables(comparison: Comparison, views: Sequence[View] = ()) -> list[Table]:
    """`views` as tables, or without any, the usual ones."""
    exhibits = asked(comparison, views) if views else _usual(comparison)
    return [tabulate(each) if isinstance(each, Figure) else each for each in exhibits]


def worth_aggregating(comparison: Comparison) -> bool:
    finished = [group for group in comparison.groups if group.runs]
    return len(finished) > 1 and len(methods(finished)) <= MOST_RIVALS


def _usual(comparison: Comparison) -> list[Exhibit]:
    aggregated = ["aggregates"] if comparison.baseline or worth_aggregating(comparison) else []
    kinds = ["table", "success", *aggregated, "settings"]
    if comparison.search:
        kinds = ["trials"]
    own = [view for view in comparison.outline.views if view.kind in SUMMARIES]
    exhibits = list(map(comparison.exhibit, followed_by(own, map(View, kinds))))
    if comparison.search:
        exhibits += map(comparison.beyond_trials().exhibit, map(View, ["table", "success"]))
    return [exhibit for exhibit in exhibits if not is_empty(exhibit)]


def asked(comparison: Comparison, views: Sequence[View]) -> list[Exhibit]:
    exhibits = list(map(comparison.exhibit, views))
    for view, exhibit in zip(views, exhibits, strict=True):
        if is_empty(exhibit):
            raise InputError(
                f"These runs have nothing to show for {view.x or view.kind}. "
                "docs/compare.md says what each table and figure needs."
            )
    return exhibits


def as_json(comparison: Comparison, views: Sequence[View] = ()) -> dict[str, Any]:
    groups, baseline = comparison.groups, comparison.baseline
    wanted = baseline or len(methods(groups)) <= MOST_RIVALS or View("aggregates") in views
    return {
        "groups": group_records(groups, comparison.published),
        "aggregates": list(map(asdict, aggregates(groups, baseline))) if wanted else None,
        "differences": {key: list(values) for key, values in differences(groups).items()},
        "shown": [
            {"title": exhibit.title, "rows": exhibit_records(exhibit)}
            for exhibit in asked(comparison, views)
        ],
    }


def as_text(comparison: Comparison, kind: Format, views: Sequence[View] = ()) -> str:
    if kind == "json":
        return json.dumps(finite(as_json(comparison, views)), indent=2) + "\n"
    if kind != "csv":
        convert = formats.to_latex if kind == "latex" else formats.to_markdown
        return "\n".join(map(convert, tables(comparison, views)))
    if len(views) > 1:
        raise InputError("A CSV file holds one table. Give one --show or --against.")
    if not views or views[0].kind == "table":
        return formats.to_csv(
            list(map(flat, group_records(comparison.groups, comparison.published)))
        )
    return formats.to_csv(exhibit_records(asked(comparison, views)[0]))


def write_comparison(
    comparison: Comparison,
    path: Path,
    views: Sequence[View] = (),
    kind: Format | None = None,
    force: bool = False,
) -> None:
    """Unless `kind` is given, the extension picks the format."""
    kind = kind or SUFFIXES.get(path.suffix.lower())
    if kind is None:
        raise InputError(
            f"Cannot tell the format of {path.name}. End it in {', '.join(SUFFIXES)}; "
            "`workbench report` writes HTML."
        )
    check_output(path, force)
    save(path, as_text(comparison, kind, views).encode())


def save(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
