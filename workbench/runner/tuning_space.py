"""A study's `[tune]` table: what to search, and for how long.

[tune]
trials = 40

[tune.space]
learning_rate = { low = 1e-5, high = 1e-2, log = true }
context = [5, 10, 20]
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from rdt.errors import InputError, unknown
from rdt.spec import SEEDS, find_method
from workbench.runner.studies import Study

MOST_TRIALS = 5_000
# A search over these would find the easiest test, and not the best policy.
NOT_TUNABLE = {
    *SEEDS,
    "dataset",
    "columns",
    "env",
    "splits",
    "episodes",
    "episode_limit",
    "device",
    "label",
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Range(_Table):
    low: float
    high: float
    log: bool = False
    step: float | None = Field(None, gt=0)


class _Tune(_Table):
    trials: int = Field(40, ge=1, le=MOST_TRIALS)
    parallel: int | None = Field(None, ge=1, le=MOST_TRIALS)
    space: dict[str, Any] = Field(min_length=1)


@dataclass(frozen=True)
class Tuning:
    trials: int
    parallel: int | None  # trials at once; by default enough to fill the slots
    space: dict[str, Any]  # by setting: a list of choices, or low, high, log, step and whole


def read_tuning(study: Study, algos: set[str], **changes: int | None) -> Tuning:
    """`algos` are the study's methods. Settings that the user fixed leave the space."""
    if "tune" not in study.metadata:
        raise InputError(
            f"The study {study.name} has no [tune.space] table, so there is nothing to search. "
            "Add one (see docs/tuning.md), or run it with `workbench sweep`."
        )
    given = {key: value for key, value in changes.items() if value is not None}
    table = _parse(_Tune, study.metadata["tune"] | given, "[tune]")
    for key in NOT_TUNABLE.intersection(table.space):
        raise InputError(f"{key} cannot be tuned. Set it outside [tune.space].")
    space = {key: axis for key, axis in table.space.items() if key not in study.overrides}
    if not space:
        raise InputError("Every setting of [tune.space] is fixed by --set. Leave one free.")
    if isinstance(space.get("algo"), list):
        algos = set(map(str, space["algo"]))
    fields = {
        key: field for algo in algos for key, field in find_method(algo).spec.model_fields.items()
    }
    for key in space:
        if key not in fields:
            raise unknown("setting", key, fields)
    axes = {key: _axis(key, axis, fields[key].annotation) for key, axis in space.items()}
    for key, axis in axes.items():
        for value in axis if isinstance(axis, list) else (axis["low"], axis["high"]):
            _check_value(key, value, fields[key])
    return Tuning(table.trials, table.parallel, axes)


def _axis(key: str, axis: Any, annotation: Any) -> Any:
    if isinstance(axis, list):
        plain = all(
            isinstance(each, str | int) or (isinstance(each, float) and math.isfinite(each))
            for each in axis
        )
        if not axis or not plain:
            raise InputError(f"In [tune.space], the choices of {key} must be numbers or text.")
        return list(dict.fromkeys(axis))
    if not isinstance(axis, dict):
        raise InputError(
            f"In [tune.space], give {key} a list of choices, or a range such as "
            "{ low = 0.1, high = 10, log = true }."
        )

    span = _parse(_Range, axis, f"the range of {key}")
    types = {annotation, *get_args(annotation)}
    whole = int in types
    problems = {
        "it is not a number, so it needs a list of choices": types.isdisjoint({int, float}),
        "low must be below high": span.low >= span.high,
        "a logarithmic range must start above 0": span.log and span.low <= 0,
        "log and step exclude each other": span.log and span.step is not None,
        "it takes whole numbers": whole
        and any(x % 1 for x in (span.low, span.high, span.step or 1)),
    }
    for problem, applies in problems.items():
        if applies:
            raise InputError(f"The range of {key} cannot be searched: {problem}.")
    number = int if whole else float
    step = span.step and number(span.step)
    return {
        "low": number(span.low),
        "high": number(span.high),
        "log": span.log,
        "step": step,
        "whole": whole,
    }


def _check_value(key: str, value: Any, field: FieldInfo) -> None:
    """By the setting's own bounds. Whether it suits the other settings, only a trial can tell."""
    try:
        if not (value == "none" and field.default is None) and key != "corrupt":
            bounded: Any = Annotated[field.annotation, field]
            TypeAdapter(bounded).validate_python(value)
    except ValidationError as error:
        raise InputError(
            f"In [tune.space], {key} = {value!r}: {error.errors()[0]['msg']}."
        ) from None


def _parse(model: Any, table: Mapping[str, Any], place: str) -> Any:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
        for problem in problems:
            if problem["type"] == "extra_forbidden":
                raise unknown(
                    f"key in {place}:", str(problem["loc"][0]), model.model_fields
                ) from None
        raise InputError(f"In {place}, {problems[0]['loc'][0]}: {problems[0]['msg']}.") from None
