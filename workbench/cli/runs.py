"""`workbench runs`: look at runs, and stop, resume, delete or describe them."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from rdt.errors import InputError, unknown
from workbench.cli import options
from workbench.cli.corrections import corrections
from workbench.cli.destinations import GpuShare, Ray
from workbench.cli.following import exit_unless_finished, follow, noting_interrupts, print_result
from workbench.cli.options import Json, RunArgument, RunsArgument, Texts, open_store, select_runs
from workbench.cli.output import print_json, print_table, say
from workbench.cli.run_views import SUMMARY_KEYS, details, print_run, print_runs, summary
from workbench.wording import counted

if TYPE_CHECKING:
    from workbench.store import Run, Store

app = typer.Typer(help="List, watch, stop, resume, delete and label runs.", no_args_is_help=True)

PATIENCE = 15  # seconds

All = Annotated[bool, typer.Option("--all", help="Every run.")]


@app.command("list")
def list_runs(
    runs: RunsArgument = None,
    status: options.StatusFilter = None,
    algo: options.AlgoFilter = None,
    dataset: options.DatasetFilter = None,
    corrupt: options.CorruptFilter = None,
    tag: options.TagFilter = None,
    study: options.StudyFilter = None,
    where: options.WhereFilter = None,
    search: Annotated[
        str, typer.Option(metavar="TEXT", help="As typed in the app's filter box.")
    ] = "",
    sort: Annotated[
        str, typer.Option(metavar="KEY", help="Any key of the JSON; -KEY for falling order.")
    ] = "id",
    as_json: Json = False,
) -> None:
    """List runs, oldest first."""
    from workbench.store import Filter

    store = open_store()
    filters = {"algo": algo, "dataset": dataset, "corrupt": corrupt, "where": where}
    found = select_runs(store, runs, status=status, tag=tag, study=study, **filters)
    found = _sorted(Filter.parse(search).apply(found), sort)
    if as_json:
        print_json(list(map(summary, found)))
    elif found:
        print_runs(found)
    else:
        say("No run matches." if store.ids() else "No runs yet. Try `workbench demo`.")


def _sorted(runs: list[Run], order: str) -> list[Run]:
    """Runs that lack the value come last, in either direction."""
    if (key := order.removeprefix("-")) not in SUMMARY_KEYS:
        raise unknown("key", key, SUMMARY_KEYS)
    known = [run for run in runs if getattr(run, key) is not None]
    known.sort(key=lambda run: getattr(run, key), reverse=key != order)
    return known + [run for run in runs if getattr(run, key) is None]


@app.command()
def show(run: RunArgument, as_json: Json = False) -> None:
    """Show a run: its state, results, corrections and settings."""
    store = open_store()
    if as_json:
        print_json(details(store, store.run(run)))
    else:
        print_run(store, store.run(run), in_full=True)


@app.command()
def metrics(run: RunArgument, as_json: Json = False) -> None:
    """Print what a run reported at each step: the numbers behind its charts."""
    store = open_store()
    run_id = store.run(run).id
    series = store.metrics(run_id) | store.timings(run_id)
    for element, figures in store.corrections(run_id).items():
        series |= {f"{element}_{name}": values for name, values in figures.items()}
    by_step = {name: dict(zip(*one, strict=True)) for name, one in series.items()}
    rows = [
        {"step": step} | {name: values.get(step) for name, values in by_step.items()}
        for step in series["seconds"].steps
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(["step", *series], [[*row.values()] for row in rows], right=["step", *series])


app.command()(corrections)


@app.command()
def logs(
    run: RunArgument,
    following: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print a run's log."""
    from workbench import runner

    store = open_store()
    run_id = store.run(run).id
    if as_json:
        runner.wait(store, [run_id] if following else [])
        print_json({"id": run_id, "log": runner.read_log(store, run_id)[0]})
        return
    position, live = 0, True
    while live:
        live = following and any(each.live for each in store.runs([run_id]))
        text, position = runner.read_log(store, run_id, position)
        print(text, end="", flush=True)
        if live:
            time.sleep(0.2)
            runner.tend(store)


