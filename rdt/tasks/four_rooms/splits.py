"""Seeded lists of tasks: one to train on, and those that a policy trained on it is judged by."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import cycle, islice, product

import numpy as np
from numpy.random import Generator

from rdt.randomness import stream
from rdt.tasks.four_rooms.grid import ROOM_CELLS, Cell, Doors, RoomsTask, wall_map
from rdt.tasks.four_rooms.views import HEADINGS

SPLIT_SIZE = 40
LAYOUTS: tuple[Doors, ...] = tuple(product(range(3), repeat=4))
STARTS = tuple(product(ROOM_CELLS, range(len(HEADINGS))))

# By the value of the `splits` setting. The first is a run's headline.
TEST = ("test_unreachable", "test_reachable", "train", "test_novel")
VALIDATION = ("validation_unreachable", "validation_reachable")
SPLITS = {"test": TEST, "validation": VALIDATION, "all": TEST + VALIDATION}


def training_tasks(count: int = SPLIT_SIZE, seed: int = 0) -> tuple[RoomsTask, ...]:
    """Tasks on 40 of the 81 layouts, however many are asked for: the rest stay unreachable."""
    rng = stream(seed, "training tasks")
    layouts = [LAYOUTS[index] for index in rng.permutation(len(LAYOUTS))[:SPLIT_SIZE]]
    return tuple(next(_starts(doors, _goal(rng), rng)) for doors in islice(cycle(layouts), count))


@lru_cache(maxsize=32)
def split_tasks(
    split: str, train: tuple[RoomsTask, ...], count: int = SPLIT_SIZE
) -> tuple[RoomsTask, ...]:
    """`count` tasks that follow from `train` alone; none if the split has no possible task.

    Reachable: a training task's doors and goal, from a new start. Unreachable: doors that no
    training task has. Novel: doors that no training task has even when turned or mirrored.
    """
    if split == "train":
        return train
    purpose, _, kind = split.partition("_")
    rng, trained = stream(0, split), set(train)

    def first_allowed(doors: Doors, goal: Cell) -> RoomsTask | None:
        tasks = _starts(doors, goal, rng)
        return next((t for t in tasks if t not in trained and _purpose(t) == purpose), None)

    if kind == "reachable":
        bases = list(dict.fromkeys((task.doors, task.goal) for task in train))
        bases = [bases[index] for index in rng.permutation(len(bases))]
        drawn = (first_allowed(*base) for base in islice(cycle(bases), count))
    else:
        seen = {task.doors for task in train}
        if kind == "novel":
            seen = {image for doors in seen for image in symmetric_layouts(doors)}
        layouts = [LAYOUTS[i] for i in rng.permutation(len(LAYOUTS)) if LAYOUTS[i] not in seen]
        drawn = (first_allowed(doors, _goal(rng)) for doors in islice(cycle(layouts), count))
    return tuple(filter(None, drawn))


@cache
def symmetric_layouts(doors: Doors) -> Sequence[Doors]:
    """The eight rotations and mirror images of a layout, itself among them."""
    walls = wall_map(doors)
    images = (np.rot90(side, turns) for side in (walls, walls.T) for turns in range(4))
    return [_layouts_by_walls()[image.tobytes()] for image in images]


@cache
def _layouts_by_walls() -> dict[bytes, Doors]:
    return {wall_map(doors).tobytes(): doors for doors in LAYOUTS}


def _purpose(task: RoomsTask) -> str:
    """Every task belongs to one side for good, so no size of list lets tuning see a test task."""
    digest = zlib.crc32(bytes([*task.doors, *task.agent, task.direction, *task.goal]))
    return "test" if digest % 1009 % 2 else "validation"  # a CRC's own bits are linear


def _goal(rng: Generator) -> Cell:
    return ROOM_CELLS[rng.integers(len(ROOM_CELLS))]


def _starts(doors: Doors, goal: Cell, rng: Generator) -> Iterator[RoomsTask]:
    """Every task with those doors and that goal, in random order."""
    starts = (STARTS[index] for index in rng.permutation(len(STARTS)))
    return (RoomsTask(doors, cell, direction, goal) for cell, direction in starts if cell != goal)
