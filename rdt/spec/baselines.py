"""Settings of the methods that RDT is compared with. Defaults are those of the RDT paper."""

from typing import Annotated

from pydantic import Field

from rdt.spec.four_rooms import FourRoomsSpec
from rdt.spec.run import RunSpec
from rdt.spec.transformers import DTSpec

Layers = Annotated[int, Field(ge=1, le=64)]
Members = Annotated[int, Field(ge=2, le=1000, description="Critics in the ensemble.")]


class MlpSpec(RunSpec):
    width: int = Field(256, ge=2, le=4096, description="The size of a hidden layer.")
    layers: Layers = Field(2, description="The policy's hidden layers.")


class BCSpec(FourRoomsSpec, MlpSpec):
    dropout: float = Field(0.0, ge=0, lt=1, description="Dropout on the policy's hidden layers.")


class RBCSpec(BCSpec):
    beta_action: float = Field(
        1.0, ge=0, description="β of the Gaussian weights on action errors; 0 turns them off."
    )


class DeFogSpec(DTSpec):
    drop_rate: float = Field(0.8, ge=0, le=1, description="The chance that a step is dropped.")
    redraw_every: int = Field(500, ge=1, description="Updates between draws of the dropped steps.")
    freeze_from: float = Field(
        0.5,
        ge=0,
        le=1,
        description="The share of the run after which only the action head and the embedding "
        "of dropped spans learn.",
    )


class ActorCriticSpec(MlpSpec):
    critics: Members = 2
    critic_layers: Layers = Field(2, description="A critic's hidden layers.")
    critic_learning_rate: float | None = Field(
        None, gt=0, description="The critics' rate, which is constant; by default learning_rate."
    )
    discount: float = Field(0.99, ge=0, le=1, description="γ, the discount on later rewards.")
    target_rate: float = Field(
        0.005, gt=0, le=1, description="How far an update moves the target critics to the critics."
    )
    reward_scale: float | None = Field(
        None, gt=0, description="Multiplies rewards; by default their root mean square becomes 1."
    )


class IQLSpec(ActorCriticSpec, BCSpec):
    expectile: float = Field(0.7, gt=0, lt=1, description="τ, the expectile of Q that V learns.")
    beta_advantage: float = Field(
        3.0, ge=0, description="β of the weights exp(β·advantage) on logged actions."
    )


class RIQLSpec(IQLSpec):
    critics: Members = 5
    quantile: float = Field(
        0.25, ge=0, le=1, description="The quantile of the critics that stands for their minimum."
    )
    huber_threshold: float = Field(
        1.0, gt=0, description="The residual past which the critics' loss is linear."
    )
    lowest_value: float | None = Field(None, description="A floor on the critics' targets.")
    highest_value: float | None = Field(None, description="A ceiling on the critics' targets.")


class SACSpec(ActorCriticSpec):
    temperature: float = Field(
        1.0, gt=0, description="α, the weight of the policy's entropy, before it is tuned."
    )


class CQLSpec(SACSpec):
    critic_layers: Layers = Field(3, description="A critic's hidden layers.")
    conservatism: float = Field(1.0, ge=0, description="The weight of the conservative penalty.")
    action_samples: int = Field(
        5, ge=1, le=1000, description="Actions that the penalty draws from each of its 3 sources."
    )


class UWMSGSpec(SACSpec):
    critics: Members = 10
    pessimism: float = Field(
        6.0, ge=0, description="Deviations of the critics that the policy takes off their mean."
    )
    uncertainty_scale: float = Field(
        0.7, ge=0, description="Turns the critics' deviation into the divisor of a sample's loss."
    )


class RORLSpec(SACSpec):
    layers: Layers = Field(3, description="The policy's hidden layers.")
    critics: Members = 10
    critic_layers: Layers = Field(3, description="A critic's hidden layers.")
    state_samples: int = Field(
        20, ge=1, le=1000, description="Nearby states that each extra term draws for a sample."
    )
    smoothing_radius: float = Field(
        0.01, ge=0, description="How far the smoothing terms look, in deviations of the state."
    )
    policy_smoothing: float = Field(1.0, ge=0, description="The weight of the policy's smoothing.")
    critic_smoothing: float = Field(1e-4, ge=0, description="The weight of the critics' smoothing.")
    ood_weight: float = Field(
        0.1, ge=0, description="The weight of lowering the values of unseen states and actions."
    )
    ood_radius: float = Field(
        0.01, ge=0, description="How far off those states lie, in deviations of the state."
    )
    ood_penalty: float = Field(
        0.1, ge=0, description="κ: the deviations of the critics by which those values are lowered."
    )
    ood_decay: float = Field(0.0, ge=0, description="What each update takes off κ, down to zero.")
