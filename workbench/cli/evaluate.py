"""`workbench eval`: evaluate finished runs again."""

from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.options import Json, complete_run, open_store
from workbench.cli.output import print_json, print_table
from workbench.cli.stages import showing_stages

# A row's key: its heading and its format. A column that is empty throughout is left out.
COLUMNS = {
    "id": ("Run", ""),
    "perturbation": ("Perturbation", ""),
    "scale": ("Scale", "g"),
    "split": ("Split", ""),
    "episodes": ("Episodes", ""),
    "target_return": ("Target", ",.6g"),
    "score": ("Score", ".1f"),
    "return_mean": ("Return", ",.5g"),
    "return_std": ("± SD", ",.3g"),
    "success_rate": ("Success", ".0%"),
    "action_error": ("Held-out action error", ".4g"),
}


def evaluate(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN",
            help="Ids, names, ranges such as 3-7, or `last`.",
            autocompletion=complete_run,
        ),
    ],
    perturb: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODE:SCALE",
            help="Disturb the observations: random or action-diff. Takes a list of scales, as in "
            "random:0.1,0.3; MODE alone means 0 to 0.5. May be repeated.",
        ),
    ] = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON list of Four Rooms tasks.")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="Episodes.", show_default="the run's")
    ] = None,
    target_return: Annotated[
        float | None,
        typer.Option(metavar="R", help="The return to ask for.", show_default="the run's"),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Seeds the episodes.", show_default="the run's")
    ] = None,
    as_json: Json = False,
) -> None:
    """Evaluate a finished run's policy again. The result is stored; the run's score stays."""
    from workbench.runner.reevaluation import Request, check_request, reevaluate

    store, request = (
        open_store(),
        Request(tuple(perturb or ()), episodes, target_return, tasks, seed),
    )
    found = store.find(runs)
    for run in found:
        check_request(run, request)
    with showing_stages() as listener:
        results = [one for run in found for one in reevaluate(store, run, request, listener)]

    rows = [row for result in results for row in _rows(result)]
    if as_json:
        print_json(_rows(results[-1])[0] | {"evaluations": rows})
        return
    shown = [key for key in COLUMNS if any(row[key] not in (None, "") for row in rows)]
    print_table(
        [COLUMNS[key][0] for key in shown],
        [
            [None if row[key] is None else format(row[key], COLUMNS[key][1]) for key in shown]
            for row in rows
        ],
        right=[COLUMNS[key][0] for key in shown if key not in ("perturbation", "split")],
    )


def _rows(result: Any) -> list[dict[str, Any]]:
    import numpy as np

    perturbation = result.perturbation
    return [
        {
            "id": result.run.id,
            "perturbation": perturbation.mode if perturbation else None,
            "scale": perturbation.scale if perturbation else None,
            "split": outcome.split,
            "episodes": len(outcome.episodes) or None,
            "target_return": outcome.target_return,
            "score": outcome.score,
            "return_mean": outcome.return_mean,
            "return_std": float(np.std([one.total_reward for one in outcome.episodes], ddof=1))
            if len(outcome.episodes) > 1
            else None,
            "success_rate": outcome.success_rate,
            "action_error": outcome.action_error,
        }
        for outcome in result.outcomes
    ]
