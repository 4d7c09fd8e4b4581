"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import os
import sys

from rdt.errors import InputError


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with 0 when done, 1 when a run failed, 2 on bad input."""
    import sqlite3

    from rdt.files import explain
    from workbench.cli.commands import app
    from workbench.cli.output import say

    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack ± or a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="workbench")
    except InputError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {explain(error)}" if error.filename else explain(error)
    except sqlite3.DatabaseError as error:
        from workbench.store import default_home

        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise  # the others are faults of this program
        problem = (
            f"Cannot use {default_home() / 'runs.db'}: {error}. Check that its disk has room and "
            "takes writes. If it is damaged, restore a backup or move it away."
        )
    else:
        return
    say(f"Error: {problem}", style="red")
    sys.exit(2)
