"""Which settings differ between groups."""

from collections.abc import Sequence
from typing import Any

from workbench.analysis.exhibits import BLANK, Cell, Table
from workbench.analysis.groups import Group
from workbench.analysis.labels import has_attacker, methods, varied
from workbench.wording import setting_text

MOST_VALUES = 8  # of one setting, each on a row; more are summed up in one
MOST_NAMES = 4
OF_CONDITIONS = ("fraction", "rate", "scale", "attacker_steps", "splits")  # in the rows' labels


def varied_settings(groups: Sequence[Group]) -> list[str]:
    """The settings worth drawing a score against."""
    return [key for key in differences(groups) if key != "algo"]


def differences(groups: Sequence[Group]) -> dict[str, dict[Any, list[Group]]]:
    """For each setting that differs, the groups that take each value."""
    found = {}
    for key in varied(groups):
        values: dict[Any, list[Group]] = {}
        for group in groups:
            if affects(key, group):
                values.setdefault(group.settings[key], []).append(group)
        if len(values) > 1:
            found[key] = dict(sorted(values.items(), key=lambda item: value_order(item[0])))
    return found


def affects(key: str, group: Group) -> bool:
    """Whether the setting `key` makes any difference to `group`."""
    if key in ("rate", "scale"):
        return bool(group.settings["corrupt"])
    return has_attacker(group) if key == "attacker_steps" else key in group.settings


def value_order(value: Any) -> tuple[bool, Any]:
    """Numbers in order, then all else by its text."""
    return (False, value) if isinstance(value, int | float) else (True, setting_text(value))


def settings_table(groups: Sequence[Group]) -> Table:
    """Leaves out the method and the corruption, which every label states."""
    rows = []
    for key, values in differences(groups).items():
        if key in ("algo", "corrupt"):
            continue
        if len(values) > MOST_VALUES:
            first, *_, last = values
            span = f"{setting_text(first)} to {setting_text(last)}"
            rows.append([Cell(key), Cell(span), Cell(f"{len(values)} values", "faint")])
            continue
        for place, (value, taking) in enumerate(values.items()):
            name = BLANK if place else Cell(key)
            count = f"{len(taking)} group{'s' * (len(taking) > 1)}"
            where = count if key in OF_CONDITIONS else _describe(taking, groups)
            rows.append([name, Cell(setting_text(value)), Cell(where)])
    return Table("Settings that differ", ["Setting", "Value", "In"], rows, 3)


def _describe(some: list[Group], every: Sequence[Group]) -> str:
    """`some` by their methods, datasets and corruptions, where those single them out."""
    names = methods(some)
    named = set(names)
    peers = [group for group in every if group.method in named]
    parts = [_listed(names)]
    for word, field in (("on", "dataset"), ("under", "corruption")):
        own = dict.fromkeys(getattr(group, field) for group in some)
        if any(getattr(group, field) not in own for group in peers):
            parts.append(f"{word} {_listed(list(own))}")
    return " ".join(parts)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
