"""TD3+BC (Fujimoto and Gu 2021), as a method from outside the project.

pip install -e examples/td3_bc
workbench train hopper-medium --algo td3-bc --set alpha=1
"""

from collections.abc import Hashable
from functools import cache

from pydantic import Field

from rdt.spec import Method
from rdt.spec.baselines import ActorCriticSpec, BCSpec


class TD3BCSpec(ActorCriticSpec, BCSpec):
    """Each field is a setting of `--set`, of studies and of the app's form."""

    steps: int = Field(15_000, ge=1, description="Updates to train for.")
    batch_size: int = Field(256, ge=1, description="Samples in an update.")
    learning_rate: float = Field(1e-3, gt=0, description="The peak learning rate.")
    alpha: float = Field(2.5, ge=0, description="The weight of the critic against imitation.")
    target_noise: float = Field(0.2, ge=0, description="The noise on the target policy's actions.")


@cache
def define_learner() -> type:
    """Called only to train or to load a policy. The app and its commands start without torch."""
    import torch

    from rdt.algorithms.actor_critic import ActorCritic
    from rdt.algorithms.device_data import DeviceData
    from rdt.algorithms.losses import action_errors
    from rdt.algorithms.mlp import MlpActor
    from rdt.algorithms.target import Target
    from rdt.units import Shapes

    class TD3BC(ActorCritic[TD3BCSpec]):
        def __init__(self, spec: TD3BCSpec, data: DeviceData, dtype: torch.dtype) -> None:
            super().__init__(spec, data, dtype)
            self.target_actor = Target(self.actor, self.actor_optimiser, spec.target_rate)

        @classmethod
        def build_actor(cls, spec: TD3BCSpec, shapes: Shapes, dtype: torch.dtype) -> MlpActor:
            return MlpActor(spec, shapes, dtype)

        def phase(self, step: int) -> bool:
            """The actor and the targets move on every other update."""
            return step % 2 == 0

        def update(self, phase: Hashable) -> dict[str, torch.Tensor]:
            batch = self.data.draw_transitions(self.spec.batch_size)
            noise = (torch.randn_like(batch.actions) * self.spec.target_noise).clamp(-0.5, 0.5)
            next_actions = (self.target_actor(batch.next_states) + noise).clamp(-1, 1)
            targets = self.backup(batch, self.target(batch.next_states, next_actions).amin(0))
            values = self.critics(batch.states, batch.actions)  # (critics, B)
            critic_loss = (values - targets).square().mean()
            self.critic_optimiser.step(critic_loss)

            if phase:
                actions = self.actor(batch.states)
                worth = self.critics(batch.states, actions)[0]
                weight = self.spec.alpha / worth.detach().abs().mean()
                imitation = action_errors(actions, batch.actions).mean()
                self.actor_optimiser.step(imitation - weight * worth.mean())
                self.target.follow()
                self.target_actor.follow()
            return {"critic_loss": critic_loss, "q": values.mean()}

    return TD3BC


METHOD = Method("TD3 with a behaviour-cloning term", TD3BCSpec, define_learner)
