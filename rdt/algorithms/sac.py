"""Soft actor-critic (Haarnoja et al. 2018), the frame of CQL, UWMSG and RORL."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rdt.algorithms.actor_critic import ActorCritic
from rdt.algorithms.device_data import DeviceData, Transitions
from rdt.algorithms.learner import Actor, History
from rdt.algorithms.mlp import Mlp
from rdt.algorithms.optimiser import Optimiser
from rdt.spec.baselines import SACSpec
from rdt.units import Shapes


class TanhGaussian(NamedTuple):
    """The distribution of tanh(u), for a Gaussian u.

    Those of `torch.distributions` check their arguments on the host, which no graph can replay.
    """

    mean: Tensor  # (..., A)
    log_std: Tensor  # (..., A)

    def sample(self, *counts: int) -> tuple[Tensor, Tensor]:
        """Differentiable actions (*counts, ..., A), and their log-densities (*counts, ...)."""
        noise = torch.randn(*counts, *self.mean.shape, device=self.mean.device)
        unsquashed = self.mean.addcmul(noise, self.log_std.exp())
        # log(1 − tanh² u) is 2(log 2 − u − softplus(−2u)), which stays finite where tanh is 1.
        terms = 2 * (unsquashed + F.softplus(-2 * unsquashed)) - noise.square() / 2 - self.log_std
        constant = noise.shape[-1] * math.log(4 * math.sqrt(2 * math.pi))
        return unsquashed.tanh(), terms.sum(-1) - constant


class GaussianActor(Actor):
    """Acts by its distribution's middle."""

    def __init__(self, spec: SACSpec, shapes: Shapes, dtype: torch.dtype) -> None:
        super().__init__()
        sizes = (shapes.state_size, 2 * shapes.action_size, spec.width, spec.layers)
        self.network = Mlp(*sizes, dtype)
        self.initialise()

    def initialise(self) -> None:
        """As An et al. 2021 do."""
        for layer in self.network.modules():
            if isinstance(layer, nn.Linear):
                nn.init.constant_(layer.bias, 0.1)
        for parameter in self.network.head.parameters():
            nn.init.uniform_(parameter, -1e-3, 1e-3)

    def forward(self, states: Tensor) -> TanhGaussian:
        mean, spread = self.network(states).chunk(2, -1)
        return TanhGaussian(mean, self.log_std(spread))

    def log_std(self, outputs: Tensor) -> Tensor:
        return outputs.clamp(-5, 2)

    def act(self, history: History) -> Tensor:
        return self.network(history.states[:, -1]).chunk(2, -1)[0].tanh()


class SAC[Spec: SACSpec](ActorCritic[Spec]):
    """Updates the temperature, then the actor, then the critics, whose loss is a method's own."""

    def __init__(self, spec: Spec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        start = torch.full((), math.log(spec.temperature), device=data.device)
        self.log_temperature = nn.Parameter(start)
        self.temperature_optimiser = Optimiser([self.log_temperature], spec)

    @classmethod
    def build_actor(cls, spec: Spec, shapes: Shapes, dtype: torch.dtype) -> GaussianActor:
        return GaussianActor(spec, shapes, dtype)

    def initialise_critics(self) -> None:
        self.critics.initialise_like_edac()

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()

    def update(self, phase: Hashable) -> dict[str, Tensor]:
        batch = self.data.draw_transitions(self.spec.batch_size)
        policy = self.actor(batch.states)
        actions, log_densities = policy.sample()
        entropy = -log_densities.mean()
        # The entropy is steered towards −A.
        self.temperature_optimiser.step(
            self.log_temperature * (entropy.detach() + actions.shape[1])
        )

        worth = self.pessimistic(self.critics(batch.states, actions))
        actor_loss = -worth.mean() - self.temperature * entropy
        actor_loss = self.regularised(actor_loss, batch.states, policy)
        self.actor_optimiser.step(actor_loss)

        metrics = self.measure_critics(batch)
        self.improve_critics(metrics["critic_loss"])
        return {
            "actor_loss": actor_loss,
            **metrics,
            "entropy": entropy,
            "temperature": self.temperature,
        }

    def pessimistic(self, values: Tensor) -> Tensor:
        """What the actor maximises (B,), of the critics' values (E, B)."""
        return values.amin(0)

    def regularised(self, actor_loss: Tensor, states: Tensor, policy: TanhGaussian) -> Tensor:
        return actor_loss

    def measure_critics(self, batch: Transitions) -> dict[str, Tensor]:
        """The critics' metrics. The update descends "critic_loss"."""
        raise NotImplementedError

    @torch.no_grad()
    def soft_next_values(self, batch: Transitions) -> Tensor:
        """Each target critic's value of the next state, with its entropy bonus: (E, B)."""
        actions, log_densities = self.actor(batch.next_states).sample()
        return self.target(batch.next_states, actions) - self.temperature * log_densities
