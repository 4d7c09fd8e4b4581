"""`workbench compare` and `workbench report`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rdt.errors import InputError
from workbench.cli import options
from workbench.cli.options import Force, Json, RunsArgument, Texts, select_runs
from workbench.cli.output import console, print_json, print_table, say

if TYPE_CHECKING:
    from workbench.analysis.exhibits import Table
    from workbench.analysis.views import Comparison, View

STYLES = {"strong": "bold", "faint": "dim", "warning": "yellow"}

Format = StrEnum("Format", ["csv", "markdown", "latex"])
Layout = StrEnum("Layout", ["auto", "wide", "long"])
Image = StrEnum("Image", ["png", "pdf"])

Show = Annotated[
    Texts,
    typer.Option(
        metavar="NAME",
        help="A table or figure: table, averages, aggregates, settings, time, audit, runs, bars, "
        "average-bars, curves, perturbation; for Four Rooms success, splits, gap, steps, tasks; "
        "for a tuned --study trials, importance, progress, effects.",
    ),
]
Against = Annotated[
    Texts, typer.Option(metavar="SETTING", help="The score against rate, scale or any setting.")
]
Published = Annotated[
    bool | None,
    typer.Option(
        "--published/--no-published",
        help="Set the paper's scores beside ours. The paper's studies do by default.",
        show_default=False,
    ),
]
Baseline = Annotated[
    str | None,
    typer.Option(metavar="METHOD", help="The method that others are to beat; by default dt."),
]
Best = Annotated[bool, typer.Option(help="Show the best evaluation beside the final one.")]
LayoutOption = Annotated[
    Layout, typer.Option(help="wide: a column for each method. long: a row for each group.")
]


def compare(
    runs: RunsArgument = None,
    status: options.StatusFilter = None,
    algo: options.AlgoFilter = None,
    dataset: options.DatasetFilter = None,
    corrupt: options.CorruptFilter = None,
    tag: options.TagFilter = None,
    study: options.StudyFilter = None,
    where: options.WhereFilter = None,
    show: Show = None,
    against: Against = None,
    published: Published = None,
    baseline: Baseline = None,
    best: Best = True,
    layout: LayoutOption = Layout.auto,
    kind: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Print it in this format."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a .csv, .md, .tex or .json file.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compare runs, grouped over their seeds."""
    from workbench.analysis import writing

    if as_json and kind:
        raise InputError("Give either --json or --format.")
    filters = {"status": status, "algo": algo, "dataset": dataset, "corrupt": corrupt}
    filters |= {"tag": tag, "study": study, "where": where}
    views = _views(show, against)
    comparison = _compare(runs, filters, published, baseline=baseline, layout=layout, best=best)
    text_kind: Any = kind and kind.value
    if out:
        writing.write_comparison(comparison, out, views, text_kind, force)
        say(f"Wrote {out}.")
    if as_json:
        print_json(writing.as_json(comparison, views))
    elif not comparison.groups:
        say(_nothing(runs, filters))
    elif kind and not out:
        print(writing.as_text(comparison, text_kind, views), end="")
    elif not out:
        _print_comparison(comparison, views)


def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The file to write.")],
    runs: RunsArgument = None,
    status: options.StatusFilter = None,
    algo: options.AlgoFilter = None,
    dataset: options.DatasetFilter = None,
    corrupt: options.CorruptFilter = None,
    tag: options.TagFilter = None,
    study: options.StudyFilter = None,
    where: options.WhereFilter = None,
    show: Show = None,
    against: Against = None,
    published: Published = None,
    baseline: Baseline = None,
    best: Best = True,
    layout: LayoutOption = Layout.auto,
    figures: Annotated[
        list[Image] | None,
        typer.Option(
            case_sensitive=False, help="Also save each figure, in the folder FILE-figures."
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write one HTML file with tables, figures and provenance."""
    filters = {"status": status, "algo": algo, "dataset": dataset, "corrupt": corrupt}
    filters |= {"tag": tag, "study": study, "where": where}
    views = _views(show, against)
    comparison = _compare(runs, filters, published, baseline=baseline, layout=layout, best=best)
    if not comparison.groups:
        raise InputError(_nothing(runs, filters))

    from workbench.analysis.report import write_report

    kinds: list[Any] = [each.value for each in dict.fromkeys(figures or ())]
    page, *images = write_report(comparison, out, views, kinds, force)
    say(f"Wrote {page}" + (f", and {len(images)} files in {images[0].parent}." if images else "."))
    if as_json:
        print_json({"report": page.absolute(), "figures": [path.absolute() for path in images]})


def _views(show: Texts, against: Texts) -> list[View]:
    from workbench.analysis.views import View

    asked = [{"kind": kind} for text in show or () for kind in text.split(",")]
    asked += [{"kind": "against", "x": x} for text in against or () for x in text.split(",")]
    return list(map(View.parse, asked))


def _compare(
    references: Texts, filters: dict[str, Texts], published: bool | None, **choices: Any
) -> Comparison:
    from workbench.analysis.views import compare_runs

    store = options.open_store()
    studies = filters["study"] or []
    study = studies[0] if len(studies) == 1 else None
    return compare_runs(
        store, select_runs(store, references, **filters), study, published, **choices
    )


def _nothing(references: Texts, filters: dict[str, Texts]) -> str:
    if references or any(filters.values()):
        return "No run passes these filters. See `workbench runs list`."
    return "There are no runs yet. Try `workbench demo`."


def _print_comparison(comparison: Comparison, views: list[View]) -> None:
    from dataclasses import replace

    from workbench.analysis import writing
    from workbench.analysis.labels import methods

    # Folded cells are hard to read, so a narrow terminal gets a narrower table.
    room, groups = console().width, comparison.groups
    labels = max(max(len(g.dataset), len(g.corruption)) for g in groups) + 14
    figures = sum(max(len(name), 16) + 3 for name in methods(groups))
    if comparison.layout == "auto" and labels + figures > room:
        comparison = replace(comparison, layout="long")
    for place, table in enumerate(writing.tables(comparison, views)):
        if place:
            print()
        print_exhibit(table.narrowed(room))


def print_exhibit(table: Table) -> None:
    from rich.text import Text

    rows = (
        [Text(c.text, STYLES[c.emphasis]) if c.emphasis in STYLES else c.text for c in row]
        for row in table.rows
    )
    print_table(table.columns, rows, right=table.columns[table.labels :], title=table.title)
    for note in table.notes:
        console().print(note, style="dim")
