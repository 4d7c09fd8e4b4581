"""The learner's data, resident on its device, and the ways to draw a batch from it."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rdt.datasets import Trajectories
from rdt.errors import InputError
from rdt.spec import Element
from rdt.units import Units


class Windows(NamedTuple):
    """B runs of K consecutive steps. Past an episode's end, its last row stands in as padding."""

    rows: Tensor  # (B, K)
    real: Tensor  # (B, K) False on padding


class Transitions(NamedTuple):
    states: Tensor  # (B, S)
    actions: Tensor  # (B, A) or (B,)
    rewards: Tensor  # (B,) raw
    next_states: Tensor  # (B, S)
    continues: Tensor  # (B,) 0 where the task ended, else 1


class DeviceData(nn.Module):
    """N steps as flat tensors. A module, so that what a method corrects is in its checkpoint."""

    actions: Tensor  # (N, A) or (N,)
    rewards: Tensor  # (N,) raw

    def __init__(self, data: Trajectories, units: Units, device: torch.device) -> None:
        super().__init__()
        self.units, self.shapes, self.device, self.size = units, units.shapes, device, data.steps

        def resident(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=device)

        last_rows = data.starts[1:] - 1
        observations = data.observations
        successors = np.arange(1, data.steps + 1)
        continues = np.ones(data.steps, np.float32)
        continues[last_rows[data.terminated]] = 0
        usable = np.ones(data.steps, bool)
        if data.final_observations is None:
            successors[last_rows] = last_rows
            usable[last_rows[~data.terminated]] = False  # a timeout's true successor is not known
        else:
            observations = np.concatenate([observations, data.final_observations])
            successors[last_rows] = data.steps + np.arange(data.episodes)

        self.states = resident(units.encode_states(observations))  # N rows, then any final ones
        self.register_buffer("actions", resident(units.encode_actions(data.actions)))
        self.register_buffer("rewards", resident(data.rewards))
        self.timesteps = resident(np.arange(data.steps) - np.repeat(data.starts[:-1], data.lengths))
        self.last_rows = resident(np.repeat(last_rows, data.lengths))  # of each row's episode
        self.successors = resident(successors)
        self.continues = resident(continues)
        self.transition_rows = resident(np.flatnonzero(usable))

    def values(self, element: Element) -> Tensor:
        return {"state": self.states, "action": self.actions, "reward": self.rewards}[element]

    def unit_reward_scale(self) -> float:
        """The factor that makes the rewards' root mean square 1, or 1 if all are zero."""
        return 1 / (float(self.rewards.double().square().mean().sqrt()) or 1.0)

    def draw_rows(self, count: int) -> Tensor:
        return torch.randint(self.size, (count,), device=self.device)

    def draw_windows(self, count: int, context: int) -> Windows:
        # A uniform row is an episode drawn by its length, then a uniform start within it.
        return self.windows_from(self.draw_rows(count), context)

    def windows_from(self, first_rows: Tensor, context: int) -> Windows:
        rows = first_rows[:, None] + torch.arange(context, device=self.device)
        last_rows = self.last_rows[first_rows, None]
        return Windows(torch.minimum(rows, last_rows), rows <= last_rows)

    def draw_transitions(self, count: int) -> Transitions:
        if not len(self.transition_rows):
            raise InputError(
                "No step of this dataset has a known next state, which this method needs. "
                "Add next observations, or use dt, rdt or bc."
            )
        picks = torch.randint(len(self.transition_rows), (count,), device=self.device)
        rows = self.transition_rows[picks]
        return Transitions(
            self.states[rows],
            self.actions[rows],
            self.rewards[rows],
            self.states[self.successors[rows]],
            self.continues[rows],
        )


class ReturnsToGo(nn.Module):
    """Undiscounted returns-to-go, summed from the stored rewards whenever a window is drawn.

    Rewards change under correction, so the sums cannot be made once. Totals of chunks of about
    √N rows keep the cost of a batch nearly independent of the sizes of data and episodes.
    """

    totals: Tensor  # (chunks,) float64, as one episode's sum is a difference of long sums

    def __init__(self, data: DeviceData, context: int) -> None:
        super().__init__()
        self.rewards, self.last_rows = data.rewards, data.last_rows
        self.chunk = max(context, math.isqrt(data.size) // 8, 1)  # a window spans two at most
        self.places = torch.arange(self.chunk, device=data.device)
        self.padded = torch.zeros(data.size // self.chunk + 1, self.chunk, device=data.device)
        self.padded.view(-1)[: data.size] = data.rewards
        data.rewards.data = self.padded.view(-1)[: data.size]  # one storage, seen two ways
        self.register_buffer("totals", self.padded.sum(1, dtype=torch.float64))

    def forward(self, windows: Windows) -> Tensor:
        """(B, K) returns, each including its own step's reward."""
        rewards = (self.rewards[windows.rows] * windows.real).double()
        first_rows = windows.rows[:, 0]
        before = self._sum_before(torch.stack([first_rows, self.last_rows[first_rows] + 1]))
        from_first = before[1] - before[0]
        return (from_first[:, None] - rewards.cumsum(1) + rewards).float()

    def refresh(self, windows: Windows) -> None:
        """Take in rewards that were rewritten within `windows`."""
        chunks = torch.cat([windows.rows[:, 0], windows.rows[:, -1]]) // self.chunk
        self.totals[chunks] = self.padded[chunks].sum(1, dtype=torch.float64)

    def everywhere(self) -> Tensor:
        """(N,) float64: every row's return-to-go."""
        through = self.rewards.cumsum(0, dtype=torch.float64)
        return through[self.last_rows] - through + self.rewards

    def _sum_before(self, rows: Tensor) -> Tensor:
        chunks, places = rows // self.chunk, rows % self.chunk
        rest_of_chunk = self.padded[chunks] * (self.places >= places[..., None])
        return self.totals.cumsum(0)[chunks] - rest_of_chunk.sum(-1, dtype=torch.float64)
