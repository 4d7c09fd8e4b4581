"""Presets: rules, kept as TOML, that fill in what the user did not choose.

A file holds a list of rules per preset. A rule applies when all of its `when` matches the run's
situation, and later rules win:

    [[paper]]
    when = { family = "adroit", element = ["action", "mixed"] }
    beta_action = 10

`has = "zeta"` matches the methods that have that setting.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from rdt.errors import InputError
from rdt.spec.methods import find_method, method_names
from rdt.spec.run import RunSpec

SHARED_RULES = files("rdt_data") / "presets" / "shared.toml"
TASK_RULES = files("rdt_data") / "presets" / "four-rooms.toml"  # they win over a method's own
LAYERS = {"fast": ["fast"], "paper": ["paper"], "paper-code": ["paper", "paper-code"]}


@dataclass(frozen=True)
class Situation:
    """What rules may ask about the data. They may also ask for `algo`, `element` and `mode`."""

    task: str = "unknown"  # such as "hopper"
    family: str = "unknown"  # "mujoco", "kitchen", "adroit" or "four-rooms"
    discrete: bool = False
    large: bool = False  # the size of the paper's whole MuJoCo sets, not of their tenths
    sparse: bool = False  # most steps earn one and the same reward


def common_settings(choices: Mapping[str, Any]) -> RunSpec:
    """The choices that every method has, validated."""
    return RunSpec.parse({key: choices[key] for key in choices if key in RunSpec.model_fields})


def resolve(choices: Mapping[str, Any], situation: Situation) -> RunSpec:
    """The method's full spec: the user's `choices`, then the preset, then the defaults."""
    common = common_settings(choices)
    method = find_method(common.algo)
    if situation.discrete and not method.discrete:
        able = ", ".join(name for name in method_names() if find_method(name).discrete)
        raise InputError(
            f"{common.algo} takes continuous actions only, and those of {common.dataset} are "
            f"discrete. Choose one of: {able}."
        )

    attacks = common.attacks
    facts = asdict(situation) | {
        "element": _sole(set(attacks)),
        "mode": _sole(set(attacks.values())),
        "algo": common.algo,
        "has": set(method.spec.model_fields),
    }
    preset: dict[str, Any] = {}
    for file in (SHARED_RULES, *method.presets, TASK_RULES):
        rules = _parse(file.read_text(encoding="utf-8"))
        for layer in LAYERS[common.preset]:
            for rule in rules.get(layer, []):
                if _matches(rule.get("when", {}), facts):
                    preset |= {key: value for key, value in rule.items() if key != "when"}
    return method.spec.parse({**preset, **choices, "algo": common.algo})


def _sole(names: set[str]) -> str:
    return "mixed" if len(names) > 1 else next(iter(names), "none")


def _matches(conditions: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
    return all(
        wanted in facts[key]
        if key == "has"
        else facts[key] in (wanted if isinstance(wanted, list) else [wanted])
        for key, wanted in conditions.items()
    )


@cache
def _parse(text: str) -> dict[str, list[dict[str, Any]]]:
    return tomllib.loads(text)
