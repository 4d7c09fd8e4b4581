"""RDT with nothing to be told: it learns from audited data, with weights that set themselves."""

import torch
from torch import Tensor

from rdt.algorithms.device_data import DeviceData, Windows
from rdt.algorithms.dt import unit_scale
from rdt.algorithms.losses import mean_where
from rdt.algorithms.robust_dt import RDT
from rdt.spec import Element
from rdt.spec.transformers import AutoRDTSpec


class AutoRDT(RDT):
    spec: AutoRDTSpec

    def __init__(self, spec: AutoRDTSpec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        first_rows = torch.arange(data.size, device=data.device) - data.timesteps
        returns = self.returns_to_go.everywhere()[first_rows]  # (N,) of each row's episode
        # Scaled by their size and not their spread, so that an expert's episodes stay alike.
        chances = (spec.favour * unit_scale(returns) * returns).softmax(0)
        self.boundaries = chances.cumsum(0)[:-1]

    def draw(self) -> Windows:
        """With the rewards repaired, returns can be trusted to tell the better episodes."""
        draws = self.boundaries.new_empty(self.spec.batch_size).uniform_()
        return self.data.windows_from(torch.searchsorted(self.boundaries, draws), self.spec.context)

    def weigh(self, element: Element, errors: Tensor, real: Tensor) -> Tensor:
        """(1 + e ÷ τē)^-power, where ē is the batch's geometric mean error: no unit is left."""
        weights = super().weigh(element, errors, real)
        if element == "action" and self.data.shapes.discrete:
            return weights  # cross-entropies fall to zero, and a rare action is no wrong one
        errors = errors.detach() + 1e-12
        typical = mean_where(errors.log(), real).exp()
        return weights * (1 + errors / (self.spec.tolerance * typical)) ** -self.spec.weight_power
