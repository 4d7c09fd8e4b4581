"""`workbench db`: the database, read-only."""

from typing import Annotated

import typer

from rdt.errors import InputError
from workbench.cli.options import Json
from workbench.cli.output import print_json, print_table, say

app = typer.Typer(help="Read the database of runs.", no_args_is_help=True)

TABLE_ROWS = 1_000


@app.command()
def path(as_json: Json = False) -> None:
    """Print where the database is."""
    from workbench.store import Store

    file = Store().path
    if as_json:
        print_json({"path": file})
    else:
        print(file)


@app.command()
def schema(as_json: Json = False) -> None:
    """Print the tables and views, with comments on their columns."""
    from workbench.store import Store, relations

    found = relations(Store())
    if as_json:
        print_json([vars(relation) for relation in found])
    else:
        print("\n\n".join(f"{relation.sql};" for relation in found))


@app.command()
def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One statement that reads.")],
    as_json: Json = False,
) -> None:
    """Run a query. It cannot change the database or any other file."""
    from workbench import store
    from workbench.store.sql import MOST_ROWS

    answer = store.query(store.Store(), sql, limit=MOST_ROWS if as_json else TABLE_ROWS)
    rows = [
        [cell.hex() if isinstance(cell, bytes) else cell for cell in row] for row in answer.rows
    ]
    if not as_json:
        print_table(answer.columns, rows)
        if answer.truncated:
            say(f"These are the first {TABLE_ROWS:,} rows. Add --json for all of them.")
    elif answer.truncated:
        raise InputError(
            f"The query returns over {MOST_ROWS:,} rows. Narrow it, or open the file that "
            "`workbench db path` names with sqlite3 or pandas."
        )
    else:
        print_json([dict(zip(answer.columns, row, strict=True)) for row in rows])
