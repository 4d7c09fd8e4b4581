"""DeFog (Hu et al. 2023): a Decision Transformer trained on dropped frames.

A dropped step repeats the last state and return that arrived, and is told how stale they are.
"""

from collections.abc import Hashable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rdt.algorithms.device_data import DeviceData, Windows
from rdt.algorithms.dt import DT
from rdt.algorithms.learner import History
from rdt.algorithms.losses import action_errors, mean_where
from rdt.algorithms.transformer import DecisionTransformer
from rdt.spec.baselines import DeFogSpec
from rdt.units import Shapes


class Phase(NamedTuple):
    redraws: bool
    frozen: bool


class DeFogTransformer(DecisionTransformer):
    def __init__(self, spec: DeFogSpec, shapes: Shapes, dtype: torch.dtype) -> None:
        super().__init__(spec, shapes, dtype)
        self.output_norm = nn.Identity()
        self.embed_span = nn.Embedding(shapes.timesteps, spec.width)

    def initialise(self) -> None:
        """Torch's defaults stand."""

    def embed(self, history: History, spans: Tensor | None = None) -> Tensor:
        """`spans` (B, K) counts the steps since a frame arrived. When acting, none is dropped."""
        if spans is None:
            staleness = self.embed_span.weight[:1]
        else:
            staleness = self.embed_span(spans.clamp(max=self.shapes.timesteps - 1))[:, :, None]
        frames, actions = super().embed(history).split([self.tokens_per_step - 1, 1], 2)
        return torch.cat([frames + staleness, actions], 2)

    def predict_through_fog(self, history: History, spans: Tensor) -> Tensor:
        stride = self.tokens_per_step
        embedded = self.embed(history, spans)
        return self.predict_actions(
            self.transform(embedded, lambda tokens: tokens[:, stride - 2 :: stride])
        )


class DeFog(DT[DeFogSpec]):
    actor: DeFogTransformer
    arrived: Tensor  # (N,) for each row, the last row up to it that was not dropped

    def __init__(self, spec: DeFogSpec, data: DeviceData, dtype: torch.dtype) -> None:
        super().__init__(spec, data, dtype)
        self.returns = (self.returns_to_go.everywhere() * self.return_scale).float()
        self.register_buffer("arrived", torch.arange(data.size, device=data.device))
        fine_tuned = [self.actor.embed_span.weight, *self.actor.action_head.parameters()]
        self.fine_tuned = self.optimiser.places_of(fine_tuned)

    @classmethod
    def build_actor(cls, spec: DeFogSpec, shapes: Shapes, dtype: torch.dtype) -> DeFogTransformer:
        return DeFogTransformer(spec, shapes, dtype)

    def phase(self, step: int) -> Phase:
        spec = self.spec
        return Phase((step - 1) % spec.redraw_every == 0, step > spec.freeze_from * spec.steps)

    def update(self, phase: Hashable) -> dict[str, Tensor]:
        assert isinstance(phase, Phase)
        if phase.redraws:
            self.drop_frames()
        data, (rows, real) = self.data, self.draw()
        arrived = self.arrived[rows]
        history = History(
            data.states[arrived], data.actions[rows], self.returns[arrived], data.timesteps[rows]
        )
        predicted = self.actor.predict_through_fog(history, rows - arrived)
        loss = mean_where(action_errors(predicted, history.actions), real)
        self.optimiser.step(loss, only=self.fine_tuned if phase.frozen else None)
        return {"loss": loss}

    def drop_frames(self) -> None:
        data = self.data
        rows = torch.arange(data.size, device=data.device)
        kept = torch.rand(data.size, device=data.device) >= self.spec.drop_rate
        self.arrived.copy_((rows * (kept | (data.timesteps == 0))).cummax(0).values)

    def draw(self) -> Windows:
        """Unlike DT's, they lie wholly within any episode that is long enough."""
        data, context = self.data, self.spec.context
        rows = data.draw_rows(self.spec.batch_size)  # picks episodes by their length
        first_rows = rows - data.timesteps[rows]
        starts = (data.last_rows[rows] - first_rows + 2 - context).clamp(min=1)
        return data.windows_from(first_rows + torch.randint_like(rows, 2**31 - 1) % starts, context)
