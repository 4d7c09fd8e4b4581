"""What the methods that learn values by temporal differences have in common."""

import torch
from torch import Tensor

from rdt.algorithms.critics import Critics
from rdt.algorithms.device_data import DeviceData, Transitions
from rdt.algorithms.learner import Learner
from rdt.algorithms.optimiser import Optimiser
from rdt.algorithms.target import Target
from rdt.spec.baselines import ActorCriticSpec


class ActorCritic[Spec: ActorCriticSpec](Learner[Spec]):
    def __init__(self, spec: Spec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        self.reward_scale = spec.reward_scale or data.unit_reward_scale()
        self.critics = Critics(spec, data.shapes, dtype)
        self.initialise_critics()
        self.critics.to(data.device)

        rate = spec.critic_learning_rate or spec.learning_rate
        self.critic_settings = spec.model_copy(
            update={"learning_rate": rate, "warmup": 0, "schedule": "constant"}
        )
        self.actor_optimiser = Optimiser(self.actor.parameters(), spec)
        self.critic_optimiser = Optimiser(self.critics.parameters(), self.critic_settings)
        self.target = Target(self.critics, self.critic_optimiser, spec.target_rate)

    def initialise_critics(self) -> None:
        """By default they stay as torch would make them."""

    def backup(self, batch: Transitions, next_values: Tensor) -> Tensor:
        """r + γ·next_values, or r alone where the task ended."""
        rewards = batch.rewards * self.reward_scale
        return rewards.addcmul(batch.continues, next_values, value=self.spec.discount)

    def improve_critics(self, loss: Tensor) -> None:
        self.critic_optimiser.step(loss)
        self.target.follow()
