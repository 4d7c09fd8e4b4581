"""The Decision Transformer (Chen et al. 2021): imitate the log, given the return still to come."""

from collections.abc import Hashable

import torch
from torch import Tensor

from rdt.algorithms.device_data import DeviceData, ReturnsToGo, Windows
from rdt.algorithms.learner import History, Learner
from rdt.algorithms.losses import action_errors
from rdt.algorithms.optimiser import Optimiser
from rdt.algorithms.transformer import DecisionTransformer
from rdt.spec.transformers import DTSpec
from rdt.units import Conditioning, Shapes


class DT[Spec: DTSpec](Learner[Spec]):
    actor: DecisionTransformer

    def __init__(self, spec: Spec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        self.returns_to_go = ReturnsToGo(data, spec.context)
        self.return_scale = spec.return_scale or unit_scale(self.returns_to_go.everywhere())
        matrices = [each for each in self.actor.blocks.parameters() if each.ndim == 2]
        self.optimiser = Optimiser(self.actor.parameters(), spec, matrices if spec.muon else ())

    @classmethod
    def build_actor(cls, spec: Spec, shapes: Shapes, dtype: torch.dtype) -> DecisionTransformer:
        return DecisionTransformer(spec, shapes, dtype)

    def update(self, phase: Hashable) -> dict[str, Tensor]:
        windows = self.draw()
        history = self.read(windows)
        predicted = self.actor.predict_actions(self.actor(history)[:, :, 0])
        # Padding adds nothing to the sum, but counts in the mean, as in the paper's code.
        loss = (action_errors(predicted, history.actions) * windows.real).mean()
        self.optimiser.step(loss)
        return {"loss": loss}

    def draw(self) -> Windows:
        return self.data.draw_windows(self.spec.batch_size, self.spec.context)

    def read(self, windows: Windows) -> History:
        return History(
            self.data.states[windows.rows],
            self.data.actions[windows.rows],
            self.returns_to_go(windows) * self.return_scale,
            self.data.timesteps[windows.rows],
        )

    def conditioning(self) -> Conditioning:
        returns = self.returns_to_go.everywhere()
        target = self.spec.target_return
        if target is None:
            target = float(returns[self.data.timesteps == 0].max())
        if not self.spec.clamp_inputs:
            return Conditioning(target, self.return_scale)
        return Conditioning(
            target,
            self.return_scale,
            lowest_return=float(returns.min()),
            highest_return=float(returns.max()),
            last_timestep=self.data.units.longest_episode - 1,
        )


def unit_scale(values: Tensor) -> float:
    """The factor that makes the largest magnitude 1, or 1 if all are zero."""
    return 1 / (float(values.abs().max()) or 1.0)
