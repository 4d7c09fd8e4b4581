"""Which of a log's columns holds what: by conventional names, or by the user's mapping."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from rdt.errors import InputError, unknown

Columns = str | Mapping[str, str | Sequence[str]] | None  # a mapping, as the user gives it
Roles = dict[str, list[str]]  # the names of each role's columns

# Within a role, the first name that the log has wins. States come last, so `*` means the rest.
CONVENTIONS = {
    "episode": "episode episode_id episode_index episode_idx episode_ids episodes ep ep_id eps_id "
    "trajectory trajectory_id traj traj_id",
    "step": "step timestep step_index step_id frame_index",
    "terminal": "terminal terminals terminated termination terminations done dones next.done",
    "timeout": "timeout timeouts truncated truncation truncations done dones",
    "reward": "reward rewards rew rews next.reward",
    "action": "action actions act acts",
    "state": "observation observations obs state states",
}
REQUIRED = ("state", "action", "reward")
SEVERAL = ("state", "action", "episode", "next_state")  # the roles that may take several columns
KEYS = (*REQUIRED, "episode", "step", "terminal", "timeout", "next_state", "action_kind")
MOST_LISTED = 16


def parse_columns(given: Columns) -> Roles:
    """From a dictionary, or text such as "state=x,y; action=u"."""
    if isinstance(given, str):
        pairs = [part.partition("=")[::2] for part in given.split(";") if part.strip()]
    elif isinstance(given, Mapping | None):
        pairs = list((given or {}).items())  # type: ignore[arg-type]
    else:
        raise InputError(f'columns takes text such as "state=x,y; action=u", not {given!r}.')
    mapping: Roles = {}
    for key, names in pairs:
        role = str(key).strip().lower().replace("-", "_")
        listed = names if isinstance(names, list | tuple) else str(names).split(",")
        if not all(str(name).strip() for name in listed or [""]):
            raise InputError(f"Columns are mapped as ROLE=NAMES, such as state=x,y; not {key!r}.")
        if role not in KEYS:
            raise unknown("role of a column", role, KEYS)
        mapping.setdefault(role, []).extend(str(name).strip() for name in listed)
    if mapping.get("action_kind") not in (None, ["discrete"], ["continuous"]):
        raise InputError("action_kind must be discrete or continuous.")
    return mapping


def columns_text(given: Columns) -> str:
    """The mapping as one line, which reads back as the same columns."""
    return ";".join(
        f"{role}={','.join(re.sub('[,;]', '?', name) for name in names)}"
        for role, names in parse_columns(given).items()
    )


def key_of(name: str) -> str:
    """What counts in a name: not its case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def find_columns(names: Sequence[str], mapping: Roles) -> Roles:
    """Each role's columns among `names`. A role that has none is left out."""
    spelt = {
        (role, wanted): _spelt(names, wanted)
        for role, listed in mapping.items()
        for wanted in listed
        if role != "action_kind" and listed != ["none"]
    }
    taken = set(spelt.values())
    keys = {key_of(name): name for name in names}
    following = {name: keys.get("next" + key_of(name)) for name in names}
    taken.update(following.values())

    roles: Roles = {}
    for role in (*CONVENTIONS, "next_state"):
        free = [name for name in names if name not in taken]
        found = []
        if mapping.get(role) not in (None, ["none"]):
            for wanted in mapping[role]:
                found += [name] if (name := spelt[role, wanted]) else _matching(free, wanted, names)
        elif role in CONVENTIONS and role not in mapping:
            found = _conventional(role, free)
        elif role not in mapping:
            nexts = [following[name] for name in roles.get("state", ())]
            found = list(filter(None, nexts)) if all(nexts) else []
        if len(found) > 1 and role not in SEVERAL:
            raise InputError(
                f"The {role} is one column, but could be {listing(found)}. "
                f"Choose with --columns {role}=NAME."
            )
        if found:
            roles[role] = found
            taken.update(found)

    if missing := [role for role in REQUIRED if role not in roles]:
        flags = " ".join(f"--columns {role}=NAME{'S' * (role in SEVERAL)}" for role in missing)
        raise InputError(
            f"No column has a conventional name for the {' or '.join(missing)}. It has: "
            f"{listing(names) or 'nothing'}. Say which they are: {flags}."
        )
    uses, headings = Counter(name for own in roles.values() for name in own), Counter(names)
    for name, count in uses.items():
        if headings[name] > 1:
            raise InputError(f"{headings[name]} columns are named {name!r}. Rename all but one.")
        if count > 1:
            raise InputError(f"The column {name!r} is mapped twice. Give it one role.")
    return roles


def likeness_to_header(names: Sequence[str], mapping: Roles) -> int:
    """How many of these names are the user's own, or begin as conventional ones do."""
    known = [*" ".join(CONVENTIONS.values()).split(), *(n for ns in mapping.values() for n in ns)]
    beginnings = tuple(filter(None, (key_of(re.split(r"[*?]", name)[0]) for name in known)))
    return sum(key_of(name).startswith(beginnings) for name in names)


def listing(names: Sequence[str], most: int = MOST_LISTED) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} … {names[-1]} ({len(names):,} in all)"


def _spelt(names: Sequence[str], wanted: str) -> str | None:
    """The column that `wanted` names, unless it is a pattern."""
    if wanted in names:
        return wanted
    if "*" in wanted or "?" in wanted:
        return None
    alike = [name for name in names if key_of(name) == key_of(wanted)]
    if len(alike) == 1:
        return alike[0]
    near = alike or get_close_matches(wanted, names, n=1)
    remedy = f"Did you mean {near[0]!r}?" if near else f"It has: {listing(names)}."
    raise InputError(f"There is no column {wanted!r}. {remedy}")


def _matching(free: Sequence[str], wanted: str, names: Sequence[str]) -> list[str]:
    pattern = wanted.casefold().replace("[", "[[]")  # brackets hold units, not sets
    if found := [name for name in free if name and fnmatchcase(name.casefold(), pattern)]:
        return found
    raise InputError(f"No unused column matches {wanted!r}. It has: {listing(names)}.")


def _conventional(role: str, names: Sequence[str]) -> list[str]:
    words = CONVENTIONS[role].split()
    if role not in ("state", "action"):
        alike = ([name for name in names if key_of(name) == key_of(word)] for word in words)
        return next(filter(None, alike), [])
    # Beside `action_0` or `action`, a column `action_probability` is something else.
    for suffix in (r"[\W_]*(\d+)\W*", "()", r"[\W_]+()\w.*"):
        pattern = re.compile(rf"\W*({'|'.join(words)}){suffix}", re.IGNORECASE | re.DOTALL)
        found = list(filter(None, map(pattern.fullmatch, names)))
        if len(stems := {match[1].lower(): match[0] for match in found}) > 1:
            raise InputError(
                f"The {role} could be in {' or in '.join(stems.values())}. "
                f"Choose with --columns {role}=NAMES, where * stands for any text."
            )
        if found:
            return [match[0] for match in sorted(found, key=lambda match: int(match[2] or 0))]
    return []
