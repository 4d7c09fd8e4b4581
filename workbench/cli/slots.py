"""`workbench slots`."""

import time
from typing import Annotated

import typer

from rdt.errors import InputError
from workbench.cli.options import Json, Texts, open_store
from workbench.cli.output import print_json, print_table

LOAD_SECONDS = 0.2  # over which the CPU's load is measured


def slots(
    assignments: Annotated[
        Texts,
        typer.Argument(
            metavar="DEVICE=N",
            help="Such as cpu=4 or cuda:0=8. 0 holds runs in the queue; `default` restores.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show each device's load, or set how many runs it takes at once. The setting is kept."""
    from workbench import runner

    store = open_store()
    for assignment in assignments or ():
        device, _, count = assignment.partition("=")
        if count != "default" and not (count.isdecimal() and len(count) < 10):
            raise InputError(f"Give DEVICE=N or DEVICE=default, as in cpu=4, not {assignment!r}.")
        runner.set_slots(store, device, None if count == "default" else int(count))

    runner.device_loads(store)
    time.sleep(LOAD_SECONDS)
    loads = runner.device_loads(store)
    if as_json:
        print_json([vars(load) for load in loads])
        return
    rows = [
        [
            load.device,
            load.name,
            f"{load.slots}{' (default)' * load.default}",
            load.used,
            None if load.busy is None else f"{load.busy:.0%}",
            f"{load.memory_used / 2**30:.1f} of {load.memory_total / 2**30:.1f} GiB"
            if load.memory_used and load.memory_total
            else None,
        ]
        for load in loads
    ]
    print_table(["Device", "", "Slots", "In use", "Busy", "Memory"], rows, right=["In use", "Busy"])
