"""From a study to its runs."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from rdt.errors import InputError, unknown
from rdt.events import Listener
from rdt.spec import SEEDS, RunSpec, Situation, find_method, resolve
from workbench.runner.studies import MOST_RUNS, Study, split_values, values_of
from workbench.store.labels import check_text

if TYPE_CHECKING:
    from rdt.planning import Plan


class Point(NamedTuple):
    label: str  # from the grid and the tables that made it, or ""
    choices: dict[str, Any]


class Planned(NamedTuple):
    plan: Plan
    labels: tuple[str, ...]  # of every point that means this run


def expand(study: Study) -> list[Point]:
    """Every different combination of the study's values. No dataset is read."""
    overrides = dict(study.overrides)
    methods = {_method(point.choices) for point in _points(study, without={*overrides} - {"algo"})}
    wanted = values_of(overrides.get("algo", []))
    # Naming some of the study's own methods picks their runs, with the settings given to them.
    picking = bool(wanted) and all(isinstance(name, str) and name in methods for name in wanted)
    if picking:
        del overrides["algo"]
    points = _points(study, without=set(overrides), overrides=overrides)
    points = [point for point in points if not picking or _method(point.choices) in wanted]

    methods |= {_method(point.choices) for point in points}
    settings = {name: find_method(name).spec.model_fields.keys() for name in methods}
    # What the user overrides must reach a run. What the file says may be for a method left out.
    reached = set().union(*(settings[_method(point.choices)] for point in points))
    known = set().union(*settings.values())
    distinct: dict[str, Point] = {}
    for label, choices in points:
        for key in choices:
            if key not in (allowed := reached if key in overrides else known):
                raise unknown("setting", key, allowed)
        if "dataset" not in choices:
            raise InputError(
                'The study names no dataset. Add one, as in dataset = "hopper-replay".'
            )
        own = {key: choices[key] for key in choices if key in settings[_method(choices)]}
        distinct.setdefault(
            json.dumps([label, own], sort_keys=True, default=str), Point(label, own)
        )
    return list(distinct.values())


def _method(choices: Mapping[str, Any]) -> str:
    return str(choices.get("algo", RunSpec.model_fields["algo"].default))


def _points(
    study: Study, without: set[str], overrides: Mapping[str, Any] | None = None
) -> list[Point]:
    """The product of each grid's axes, less those in `without`, and of `overrides`."""
    grids = [
        _axes({key: axis for key, axis in (study.settings | grid).items() if key not in without})
        + _axes(overrides or {})
        for grid in study.grids or [{}]
    ]
    size = sum(math.prod(map(len, axes)) for axes in grids)
    if size > MOST_RUNS:
        raise InputError(
            f"The study has {size:,} runs, and the limit is {MOST_RUNS:,}. Split it, or search "
            "with `workbench tune`."
        )
    return [point for axes in grids for point in _product(axes)]


def _axes(grid: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    """Each axis as a list of tables. Those written as tables come last, and so win."""
    plain: list[list[dict[str, Any]]] = []
    tables: list[list[dict[str, Any]]] = []
    for key, axis in grid.items():
        spans = key.endswith("seed") and isinstance(axis, str)  # "0-4", as a flag takes it
        values = split_values(key, axis) if spans else values_of(axis)
        if not values:
            raise InputError(f"{key} is an empty list, which makes no runs. Give it a value.")
        if isinstance(axis, dict):
            raise InputError(
                f"A study has no [{key}] table. Put settings at the top or in a [[grid]]."
            )
        entries = [value if isinstance(value, dict) else {key: value} for value in values]
        (tables if any(isinstance(value, dict) for value in values) else plain).append(entries)
    return plain + tables


def _product(axes: list[list[dict[str, Any]]]) -> Iterator[Point]:
    for tables in itertools.product(*axes):
        label = ", ".join(str(table["label"]) for table in tables if "label" in table)
        choices = {key: table[key] for table in tables for key in table if key != "label"}
        yield Point(check_text("label", label), choices)


def plan_study(
    study: Study, *, download: bool = True, check_env: bool = True, progress: Listener | None = None
) -> list[Planned]:
    """The study's different runs, seed by seed, so that a whole comparison comes early.

    Without `download`, a run on a dataset that is not here yet is planned by guess, with an
    empty `dataset_hash`.
    """
    from rdt.datasets import download_dataset, is_local
    from rdt.planning import plan_run
    from rdt.spec.presets import common_settings

    points = expand(study)
    datasets = dict.fromkeys(common_settings(point.choices).dataset for point in points)
    absent = [name for name in datasets if not is_local(name)]
    guesses = {
        number: _guess(point.choices)
        for number, point in enumerate(points)
        if point.choices["dataset"] in absent
    }
    if download:  # only now, so that a mistyped value is refused before gigabytes arrive
        guesses = {}
        for name in absent:
            download_dataset(name, progress)

    found: dict[str, Planned] = {}
    for number, (label, choices) in enumerate(points):
        plan = guesses.get(number) or plan_run(choices, check_env)
        plan, labels = found.get(plan.identity, (plan, ()))
        found[plan.identity] = Planned(plan, tuple(dict.fromkeys((*labels, label))))
    return sorted(found.values(), key=lambda each: each.plan.spec.seed)


def _guess(choices: dict[str, Any]) -> Plan:
    from rdt.planning import Plan

    spec = resolve(choices, Situation())
    identity, group = spec.model_dump_json(), spec.model_dump_json(exclude=set(SEEDS))
    return Plan(
        spec=spec,
        choices=choices,
        dataset_name=spec.dataset,
        dataset_hash="",
        task=None,
        identity=identity,
        group=group,
        notes=(f"{spec.dataset} will be downloaded first.",),
    )
