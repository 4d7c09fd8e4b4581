"""The options that send runs to Ray."""

from typing import Annotated

import typer

Ray = Annotated[
    str | None,
    typer.Option(
        "--ray",
        metavar="ADDRESS",
        help="Run on Ray: HOST:PORT, `auto`, or `local` for a private instance. `none` is this "
        "machine's queue.",
    ),
]
GpuShare = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="With --ray, what a run takes of a GPU; by default 0.25."),
]
