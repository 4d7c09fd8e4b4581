"""Robust IQL (Yang et al. 2024).

Corrupt successors give the critics' targets heavy tails, so their loss is Huber's. The minimum of
many critics would then be far too low, so a quantile takes its place.
"""

import math

import torch.nn.functional as F
from torch import Tensor

from rdt.algorithms.iql import IQL
from rdt.spec.baselines import RIQLSpec


class RIQL(IQL[RIQLSpec]):
    def initialise_critics(self) -> None:
        self.critics.initialise_like_edac()

    def pessimistic(self, values: Tensor) -> Tensor:
        place = self.spec.quantile * (len(values) - 1)
        ranked = values.sort(0).values
        return ranked[math.floor(place)].lerp(ranked[math.ceil(place)], place % 1)

    def critic_loss(self, values: Tensor, targets: Tensor) -> Tensor:
        spec = self.spec
        if spec.lowest_value is not None or spec.highest_value is not None:
            targets = targets.clamp(spec.lowest_value, spec.highest_value)
        return F.smooth_l1_loss(values, targets.expand_as(values), beta=spec.huber_threshold)
