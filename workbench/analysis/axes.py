"""What a score can be drawn against: any setting, the dataset, or a property of the dataset."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from rdt.errors import unknown
from workbench.analysis.groups import Group
from workbench.analysis.settings import affects

# These decide what a preset fills in, so along their lines other settings change too.
STEERING = {"algo", "preset", "corrupt", "fraction", "dataset"}


@dataclass(frozen=True)
class Axis:
    label: str
    value: Callable[[Group], Any]
    applies: Callable[[Group], bool]
    hides: frozenset[str]  # the settings that change along it

    def rest(self, group: Group) -> Hashable:
        """What the groups on one line have in common."""
        steered = not self.hides.isdisjoint(STEERING)
        keys = group.chosen | {"algo"} if steered else group.settings.keys()
        data = None if "dataset" in self.hides else group.sample.dataset_hash
        return data, group.measure, frozenset((k, group.settings[k]) for k in keys - self.hides)


def _random_share(group: Group) -> float | None:
    """Of the actions in a built-in Four Rooms dataset."""
    from rdt.tasks.four_rooms.datasets import RECIPES

    _, shares = RECIPES.get(group.sample.spec["dataset"], (0, []))
    return shares[0] if len(shares) == 1 else None


DERIVED = {
    "dataset": Axis(
        "dataset", lambda g: g.dataset, lambda _: True, frozenset({"dataset", "fraction"})
    ),
    # In Four Rooms' built-in datasets, each training task has one episode.
    "training_episodes": Axis(
        "training episodes",
        lambda group: group.sample.facts["episodes"],
        lambda group: "episodes" in group.sample.facts,
        frozenset({"fraction"}),
    ),
    "random_share": Axis(
        "share of random actions",
        _random_share,
        lambda group: group.sample.family == "four-rooms" and _random_share(group) is not None,
        frozenset({"dataset"}),
    ),
}


def find_axis(name: str) -> Axis:
    return DERIVED.get(name) or Axis(
        name, lambda g: g.settings[name], lambda g: affects(name, g), frozenset({name})
    )


def check_axis(groups: Sequence[Group], name: str) -> None:
    """Refuse a name that is no axis for any method."""
    if name not in DERIVED and not any(name in group.settings for group in groups):
        from rdt.spec import find_method, method_names

        known = {key for algo in method_names() for key in find_method(algo).spec.model_fields}
        if name not in known:
            raise unknown("setting", name, known | DERIVED.keys())
