"""`workbench data collect`: log the oracle of Four Rooms, or a run's policy, as a dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rdt.errors import InputError
from workbench.cli.data import Out, report_written
from workbench.cli.options import Force, Json, complete_run, open_store
from workbench.cli.stages import showing_stages

if TYPE_CHECKING:
    from rdt.collection import Order
    from rdt.datasets import Trajectories

ORACLE = "four-rooms"


def collect(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help=f"`{ORACLE}` for its shortest paths, or a finished run's id or name.",
            autocompletion=complete_run,
        ),
    ],
    out: Out,
    episodes: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Episodes in all. Four Rooms takes its tasks in turn.",
            show_default="one on each task, or 100",
        ),
    ] = None,
    epsilon: Annotated[
        float, typer.Option(metavar="E", help="The chance that an action is uniformly random.")
    ] = 0.0,
    tasks: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A JSON list of Four Rooms tasks.",
            show_default="40 drawn by the seed, or the run's",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds all that is random.")] = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make a dataset by acting in a simulator."""
    from rdt.collection import Order, collect_oracle
    from rdt.datasets import destination, save_dataset

    order = Order(episodes, epsilon, tasks, seed)
    target = destination(out, force)
    data = collect_oracle(order) if source == ORACLE else _from_run(source, order, out, force)
    path = save_dataset(data, target, force=force)
    report_written(data, path, as_json, return_mean=float(data.returns.mean()))


def _from_run(reference: str, order: Order, out: str, force: bool) -> Trajectories:
    from rdt.collection import collect_policy
    from rdt.datasets import unused_target
    from workbench.runner.reevaluation import Request, check_request, reopen

    store = open_store()
    try:
        run = store.run(reference)
    except InputError as error:
        raise InputError(f"SOURCE is {ORACLE}, or a run. {error}") from None
    spec = check_request(run, Request())
    unused_target(spec.dataset, out, force)
    with showing_stages() as listener:
        policy, prepared = reopen(store, run, spec, listener)
        if prepared.task is None:
            raise InputError(
                f"Run {run.id} has no simulator here to act in. Install its environment, or "
                "train it with --env."
            )
        return collect_policy(policy, prepared.task, prepared.clean, order, listener)
