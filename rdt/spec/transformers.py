"""Settings of the Decision Transformer and its robust form. Defaults are the paper's."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rdt.errors import InputError
from rdt.spec.four_rooms import FourRoomsSpec


class DTSpec(FourRoomsSpec):
    width: int = Field(128, ge=2, le=4096, description="The size of a token.")
    blocks: int = Field(3, ge=1, le=64, description="Transformer blocks.")
    heads: int = Field(1, ge=1, le=64, description="Attention heads; they must divide the width.")
    context: int = Field(20, ge=1, le=1000, description="Steps that the policy looks back over.")
    dropout: float = Field(0.1, ge=0, lt=1, description="Dropout on residuals and on the output.")
    attention_dropout: float = Field(0.0, ge=0, lt=1, description="Dropout on attention weights.")
    embedding_dropout: float = Field(0.0, ge=0, lt=1, description="Dropout p on the input tokens.")
    muon: bool = Field(False, description="Train the blocks' matrices with Muon, not AdamW.")
    use_returns: bool = Field(True, description="Condition on returns-to-go.")
    use_timesteps: bool = Field(
        True, description="Embed each step's place in its episode; else its place in the window."
    )
    target_return: float | None = Field(
        None, description="The return to ask for; by default the best in the learner's data."
    )
    return_scale: float | None = Field(
        None, gt=0, description="Multiplies returns-to-go; by default the largest becomes 1."
    )
    clamp_inputs: bool = Field(
        True, description="When acting, keep timesteps and returns-to-go in the trained range."
    )

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise InputError(f"{self.heads} heads do not divide a width of {self.width}.")
        return self


class RDTSpec(DTSpec):
    reward_weight: float = Field(
        1.0, ge=0, description="λ, the weight of reward prediction in the loss; 0 turns it off."
    )
    reward_scale: float | None = Field(
        None,
        gt=0,
        description="Multiplies reward labels; by default their root mean square becomes 1.",
    )
    beta_action: float = Field(
        0.1, ge=0, description="β of the Gaussian weights on action errors; 0 turns them off."
    )
    beta_reward: float = Field(
        0.1, ge=0, description="β of the Gaussian weights on reward errors; 0 turns them off."
    )
    correct: Literal["off", "action", "reward", "both"] = Field(
        "both", description="The elements that iterative correction rewrites."
    )
    zeta: float = Field(5.0, gt=0, description="ζ: the z-score past which a sample is rewritten.")
    correct_from: float = Field(
        0.5, ge=0, le=1, description="The share of the run after which correction begins."
    )
    correct_every: int = Field(1, ge=1, description="F: correct on every F-th update.")
    error_memory: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share of the run over which the errors' mean and variance are kept; "
        "by default nothing is forgotten.",
    )
    weighted_errors: bool = Field(
        False,
        description="Take the errors' mean and variance under the Gaussian weights, so that "
        "corrupt samples do not inflate them.",
    )

    @model_validator(mode="after")
    def _corrections_have_predictions(self) -> Self:
        if self.correct in ("reward", "both") and not self.reward_weight:
            raise InputError(
                "Correcting rewards needs reward prediction. Set reward_weight above 0, or "
                "correct to action or off."
            )
        return self


class AutoRDTSpec(RDTSpec):
    tolerance: float = Field(
        16.0, gt=0, description="The multiple of the typical error from which weights fall."
    )
    weight_power: float = Field(
        2.0, ge=0, le=10, description="How steeply they fall; 0 turns those weights off."
    )
    favour: float = Field(
        2.0,
        ge=0,
        le=20,
        description="How much more often good episodes are drawn: the best e^favour times as "
        "often as one that earned nothing. 0 draws all steps alike.",
    )
