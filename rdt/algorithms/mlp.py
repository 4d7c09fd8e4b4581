"""ReLU networks, and the deterministic policy made of one."""

import torch
from torch import Tensor, nn

from rdt.algorithms.layers import Dropout, Linear
from rdt.algorithms.learner import Actor, History
from rdt.spec.baselines import BCSpec
from rdt.tasks.four_rooms.encoder import state_encoder
from rdt.units import Shapes


class Mlp(nn.Module):
    """`layers` hidden layers. The maps between them are in `dtype`, the rest in float32."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        width: int,
        layers: int,
        dtype: torch.dtype,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dtype = dtype
        self.first = Linear(inputs, width)
        self.hidden = nn.ModuleList(Linear(width, width) for _ in range(layers - 1))
        self.head = Linear(width, outputs)
        self.dropout = Dropout(dropout)
        self.hidden.to(dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.dropout(self.first(inputs).to(self.dtype).relu_())
        for layer in self.hidden:
            features = self.dropout(layer(features).relu_())
        return self.head(features.float())


class MlpActor(Actor):
    """From a state to an action in [-1, 1], or to logits."""

    def __init__(self, spec: BCSpec, shapes: Shapes, dtype: torch.dtype) -> None:
        super().__init__()
        self.discrete = shapes.discrete
        self.encode_state, features = state_encoder(spec, shapes.state_size)
        sizes = (features, shapes.action_size, spec.width, spec.layers)
        self.network = Mlp(*sizes, dtype, spec.dropout)

    def forward(self, states: Tensor) -> Tensor:
        outputs = self.network(self.encode_state(states))
        return outputs if self.discrete else outputs.tanh()

    def act(self, history: History) -> Tensor:
        return self(history.states[:, -1])
