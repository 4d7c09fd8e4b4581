"""Networks that read a view. Nothing here knows what an action does, or that walls block."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rdt.algorithms.layers import Linear
from rdt.spec.four_rooms import FourRoomsSpec
from rdt.tasks.four_rooms.views import AHEAD, CENTRE, GOAL, HEADINGS, SHAPE, SIZE, WALLS

CELLS = SIZE * SIZE
BESIDE_AGENT = [int((CENTRE + y) * SIZE + CENTRE + x) for x, y in HEADINGS]
MLP_WIDTH = 256
MISLED_ONE_IN = 8


def state_encoder(spec: FourRoomsSpec, size: int) -> tuple[nn.Module, int]:
    """A map from states (..., size) to features, and their number. By default, the identity."""
    parts: list[nn.Module] = [AlignView()] if spec.align_view else []
    if spec.encoder == "mlp":
        parts += [Linear(size, MLP_WIDTH), nn.ReLU(), Linear(MLP_WIDTH, MLP_WIDTH), nn.ReLU()]
        size = MLP_WIDTH
    elif spec.encoder == "convolution":
        parts.append(Convolution(spec.channels, spec.convolutions, spec.tied))
        size = 3 * len(BESIDE_AGENT)
    return nn.Sequential(*parts), size


class AlignView(nn.Module):
    """Turns flat views so that the marked heading is north. Turning changes no best action."""

    marks: Tensor
    orders: Tensor

    def __init__(self) -> None:
        super().__init__()
        places = torch.arange(SHAPE[0] * CELLS).view(SHAPE)
        orders = [places.rot90(heading + 1, (1, 2)).flatten() for heading in range(len(HEADINGS))]
        self.register_buffer("marks", AHEAD * CELLS + torch.tensor(BESIDE_AGENT), persistent=False)
        self.register_buffer("orders", torch.stack(orders), persistent=False)

    def forward(self, views: Tensor) -> Tensor:
        headings = views.index_select(-1, self.marks).argmax(-1)
        return views.gather(-1, self.orders[headings])


class Convolution(nn.Module):
    """h ← ReLU(A·cell + B·h + C·max of h over the four neighbours), layer after layer, on the
    torus that a view is. For each cell beside the agent, out come a number and the cell's marks.

    Forty episodes cannot teach a network what to make of each place and direction apart. Here a
    lesson learned at one holds at all of them, and so narrow an output can memorise little.
    """

    beside: Tensor

    def __init__(self, channels: int, layers: int, tied: bool) -> None:
        super().__init__()
        self.layers = layers

        def drawn(inputs: int, *shape: int) -> nn.Parameter:
            # Not nn.Linear: a transformer's small initial weights would fade over the layers.
            return nn.Parameter(torch.empty(*shape).uniform_(-1, 1) * inputs**-0.5)

        self.from_cell, self.bias = drawn(2, channels, 2), drawn(2, channels)
        self.from_features = drawn(2 * channels, 1 if tied else layers, 2 * channels, channels)
        self.output = nn.Parameter(torch.randn(channels) * channels**-0.5)
        self.register_buffer("beside", torch.tensor(BESIDE_AGENT), persistent=False)

    def forward(self, views: Tensor) -> Tensor:
        planes = views.reshape(-1, SHAPE[0], CELLS)
        # With the cells outermost, a roll of the grid copies long runs of memory.
        cells = torch.stack([planes[:, WALLS].T, planes[:, GOAL].T], -1)
        own = F.linear(cells.flatten(0, 1), self.from_cell, self.bias)  # (81 · B, channels)
        features = own.relu()
        for weight in self.from_features.expand(self.layers, -1, -1):
            both = torch.cat([features, _largest_beside(features)], 1)
            features = torch.addmm(own, both, weight).relu_()
        near = features.view(CELLS, len(planes), -1).index_select(0, self.beside) @ self.output
        near = (near - near.mean(0)).T  # (B, 4)
        if self.training:
            # A log has few long detours, so on those the numbers can mislead. Giving some samples
            # another's numbers teaches what follows to heed the marks too.
            misled = len(near) // MISLED_ONE_IN
            near = torch.cat([near[len(near) - misled :].detach(), near[misled:]])
        marks = [planes[:, plane].index_select(1, self.beside) for plane in (AHEAD, WALLS)]
        return torch.cat([near, *marks], 1).view(*views.shape[:-1], -1)


def _largest_beside(features: Tensor) -> Tensor:
    """For (81 · B, channels): each feature's maximum over a cell's four neighbours."""
    grid = features.view(SIZE, SIZE, -1)
    beside = torch.stack([grid.roll(shift, axis) for axis in (0, 1) for shift in (1, -1)])
    # This is `beside.amax(0)`, whose backward pass takes twice as long.
    channels_last = beside.view(1, len(beside), CELLS, -1).permute(0, 3, 1, 2)
    return F.max_pool2d(channels_last, (len(beside), 1)).permute(0, 2, 3, 1).reshape_as(features)
