"""`workbench data audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rdt.errors import InputError
from rdt.files import check_output, full_path
from workbench.cli.data import Dataset, load
from workbench.cli.options import Columns, Json
from workbench.cli.output import print_json, print_table, say
from workbench.cli.stages import showing_stages


def audit(
    dataset: Dataset,
    flags: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv", help="Write a score and a flag for each step and element."
        ),
    ] = None,
    repaired: Annotated[
        str | None,
        typer.Option(metavar="OUT", help="Write a repaired copy, in the format that OUT implies."),
    ] = None,
    findings_file: Annotated[
        Path | None,
        typer.Option(
            "--findings", metavar="FILE", help="Save the audit, for `rdt.auditing.load_findings`."
        ),
    ] = None,
    columns: Columns = None,
    worst: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many episodes and columns to list.")
    ] = 5,
    force: Annotated[
        bool, typer.Option("--force", help="Replace outputs that exist; never the dataset.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Find the corrupt states, actions and rewards in a dataset, and repair a copy.

    Needs no simulator, clean data or settings.
    """
    from rdt import auditing
    from rdt.auditing.summary import summarise, write_flags
    from rdt.datasets import save_repaired, unused_target

    flags, findings_file = (
        path and _unused(dataset, path, force) for path in (flags, findings_file)
    )
    copy = None if repaired is None else unused_target(dataset, repaired, force)
    outputs = [path.resolve() for path in (flags, findings_file, copy) if path]
    if len(set(outputs)) < len(outputs):
        raise InputError("Two outputs have the same path. Give each its own.")

    data = load(dataset, columns)
    for note in data.notes:
        say(note)
    with showing_stages() as listener:
        findings = auditing.audit(data, listener)
        if flags:
            write_flags(findings, _unused(dataset, flags, force))
        if findings_file:
            findings.save(findings_file, force)
        if copy:
            mapping = ";".join(columns or ())
            save_repaired(
                dataset, findings.repaired, copy, columns=mapping, force=force, listener=listener
            )

    summary = summarise(findings, worst)
    if as_json:
        print_json({"name": data.name, **summary, "flags": flags, "repaired": copy})
        return
    _print(data.name, summary)
    if flags:
        say(f"Wrote the flags to {flags}.")
    if copy:
        say(f"Wrote a copy with {sum(summary['cells'].values()):,} cells repaired to {copy}.")
    elif any(summary["flagged"].values()):
        say("For a repaired copy, add --repaired OUT.")


def _unused(dataset: str, path: Path, force: bool) -> Path:
    from rdt.datasets.repaired import require_elsewhere

    path = full_path(path)
    require_elsewhere(dataset, path)
    check_output(path, force)
    return path


def _print(name: str, summary: dict[str, Any]) -> None:
    def table(title: str, labels: list[str], figures: list[str], rows: list[Any]) -> None:
        if rows:
            print(f"\n{title}" if title else "")
            print_table([*labels, *figures], rows, right=figures)

    print(f"{name}: {summary['steps']:,} steps in {summary['episodes']:,} episodes")
    table(
        "",
        ["Element"],
        ["Estimated rate", "Steps flagged", "Cells at fault"],
        [
            (each, f"{rate:.1%}", f"{summary['flagged'][each]:,}", f"{summary['cells'][each]:,}")
            for each, rate in summary["rates"].items()
        ],
    )
    table(
        "Worst episodes",
        ["Episode"],
        ["Steps flagged", "States", "Actions", "Rewards"],
        [
            (each["name"], f"{each['share']:.1%}", *map("{:,}".format, each["counts"].values()))
            for each in summary["worst_episodes"]
        ],
    )
    table(
        "Worst columns",
        ["Element", "Column"],
        ["Steps at fault", "Share"],
        [
            (each["element"], each["name"], f"{each['count']:,}", f"{each['share']:.1%}")
            for each in summary["worst_columns"]
        ],
    )
