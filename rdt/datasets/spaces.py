"""What actions may be, and how observations of any structure become flat rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rdt.errors import InputError

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Continuous:
    """Real-valued actions. A dimension without a declared bound has an infinite one."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def within(cls, bound: float, size: int) -> Self:
        return cls((-bound,) * size, (bound,) * size)

    def __str__(self) -> str:
        ranges = set(zip(self.low, self.high, strict=True))
        if ranges == {(-math.inf, math.inf)}:
            return f"{len(self.low)} continuous, no declared bounds"
        each = "" if len(ranges) == 1 else "with bounds "
        return f"{len(self.low)} continuous, {each}from {min(self.low):g} to {max(self.high):g}"


@dataclass(frozen=True)
class Discrete:
    """Action ids from `start` to `start + count - 1`."""

    count: int
    start: int = 0

    def __str__(self) -> str:
        return f"discrete, ids {self.start} to {self.start + self.count - 1}"


ActionSpace = Continuous | Discrete


def space_to_json(space: ActionSpace) -> dict[str, Any]:
    """Strict JSON: an infinite bound is null."""
    if isinstance(space, Discrete):
        return asdict(space)
    return {
        side: [float(bound) if math.isfinite(bound) else None for bound in bounds]
        for side, bounds in asdict(space).items()
    }


def space_from_json(stored: Mapping[str, Any]) -> ActionSpace:
    if "count" in stored:
        return Discrete(int(stored["count"]), int(stored["start"]))
    return Continuous(
        tuple(-math.inf if bound is None else float(bound) for bound in stored["low"]),
        tuple(math.inf if bound is None else float(bound) for bound in stored["high"]),
    )


def space_from_gymnasium(space: Any) -> ActionSpace:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return Discrete(int(space.n), int(space.start))
    if isinstance(space, spaces.Box):
        return Continuous(
            tuple(map(float, space.low.ravel())), tuple(map(float, space.high.ravel()))
        )
    raise InputError(
        f"Actions of the space {space} are not supported. Encode them as one Box or one Discrete."
    )


def keyed(observation: Any) -> Any:
    """The observation with each of Gymnasium's tuples as a dictionary, keyed by place."""
    if isinstance(observation, tuple):
        return {str(place): keyed(part) for place, part in enumerate(observation)}
    if isinstance(observation, Mapping):
        return {key: keyed(part) for key, part in observation.items()}
    return observation


def leaves(tree: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """The parts of nested mappings, in the order of their sorted keys."""
    if isinstance(tree, Mapping):
        for key in sorted(tree, key=str):
            yield from leaves(tree[key], (*keys, str(key)))
    else:
        yield keys, tree


def is_numeric(array: Any) -> bool:
    return bool(array.dtype.kind in "biuf")


@dataclass(frozen=True)
class ObservationLayout:
    """How an environment's observation becomes a flat row: its numeric parts, in order.

    Each part is its path of keys (empty for a plain array) and its shape. Plain JSON.
    """

    parts: tuple[tuple[Keys, tuple[int, ...]], ...]

    @classmethod
    def of(cls, observation: Any) -> Self:
        """The layout of one observation, as an environment gives it."""
        arrays = ((keys, np.asarray(part)) for keys, part in leaves(keyed(observation)))
        return cls(tuple((keys, array.shape) for keys, array in arrays if is_numeric(array)))

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        return cls(tuple((tuple(map(str, keys)), tuple(map(int, shape))) for keys, shape in stored))

    def to_json(self) -> list[Any]:
        return [[list(keys), list(shape)] for keys, shape in self.parts]

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for _, shape in self.parts)

    @property
    def nested(self) -> bool:
        return bool(self.parts[0][0])

    def flatten(self, observation: Any) -> NDArray[np.float32]:
        """One observation, as the environment gives it or already flat, as a row (S,)."""
        if self.nested and isinstance(observation, Mapping | tuple):
            parts = dict(leaves(keyed(observation)))
            try:
                observation = np.concatenate([np.ravel(parts[keys]) for keys, _ in self.parts])
            except KeyError as error:
                raise InputError(
                    f"The observation has no {'/'.join(error.args[0])!r}. It should be {self}."
                ) from None
        try:
            return np.asarray(observation, np.float32).reshape(self.size)
        except TypeError, ValueError:
            raise InputError(
                f"The observation is {self.of(observation)}, but should be {self}."
            ) from None

    def unflatten(self, rows: NDArray[np.float32]) -> Any:
        """Rows (N, S) as an array (N, ...), or as nested dictionaries of them."""
        tree: dict[str, Any] = {}
        start = 0
        for keys, shape in self.parts:
            stop = start + math.prod(shape)
            part = rows[:, start:stop].reshape(len(rows), *shape)
            if not keys:
                return part
            branch = tree
            for key in keys[:-1]:
                branch = branch.setdefault(key, {})
            branch[keys[-1]] = part
            start = stop
        return tree

    def __str__(self) -> str:
        if not self.parts:
            return "not numeric"
        shapes = {"/".join(keys): "×".join(map(str, shape or (1,))) for keys, shape in self.parts}
        if not self.nested:
            return f"{shapes['']} values"
        return f"{self.size} values ({', '.join(f'{key} {n}' for key, n in shapes.items())})"
