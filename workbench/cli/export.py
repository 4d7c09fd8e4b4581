"""`workbench export`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import Force, Json, RunArgument, open_store
from workbench.cli.output import print_json, say


def export(
    run: RunArgument,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write it.")],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a run's policy, as safetensors and JSON, for `rdt.load_policy`."""
    from workbench import runner

    store = open_store()
    found = store.run(run)
    runner.export_policy(store, found, out, force)
    if found.status != "finished":
        say(f"Run {found.id} is {found.status}, so this is the policy of its last checkpoint.")
    say(f"Wrote {out}. Load it with rdt.load_policy({str(out)!r}).")
    if as_json:
        print_json({"id": found.id, "status": found.status, "folder": out.absolute()})
