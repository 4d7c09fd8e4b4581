"""`workbench train`, `sweep` and `demo`: three ways to put a study in the queue."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rdt.errors import InputError
from workbench.cli import choices, study_steps
from workbench.cli.compare import compare
from workbench.cli.data import complete_dataset
from workbench.cli.destinations import GpuShare, Ray
from workbench.cli.dry_run import print_dry_run
from workbench.cli.following import exit_unless_finished, follow, noting_interrupts, print_result
from workbench.cli.options import Columns, Force, Json, Texts, complete_run, open_store
from workbench.cli.output import print_json, print_table, say
from workbench.cli.stages import showing_stages
from workbench.wording import counted

if TYPE_CHECKING:
    from workbench.runner import Destination, Planned, Study
    from workbench.store import Run, Store


def complete_study(incomplete: str) -> list[tuple[str, str]]:
    from workbench.runner import built_in_studies

    return [study for study in built_in_studies().items() if study[0].startswith(incomplete)]


Detach = Annotated[bool, typer.Option("--detach", help="Queue the runs and return at once.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="List the runs and their likely time; queue nothing.")
]
Tags = Annotated[Texts, typer.Option("--tag", metavar="TAG", help="Tag the runs. May be repeated.")]
Save = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="Write a study file; queue nothing.")
]


def train(
    datasets: Annotated[
        Texts,
        typer.Argument(
            metavar="DATASET",
            help="A built-in name, a path or a Minari id.",
            autocompletion=complete_dataset,
        ),
    ] = None,
    algo: choices.Algo = None,
    columns: Columns = None,
    env: choices.Env = None,
    corrupt: choices.Corrupt = None,
    rate: choices.Rate = None,
    scale: choices.Scale = None,
    fraction: choices.Fraction = None,
    seed: choices.Seed = None,
    preset: choices.Preset = None,
    steps: choices.Steps = None,
    device: choices.Device = None,
    assignments: choices.Assignments = None,
    clone: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Start from a run's choices.", autocompletion=complete_run
        ),
    ] = None,
    name: Annotated[str, typer.Option(metavar="TEXT", help="Name the run.")] = "",
    tags: Tags = None,
    study: Annotated[str, typer.Option(metavar="NAME", help="Add the runs to this study.")] = "",
    reuse: Annotated[
        bool, typer.Option("--reuse", help="Do only what is missing, as `sweep` does.")
    ] = False,
    ray: Ray = None,
    gpu_share: GpuShare = None,
    save: Save = None,
    force: Force = False,
    dry_run: DryRun = False,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Train a policy, and wait for it. By default: rdt-auto, the fast preset, seed 0.

    Several values make a grid, as in `--algo dt,rdt --seed 0-2`. Repeating `--corrupt` mixes
    corruptions in one run. Ctrl-C stops at a checkpoint; closing the terminal stops nothing.
    """
    from workbench.runner import Destination, Study

    destination, store = Destination.parse(ray, gpu_share), open_store()
    axes = choices.chosen_axes(
        assignments,
        columns=columns,
        algo=algo,
        env=env,
        corrupt=corrupt,
        rate=rate,
        scale=scale,
        fraction=fraction,
        seed=seed,
        preset=preset,
        steps=steps,
        device=device,
    )
    if datasets:
        axes = {"dataset": datasets + axes.pop("dataset", [])} | axes
    cloned = {key: [value] for key, value in store.run(clone).choices.items()} if clone else {}
    if "dataset" not in axes | cloned:
        raise InputError("Name a dataset, as in `workbench train hopper-replay`.")
    if (rate or scale) and "corrupt" not in axes | cloned:
        say("Nothing is corrupted, so --rate and --scale do nothing. Add --corrupt ELEMENT:MODE.")
    grid = Study(study, cloned, overrides=axes) if clone else Study(study, axes)

    if save:
        _save(grid, save, force, as_json)
    elif dry_run:
        print_dry_run(store, grid, as_json, reuse=reuse)
    else:
        _carry_out(
            store, grid, detach, as_json, destination, reuse=reuse, name=name, tags=tags, alone=True
        )


