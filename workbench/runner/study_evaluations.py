"""A study's `[evaluate]` table: test-time evaluations of each of its runs, once it has finished.

[evaluate]
perturb = ["random:0,0.25,0.5", "action-diff:0,0.25,0.5"]
episodes = 100
"""

import multiprocessing
import signal
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from rdt.errors import InputError, unknown
from rdt.events import Listener, Stage, ignore
from workbench.runner import devices
from workbench.runner.reevaluation import Request, reevaluate
from workbench.runner.studies import Study, values_of
from workbench.store import Run, Store

Job = tuple[Path, int, Request]


def evaluation_request(study: Study) -> Request | None:
    """What the study asks for, checked. Overriding `episodes` changes it here too."""
    table = study.metadata.get("evaluate")
    if table is None:
        return None
    for key in table.keys() - {"perturb", "episodes"}:
        raise unknown("[evaluate] key", key, ("perturb", "episodes"))
    episodes = None if "episodes" in study.overrides else table.get("episodes")
    if episodes is not None and (type(episodes) is not int or not 1 <= episodes <= 10_000):
        raise InputError(f"In [evaluate], episodes must be from 1 to 10,000, not {episodes!r}.")
    request = Request(tuple(map(str, values_of(table.get("perturb", [])))), episodes)
    request.perturbations()
    return request


def evaluate_study(
    store: Store,
    study: Study,
    ids: Iterable[int],
    listener: Listener = ignore,
    processes: int | None = None,
) -> dict[int, str]:
    """Do those of the study's evaluations that are missing. Returns why any run could not."""
    request = evaluation_request(study)
    runs = [run for run in store.runs(ids) if run.status == "finished"] if request else []
    jobs = [
        (store.home, run.id, rest)
        for run in runs
        if request and (rest := _missing(store, run, request))
    ]
    errors = {}
    for done, (run_id, error) in enumerate(
        _results(jobs, processes or devices.cores(), listener), 1
    ):
        listener(Stage("evaluating the final policies", done, len(jobs)))
        if error:
            errors[run_id] = error
    return errors


def _missing(store: Store, run: Run, request: Request) -> Request | None:
    """The part of `request` that no stored evaluation on the run's own terms answers."""
    final = store.evaluations([run.id], latest=True)[:1]
    stored = {
        (each.perturbation, each.scale)
        for each in store.evaluations([run.id], "eval")
        for own in final
        if (each.split, each.target_return, each.seed) == (own.split, own.target_return, None)
        # A task with a fixed list of start states has as many episodes as it has starts.
        and each.episodes == (own.episodes if own.split else request.episodes or own.episodes)
    }
    wanted = [
        each
        for each in request.perturbations()
        if ((each.mode, each.scale) if each else (None, 0.0)) not in stored
    ]
    perturb = tuple(f"{each.mode}:{each.scale!r}" for each in wanted if each)
    return replace(request, perturb=perturb) if wanted else None


def _results(jobs: list[Job], processes: int, listener: Listener) -> Iterator[tuple[int, str]]:
    if jobs:
        listener(Stage("evaluating the final policies", 0, len(jobs)))
    if min(processes, len(jobs)) <= 1:
        yield from map(_evaluate, jobs)
        return
    # Ctrl-C is for this process alone, which then ends the others.
    with multiprocessing.get_context("spawn").Pool(
        min(processes, len(jobs)), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    ) as pool:
        yield from pool.imap_unordered(_evaluate, jobs)


def _evaluate(job: Job) -> tuple[int, str]:
    home, run_id, request = job
    with Store(home) as store:
        try:
            list(reevaluate(store, store.run(run_id), request))
        except InputError as error:
            return run_id, str(error)
    return run_id, ""
