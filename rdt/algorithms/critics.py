"""An ensemble of Q networks that runs as one.

Shapes: E critics, B samples, width W. Activations are laid out (E, W, B): the first layer is then
one plain product for all critics, and on a CPU the head is six times quicker than as (E, B, W).
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rdt.algorithms.layers import batched_linear, linear
from rdt.spec.baselines import ActorCriticSpec
from rdt.units import Shapes


class Layer(nn.Module):
    """A linear map for each critic, initialised as torch initialises one."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(members, outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, outputs, 1).uniform_(-bound, bound))

    def forward(self, features: Tensor) -> Tensor:
        return batched_linear(features, self.weight, self.bias)

    def of_shared(self, inputs: Tensor) -> Tensor:
        """(E, W, B), from inputs (B, I) that all critics share."""
        # As a column of the product, the bias costs no pass over the activations.
        stacked = torch.cat([self.weight, self.bias], -1)
        outputs = linear(stacked.flatten(0, 1), F.pad(inputs, (0, 1), value=1))
        return outputs.view(*stacked.shape[:2], -1)


class Critics(nn.Module):
    """For discrete actions, a critic reads the state alone and has an output for each action."""

    def __init__(self, spec: ActorCriticSpec, shapes: Shapes, dtype: torch.dtype) -> None:
        super().__init__()
        self.discrete, self.dtype = shapes.discrete, dtype
        members, width = spec.critics, spec.width
        inputs = shapes.state_size + (0 if self.discrete else shapes.action_size)
        self.first = Layer(members, inputs, width)
        self.hidden = nn.ModuleList(
            Layer(members, width, width).to(dtype) for _ in range(spec.critic_layers - 1)
        )
        self.head = Layer(members, width, shapes.action_size if self.discrete else 1)

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        """(E, ...) values. The leading dimensions of states and actions are broadcast."""
        if self.discrete:
            values = self.outputs(states)
            return values.gather(1, actions.expand(len(values), 1, -1)).squeeze(1)
        leading = max(states.shape[:-1], actions.shape[:-1], key=len)
        pairs = torch.cat([states.expand(*leading, -1), actions.expand(*leading, -1)], -1)
        return self.outputs(pairs.flatten(0, -2)).view(-1, *leading)

    def outputs(self, inputs: Tensor) -> Tensor:
        """(E, outputs, B)."""
        features = self.first.of_shared(inputs).to(self.dtype).relu()
        for layer in self.hidden:
            features = layer(features).relu_()
        return self.head(features.float())

    def initialise_like_edac(self) -> None:
        """As An et al. 2021 do, whose ensembles RIQL, UWMSG and RORL inherit."""
        bound = 1 / math.sqrt(self.head.weight.shape[-1])
        for layer in self.modules():
            if isinstance(layer, Layer):
                nn.init.uniform_(layer.weight, -bound, bound)
                nn.init.constant_(layer.bias, 0.1)
        for parameter in self.head.parameters():
            nn.init.uniform_(parameter, -3e-3, 3e-3)
