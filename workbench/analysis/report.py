"""The report: one HTML file that holds its own figures, and needs no script or network."""

import base64
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import Literal

import jinja2

from rdt.errors import InputError
from rdt.files import check_output
from workbench.analysis import drawing, provenance
from workbench.analysis.exhibits import Exhibit, Figure, is_empty
from workbench.analysis.groups import by_key, distinct
from workbench.analysis.labels import methods
from workbench.analysis.settings import varied_settings
from workbench.analysis.views import SEARCH_VIEWS, Comparison, View, followed_by
from workbench.analysis.writing import asked, save, worth_aggregating

ImageFormat = Literal["png", "pdf"]

PANELS_A_PAGE = 12
MOST_PANELS = 48  # of one figure
MOST_SERIES = 20
MOST_SWEEPS = 6  # settings that are drawn against, unasked


def write_report(
    comparison: Comparison,
    path: Path,
    views: Sequence[View] = (),
    images: Sequence[ImageFormat] = (),
    force: bool = False,
) -> list[Path]:
    """Write the report, with `views` first. Returns its path, and those of any `images`."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file. Name it {path.stem or 'report'}.html.")
    check_output(path, force)
    exhibits = [_within_limits(each) for each in report_exhibits(comparison, views)]
    pages = [_pages(each) if isinstance(each, Figure) else [] for each in exhibits]

    folder = path.with_name(f"{path.stem}-figures")
    extras = {
        folder / f"{number:02}-{_slug(page.title)}.{kind}": (page, kind)
        for number, page in enumerate((page for own in pages for page in own), 1)
        for kind in images
    }
    for extra in extras if folder.exists() else ():
        check_output(extra, force)

    look = drawing.styles(methods(comparison.groups))
    drawn = {id(page): drawing.draw(page, "png", look) for own in pages for page in own}
    encoded = [[base64.b64encode(drawn[id(page)]).decode() for page in own] for own in pages]
    save(path, _page(comparison, list(zip(exhibits, encoded, strict=True))).encode())
    for extra, (page, kind) in extras.items():
        folder.mkdir(exist_ok=True)
        save(extra, drawn[id(page)] if kind == "png" else drawing.draw(page, kind, look))
    return [path, *extras]


def report_exhibits(comparison: Comparison, views: Sequence[View] = ()) -> list[Exhibit]:
    """Those asked for, the study's own, and then whatever else these runs have to show."""
    exhibits = asked(comparison, views)
    own = followed_by(views, comparison.outline.views)
    usual = SEARCH_VIEWS if comparison.search else _usual(comparison)
    exhibits += map(comparison.exhibit, followed_by(own, usual)[len(views) :])
    if comparison.search:
        # The trials have spoken for their hundreds of groups. Any others confirm the winner.
        rest = comparison.beyond_trials()
        exhibits += map(rest.exhibit, _usual(rest))
    return [exhibit for exhibit in exhibits if not is_empty(exhibit)]


def _usual(comparison: Comparison) -> list[View]:
    groups = comparison.groups
    blocks = by_key(groups, lambda group: (group.sample.family, group.corruption, group.method))
    by_split = any(group.sample.family == "four-rooms" for group in groups)
    wanted = {
        "table": True,
        "success": True,
        "averages": not by_split and any(len(alike) > 1 for alike in blocks.values()),
        "aggregates": bool(comparison.baseline) or worth_aggregating(comparison),
        "bars": len(groups) > 1 and not by_split,
        "splits": True,
        "gap": True,
        "steps": True,
        "tasks": True,
        "curves": True,
        "perturbation": True,
        "audit": True,
    }
    chosen = set().union(*(group.chosen for group in groups))
    sweeps = [View("against", key) for key in varied_settings(groups) if key in chosen]
    sweeps = [view for view in sweeps if _has_lines(comparison.exhibit(view))][:MOST_SWEEPS]
    if any(view.kind == "against" for view in comparison.outline.views):
        sweeps = []
    return [*(View(kind) for kind in wanted if wanted[kind]), *sweeps, View("settings")]


def _has_lines(figure: Exhibit) -> bool:
    """Whether some setting was varied by itself, over at least three numbers."""
    return (
        isinstance(figure, Figure)
        and figure.kind == "lines"
        and any(len(series.points) > 2 for panel in figure.panels for series in panel.series)
    )


def _within_limits(exhibit: Exhibit) -> Exhibit:
    if not isinstance(exhibit, Figure):
        return exhibit
    labels = set(drawing.series_labels(exhibit)[:MOST_SERIES])
    panels = [
        replace(panel, series=series)
        for panel in exhibit.panels
        if (series := [each for each in panel.series if each.label in labels])
    ][:MOST_PANELS]
    shown, total = (sum(len(panel.series) for panel in some) for some in (panels, exhibit.panels))
    cut = [f"Only {shown} of {total} series are drawn. Filter the runs to see the others."]
    return replace(exhibit, panels=panels, notes=[*exhibit.notes, *(cut if shown < total else [])])


def _pages(figure: Figure) -> list[Figure]:
    starts = range(0, len(figure.panels), PANELS_A_PAGE)
    return [replace(figure, panels=figure.panels[at : at + PANELS_A_PAGE]) for at in starts]


def _slug(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title.lower())[:60].strip("-") or "figure"


def _page(comparison: Comparison, sections: list[tuple[Exhibit, list[str]]]) -> str:
    groups, outline = distinct(comparison.groups), comparison.outline
    counted, total = sum(len(g.runs) for g in groups), sum(len(g.all_runs) for g in groups)
    summary = [
        *([f"Study {comparison.study}"] if comparison.study else []),
        f"{counted:,} of {total:,} runs counted",
        f"{len(groups):,} group{'s' * (len(groups) != 1)}",
        f"RDT Workbench {metadata.version('rdt-workbench')}",
        f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    ]
    sources = (
        provenance.dataset_table,
        provenance.platform_table,
        provenance.run_table,
        provenance.recipe_table,
    )
    text = (files("workbench.analysis") / "report.html.jinja").read_text(encoding="utf-8")
    return (
        jinja2.Environment(autoescape=True)
        .from_string(text)
        .render(
            title=outline.title or comparison.study or "Comparison of runs",
            description=outline.description,
            summary=" · ".join(summary),
            sections=sections,
            provenance=[table(groups) for table in sources],
        )
    )
