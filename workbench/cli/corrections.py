"""`workbench runs corrections`."""

from typing import Annotated, Any

import typer

from workbench.cli.options import Json, RunArgument, open_store
from workbench.cli.output import print_json, print_table, say

VALUES = ("given", "corrected", "clean")
MOST_COLUMNS = 3


def corrections(
    run: RunArgument,
    element: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this element, such as action.")
    ] = None,
    episode: Annotated[
        int | None, typer.Option(metavar="N", help="List this episode's steps.")
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(
            metavar="VERDICT", help="List these steps: changed, hit, false-alarm or miss."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what a run changed in its data: counts by episode, or values by step."""
    from workbench.runner.corrections import Change, Tally, changes, load_corrections, tallies

    store = open_store()
    record = load_corrections(store, store.run(run))
    elements = [element] if element else list(record.elements)
    if only not in (None, "changed"):  # a verdict needs the truth, which some elements may lack
        judged = [name for name, part in record.elements.items() if part.corrupt is not None]
        elements = [name for name in elements if name in judged] or elements

    by_step = episode is not None or only is not None

    def described(name: str, item: Change | Tally) -> dict[str, Any]:
        """A vector has its columns at fault named. In a table, it shows only the worst of them."""
        row = {"element": name} | vars(item)
        if isinstance(item, Tally) or not isinstance(item.given, list):
            return row
        at_fault = item.columns()
        names = [record.column_name(name, column) for column in at_fault]
        if as_json:
            return row | {"columns": names}
        shown, more = at_fault[:MOST_COLUMNS], len(at_fault) - MOST_COLUMNS
        values = {key: row[key] and [row[key][at] for at in shown] for key in VALUES}
        label = ", ".join(names[:MOST_COLUMNS]) + f" and {more} more" * (more > 0)
        return row | values | {"columns": label}

    rows = [
        described(name, item)
        for name in elements
        for item in (changes(record, name, episode, only) if by_step else tallies(record, name))
    ]
    if as_json:
        print_json(rows)
    elif rows:
        keys = [key for key in max(rows, key=len) if any(row.get(key) is not None for row in rows)]
        headers = [key.replace("_", " ").capitalize() for key in keys]
        cells = [[_shown(row.get(key)) for key in keys] for row in rows]
        print_table(headers, cells, right=set(headers) - {"Element", "Verdict", "Columns"})
    else:
        say("There are no such steps.")


def _shown(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(f"{number:6.3f}" for number in value)
    return f"{value:.3f}" if isinstance(value, float) else value
