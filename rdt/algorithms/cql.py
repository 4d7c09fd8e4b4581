"""Conservative Q-learning (Kumar et al. 2020).

The critics' loss lowers the values of all actions, and raises those of the logged ones.
"""

import math

import torch
from torch import Tensor, nn

from rdt.algorithms.critics import Layer
from rdt.algorithms.device_data import Transitions
from rdt.algorithms.sac import SAC, GaussianActor
from rdt.spec.baselines import CQLSpec
from rdt.units import Shapes


class CQLActor(GaussianActor):
    def initialise(self) -> None:
        self.apply(initialise_orthogonally)
        self.log_std_gain = nn.Parameter(torch.ones(()))
        self.log_std_offset = nn.Parameter(-torch.ones(()))

    def log_std(self, outputs: Tensor) -> Tensor:
        return (outputs * self.log_std_gain + self.log_std_offset).clamp(-20, 2)


class CQL(SAC[CQLSpec]):
    @classmethod
    def build_actor(cls, spec: CQLSpec, shapes: Shapes, dtype: torch.dtype) -> CQLActor:
        return CQLActor(spec, shapes, dtype)

    def initialise_critics(self) -> None:
        self.critics.apply(initialise_orthogonally)

    def measure_critics(self, batch: Transitions) -> dict[str, Tensor]:
        count, (samples, action_size) = self.spec.action_samples, batch.actions.shape
        with torch.no_grad():
            # Draws for the state and its successor. The successor's last is for the backup.
            policy = self.actor(torch.stack([batch.states, batch.next_states]))
            drawn, log_densities = policy.sample(count + 1)  # (count + 1, 2, B, ·)
            targets = self.backup(batch, self.target(batch.next_states, drawn[-1, 1]).amin(0))
            uniform = drawn.new_empty(count, samples, action_size).uniform_(-1, 1)
            log_uniform = drawn.new_full((count, samples), -action_size * math.log(2))
            actions = torch.cat([batch.actions[None], uniform, drawn[:-1].flatten(0, 1)])
            log_densities = torch.cat([log_uniform, log_densities[:-1].flatten(0, 1)])

        logged, others = self.critics(batch.states, actions).split([1, 3 * count], 1)
        logged = logged.squeeze(1)  # (E, B)
        td_loss = (logged - targets).square().mean()
        penalty = ((others - log_densities).logsumexp(1) - logged).mean()
        return {
            "critic_loss": self.spec.critics * td_loss.add(penalty, alpha=self.spec.conservatism),
            "td_loss": td_loss,
            "penalty": penalty,
            "q": logged.mean(),
        }


@torch.no_grad()
def initialise_orthogonally(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | Layer):
        for matrix in module.weight.view(-1, *module.weight.shape[-2:]):
            matrix.copy_(nn.init.orthogonal_(torch.empty(matrix.shape), math.sqrt(2)))
        module.bias.zero_()
