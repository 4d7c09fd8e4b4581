"""What a study asks for beyond its runs: `[evaluate]` and `[report]`."""

import shlex
from typing import TYPE_CHECKING

from workbench.cli.output import say
from workbench.cli.stages import showing_stages

if TYPE_CHECKING:
    from workbench.runner import Study
    from workbench.store import Store


def check(study: Study) -> None:
    """A mistake in either table is better refused now than after the runs."""
    if "report" in study.metadata:
        from workbench.analysis.views import Outline

        Outline.parse(study.metadata)
    if "evaluate" in study.metadata:
        from workbench.runner.study_evaluations import evaluation_request

        evaluation_request(study)


def finish(store: Store, study: Study, ids: list[int], waited: bool) -> bool:
    """Once the runs have ended, do the evaluations. Returns whether none failed."""
    errors = {}
    if "evaluate" in study.metadata and waited:
        from workbench.runner.study_evaluations import evaluate_study

        with showing_stages() as listener:
            errors = evaluate_study(store, study, ids, listener)
    elif "evaluate" in study.metadata:
        say("The study's evaluations follow its runs: sweep it again, and let it wait.")
    for run_id, error in errors.items():
        say(f"Run {run_id} could not be evaluated: {error}", "red")
    if waited and study.name and "report" in study.metadata:
        name = shlex.quote(study.name)
        say(f"For its tables and figures: workbench report --study {name} --out {name}.html")
    return not errors
