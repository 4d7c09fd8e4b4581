"""Bayesian search over settings. A trial is the study's whole grid, run through the queue.

Optuna only proposes. All that it knows is rebuilt from the `trials` table for each proposal, so
a search that was killed resumes where it was, and nothing is ever unpickled.
"""

import hashlib
import json
import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean
from typing import Any

import optuna
from filelock import FileLock, Timeout

from rdt.errors import InputError
from rdt.events import Listener
from rdt.spec import RunSpec, find_method
from workbench.runner.destinations import Destination
from workbench.runner.grids import Planned, expand, plan_study
from workbench.runner.liveness import tend
from workbench.runner.slots import capacity
from workbench.runner.studies import Study, override
from workbench.runner.submission import sweep
from workbench.runner.tuning_space import Tuning, read_tuning
from workbench.store import Run, Store
from workbench.store.searches import Search, Trial, open_search, read_search, save_trial
from workbench.store.summaries import Column

# Far from the seeds that results are reported on, so that tuning shares no subsample, corruption
# or evaluation episode with them.
DEFAULT_SEEDS = [1000, 1001, 1002]
POLL_SECONDS = 0.2
MOST_FAILURES = 10  # with no trial finished, this many mean that the study itself is at fault
OBJECTIVES: tuple[Column, ...] = ("score", "return_mean", "action_error")


class Interrupted(Exception):
    """A trial's run was stopped, lost or deleted. Tuning again takes it up."""


