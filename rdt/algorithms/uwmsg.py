"""Uncertainty-weighted MSG (Ye et al. 2024).

Each critic backs up its own values, so their disagreement measures uncertainty. Samples on which
they disagree count for less, and the policy maximises a lower confidence bound.
"""

from torch import Tensor

from rdt.algorithms.device_data import Transitions
from rdt.algorithms.sac import SAC
from rdt.spec.baselines import UWMSGSpec

LARGEST_DIVISOR = 10


class UWMSG(SAC[UWMSGSpec]):
    def pessimistic(self, values: Tensor) -> Tensor:
        return values.mean(0) - self.spec.pessimism * values.std(0)

    def measure_critics(self, batch: Transitions) -> dict[str, Tensor]:
        targets = self.backup(batch, self.soft_next_values(batch))
        values = self.critics(batch.states, batch.actions)  # (E, B)
        deviations = values.detach().std(0)
        divisors = (self.spec.uncertainty_scale * deviations).clamp(1, LARGEST_DIVISOR)
        return {
            "critic_loss": ((values - targets).square().sum(0) / divisors).mean(),
            "q": values.mean(),
            "q_deviation": deviations.mean(),
        }