@app.command()
def wait(
    runs: RunsArgument = None,
    tag: options.TagFilter = None,
    study: options.StudyFilter = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="Give up after this long.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Wait for runs to end; by default, for all that are live. Ctrl-C stops none of them."""
    store = open_store()
    found = select_runs(store, runs, tag=tag, study=study)
    ids = [run.id for run in found if runs or tag or study or run.live]
    ended = follow(store, ids, timeout=timeout)
    print_result(store, ended, as_json, single=len(runs or ()) == len(ids) == 1)
    exit_unless_finished(ended, ids)


def _chosen(store: Store, runs: Texts, everything: bool, **filters: Texts) -> list[int]:
    if not (runs or everything or any(filters.values())):
        raise InputError("Say which runs: by id or name, with a filter, or --all.")
    return [run.id for run in select_runs(store, runs, **filters)]


@app.command()
def stop(
    runs: RunsArgument = None,
    everything: All = False,
    status: options.StatusFilter = None,
    tag: options.TagFilter = None,
    study: options.StudyFilter = None,
    force: Annotated[
        bool, typer.Option("--force", help="Kill them, losing the work since the last checkpoint.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Stop runs, each at a new checkpoint. Returns when they have stopped."""
    from workbench import runner

    store = open_store()
    ids = _chosen(store, runs, everything, status=status, tag=tag, study=study)
    stopping = runner.stop(store, ids, force=force)
    if any(run.live for run in runner.wait(store, stopping, timeout=PATIENCE)):
        say("Still busy, perhaps evaluating. Ctrl-C leaves them to stop; --force kills them.")
    stopped = runner.wait(store, stopping)
    say(f"Stopped {counted(len(stopped))}." if stopped else "None of them is queued or running.")
    shown = store.runs(ids) if runs else stopped
    print_result(store, shown, as_json, single=len(runs or ()) == len(ids) == 1)


@app.command()
def resume(
    runs: RunsArgument = None,
    everything: All = False,
    status: options.StatusFilter = None,
    tag: options.TagFilter = None,
    study: options.StudyFilter = None,
    waiting: Annotated[
        bool, typer.Option("--wait/--detach", help="Wait for them to end, or return at once.")
    ] = False,
    ray: Ray = None,
    gpu_share: GpuShare = None,
    as_json: Json = False,
) -> None:
    """Queue stopped, lost and failed runs, to go on from their last checkpoints.

    Each goes back to its own queue or cluster, unless `--ray` names another.
    """
    from workbench import runner

    store = open_store()
    ids = _chosen(store, runs, everything, status=status, tag=tag, study=study)
    with noting_interrupts() as interrupts:
        queued = runner.resume(store, ids, runner.Destination.parse(ray, gpu_share))
        say(f"Queued {counted(len(queued))}." if queued else "None is stopped, lost or failed.")
        ids = ids if runs else queued
        shown = follow(store, ids, interrupts, own=queued) if waiting else store.runs(ids)
    print_result(store, shown, as_json, single=len(runs or ()) == len(ids) == 1)
    if waiting:
        exit_unless_finished(shown, ids, interrupts)


@app.command()
def delete(
    runs: RunsArgument = None,
    everything: All = False,
    status: options.StatusFilter = None,
    tag: options.TagFilter = None,
    study: options.StudyFilter = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Delete runs for good, with their results, logs, checkpoints and policies."""
    from workbench import runner

    store = open_store()
    ids = _chosen(store, runs, everything, status=status, tag=tag, study=study)
    if ids and not yes:
        live = sum(run.live for run in store.runs(ids))
        what = counted(len(ids)) + (f", {live} of them live," if live else "")
        if not sys.stdin.isatty():
            raise InputError(f"This would delete {what} for good. Add --yes to confirm.")
        typer.confirm(f"Delete {what} for good?", abort=True, err=True)
    runner.delete(store, ids)
    say(f"Deleted {counted(len(ids))}.")
    if as_json:
        print_json({"deleted": ids})


@app.command()
def edit(
    runs: RunsArgument = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The new name; empty for none.")
    ] = None,
    tag: Annotated[Texts, typer.Option(metavar="TAG", help="Add a tag. May be repeated.")] = None,
    untag: Annotated[Texts, typer.Option(metavar="TAG", help="Remove a tag.")] = None,
    notes: Annotated[str | None, typer.Option(metavar="TEXT", help="Replace the notes.")] = None,
    as_json: Json = False,
) -> None:
    """Name runs, tag them, or write notes on them."""
    from workbench.store import change_tags, set_name, set_notes

    if not runs or (name, tag or None, untag or None, notes) == (None, None, None, None):
        raise InputError("Give a run and a change, as in: workbench runs edit 3 --name baseline")
    store = open_store()
    ids = [run.id for run in store.find(runs)]
    with store.transaction():
        change_tags(store, ids, add=tag or (), remove=untag or ())
        for run_id in ids:
            if name is not None:
                set_name(store, run_id, name)
            if notes is not None:
                set_notes(store, run_id, notes)
    print_result(store, store.runs(ids), as_json, single=len(runs) == len(ids) == 1)