def sweep(
    study: Annotated[
        str | None,
        typer.Argument(
            metavar="STUDY",
            help="A TOML file or a built-in name. Without one, lists the built-in studies.",
            autocompletion=complete_study,
        ),
    ] = None,
    dataset: choices.Datasets = None,
    algo: choices.Algo = None,
    seed: choices.Seed = None,
    preset: choices.Preset = None,
    steps: choices.Steps = None,
    device: choices.Device = None,
    assignments: choices.Assignments = None,
    tags: Tags = None,
    ray: Ray = None,
    gpu_share: GpuShare = None,
    save: Save = None,
    force: Force = False,
    dry_run: DryRun = False,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Run a study's grid, and wait for it. Run again, it does only what is missing.

    A setting given here replaces the study's own values of it.
    """
    from workbench import runner

    if study is None:
        titles = runner.built_in_studies()
        if as_json:
            print_json([{"name": name, "title": title} for name, title in titles.items()])
        else:
            print_table(["Study", "Title"], titles.items())
        return
    axes = choices.chosen_axes(
        assignments,
        dataset=dataset,
        algo=algo,
        seed=seed,
        preset=preset,
        steps=steps,
        device=device,
    )
    grid = runner.override(runner.read_study(study), axes)
    destination = runner.Destination.parse(ray, gpu_share)
    if save:
        _save(grid, save, force, as_json)
    elif dry_run:
        print_dry_run(open_store(), grid, as_json)
    else:
        _carry_out(open_store(), grid, detach, as_json, destination, tags=tags)


def demo(
    headless: Annotated[
        bool, typer.Option("--headless", help="Show progress bars in place of the app.")
    ] = False,
    steps: choices.Steps = None,
    assignments: choices.Assignments = None,
    as_json: Json = False,
) -> None:
    """Queue the starter comparison and watch it. It needs no download."""
    from workbench import runner

    store = open_store()
    study = runner.override(
        runner.read_study("demo"), choices.chosen_axes(assignments, steps=steps)
    )
    if headless or as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        ids = _carry_out(store, study, detach=False, as_json=as_json)
        if not as_json:
            print()
            compare([str(run_id) for run_id in ids])
        return
    ids = runner.sweep(store, study, _plan(study)).ids
    from workbench.tui import run_app

    run_app(watch=ids)


def _save(study: Study, path: Path, force: bool, as_json: bool) -> None:
    from workbench import runner

    runs = len(runner.plan_study(study, download=False))
    runner.write_study(study, path, force)
    say(f"Wrote {path}, a study of {counted(runs)}.")
    if as_json:
        print_json({"path": path.absolute(), "runs": runs})


def _plan(study: Study) -> list[Planned]:
    from workbench import runner

    with showing_stages() as listener:
        planned = runner.plan_study(study, progress=listener)
    for note in dict.fromkeys(note for each in planned for note in each.plan.notes):
        say(note)
    return planned


def _carry_out(
    store: Store,
    study: Study,
    detach: bool,
    as_json: bool,
    destination: Destination | None = None,
    *,
    reuse: bool = True,
    name: str = "",
    tags: Sequence[str] | None = None,
    alone: bool = False,
) -> list[int]:
    """Returns the runs' ids. With `alone`, a study of one run prints as that run, not a list."""
    from workbench import runner

    study_steps.check(study)
    planned = _plan(study)
    with noting_interrupts() as interrupts:
        submitted = runner.sweep(
            store, study, planned, reuse=reuse, name=name, tags=tags or (), destination=destination
        )
        ids, queued = submitted.ids, submitted.queued
        others = f" {len(ids) - len(queued):,} finished or under way." * (len(ids) > len(queued))
        what = f"run {queued[0]}" if len(queued) == 1 else counted(len(queued))
        where = f" for Ray ({destination.address})" if destination and destination.address else ""
        say(f"Queued {what}{where}.{others}")
        runs = store.runs(ids) if detach else follow(store, ids, interrupts, own=queued)

    _say_new_messages(runs, told={note for each in planned for note in each.plan.notes})
    print_result(store, runs, as_json, single=alone and len(ids) == 1)
    evaluated = study_steps.finish(store, study, ids, waited=not (detach or interrupts))
    if not detach:
        exit_unless_finished(runs, ids, interrupts)
    if not evaluated:
        raise typer.Exit(1)
    return ids


def _say_new_messages(runs: list[Run], told: set[str]) -> None:
    for message in dict.fromkeys(message for run in runs for message in run.messages):
        if message not in told:
            say(message)
