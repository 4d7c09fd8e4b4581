"""Robust offline RL by conservative smoothing (Yang et al. 2022).

Near each logged state, the policy and the critics are kept smooth, and the values of what the
policy would do there are lowered by the critics' disagreement.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from rdt.algorithms.device_data import Transitions
from rdt.algorithms.sac import SAC, TanhGaussian
from rdt.spec.baselines import RORLSpec

RISE_WEIGHT, FALL_WEIGHT = 0.8, 0.2  # a value that rises off the data is the more dangerous


class RORL(SAC[RORLSpec]):
    def regularised(self, actor_loss: Tensor, states: Tensor, policy: TanhGaussian) -> Tensor:
        if not self.spec.policy_smoothing:
            return actor_loss
        divergence = self.worst(states, lambda near: two_way_divergence(policy, self.actor(near)))
        return actor_loss + self.spec.policy_smoothing * divergence

    def measure_critics(self, batch: Transitions) -> dict[str, Tensor]:
        spec = self.spec
        targets = self.backup(batch, self.soft_next_values(batch).amin(0))
        values = self.critics(batch.states, batch.actions)  # (E, B)

        def roughness(near: Tensor) -> Tensor:
            change = self.critics(near, batch.actions) - values[:, None]
            weighted = (
                RISE_WEIGHT * F.relu(change).square() + FALL_WEIGHT * F.relu(-change).square()
            )
            return weighted.mean(0)

        td_loss = (values - targets).square().mean()
        loss = spec.critics * td_loss
        if spec.critic_smoothing:
            loss = loss + spec.critic_smoothing * self.worst(batch.states, roughness)
        if spec.ood_weight:
            loss = loss + spec.ood_weight * self.ood_loss(batch.states)
        return {"critic_loss": loss, "td_loss": td_loss, "q": values.mean()}

    def ood_loss(self, states: Tensor) -> Tensor:
        spec = self.spec
        with torch.no_grad():
            near = self.around(states, spec.ood_radius)
            actions, _ = self.actor(near).sample()
        values = self.critics(near, actions)  # (E, n, B)
        penalty = (spec.ood_penalty - spec.ood_decay * self.critic_optimiser.count).clamp(min=0)
        lowered = values.detach() - penalty * values.detach().std(0)
        return (values - lowered).square().mean()

    def worst(self, states: Tensor, cost: Callable[[Tensor], Tensor]) -> Tensor:
        """The mean over `states` of the highest cost nearby. `cost` maps (n, B, S) to (n, B)."""
        near = self.around(states, self.spec.smoothing_radius)
        with torch.no_grad():  # only the highest has a gradient, so only it is differentiated
            highest = cost(near).argmax(0, keepdim=True)
        return cost(near.take_along_dim(highest[..., None], 0)).mean()

    def around(self, states: Tensor, radius: float) -> Tensor:
        """(n, B, S). States are standardised, so `radius` is in deviations."""
        noise = states.new_empty(self.spec.state_samples, *states.shape).uniform_(-radius, radius)
        return states + noise


def two_way_divergence(first: TanhGaussian, second: TanhGaussian) -> Tensor:
    """KL(first ‖ second) + KL(second ‖ first), which tanh leaves as it is between the Gaussians."""
    precisions = (-2 * first.log_std).exp() + (-2 * second.log_std).exp()
    of_means = (first.mean - second.mean).square() * precisions / 2
    return (of_means + 2 * (first.log_std - second.log_std).sinh().square()).sum(-1)
