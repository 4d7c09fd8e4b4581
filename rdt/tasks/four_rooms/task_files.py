"""Lists of tasks as JSON: in a user's file, and as a dataset records them."""

import json
from pathlib import Path
from typing import Any

from rdt.errors import InputError
from rdt.files import full_path
from rdt.tasks.four_rooms.grid import ROOM_CELLS, RoomsTask

MOST_TASKS = 10_000
LARGEST_FILE = 1000 * MOST_TASKS  # bytes
EXAMPLE = '{"doors": [1, 2, 1, 1], "agent": [1, 3], "direction": 1, "goal": [3, 6]}'


def read_tasks(path: Path) -> tuple[RoomsTask, ...]:
    try:
        with full_path(path).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise InputError(f"It is over {LARGEST_FILE // 10**6} MB. Split it.")
        return parse_tasks(json.loads(content))  # given bytes, json knows UTF-16 and BOMs
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"The task file {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not JSON ({error}). A task file looks like [{EXAMPLE}]."
        ) from None


def parse_tasks(listed: Any) -> tuple[RoomsTask, ...]:
    if not isinstance(listed, list) or not listed:
        raise InputError(f"Tasks must be a list of at least one, such as [{EXAMPLE}].")
    if len(listed) > MOST_TASKS:
        raise InputError(f"It lists {len(listed):,} tasks. The most is {MOST_TASKS:,}.")
    return tuple(
        parse_task(each, f"Task {number} (counting from 0)") for number, each in enumerate(listed)
    )


def parse_task(given: Any, label: str = "The task") -> RoomsTask:
    """Keys other than a task's four are ignored."""
    if not isinstance(given, dict):
        raise InputError(f"{label} must be an object, such as {EXAMPLE}.")

    def numbers(key: str, count: int, below: int, meaning: str) -> Any:
        if key not in given:
            raise InputError(f"{label} has no {key!r}. A task looks like {EXAMPLE}.")
        values = [given[key]] if count == 1 else given[key]
        fits = isinstance(values, list | tuple) and len(values) == count
        if fits and all(value in range(below) and not isinstance(value, bool) for value in values):
            whole = tuple(map(int, values))
            if count != 2 or whole in ROOM_CELLS:
                return whole
        raise InputError(f"{label} has {key} = {given[key]!r:.60}. It must be {meaning}.")

    inside = "[x, y] inside a room: each 1 to 3, or 5 to 7"
    task = RoomsTask(
        doors=numbers("doors", 4, 3, "four numbers, each 0, 1 or 2"),
        agent=numbers("agent", 2, 8, inside),
        direction=numbers("direction", 1, 4, "0 (east), 1 (south), 2 (west) or 3 (north)")[0],
        goal=numbers("goal", 2, 8, inside),
    )
    if task.agent == task.goal:
        raise InputError(f"{label} starts on its goal. Move one of them.")
    return task
