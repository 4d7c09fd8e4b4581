"""The registry of methods: the built-in ones, and those that other packages add."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.resources import files
from importlib.resources.abc import Traversable
from pkgutil import resolve_name
from typing import Any

from rdt.errors import InputError, unknown
from rdt.spec import baselines
from rdt.spec.run import RunSpec
from rdt.spec.transformers import AutoRDTSpec, DTSpec, RDTSpec

ENTRY_POINT_GROUP = "rdt.algorithms"


@dataclass(frozen=True)
class Method:
    summary: str
    spec: type[RunSpec]
    # A Learner needs torch, so it is named, as "module:Class", or made by a function when needed.
    learner: str | Callable[[], type]
    presets: tuple[Traversable, ...] = ()  # TOML files of rules; later ones win
    discrete: bool = False  # whether it takes discrete actions too
    revision: int = 1  # part of a run's identity: raise it when the same settings learn otherwise

    def learner_class(self) -> Any:
        return resolve_name(self.learner) if isinstance(self.learner, str) else self.learner()


def _presets(*names: str) -> tuple[Traversable, ...]:
    return tuple(files("rdt_data") / "presets" / f"{name}.toml" for name in names)


BUILT_IN = {
    "dt": Method(
        "Decision Transformer", DTSpec, "rdt.algorithms.dt:DT", _presets("dt"), discrete=True
    ),
    "rdt": Method(
        "Robust Decision Transformer",
        RDTSpec,
        "rdt.algorithms.robust_dt:RDT",
        _presets("dt", "rdt"),
        discrete=True,
    ),
    "rdt-auto": Method(
        "RDT on audited and repaired data, with weights that set themselves",
        AutoRDTSpec,
        "rdt.algorithms.auto_rdt:AutoRDT",
        _presets("dt", "rdt-auto"),
        discrete=True,
    ),
    "bc": Method(
        "Behaviour cloning",
        baselines.BCSpec,
        "rdt.algorithms.bc:BC",
        _presets("mlp", "bc"),
        discrete=True,
    ),
    "rbc": Method(
        "Behaviour cloning with RDT's weights",
        baselines.RBCSpec,
        "rdt.algorithms.robust_bc:RBC",
        _presets("mlp", "bc", "rbc"),
        discrete=True,
    ),
    "defog": Method(
        "Decision Transformer under frame dropping",
        baselines.DeFogSpec,
        "rdt.algorithms.defog:DeFog",
        _presets("dt", "defog"),
        discrete=True,
    ),
    "iql": Method(
        "Implicit Q-learning",
        baselines.IQLSpec,
        "rdt.algorithms.iql:IQL",
        _presets("mlp", "critics", "iql"),
        discrete=True,
    ),
    "riql": Method(
        "Robust implicit Q-learning",
        baselines.RIQLSpec,
        "rdt.algorithms.robust_iql:RIQL",
        _presets("mlp", "critics", "iql", "riql"),
        discrete=True,
    ),
    "cql": Method(
        "Conservative Q-learning",
        baselines.CQLSpec,
        "rdt.algorithms.cql:CQL",
        _presets("mlp", "critics", "cql"),
    ),
    "uwmsg": Method(
        "Uncertainty-weighted critic ensemble",
        baselines.UWMSGSpec,
        "rdt.algorithms.uwmsg:UWMSG",
        _presets("mlp", "critics", "uwmsg"),
    ),
    "rorl": Method(
        "Robust offline RL by smoothing",
        baselines.RORLSpec,
        "rdt.algorithms.rorl:RORL",
        _presets("mlp", "critics", "rorl"),
    ),
}


def method_names() -> list[str]:
    """Those that load. A broken one must not break the rest; `find_method` says what is wrong."""
    names = list(BUILT_IN)
    for name in sorted(entry_points(group=ENTRY_POINT_GROUP).names - BUILT_IN.keys()):
        with suppress(InputError):
            find_method(name)
            names.append(name)
    return names


@cache
def find_method(name: str) -> Method:
    if name in BUILT_IN:
        return BUILT_IN[name]
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        try:
            method = entry.load()
        except Exception as error:
            raise InputError(
                f"The method {name!r} failed to load from {entry.value}: {error!r}. "
                "Fix or uninstall the package that registers it."
            ) from error
        if not isinstance(method, Method):
            raise InputError(f"The entry point {entry.value} must name an rdt.spec.Method.")
        return method
    raise unknown("method", name, method_names())


def load_spec(stored: Mapping[str, Any]) -> RunSpec:
    """The inverse of `spec.model_dump(mode="json")`."""
    return find_method(stored["algo"]).spec.parse(stored)
