"""AdamW with its schedule and clipping, as a few operations on one flat tensor."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from rdt.algorithms.muon import muon_direction
from rdt.spec import RunSpec


def flatten(parameters: Sequence[nn.Parameter]) -> Tensor:
    """Moves `parameters` of one dtype into one tensor, of which they become views."""
    flat = torch.cat([parameter.detach().reshape(-1) for parameter in parameters])
    pieces = flat.split([parameter.numel() for parameter in parameters])
    for parameter, piece in zip(parameters, pieces, strict=True):
        parameter.data = piece.view_as(parameter)
    return flat


class Optimiser(nn.Module):
    """Optimises `parameters`, already on their device, with the optimiser settings of `spec`.

    Parameters in bfloat16 are rounded copies of float32 weights kept here, so that small steps
    add up and the networks need no casts. For other settings than the run's, pass
    `spec.model_copy(update=...)`. Those also in `matrices` take Muon's steps, not AdamW's.
    """

    weights: Tensor
    mean: Tensor
    mean_square: Tensor
    count: Tensor

    def __init__(
        self, parameters: Iterable[nn.Parameter], spec: RunSpec, matrices: Iterable[Tensor] = ()
    ) -> None:
        super().__init__()
        self.spec = spec
        by_dtype: dict[torch.dtype, list[nn.Parameter]] = {}
        by_shape: dict[torch.Size, list[nn.Parameter]] = {}
        for_muon = set(matrices)
        for parameter in parameters:
            if parameter in for_muon:
                by_shape.setdefault(parameter.shape, []).append(parameter)
            else:
                by_dtype.setdefault(parameter.dtype, []).append(parameter)
        self.groups = [*by_dtype.values(), *by_shape.values()]
        self.first_stack = len(by_dtype)
        self.working = [flatten(group) for group in self.groups]
        self.sizes = [len(flat) for flat in self.working]

        self.register_buffer("weights", torch.cat([flat.float() for flat in self.working]))
        self.register_buffer("mean", torch.zeros_like(self.weights))
        self.register_buffer("mean_square", torch.zeros_like(self.weights))
        self.register_buffer("count", self.weights.new_zeros(()))
        self.gradient = torch.zeros_like(self.weights)

    def step(self, loss: Tensor, keep_graph: bool = False, only: Tensor | None = None) -> None:
        """One step down `loss`. Other parameters that it depends on get no gradient.

        With `only`, from `places_of`, the rest of the weights stay as they are.
        """
        parameters = [parameter for group in self.groups for parameter in group]
        gradients = iter(
            torch.autograd.grad(loss, parameters, retain_graph=keep_graph, materialize_grads=True)
        )
        with torch.no_grad():
            for group, part in zip(self.groups, self.gradient.split(self.sizes), strict=True):
                part.copy_(torch.cat([next(gradients).reshape(-1) for _ in group]))
            if only is not None:
                self.gradient.mul_(only)
                before = self.weights.clone()
            if self.spec.clip_norm is not None:
                norm = self.gradient.dot(self.gradient).sqrt()
                self.gradient.mul_((self.spec.clip_norm / (norm + 1e-6)).clamp(max=1))
            self._descend()
            if only is not None:  # momentum and decay move weights that have no gradient
                torch.where(only, self.weights, before, out=self.weights)
            for flat, part in zip(self.working, self.weights.split(self.sizes), strict=True):
                flat.copy_(part)

    def places_of(self, parameters: Iterable[Tensor]) -> Tensor:
        """Which of `weights` are those of `parameters`."""
        wanted = set(parameters)
        ordered = (each for group in self.groups for each in group)
        places = [torch.full((each.numel(),), each in wanted) for each in ordered]
        return torch.cat(places).to(self.weights.device)

    def rate(self) -> Tensor | float:
        """The next step's learning rate, computed on the device so that a graph can replay it."""
        spec = self.spec
        rate: Tensor | float = spec.learning_rate
        warmup = spec.warmup * spec.steps
        if warmup > 1:
            rate = ((self.count + 1) * (rate / warmup)).clamp(max=spec.learning_rate)
        if spec.schedule != "constant":
            progress = ((self.count - warmup) / max(spec.steps - warmup, 1)).clamp(0, 1)
            cosine = spec.schedule == "cosine"
            left = (progress * (math.pi / 2)).cos().square() if cosine else 1 - progress
            rate = rate * left.clamp(min=spec.final_rate)
        return rate

    def _descend(self) -> None:
        rate, decay = self.rate(), self.spec.weight_decay
        start = sum(self.sizes[: self.first_stack])
        adamw(
            [self.weights[:start]],
            [self.gradient[:start]],
            [self.mean[:start]],
            [self.mean_square[:start]],
            [],
            [self.count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )
        for stack in self.groups[self.first_stack :]:
            stop = start + len(stack) * stack[0].numel()
            weights, gradient, momentum = (
                flat[start:stop].view(-1, *stack[0].shape)
                for flat in (self.weights, self.gradient, self.mean)
            )
            direction = muon_direction(gradient, momentum, stack[0].dtype)
            weights -= direction.float().add_(weights, alpha=decay).mul_(rate)
            start = stop
