"""Robust behaviour cloning (Sasaki and Yamashina 2020), with RDT's Gaussian weights."""

from torch import Tensor

from rdt.algorithms.bc import BC
from rdt.algorithms.losses import gaussian_weights
from rdt.spec.baselines import RBCSpec


class RBC(BC[RBCSpec]):
    def measure(self, errors: Tensor) -> dict[str, Tensor]:
        weights = gaussian_weights(errors, self.spec.beta_action)
        return {"loss": (weights * errors).mean(), "action_weight": weights.mean()}
