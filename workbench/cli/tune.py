"""`workbench tune`."""

import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rdt.events import Stage
from workbench.cli import choices, study_steps
from workbench.cli.compare import print_exhibit
from workbench.cli.destinations import GpuShare, Ray
from workbench.cli.following import noting_interrupts
from workbench.cli.options import Json, open_store
from workbench.cli.output import print_json, print_table, say
from workbench.cli.stages import showing_stages
from workbench.cli.train import complete_study
from workbench.wording import setting_text

if TYPE_CHECKING:
    from workbench.runner import Study
    from workbench.store.searches import Search, Trial

SHOWN_TRIALS = 10


def tune(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY",
            help="A TOML file or a built-in name, with a table tune.space.",
            autocompletion=complete_study,
        ),
    ],
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="Trials in all, with those already done.")
    ] = None,
    parallel: Annotated[
        int | None,
        typer.Option(metavar="N", help="Trials at once; by default enough for the slots."),
    ] = None,
    dataset: choices.Datasets = None,
    algo: choices.Algo = None,
    seed: choices.Seed = None,
    preset: choices.Preset = None,
    steps: choices.Steps = None,
    device: choices.Device = None,
    assignments: choices.Assignments = None,
    ray: Ray = None,
    gpu_share: GpuShare = None,
    as_json: Json = False,
) -> None:
    """Search for the best settings, by Bayesian optimisation on validation results.

    Each trial runs the study's grid over several seeds. Run again, it goes on from where it was.
    """
    from workbench import runner
    from workbench.runner import tuning

    flags = {"dataset": dataset, "algo": algo, "seed": seed, "preset": preset, "steps": steps}
    axes = choices.chosen_axes(assignments, device=device, **flags)
    grid, store = runner.override(runner.read_study(study), axes), open_store()
    destination = runner.Destination.parse(ray, gpu_share)
    study_steps.check(grid)
    told: set[int] | None = None

    with showing_stages() as listener, noting_interrupts() as interrupts:

        def tell(search: Search, total: int) -> None:
            nonlocal told
            ended = {trial.number for trial in search.trials if trial.status != "running"}
            for number in sorted(ended - told) if told is not None else ():
                say(_outcome(search.trials[number - 1], total))
            told = ended
            listener(Stage(f"tuning {search.study}", len(ended), total))

        try:
            search = tuning.tune(
                store,
                grid,
                trials=trials,
                parallel=parallel,
                destination=destination,
                progress=listener,
                on_change=tell,
                should_stop=lambda: bool(interrupts),
            )
        except tuning.Interrupted as reason:
            say(f"{reason} Run this command again to go on.", "red")
            raise typer.Exit(1) from None
        if interrupts:
            running = (trial for trial in search.trials if trial.status == "running")
            runner.stop(store, [run_id for trial in running for run_id in trial.runs])
            say("Stopped. Run this command again to go on.")
            raise typer.Exit(128 + interrupts[0])

    _print_search(search, grid, destination.flags() if destination else [], as_json)
    if not search.ranked:
        say(f"Every trial failed. The first: {search.trials[0].error}", "red")
        raise typer.Exit(1)


def _outcome(trial: Trial, total: int) -> str:
    settings = " ".join(f"{key}={setting_text(x)}" for key, x in trial.settings.items())
    result = f"failed: {trial.error}" if trial.value is None else f"{trial.value:.4g}"
    return f"Trial {trial.number} of {total} ({settings}): {result}"


def _print_search(search: Search, study: Study, flags: list[str], as_json: bool) -> None:
    from dataclasses import asdict, replace

    from workbench import runner
    from workbench.analysis.importance import importance, trial_table
    from workbench.runner.tuning import applicable

    def record(trial: Trial) -> dict[str, Any]:
        return asdict(trial) | {"value": trial.value}

    shares, best = importance(search), next(iter(search.ranked), None)
    if as_json:
        print_json(
            {
                "study": search.study,
                "objective": search.objective,
                "best": best and record(best),
                "importance": shares,
                "trials": list(map(record, search.trials)),
            }
        )
    else:
        table = trial_table(search)
        print_exhibit(replace(table, rows=table.rows[:SHOWN_TRIALS]))
        if shares:
            print()
            rows = ([key, f"{share:.0%}"] for key, share in shares.items())
            print_table(["Setting", "Importance"], rows, right=["Importance"])
    if best:
        winner = runner.override(study, applicable(best.settings) | {"seed": "0-4"})
        say(f"To test the best on fresh seeds: {runner.command_line(winner, flags)}")
        say(
            f"For the figures: workbench report --study {shlex.quote(search.study)} --out FILE.html"
        )
