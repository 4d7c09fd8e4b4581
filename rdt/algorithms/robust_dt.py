"""The Robust Decision Transformer (Xu et al. 2024, arXiv 2407.04285).

A Decision Transformer with embedding dropout and reward prediction, whose loss gives large errors
little weight, and which overwrites the actions and rewards that it finds least believable.
"""

from collections.abc import Hashable

import torch
from torch import Tensor, nn

from rdt.algorithms.corrector import Corrector
from rdt.algorithms.device_data import DeviceData, Windows
from rdt.algorithms.dt import DT
from rdt.algorithms.layers import Linear
from rdt.algorithms.losses import action_errors, gaussian_weights
from rdt.algorithms.transformer import DecisionTransformer, initialise_like_gpt
from rdt.spec import Element
from rdt.spec.transformers import RDTSpec
from rdt.units import Shapes


class RewardPredictingTransformer(DecisionTransformer):
    def __init__(self, spec: RDTSpec, shapes: Shapes, dtype: torch.dtype) -> None:
        super().__init__(spec, shapes, dtype)
        self.reward_head = nn.Sequential(
            Linear(spec.width, spec.width), nn.GELU(), nn.Linear(spec.width, 1)
        ).apply(initialise_like_gpt)


class RDT(DT[RDTSpec]):
    actor: RewardPredictingTransformer

    def __init__(self, spec: RDTSpec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        self.reward_scale = spec.reward_scale or data.unit_reward_scale()
        self.betas = {"action": spec.beta_action, "reward": spec.beta_reward}
        elements: tuple[Element, ...] = ("action", "reward")
        decay = 1 - 1 / max(spec.error_memory * spec.steps, 1) if spec.error_memory else 1.0
        self.correctors = {
            element: Corrector(data.values(element), spec.zeta, decay)
            for element in elements
            if spec.correct in (element, "both")
        }
        for element, corrector in self.correctors.items():
            self.add_module(f"{element}_corrector", corrector)

    @classmethod
    def build_actor(
        cls, spec: RDTSpec, shapes: Shapes, dtype: torch.dtype
    ) -> RewardPredictingTransformer:
        return RewardPredictingTransformer(spec, shapes, dtype)

    def phase(self, step: int) -> bool:
        """Whether this update corrects."""
        spec = self.spec
        return step > spec.correct_from * spec.steps and step % spec.correct_every == 0

    def update(self, phase: Hashable) -> dict[str, Tensor]:
        windows = self.draw()
        errors, predictions = self.predict(windows)
        weights = {each: self.weigh(each, errors[each], windows.real) for each in errors}
        # The weights are not renormalised, and padding counts in the mean.
        losses = {element: (weights[element] * errors[element]).mean() for element in errors}
        loss = losses["action"]
        if "reward" in losses:
            loss = loss.add(losses["reward"], alpha=self.spec.reward_weight)
        self.optimiser.step(loss)

        with torch.no_grad():
            # The paper's δ is the summed error. Ours is the mean, which has the same z-scores.
            for element, corrector in self.correctors.items():
                if phase:
                    corrector.rewrite(windows, errors[element], predictions[element])
                trusted = self.spec.weighted_errors
                corrector.observe(errors[element], weights[element] if trusted else windows.real)
            if phase and "reward" in self.correctors:
                self.returns_to_go.refresh(windows)

        real = windows.real.sum()
        return {
            "loss": loss,
            **{f"{element}_loss": losses[element] for element in losses},
            **{f"{element}_weight": weights[element].sum() / real for element in weights},
        }

    def weigh(self, element: Element, errors: Tensor, real: Tensor) -> Tensor:
        return gaussian_weights(errors, self.betas[element]) * real

    def predict(self, windows: Windows) -> tuple[dict[Element, Tensor], dict[Element, Tensor]]:
        """By element: each step's error (B, K), and the value that a correction would store."""
        history = self.read(windows)
        outputs = self.actor(history, with_action_tokens=bool(self.spec.reward_weight)).unbind(2)
        actions = self.actor.predict_actions(outputs[0])
        errors: dict[Element, Tensor] = {"action": action_errors(actions, history.actions)}
        predictions: dict[Element, Tensor] = {
            "action": actions.argmax(-1) if self.data.shapes.discrete else actions.detach()
        }
        if self.spec.reward_weight:
            rewards = self.actor.reward_head(outputs[1]).squeeze(-1)
            labels = self.data.rewards[windows.rows] * self.reward_scale
            errors["reward"] = (rewards - labels).square()
            # The paper's code stores the scaled prediction, 1,000 times too small on MuJoCo.
            predictions["reward"] = rewards.detach() / self.reward_scale
        return errors, predictions

    def rewritten(self) -> dict[Element, Tensor]:
        return {element: corrector.rewritten for element, corrector in self.correctors.items()}
