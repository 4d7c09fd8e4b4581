"""Implicit Q-learning (Kostrikov et al. 2021), with a deterministic policy.

Values are learned without asking about any action outside the log. The policy then imitates the
logged actions, each by the weight of its advantage.
"""

from collections.abc import Hashable

import torch
from torch import Tensor

from rdt.algorithms.actor_critic import ActorCritic
from rdt.algorithms.device_data import DeviceData
from rdt.algorithms.losses import action_errors
from rdt.algorithms.mlp import Mlp, MlpActor
from rdt.algorithms.optimiser import Optimiser
from rdt.spec.baselines import IQLSpec
from rdt.units import Shapes

LARGEST_WEIGHT = 100


class IQL[Spec: IQLSpec](ActorCritic[Spec]):
    def __init__(self, spec: Spec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        self.value = Mlp(data.shapes.state_size, 1, spec.width, spec.critic_layers, dtype)
        self.value_optimiser = Optimiser(
            self.value.to(data.device).parameters(), self.critic_settings
        )

    @classmethod
    def build_actor(cls, spec: Spec, shapes: Shapes, dtype: torch.dtype) -> MlpActor:
        return MlpActor(spec, shapes, dtype)

    def update(self, phase: Hashable) -> dict[str, Tensor]:
        spec = self.spec
        batch = self.data.draw_transitions(spec.batch_size)
        with torch.no_grad():
            logged_values = self.pessimistic(self.target(batch.states, batch.actions))
            targets = self.backup(batch, self.value(batch.next_states).squeeze(1))

        advantages = logged_values - self.value(batch.states).squeeze(1)
        asymmetry = torch.where(advantages < 0, 1 - spec.expectile, spec.expectile)
        value_loss = (asymmetry * advantages.square()).mean()
        self.value_optimiser.step(value_loss)

        critic_loss = self.critic_loss(self.critics(batch.states, batch.actions), targets)
        self.improve_critics(critic_loss)

        weights = (spec.beta_advantage * advantages.detach()).exp().clamp(max=LARGEST_WEIGHT)
        actor_loss = (weights * action_errors(self.actor(batch.states), batch.actions)).mean()
        self.actor_optimiser.step(actor_loss)
        return {
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "value_loss": value_loss,
            "q": logged_values.mean(),
            "action_weight": weights.mean(),
        }

    def pessimistic(self, values: Tensor) -> Tensor:
        """One value (B,) of the critics' several (E, B)."""
        return values.amin(0)

    def critic_loss(self, values: Tensor, targets: Tensor) -> Tensor:
        return (values - targets).square().mean()
