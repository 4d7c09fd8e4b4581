"""Naming and ordering groups. No two groups share a dataset, a corruption and a method label."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from workbench.analysis.groups import Group, by_key
from workbench.wording import setting_text

FAMILIES = {
    "mujoco": "MuJoCo",
    "kitchen": "Kitchen",
    "adroit": "Adroit",
    "four-rooms": "Four Rooms",
}
PAPER_ORDER = ("bc", "rbc", "defog", "cql", "uwmsg", "rorl", "iql", "riql", "dt", "rdt")
PAPER_STRENGTH = {"rate": 0.3, "scale": 1.0}
# These belong to a row's label, or tell a method apart only when nothing else does.
NOT_OF_METHODS = {"algo", "env", "fraction", "corrupt", "rate", "scale", "attacker_steps", "splits"}


def labelled(groups: Sequence[Group], ignoring: Collection[str] = ()) -> list[Group]:
    """Copies of `groups`, labelled and sorted. No label mentions a setting in `ignoring`."""
    groups = [replace(group) for group in groups]
    _name_datasets(groups, ignoring)
    _name_corruptions(groups, ignoring)
    for peers in by_key(groups, lambda group: group.study_label).values():
        _name_methods(peers, ignoring)
    _tell_apart(groups, ignoring)
    return sorted(groups, key=lambda group: (_row_order(group), _method_order(group)))


def methods(groups: Iterable[Group]) -> list[str]:
    """The methods' labels, in the order of a table's columns."""
    return list(dict.fromkeys(group.method for group in sorted(groups, key=_method_order)))


def varied(groups: Sequence[Group], keys: Iterable[str] | None = None) -> list[str]:
    """The settings that take several values among those of `groups` that have them."""
    if keys is None:
        keys = dict.fromkeys(key for group in groups for key in group.settings)
    return [
        key
        for key in keys
        if len({group.settings[key] for group in groups if key in group.settings}) > 1
    ]


def with_share(name: str, fraction: float) -> str:
    return name if fraction == 1 else f"{name} ({100 * fraction:g}%)"


def has_attacker(group: Group) -> bool:
    return not {"state:adversarial", "action:adversarial"}.isdisjoint(group.settings["corrupt"])


def _name_datasets(groups: list[Group], ignoring: Collection[str]) -> None:
    """A dataset is its content: two names for it make one row, and one name for two makes two."""
    contents = by_key(groups, lambda group: group.sample.dataset_hash)
    names = {key: min(group.sample.dataset for group in alike) for key, alike in contents.items()}
    namesakes = by_key(names, names.__getitem__)
    for content, alike in contents.items():
        name = names[content]
        if len(namesakes[name]) > 1:
            name = f"{name} #{content[:6]}"
        several_tasks = len({group.sample.task for group in alike} - {None}) > 1
        for group in alike:
            fraction = 1 if "fraction" in ignoring else group.settings["fraction"]
            place = f" in {group.sample.task}" if several_tasks and group.sample.task else ""
            if group.settings.get("splits") == "validation":
                place += ", validation"
            group.dataset = "" if "dataset" in ignoring else with_share(name, fraction) + place


def _name_corruptions(groups: list[Group], ignoring: Collection[str]) -> None:
    corrupted = [group for group in groups if group.settings["corrupt"]]
    unusual = [
        key
        for key, usual in PAPER_STRENGTH.items()
        if any(group.settings[key] != usual for group in corrupted)
    ]
    attackers = varied([group for group in groups if has_attacker(group)], ["attacker_steps"])
    for group in groups:
        attacks = group.settings["corrupt"]
        modes = {attack.partition(":")[2] for attack in attacks}
        name = f"all:{modes.pop()}" if len(attacks) == 3 and len(modes) == 1 else "+".join(attacks)
        keys = [*unusual, *(attackers if has_attacker(group) else ())] if attacks else []
        kept = [key for key in keys if key not in ignoring]
        group.corruption = "" if "corrupt" in ignoring else _with(name or "clean", group, kept)


def _name_methods(groups: list[Group], ignoring: Collection[str]) -> None:
    """By what the user chose. What a preset sets by itself, task by task, is one method still."""
    chosen = {"preset"}.union(*(group.chosen for group in groups)) - NOT_OF_METHODS - {*ignoring}
    telling = varied(groups, sorted(chosen))
    algos = by_key(groups, lambda group: group.sample.algo)
    for algo, alike in algos.items():
        # Beside "dt width=64", the preset's width is worth stating too, if it has just one.
        stated = {"preset"} | {
            key
            for key in telling
            if any(key in group.chosen for group in alike)
            and not varied([group for group in alike if key not in group.chosen], [key])
        }
        label = alike[0].study_label
        name = label if label and len(algos) == 1 else f"{algo} {label}".strip()
        name = "" if "algo" in ignoring else name
        for group in alike:
            keys = [key for key in telling if key in group.chosen or key in stated]
            group.method = _with(name, group, keys)


def _tell_apart(groups: list[Group], ignoring: Collection[str]) -> None:
    """Where choices do not explain a difference, a preset, an environment or the code changed."""
    for alike in by_key(groups, lambda group: (group.row, group.method)).values():
        if len(alike) > 1:
            keys = [key for key in varied(alike) if key not in ignoring]
            for group in alike:
                group.method = _with(group.method, group, keys)
    for alike in by_key(groups, lambda group: (group.row, group.method)).values():
        if len(alike) > 1:
            for group in alike:
                group.method += f" #{group.key[:6]}"


def _with(name: str, group: Group, keys: Iterable[str]) -> str:
    settings = group.settings
    return " ".join(
        [name, *(f"{key}={setting_text(settings[key])}" for key in keys if key in settings)]
    ).strip()


def _rank(name: str | None, order: Collection[str]) -> int:
    return [*order, name].index(name)


def _row_order(group: Group) -> tuple[Any, ...]:
    """As the paper has them: by family, then whole datasets first, then state, action, reward."""
    settings = group.settings
    attacks = [attack.partition(":") for attack in settings["corrupt"]]
    return (
        _rank(group.sample.family, FAMILIES),
        -settings["fraction"],
        group.dataset,
        group.measure.name != "score",
        len(attacks),
        [(mode != "random", mode) for _, _, mode in attacks],
        [_rank(element, ("state", "action")) for element, _, _ in attacks],
        settings["rate"],
        settings["scale"],
        group.corruption,
    )


def _method_order(group: Group) -> tuple[int, str, int]:
    return _rank(group.sample.algo, PAPER_ORDER), group.sample.algo, group.sample.id
