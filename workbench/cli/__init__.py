"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import sys

from rdt.errors import InputError


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with 0 when done, 1 when a run failed, 2 on bad input."""
    import sqlite3

    from workbench.cli.commands import app
    from workbench.cli.output import say

    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack ± or a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="workbench")
    except (InputError, OSError) as error:
        say(f"Error: {error}", style="red")
        sys.exit(2)
    except sqlite3.DatabaseError as error:
        from workbench.store import default_home

        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise  # the others are faults of this program
        say(f"Error: Cannot use {default_home() / 'runs.db'}: {error}.", style="red")
        sys.exit(2)
