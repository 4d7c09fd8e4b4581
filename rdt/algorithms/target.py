"""A target network: the slowly moving copy that temporal differences are taken against."""

from copy import deepcopy

from torch import Tensor, nn

from rdt.algorithms.optimiser import Optimiser, flatten


class Target(nn.Module):
    """A moving average of `network`, all of whose float32 weights `optimiser` holds.

    The average is kept in float32 too. In bfloat16, a step of 0.005 would be rounded away.
    """

    average: Tensor

    def __init__(self, network: nn.Module, optimiser: Optimiser, rate: float) -> None:
        super().__init__()
        self.source, self.rate = optimiser.weights, rate
        self.network = deepcopy(network).requires_grad_(False)
        twins = dict(zip(network.parameters(), self.network.parameters(), strict=True))
        self.working = [flatten([twins[each] for each in group]) for group in optimiser.groups]
        self.sizes = [len(flat) for flat in self.working]
        self.register_buffer("average", self.source.clone())

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*inputs)

    def follow(self) -> None:
        self.average.lerp_(self.source, self.rate)
        for flat, part in zip(self.working, self.average.split(self.sizes), strict=True):
            flat.copy_(part)
