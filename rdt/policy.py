"""A trained policy: it acts in raw units, on the CPU, in float32."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError

from rdt.algorithms.learner import History
from rdt.datasets.trajectories import LARGEST_VALUE, unusable
from rdt.errors import InputError
from rdt.files import full_path
from rdt.policy_files import damaged, read_policy, write_policy
from rdt.spec import RunSpec, find_method, load_spec
from rdt.units import Conditioning, Units


class Policy:
    """For one episode at a time, `reset` and `act`; for many at once, `start`."""

    def __init__(
        self,
        spec: RunSpec,
        units: Units,
        weights: Mapping[str, torch.Tensor],
        conditioning: Conditioning | None,
    ) -> None:
        self.spec, self.units, self.conditioning = spec, units, conditioning
        learner = find_method(spec.algo).learner_class()
        with torch.random.fork_rng(devices=[]):  # initialising must not disturb a run's draws
            self.actor = learner.build_actor(spec, units.shapes, torch.float32)
        self.actor.load_state_dict(weights)
        self.actor.freeze()
        self._random = np.random.default_rng(spec.seed_for("eval"))
        self.reset()

    @property
    def target_return(self) -> float | None:
        """The return asked for by default. None if the method takes none."""
        return self.conditioning.target_return if self.conditioning else None

    @property
    def columns(self) -> dict[str, list[str]]:
        """By element, the names of the log's columns in the policy's order, if it had any."""
        return self.units.names

    def reset(self, target_return: float | None = None) -> None:
        """Begin an episode."""
        self._episode = Rollout(self, 1, target_return, self._random)

    def act(
        self, observation: Any, reward: float = 0.0, executed_action: ArrayLike | None = None
    ) -> Any:
        """The next action: an array, or an int if actions are discrete.

        `reward` is the previous step's, 0 at the start. Give `executed_action` when something
        overrode the last action.
        """
        shapes = self.units.shapes
        row = self.units.flatten(observation)
        if row.shape != (shapes.state_size,):
            raise InputError(
                f"The observation has {row.size} values, and the policy takes {shapes.state_size}."
            )
        executed = None
        if executed_action is not None:
            executed = self._checked_action(np.asarray(executed_action))[None]
        if unusable(np.concatenate([row, reward], axis=None, dtype=np.float64)).any():
            raise InputError(
                "The observation or reward holds NaN or infinity, or a value past "
                f"{LARGEST_VALUE:g}. Replace it first."
            )
        action = self._episode.act(row[None], np.reshape(reward, 1), executed)[0]
        return int(action) if shapes.discrete else action

    def start(self, episodes: int, target_return: float | None = None, seed: int = 0) -> Rollout:
        """Begin `episodes` episodes at once. `seed` matters only if actions are sampled."""
        return Rollout(self, episodes, target_return, np.random.default_rng(seed))

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        # A policy travels, so it keeps the dataset's name and not its place on this machine.
        spec = self.spec.model_dump(mode="json") | {"dataset": Path(self.spec.dataset).name}
        description = {
            "spec": spec,
            "conditioning": asdict(self.conditioning) if self.conditioning else None,
            "units": self.units.to_json(),
        }
        weights = safetensors.torch.save(self.actor.state_dict())
        write_policy(full_path(folder), description, weights, overwrite)

    def _checked_action(self, action: NDArray[Any]) -> NDArray[Any]:
        shapes, first = self.units.shapes, self.units.action_origin
        if shapes.discrete:
            if action.size == 1 and action.item() in range(first, first + shapes.action_size):
                return action.reshape(()).astype(np.int64)
            expected = f"an id from {first} to {first + shapes.action_size - 1}"
        else:
            if action.size == shapes.action_size and not unusable(action).any():
                return action.reshape(-1)
            expected = f"{shapes.action_size} finite values"
        raise InputError(f"executed_action must be {expected}, not {action.tolist()}.")


class Rollout:
    """Episodes that advance together, and the recent steps that the actor sees of them."""

    def __init__(
        self,
        policy: Policy,
        episodes: int,
        target_return: float | None,
        random: np.random.Generator,
    ) -> None:
        self.actor, self.units, self.random = policy.actor, policy.units, random
        self.conditioning = policy.conditioning or Conditioning(0.0, 0.0)
        self.sampled = policy.spec.sampling == "sampled"
        target = self.conditioning.target_return if target_return is None else target_return
        if not np.isfinite(target):
            raise InputError(f"The target return must be a finite number, not {target}.")
        self.return_range = self.conditioning.return_range(target)
        self.returns_left = np.full(episodes, target, np.float64)
        self.time = 0

        shapes, window = policy.units.shapes, (episodes, policy.actor.context)
        self.states = np.zeros((*window, shapes.state_size), np.float32)
        self.returns = np.zeros(window, np.float32)
        self.actions: NDArray[Any] = (
            np.zeros(window, np.int64)
            if shapes.discrete
            else np.zeros((*window, shapes.action_size), np.float32)
        )

    def act(
        self,
        observations: NDArray[np.float32],
        rewards: NDArray[Any],
        executed_actions: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """Raw actions for flat raw observations (n, S), after the previous rewards (n,)."""
        if self.time:
            self.returns_left = np.clip(self.returns_left - rewards, *self.return_range)
            if executed_actions is not None:
                self.actions[:, -1] = self.units.encode_actions(executed_actions)
        for buffer in (self.states, self.actions, self.returns):
            buffer[:, :-1] = buffer[:, 1:]
        self.states[:, -1] = self.units.encode_states(observations)
        self.returns[:, -1] = self.returns_left * self.conditioning.return_scale

        with torch.inference_mode():
            outputs = self.actor.act(self._history()).numpy()
        if self.units.shapes.discrete:
            noise = self.random.gumbel(size=outputs.shape) if self.sampled else 0
            outputs = (outputs + noise).argmax(1)  # with Gumbel noise, a draw from the softmax
        self.actions[:, -1] = outputs
        self.time += 1
        return self.units.decode_actions(outputs)

    def keep(self, going_on: NDArray[np.bool_]) -> None:
        """Drop the episodes that have ended."""
        self.states, self.actions = self.states[going_on], self.actions[going_on]
        self.returns, self.returns_left = self.returns[going_on], self.returns_left[going_on]

    def _history(self) -> History:
        latest = self.time
        if self.conditioning.last_timestep is not None:
            latest = min(latest, self.conditioning.last_timestep)
        length = min(latest + 1, self.actor.context)
        recent = (self.states, self.actions, self.returns)
        states, actions, returns = (torch.from_numpy(each[:, -length:]) for each in recent)
        timesteps = torch.arange(latest + 1 - length, latest + 1).expand(len(states), -1)
        return History(states, actions, returns, timesteps)


def load_policy(folder: str | Path) -> Policy:
    """Load what `Policy.save` or `workbench export` wrote."""
    folder = full_path(folder)
    description, weights = read_policy(folder)
    try:
        conditioning = description["conditioning"]
        return Policy(
            load_spec(description["spec"]),
            Units.from_json(description["units"]),
            safetensors.torch.load(weights),
            Conditioning(**conditioning) if conditioning else None,
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise damaged(folder, error) from None
