"""What we record beside the arrays, in any format, so that a dataset reads back whole."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from rdt.columns import Roles, find_columns
from rdt.datasets.arrays import declare_actions
from rdt.datasets.spaces import ObservationLayout, space_from_json, space_to_json
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError

KEY = "rdt_workbench"
VERSION = 1


def annotations_of(data: Trajectories) -> dict[str, Any]:
    return {
        "version": VERSION,
        "env_id": data.env_id,
        "action_space": space_to_json(data.action_space),
        "space_declared": data.space_declared,
        "layout": data.layout.to_json(),
        "final_observations": data.final_observations is not None,
        "extras": data.extras,
        "names": data.names,
    }


def check_set_up(data: Trajectories) -> None:
    """What a file says of its environment is used much later, so its types are checked now."""

    def pair(value: Any, *kinds: Any) -> bool:
        return (
            isinstance(value, list)
            and len(value) == 2
            and all(map(isinstance, value, kinds, strict=True))
        )

    def each(values: Any, fits: Callable[[Any], bool]) -> bool:
        return isinstance(values, list) and all(map(fits, values))

    checks: dict[str, Callable[[Any], bool]] = {
        "env_id": lambda value: isinstance(value, str | None),
        "env_settings": lambda value: isinstance(value, dict),
        "env_wrappers": lambda value: each(value, lambda wrapper: pair(wrapper, str, dict)),
        "episode_limit": lambda value: isinstance(value, int) and value > 0,
        "reference_returns": lambda value: pair(value, int | float, int | float),
        "corrupted_by": lambda value: each(value, lambda recipe: isinstance(recipe, str)),
    }
    for key, value in (data.extras | {"env_id": data.env_id}).items():
        if key in checks and not checks[key](value):
            raise InputError(f"Its metadata gives {key} as {value!r:.60}. Correct or remove that.")


def says_more_than_columns(data: Trajectories) -> bool:
    """Whether a plain table of `data` would read back as something else."""
    names = {role: list(own) for role, own in data.names.items()}
    try:
        found = find_columns([name for own in names.values() for name in own], {}) if names else {}
    except InputError:
        return True
    flat = data.layout.parts == (((), (data.layout.size,)),)
    return bool(data.env_id or data.extras or data.space_declared or not flat or found != names)


def annotate(
    data: Trajectories, stored: Mapping[str, Any], mapping: Roles | None = None
) -> Trajectories:
    """`data` as it was when `annotations_of` gave `stored`, unless `mapping` reads it otherwise."""
    if stored["version"] > VERSION:
        raise InputError(
            f"It was written by a newer RDT Workbench (format {stored['version']}; this one reads "
            f"up to {VERSION}). Upgrade to read it."
        )
    layout = ObservationLayout.from_json(stored["layout"])
    if (mapping or {}).keys() & {"state", "action", "action_kind"}:
        return replace(data, env_id=data.env_id or stored["env_id"], extras=dict(stored["extras"]))
    if layout.size != data.layout.size:
        raise InputError(
            f"Its observations have {data.layout.size} values, but were written as {layout}. "
            f"After changing the columns, delete its {KEY} record."
        )
    return replace(
        declare_actions(data, space_from_json(stored["action_space"])),
        space_declared=stored["space_declared"],
        env_id=data.env_id or stored["env_id"],
        layout=layout,
        final_observations=data.final_observations if stored["final_observations"] else None,
        extras=dict(stored["extras"]),
    ).named(data.names | stored.get("names", {}))
