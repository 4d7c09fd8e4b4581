"""Evaluating a finished run again: perturbed, for longer, or at another target return.

The results are stored beside the run's own, and never replace its headline score.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rdt.corruption.perturbation import Perturbation, build_perturb, parse_perturbations
from rdt.datasets import load_dataset
from rdt.errors import InputError
from rdt.events import Listener, Outcome, Stage, ignore
from rdt.spec import RunSpec, load_spec
from workbench.store import Run, Store, add_evaluation

if TYPE_CHECKING:
    from rdt.policy import Policy
    from rdt.preparation import Prepared


@dataclass(frozen=True)
class Request:
    """What is None stays as it was in the run's final evaluation."""

    perturb: tuple[str, ...] = ()  # each is MODE:SCALE, MODE:SCALE,SCALE,... or MODE
    episodes: int | None = None
    target_return: float | None = None
    tasks: Path | None = None
    seed: int | None = None

    def perturbations(self) -> list[Perturbation | None]:
        parsed = (one for text in self.perturb for one in parse_perturbations(text))
        return list(dict.fromkeys(parsed)) or [None]


@dataclass(frozen=True)
class Reevaluation:
    run: Run
    perturbation: Perturbation | None
    outcomes: tuple[Outcome, ...]  # by split; the first is the headline


def check_request(run: Run, request: Request) -> RunSpec:
    """The run's spec with the request's changes. Quick: raises before any work is done."""
    request.perturbations()
    if run.status != "finished":
        remedy = "wait" if run.live else "resume"
        raise InputError(
            f"Run {run.id} is {run.status}, and only a finished run can be evaluated. "
            f"Try `workbench runs {remedy} {run.id}`."
        )
    if request.target_return is not None and not math.isfinite(request.target_return):
        raise InputError(f"The target return must be a finite number, not {request.target_return}.")
    if request.tasks is not None:
        from rdt.tasks.four_rooms.task_files import read_tasks

        if run.family != "four-rooms":
            raise InputError(f"--tasks is for Four Rooms, and run {run.id} is not set there.")
        read_tasks(request.tasks)
    spec = load_spec(run.spec)
    changes = {"episodes": request.episodes, "eval_seed": request.seed}
    return spec.parse(run.spec | {key: new for key, new in changes.items() if new is not None})


def reopen(store: Store, run: Run, spec: RunSpec, listener: Listener) -> tuple[Policy, Prepared]:
    """A finished run's policy, and its task and data before corruption."""
    # A Minari id means the dataset in the root that the run was queued with.
    root = run.launch.get("variables", {}).get("MINARI_DATASETS_PATH")
    then = Path(root, spec.dataset) if root else None
    source = load_dataset(
        then if then and then.is_dir() else spec.dataset, listener, columns=spec.columns
    )
    if source.content_hash() != run.dataset_hash:
        raise InputError(
            f"{spec.dataset} has changed since run {run.id} learned from it. Restore it: "
            "evaluation takes its units and settings from the data."
        )

    import torch

    from rdt.policy import load_policy
    from rdt.preparation import prepare_unaudited

    prepared = prepare_unaudited(spec.model_copy(update={"corrupt": ()}), source, listener)
    torch.set_num_threads(spec.threads)  # another count would round differently
    return load_policy(store.folder(run.id) / "policy"), prepared


def reevaluate(
    store: Store, run: Run, request: Request, listener: Listener = ignore
) -> Iterator[Reevaluation]:
    """Evaluate the final policy under each perturbation, storing each result as it comes."""
    from rdt.evaluation import evaluate, held_out_error

    spec = check_request(run, request)
    policy, prepared = reopen(store, run, spec, listener)
    if request.target_return is not None and policy.target_return is None:
        raise InputError(f"Run {run.id} is {run.algo}, whose policy takes no target return.")

    perturbations = request.perturbations()
    for done, perturbation in enumerate(perturbations):
        if prepared.task is not None:
            perturb = build_perturb(perturbation, prepared.clean, spec, listener)
            listener(Stage(f"evaluating run {run.id}", done, len(perturbations)))
            outcomes = evaluate(
                policy,
                prepared.task,
                prepared.clean,
                episodes=spec.episodes,
                seed=spec.seed_for("eval"),
                limit=spec.episode_limit,
                target_return=request.target_return,
                perturb=perturb,
                tasks=request.tasks,
            )
        elif (
            prepared.held_out is not None and run.action_error is not None and request == Request()
        ):
            outcomes = (held_out_error(policy, prepared.held_out),)
        else:
            raise InputError(
                f"Run {run.id} has no simulator here to be rolled out in. Install its "
                "environment, or train it with --env."
            )
        add_evaluation(
            store,
            run.id,
            run.step,
            outcomes,
            perturbation=perturbation.mode if perturbation else None,
            scale=perturbation.scale if perturbation else 0.0,
            seed=request.seed,
        )
        yield Reevaluation(run, perturbation, outcomes)
