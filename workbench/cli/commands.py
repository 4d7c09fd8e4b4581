"""Every command, in the order of --help."""

from typing import Annotated

import typer

from workbench.cli import (
    audit,
    choices,
    collect,
    compare,
    data,
    db,
    evaluate,
    export,
    runs,
    slots,
    train,
    tune,
)

app = typer.Typer(
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def workbench(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Learn control policies from logged data that may be corrupt.

    With no command, opens the app. New here? Try `workbench demo`.
    """
    if version:
        from importlib import metadata

        print(metadata.version("rdt-workbench"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        tui()


@app.command()
def tui() -> None:
    """Open the app. Closing it stops no run."""
    from workbench.cli.output import require_terminal

    require_terminal("See `workbench --help` for the commands.")
    from workbench.tui import run_app

    run_app()


app.command(cls=choices.WithSettings)(train.demo)
app.command(cls=choices.WithSettings)(train.train)
app.command(cls=choices.WithSettings)(train.sweep)
app.command(cls=choices.WithSettings)(tune.tune)
app.command("eval")(evaluate.evaluate)
app.command()(compare.compare)
app.command()(compare.report)
app.command()(export.export)
app.command()(choices.settings)
app.command()(slots.slots)
app.add_typer(runs.app, name="runs")
data.app.command()(audit.audit)
data.app.command()(collect.collect)
app.add_typer(data.app, name="data")
app.add_typer(db.app, name="db")
