"""Converting between the raw units of a log and the units that networks work in."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rdt.datasets import Discrete, ObservationLayout, Trajectories
from rdt.errors import InputError

FEWEST_TIMESTEPS = 1020  # the paper's embedding table
MOST_TIMESTEPS = 10_000  # later steps share the last embedding
FARTHEST_BOUND = 1e4  # times the largest action; one further out, such as 3.4e38, means no bound


@dataclass(frozen=True)
class Shapes:
    """All that a network needs to know about the data."""

    state_size: int
    action_size: int  # dimensions, or the number of discrete actions
    discrete: bool
    timesteps: int = FEWEST_TIMESTEPS


@dataclass(frozen=True, eq=False)
class Units:
    """States are standardised. Actions fill [-1, 1] or, if discrete, count from 0."""

    shapes: Shapes
    layout: ObservationLayout
    state_mean: NDArray[np.float32]  # (S,)
    state_spread: NDArray[np.float32]  # (S,)
    action_origin: NDArray[Any]  # (A,) the middle of the bounds, or () the first id
    action_reach: NDArray[Any]  # (A,) half their distance, or () 1
    longest_episode: int
    names: dict[str, list[str]] = field(default_factory=dict)  # by element, the log's columns

    @classmethod
    def of(cls, data: Trajectories) -> Self:
        """Measured on the learner's data, by the same rule for every method."""
        space = data.action_space
        mean, spread = data.observations.mean(0, dtype=np.float64), data.deviation("state")
        # Dividing a constant column by almost nothing would blow up any later deviation from it.
        rounding = np.maximum(1e-7 * np.abs(mean), 1e-15)
        padded = spread + np.minimum(spread, 1e-6)  # the paper's 1e-6 would silence tiny units
        spread = np.where(spread > rounding, padded, np.maximum(rounding, 1))
        if data.binary:  # standardised, a rarely set cell would drown the rest
            mean, spread = np.zeros_like(mean), np.ones_like(spread)

        if isinstance(space, Discrete):
            size, origin, reach = space.count, np.array(space.start), np.array(1)
        else:
            logged = np.stack([data.actions.min(0), data.actions.max(0)])
            declared = np.array([space.low, space.high])
            meant = np.abs(declared) <= FARTHEST_BOUND * max(float(np.abs(logged).max()), 1)
            low, high = np.where(meant, declared, logged)
            size, origin = len(low), ((high + low) / 2).astype(np.float32)
            reach = (np.abs(high - low) / 2).astype(np.float32)

        longest = int(data.lengths.max())
        timesteps = min(max(longest, FEWEST_TIMESTEPS), MOST_TIMESTEPS)
        return cls(
            shapes=Shapes(len(mean), size, data.discrete, timesteps),
            layout=data.layout,
            state_mean=mean.astype(np.float32),
            state_spread=spread.astype(np.float32),
            action_origin=origin,
            action_reach=reach,
            longest_episode=longest,
            names={element: list(own) for element, own in data.names.items()},
        )

    def flatten(self, observation: Any) -> NDArray[np.float32]:
        """One observation as a row (S,). It may be a dictionary by the log's column names."""
        names = self.names.get("state")
        if names and hasattr(observation, "keys") and not self.layout.nested:
            if missing := [name for name in names if name not in observation]:
                raise InputError(f"The observation has no {missing[0]!r}. It needs {names}.")
            observation = [observation[name] for name in names]
        return self.layout.flatten(observation)

    def encode_states(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        return (observations - self.state_mean) / self.state_spread

    def encode_actions(self, actions: NDArray[Any]) -> NDArray[Any]:
        if self.shapes.discrete:
            return actions - self.action_origin
        return (actions - self.action_origin) / np.where(self.action_reach, self.action_reach, 1)

    def decode_actions(self, actions: NDArray[Any]) -> NDArray[Any]:
        return actions * self.action_reach + self.action_origin

    def to_json(self) -> dict[str, Any]:
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in asdict(self).items()
        } | {"layout": self.layout.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        shapes = Shapes(**stored["shapes"])
        action_type = np.int64 if shapes.discrete else np.float32
        return cls(
            shapes=shapes,
            layout=ObservationLayout.from_json(stored["layout"]),
            state_mean=np.array(stored["state_mean"], np.float32),
            state_spread=np.array(stored["state_spread"], np.float32),
            action_origin=np.array(stored["action_origin"], action_type),
            action_reach=np.array(stored["action_reach"], action_type),
            longest_episode=stored["longest_episode"],
            names=stored.get("names", {}),
        )


@dataclass(frozen=True)
class Conditioning:
    """What a return-conditioned policy is asked for. Returns are in raw units."""

    target_return: float
    return_scale: float
    # The trained range, where inputs are to be kept within it.
    lowest_return: float | None = None
    highest_return: float | None = None
    last_timestep: int | None = None

    def return_range(self, target: float) -> tuple[float, float]:
        """Where returns-to-go are kept. A target beyond the trained range is still obeyed."""
        if self.lowest_return is None or self.highest_return is None:
            return -np.inf, np.inf
        return min(self.lowest_return, target), max(self.highest_return, target)
