"""Behaviour cloning: predict the logged action from the state alone."""

from collections.abc import Hashable

import torch
from torch import Tensor

from rdt.algorithms.device_data import DeviceData
from rdt.algorithms.learner import Learner
from rdt.algorithms.losses import action_errors
from rdt.algorithms.mlp import MlpActor
from rdt.algorithms.optimiser import Optimiser
from rdt.spec.baselines import BCSpec
from rdt.units import Shapes


class BC[Spec: BCSpec](Learner[Spec]):
    def __init__(self, spec: Spec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        self.optimiser = Optimiser(self.actor.parameters(), spec)

    @classmethod
    def build_actor(cls, spec: Spec, shapes: Shapes, dtype: torch.dtype) -> MlpActor:
        return MlpActor(spec, shapes, dtype)

    def update(self, phase: Hashable) -> dict[str, Tensor]:
        rows = self.data.draw_rows(self.spec.batch_size)
        predicted = self.actor(self.data.states.index_select(0, rows))
        metrics = self.measure(action_errors(predicted, self.data.actions.index_select(0, rows)))
        self.optimiser.step(metrics["loss"])
        return metrics

    def measure(self, errors: Tensor) -> dict[str, Tensor]:
        """The metrics of a batch's errors (B,). The update descends "loss"."""
        return {"loss": errors.mean()}
