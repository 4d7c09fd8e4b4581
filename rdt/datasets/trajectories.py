"""Logged episodes, as flat arrays in raw units."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rdt.datasets.spaces import (
    ActionSpace,
    Continuous,
    Discrete,
    ObservationLayout,
    space_to_json,
)
from rdt.errors import InputError, unknown
from rdt.randomness import stream

if TYPE_CHECKING:
    from rdt.columns import Columns
    from rdt.spec import Element

__all__ = ["ActionSpace", "Continuous", "Discrete", "ObservationLayout", "Trajectories"]

FIELDS = {"state": "observations", "action": "actions", "reward": "rewards"}
# The keys of `extras` that say how the environment was set up.
ENV_EXTRAS = ("env_settings", "env_wrappers", "episode_limit", "reference_returns")
LARGEST_VALUE = 1e15  # no measurement is larger, and sums of squares stay within float32
BLOCK = 1 << 18  # values handled at a time, where a whole temporary would double the memory


def blocks(values: NDArray[Any]) -> list[NDArray[Any]]:
    """Views of consecutive rows, each small enough for the processor's cache."""
    return np.array_split(values, min(len(values), values.size // BLOCK) or 1)


@dataclass(frozen=True, eq=False)
class Trajectories:
    """N steps in E episodes. Never changed in place: `dataclasses.replace` makes variants."""

    observations: NDArray[np.float32]  # (N, S)
    actions: NDArray[Any]  # (N, A) float32, or (N,) int64 ids
    rewards: NDArray[np.float32]  # (N,)
    starts: NDArray[np.int64]  # (E + 1,): episode e is rows starts[e] to starts[e + 1] - 1
    terminated: NDArray[np.bool_]  # (E,): ended by the task, not by a time limit
    action_space: ActionSpace
    layout: ObservationLayout
    final_observations: NDArray[np.float32] | None = None  # (E, S): after each last action
    env_id: str | None = None
    name: str = "arrays"
    notes: tuple[str, ...] = ()  # what the reader assumed or left out
    extras: dict[str, Any] = field(default_factory=dict)  # JSON, saved with the data
    space_declared: bool = True  # else `action_space` follows from the actions' dtype
    # How the user knows the data, where the log says. None of this changes a result.
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by element, of each column
    episode_ids: NDArray[np.str_] | None = None  # (E,)
    file_rows: NDArray[np.int64] | None = None  # (N,), if the file has the steps in another order
    unread: tuple[str, ...] = ()  # the file's other columns and groups, which a copy will lack

    @staticmethod
    def from_arrays(
        observations: Any,
        actions: ArrayLike,
        rewards: ArrayLike,
        terminals: ArrayLike | None = None,
        timeouts: ArrayLike | None = None,
        *,
        episodes: ArrayLike | None = None,
        names: Mapping[str, Sequence[str]] | None = None,
        next_observations: Any = None,
        action_space: Any = None,
        env_id: str | None = None,
        name: str = "arrays",
        extras: dict[str, Any] | None = None,
    ) -> Trajectories:
        """Copy N steps, logged in order. An episode ends where either flag is set.

        `observations` is an array or a dictionary of arrays, with a row for each step, and
        perhaps one more at the end of each episode. `action_space` is ours or Gymnasium's.
        `episodes` gives each step an id, and an episode also ends where that changes. `names`
        gives an element's columns theirs, as in {"state": ["x", "y"]}.
        """
        from rdt.datasets.arrays import assemble

        data = assemble(
            observations,
            actions,
            rewards,
            terminals,
            timeouts,
            episodes=episodes,
            next_observations=next_observations,
            action_space=action_space,
            env_id=env_id,
            name=name,
            extras=dict(extras or {}),
        )
        return data.named(names or {})

    @staticmethod
    def from_table(table: Any, columns: Columns = None, name: str = "table") -> Trajectories:
        """From a data frame or a dictionary of columns, by the rules for a CSV file."""
        from rdt.datasets.tables import from_table

        return replace(from_table(table, columns), name=name)

    def named(self, names: Mapping[str, Sequence[str]]) -> Trajectories:
        for element, own in names.items():
            if element not in FIELDS:
                raise unknown("element", element, FIELDS)
            width = getattr(self, FIELDS[element])[0].size
            if isinstance(own, str) or len(own) != width:
                raise InputError(f"The {element} needs a list of {width} names, not {own!r}.")
        every = [name for own in names.values() for name in own]
        if len(set(every)) < len(every):
            raise InputError(f"Two columns have one name, among: {', '.join(every)}.")
        return replace(self, names={each: tuple(map(str, own)) for each, own in names.items()})

    def column_name(self, element: str, column: int) -> str:
        """Its own name, or else its number."""
        return self.names[element][column] if element in self.names else str(column)

    def episode_name(self, episode: int) -> str:
        """Its id in the log, or else its number."""
        return str(episode if self.episode_ids is None else self.episode_ids[episode])

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def episodes(self) -> int:
        return len(self.terminated)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    @property
    def returns(self) -> NDArray[np.float64]:
        return np.add.reduceat(self.rewards.astype(np.float64), self.starts[:-1])

    @property
    def discrete(self) -> bool:
        return isinstance(self.action_space, Discrete)

    @cached_property
    def binary(self) -> bool:
        """Whether every observed value is 0 or 1."""
        return all(((part == 0) | (part == 1)).all() for part in blocks(self.observations))

    def values(self, element: Element) -> NDArray[Any]:
        values: NDArray[Any] = getattr(self, FIELDS[element])
        return values

    def deviation(self, element: Element) -> NDArray[np.float32]:
        """σ of each column. In float32, rounding would give a constant column a spread."""
        values = self.values(element)
        mean = values.mean(axis=0, dtype=np.float64)
        offsets = (part - mean for part in blocks(values))
        squares = sum(np.einsum("n...,n...->...", offset, offset) for offset in offsets)
        return np.asarray(np.sqrt(squares / len(values)), np.float32)

    def flags(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """D4RL's `terminals` and `timeouts`, (N,) each."""
        terminals, timeouts = np.zeros((2, self.steps), np.bool_)
        terminals[self.starts[1:] - 1] = self.terminated
        timeouts[self.starts[1:] - 1] = ~self.terminated
        return terminals, timeouts

    def successors(self) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The observation after each step (N, S), and whether it is known (N,).

        An unknown one repeats the step's own: never the next episode's first.
        """
        last = self.starts[1:] - 1
        following = np.roll(self.observations, -1, axis=0)
        known = np.ones(self.steps, np.bool_)
        if self.final_observations is None:
            following[last], known[last] = self.observations[last], False
        else:
            following[last] = self.final_observations
        return following, known

    def place(self, row: int) -> str:
        episode = int(np.searchsorted(self.starts, row, side="right")) - 1
        return f"episode {self.episode_name(episode)}, step {row - self.starts[episode]}"

    def select(self, episodes: ArrayLike) -> Trajectories:
        """Those episodes, in that order."""
        chosen = np.arange(self.episodes)[np.asarray(episodes)]
        lengths = self.lengths[chosen]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.repeat(self.starts[chosen] - starts[:-1], lengths) + np.arange(starts[-1])
        finals = self.final_observations
        return replace(
            self,
            observations=self.observations[rows],
            actions=self.actions[rows],
            rewards=self.rewards[rows],
            starts=starts,
            terminated=self.terminated[chosen],
            final_observations=None if finals is None else finals[chosen],
            episode_ids=None if self.episode_ids is None else self.episode_ids[chosen],
            file_rows=None,
        )

    def subsample(self, fraction: float, seed: int) -> Trajectories:
        """⌊fraction · E⌋ whole episodes, but at least one, in their logged order."""
        if not 0 < fraction <= 1:
            raise InputError(f"The fraction is {fraction}. It must be above 0, and at most 1.")
        count = max(1, math.floor(round(fraction * self.episodes, 6)))  # 0.29 · 100 < 29
        if count == self.episodes:
            return self
        return self.select(np.sort(stream(seed, "sample").permutation(self.episodes)[:count]))

    def content_hash(self) -> str:
        """Covers all that can change a result: not the name, the notes or the file's format."""
        facts = [space_to_json(self.action_space), self.layout.to_json(), self.env_id, self.extras]
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        arrays = [self.observations, self.actions, self.rewards, self.starts, self.terminated]
        if self.final_observations is not None:
            arrays.append(self.final_observations)
        for array in arrays:
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def outside_bounds(self) -> NDArray[np.bool_]:
        """The steps (N,) whose action lies outside the action space."""
        space, actions = self.action_space, self.actions
        if isinstance(space, Discrete):
            return (actions < space.start) | (actions >= space.start + space.count)
        low, high = np.array([space.low, space.high], np.float32)
        return np.asarray(((actions < low) | (actions > high)).any(axis=1))

    def require_finite(self) -> None:
        """Refuse values that nothing can be learned from, naming the first of them."""
        arrays = {name: getattr(self, name) for name in FIELDS.values()}
        if self.final_observations is not None:
            arrays["next_observations"] = self.final_observations
        for name, values in arrays.items():
            if values.min() > -LARGEST_VALUE and values.max() < LARGEST_VALUE:
                continue
            bad = unusable(values)
            row, *column = np.unravel_index(bad.argmax(), bad.shape)
            label = f"{name} column {column[0]}" if column else name
            element = next((each for each in FIELDS if FIELDS[each] == name), "state")
            if element in self.names:
                label = "the next " * (name not in FIELDS.values())
                label += self.column_name(element, int(column[0]) if column else 0)
            value = values[row, *column]
            if name == "next_observations":
                row = self.starts[row + 1] - 1
            raise InputError(
                f"{self.name}: {label} is {value:g} in {self.place(int(row))} (counting from 0; "
                f"unusable values in {name}: {bad.sum():,}). Values must be finite and smaller "
                f"than {LARGEST_VALUE:g}: repair those steps, or remove their episodes."
            )
        if self.discrete and (outside := self.outside_bounds()).any():
            first = int(outside.argmax())
            raise InputError(
                f"{self.name}: the action is {self.actions[first]} in {self.place(first)}, but "
                f"actions are {self.action_space}. Repair it, or declare a larger space."
            )


def unusable(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which values are NaN, infinite or absurdly large."""
    return ~((values > -LARGEST_VALUE) & (values < LARGEST_VALUE))