def tune(
    store: Store,
    study: Study,
    *,
    trials: int | None = None,
    parallel: int | None = None,
    destination: Destination | None = None,
    on_change: Callable[[Search, int], None] = lambda search, total: None,
    progress: Listener | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Search:
    """Run the trials that the search still lacks. `on_change` is also told how many are wanted."""
    study = for_validation(study)
    algos = {str(point.choices.get("algo", _default("algo"))) for point in expand(study)}
    tuning = read_tuning(study, algos, trials=trials, parallel=parallel)
    base = plan_study(study, progress=progress)
    fingerprint = _fingerprint(base, tuning)
    (destination or Destination()).check(each.plan.spec.device for each in base)
    at_once = tuning.parallel or _enough_for_the_slots(store, len(base))

    def has_room(running: list[Trial]) -> bool:
        if tuning.parallel or not (destination and destination.address):
            return len(running) < at_once
        # A cluster's size may change. While no run waits, some of it may be idle.
        return set(store.ids("queued")).isdisjoint(run for each in running for run in each.runs)

    with _alone(store, study, fingerprint):
        search = read_search(store, open_search(store, study.name, fingerprint, tuning.space))
        for trial in _running(search):
            _start(store, study, search, trial, destination)
        while True:
            search = read_search(store, search.id)
            on_change(search, max(tuning.trials, len(search.trials)))
            running = _running(search)
            if should_stop():
                return search
            hopeless = not search.ranked and len(search.trials) - len(running) >= MOST_FAILURES
            wanting = len(search.trials) < tuning.trials and not hopeless
            if ended := _first_ended(store, running):
                _conclude(store, search, ended)
            elif wanting and has_room(running):
                trial = Trial(len(search.trials) + 1, propose(search, fingerprint))
                save_trial(store, search.id, trial)
                _start(store, study, search, trial, destination)
            elif running:
                time.sleep(POLL_SECONDS)
            else:
                return search


def for_validation(study: Study) -> Study:
    """`study` as trials run it: several seeds, and never a test split."""
    seeded = any("seed" in point.choices for point in expand(study))
    return override(study, {"splits": "validation"} | ({} if seeded else {"seed": DEFAULT_SEEDS}))


def propose(search: Search, fingerprint: str) -> dict[str, Any]:
    """The next settings, by Optuna's tree-structured Parzen estimator. It is repeatable."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seed = (int(fingerprint[:8], 16) + len(search.trials)) % 2**32
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that a step does not divide its range
        space = search.distributions()
    for trial in search.trials:
        # The sampler keeps away from running trials, and must learn to avoid what failed.
        value = -math.inf if trial.value is None else search.sign * trial.value
        running = trial.status == "running"
        study.add_trial(
            optuna.trial.create_trial(
                state=optuna.trial.TrialState.RUNNING
                if running
                else optuna.trial.TrialState.COMPLETE,
                value=None if running else value,
                params=trial.settings,
                distributions=space,
            )
        )
    return {
        key: _rounded(value, search.space[key]) for key, value in study.ask(space).params.items()
    }


def _rounded(value: Any, axis: Any) -> Any:
    """Four digits are all that matter, and can be typed again."""
    if isinstance(axis, list) or axis["whole"]:
        return value
    return min(max(float(f"{value:.{12 if axis['step'] else 4}g}"), axis["low"]), axis["high"])


def applicable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Where the method is searched too, those of `settings` that it has."""
    if "algo" not in settings:
        return dict(settings)
    known = find_method(settings["algo"]).spec.model_fields
    return {key: value for key, value in settings.items() if key in known}


def _start(
    store: Store, study: Study, search: Search, trial: Trial, destination: Destination | None
) -> None:
    """Queue the runs that the trial lacks. Starting it a second time doubles nothing."""
    study = override(study, applicable(trial.settings))
    try:
        planned = plan_study(study)
    except InputError as error:  # such as heads that do not divide the width
        trial = replace(trial, status="failed", error=str(error))
    else:
        trial = replace(trial, runs=sweep(store, study, planned, destination=destination).ids)
    save_trial(store, search.id, trial)


def _first_ended(store: Store, trials: list[Trial]) -> Trial | None:
    tend(store)
    live = {*store.ids("queued"), *store.ids("running")}
    return next((trial for trial in trials if live.isdisjoint(trial.runs)), None)


def _conclude(store: Store, search: Search, trial: Trial) -> None:
    runs = store.runs(trial.runs)
    if len(runs) < len(trial.runs):
        raise Interrupted(f"A run of trial {trial.number} was deleted.")
    for run in runs:
        if run.status not in ("finished", "failed"):
            cause = f" {run.error}" if run.error else ""
            raise Interrupted(f"Run {run.id}, of trial {trial.number}, was {run.status}.{cause}")

    by_seed: dict[int, list[float]] = {}
    objective = search.objective
    for run in runs:
        column, value = validation_figure(store, run)
        if column is None or value is None:  # a mean without it would reward what fails
            error = f"Run {run.id}: {run.error or 'Its result is not finite.'}"
            save_trial(store, search.id, replace(trial, status="failed", error=error))
            return
        if column != (objective := objective or column):
            raise InputError(
                f"Some of the study's runs are judged by {objective} and others by {column}, "
                "which cannot be averaged. Tune on those datasets separately."
            )
        by_seed.setdefault(run.seed, []).append(value)
    values = [fmean(by_seed[seed]) for seed in sorted(by_seed)]
    save_trial(store, search.id, replace(trial, status="finished", by_seed=values), objective)


def validation_figure(store: Store, run: Run) -> tuple[Column | None, float | None]:
    """A finished run's final figure, averaged over its validation splits if it has splits."""
    finals = store.evaluations([run.id], latest=True) if run.status == "finished" else []
    allowed = [each for each in finals if not each.split or each.split.startswith("validation")]
    for column in OBJECTIVES:
        values = [getattr(each, column) for each in allowed]
        if values and None not in values:
            return column, fmean(values)
    return None, None


def _running(search: Search) -> list[Trial]:
    return [trial for trial in search.trials if trial.status == "running"]


def _default(setting: str) -> Any:
    return RunSpec.model_fields[setting].default


def _fingerprint(base: list[Planned], tuning: Tuning) -> str:
    """Trials are comparable while the data, the fixed settings and the space stay the same."""
    content = json.dumps(
        [sorted(each.plan.identity for each in base), tuning.space], sort_keys=True
    )
    return hashlib.sha256(content.encode()).hexdigest()[:20]


def _enough_for_the_slots(store: Store, runs_a_trial: int) -> int:
    """The fewest trials at once that leave no slot idle, so that each proposal knows the most."""
    room = capacity(store)
    slots = max(room.slots("cpu"), sum(room.slots(each) for each in room.defaults if each != "cpu"))
    return math.ceil(max(slots - 1, 0) / runs_a_trial) + 1


@contextmanager
def _alone(store: Store, study: Study, fingerprint: str) -> Iterator[None]:
    try:
        held = FileLock(store.home / f"search-{fingerprint}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another command is tuning {study.name}. Wait for it, or stop it."
        ) from None
    with held:
        yield
