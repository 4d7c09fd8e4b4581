"""Logged episodes, as flat arrays in raw units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Continuous:
    """Real-valued actions. A dimension without a declared bound has an infinite one."""

    low: tuple[float, ...]
    high: tuple[float, ...]


@dataclass(frozen=True)
class Discrete:
    """Action ids from `start` to `start + count - 1`."""

    count: int
    start: int = 0


ActionSpace = Continuous | Discrete


@dataclass(frozen=True)
class ObservationLayout:
    """How an environment's observation becomes a flat row: its numeric parts, in order.

    Each part is its path of keys (empty for a plain array) and its shape. Plain JSON.
    """

    parts: tuple[tuple[tuple[str, ...], tuple[int, ...]], ...]

    def flatten(self, observation: Any) -> NDArray[np.float32]:
        """One observation, as the environment gives it or already flat, as a row (S,)."""
        return np.asarray(observation, np.float32).reshape(-1)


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
