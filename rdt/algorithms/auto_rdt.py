"""RDT with nothing to be told: it learns from audited data, with weights that set themselves."""

from torch import Tensor

from rdt.algorithms.losses import mean_where
from rdt.algorithms.robust_dt import RDT
from rdt.spec import Element
from rdt.spec.transformers import AutoRDTSpec


class AutoRDT(RDT):
    spec: AutoRDTSpec

    def weigh(self, element: Element, errors: Tensor, real: Tensor) -> Tensor:
        """(1 + e ÷ τē)^-power, where ē is the batch's geometric mean error: no unit is left."""
        weights = super().weigh(element, errors, real)
        if element == "action" and self.data.shapes.discrete:
            return weights  # cross-entropies fall to zero, and a rare action is no wrong one
        errors = errors.detach() + 1e-12
        typical = mean_where(errors.log(), real).exp()
        return weights * (1 + errors / (self.spec.tolerance * typical)) ** -self.spec.weight_power
