"""From a user's choices to a run that is resolved, checked and identified. No torch."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rdt.auditing import require_auditable
from rdt.datasets import Trajectories, load_dataset, locate, source_version
from rdt.errors import InputError
from rdt.spec import SEEDS, RunSpec, Situation, find_method, resolve
from rdt.spec.four_rooms import FOUR_ROOMS_ONLY
from rdt.spec.presets import common_settings
from rdt.tasks import Task, find_task, fit_to_task, simulator_missing

LARGE_STEPS = 100_000  # a tenth of a MuJoCo set has at most 33,000 steps, a whole one 200,000
AUDIT_HINT = " The audit repairs such values: --set audit=true."
NOT_IDENTITY = {"dataset", "columns", "preset", "env", "device", "threads", "cuda_graph"}


@dataclass(frozen=True)
class Plan:
    spec: RunSpec
    choices: dict[str, Any]
    dataset_name: str
    dataset_hash: str
    task: Task | None
    identity: str  # equal for runs that do the same work
    group: str  # equal for runs that differ only in their seeds
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    """What planning needs of a dataset, small enough to keep while a grid is planned."""

    name: str
    content_hash: str
    steps: int
    discrete: bool
    sparse: bool
    task: Task | None
    notes: tuple[str, ...]
    refusals: dict[bool, str]  # why the data cannot be learned from, with an audit or without


def plan_run(choices: Mapping[str, Any], check_env: bool = True) -> Plan:
    """Raises InputError if the run could not start. `check_env` may import a simulator."""
    common = common_settings(choices)
    find_method(common.algo)  # a mistyped method is refused before any data is read
    dataset = locate(common.dataset)
    survey = _survey_stored(dataset, source_version(dataset), common.columns, common.env, check_env)
    return _plan(survey, {**choices, "dataset": dataset})


def plan_for(data: Trajectories, choices: Mapping[str, Any]) -> Plan:
    """The same for data that is already in memory."""
    return _plan(_survey(data, common_settings(choices).env, check_env=True), choices)


def _plan(survey: Survey, choices: Mapping[str, Any]) -> Plan:
    common, task = common_settings(choices), survey.task
    situation = Situation(
        task=task.name if task else "unknown",
        family=task.family if task else "unknown",
        discrete=survey.discrete,
        large=survey.steps * common.fraction > LARGE_STEPS,
        sparse=survey.sparse,
    )
    spec = _without_idle_settings(resolve(choices, situation), situation)
    if spec.audit in survey.refusals:
        raise InputError(survey.refusals[spec.audit])
    if "nan" in spec.attacks.values() and not spec.audit:
        raise InputError(f"{spec.algo} cannot learn from NaN.{AUDIT_HINT}")
    missing = simulator_missing(task) if task else None
    if missing and spec.env:
        raise InputError(f"{missing} Or train without it: --env none.")

    # Defaults are left out, so that a setting added in a later version changes no identity.
    work = spec.model_dump(mode="json", exclude_defaults=True, exclude={*NOT_IDENTITY, *SEEDS})
    work |= {
        "algo": spec.algo,
        "revision": find_method(spec.algo).revision,
        "dataset": survey.content_hash,
        "env": task.env_id if task and not missing else None,
    }
    seeds = [spec.seed, spec.seed_for("sample"), spec.seed_for("corruption"), spec.seed_for("eval")]
    return Plan(
        spec=spec,
        choices=dict(choices),
        dataset_name=survey.name,
        dataset_hash=survey.content_hash,
        task=task,
        identity=_digest(work | {"seeds": seeds}),
        group=_digest(work),
        notes=survey.notes,
    )


def _without_idle_settings(spec: RunSpec, situation: Situation) -> RunSpec:
    """Resets what cannot affect this run, so that a grid over it makes one run and not many."""
    idle = [] if spec.corrupt else ["rate", "scale", "corruption_seed"]
    if situation.family != "four-rooms":
        idle.append("splits")
        if misplaced := spec.model_dump(include=FOUR_ROOMS_ONLY, exclude_defaults=True):
            raise InputError(f"{min(misplaced)} is only for runs in Four Rooms. Leave it out.")
    return spec.model_copy(update={name: RunSpec.model_fields[name].default for name in idle})


def _survey(data: Trajectories, env: str | None, check_env: bool) -> Survey:
    refusals = {}
    for audited, require in enumerate((Trajectories.require_finite, require_auditable)):
        try:
            require(data)
        except InputError as error:
            refusals[bool(audited)] = str(error) + ("" if audited else AUDIT_HINT)
    task = find_task(data, env)
    if task and check_env:
        fit_to_task(data, task)
    content = data.content_hash()
    sparse = bool(np.mean(data.rewards == np.sort(data.rewards)[data.steps // 2]) > 0.5)
    return Survey(data.name, content, data.steps, data.discrete, sparse, task, data.notes, refusals)


@lru_cache(maxsize=256)
def _survey_stored(
    dataset: str, version: object, columns: str | None, env: str | None, check_env: bool
) -> Survey:
    """`version` is there only to expire the cache."""
    return _survey(load_dataset(dataset, columns=columns), env, check_env)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
