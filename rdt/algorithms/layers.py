"""Linear maps and dropout, each by the quickest route that its device offers."""

import math
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Torch gives float32 products to MKL, which has under half of oneDNN's speed on AMD's processors
# with AVX-512, and is the quicker on those without. oneDNN costs more to call, so it pays only
# above some number of multiplications.
HAS_ONEDNN = torch.backends.mkldnn.is_available()
ONEDNN_PAYS_FROM = 2_000_000 if torch.backends.cpu.get_cpu_capability() == "AVX512" else math.inf
MASK_OFFSETS = 2**20


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`."""
    if not _onednn_pays(inputs, weight.shape[0]):
        return F.linear(inputs, weight, bias)
    if not torch.is_grad_enabled():
        return _onednn_linear(inputs, weight, bias)
    return _OneDnnLinear.apply(inputs, weight, bias)


def batched_linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """For each member of an ensemble, weight (E, O, I) @ inputs (E, I, B) + bias (E, O, 1)."""
    if not _onednn_pays(inputs[0], weight.shape[1]) or weight.shape[1] == 1:
        return torch.baddbmm(bias, weight, inputs)
    # oneDNN's float32 product is not batched, and is still twice as quick.
    pairs = zip(weight, inputs, strict=True)
    return torch.stack([linear(matrix, columns.T) for matrix, columns in pairs]) + bias


def _onednn_pays(inputs: Tensor, outputs: int) -> bool:
    large = inputs.numel() * outputs >= ONEDNN_PAYS_FROM
    return large and HAS_ONEDNN and inputs.is_cpu and inputs.dtype == torch.float32


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


class NormedLinear(nn.Module):
    """LayerNorm, then a linear map."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.map = nn.Linear(width, outputs)

    def forward(self, tokens: Tensor) -> Tensor:
        return linear(*self.factors(tokens))

    def factors(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs, weight and bias of a linear map with this module's result."""
        weight, bias = self.map.weight, self.map.bias
        if not (self.training and tokens.is_cpu and tokens.dtype == torch.bfloat16):
            return self.norm(tokens), weight, bias
        # On a CPU, LayerNorm sums its own parameters' gradients in bfloat16, and gets them up
        # to a fifth wrong. Moved into the map, they come from a matrix product.
        plain = F.layer_norm(tokens, tokens.shape[-1:])
        return plain, weight * self.norm.weight, F.linear(self.norm.bias, weight, bias)


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _onednn_linear(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        # A second factor with gaps in it would get oneDNN's reference code, 500 times slower.
        rows, gradient_rows = (each.contiguous().flatten(0, -2) for each in (inputs, gradient))
        weight_gradient = None
        if for_weight and rows.shape[1] < gradient_rows.shape[1]:  # the first factor is copied
            weight_gradient = _onednn_linear(rows.T, gradient_rows.T).T
        elif for_weight:
            weight_gradient = _onednn_linear(gradient_rows.T, rows.T)
        return (
            _onednn_linear(gradient, weight.T) if for_inputs else None,
            weight_gradient,
            gradient_rows.sum(0) if for_bias else None,
        )


class Dropout(nn.Dropout):
    """Drawing masks would take a third of a CPU update, so there a mask is cut from a long,
    fixed run of independent draws, at a random offset."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training or not self.p:
            return inputs
        if not inputs.is_cpu:
            return F.dropout(inputs, self.p)
        draws = _draws(self.p, inputs.numel(), inputs.dtype)
        offset = int(torch.randint(MASK_OFFSETS, ()))
        return inputs * draws[offset : offset + inputs.numel()].view(inputs.shape)


@lru_cache(maxsize=32)
def _draws(share: float, size: int, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(size + MASK_OFFSETS, generator=torch.Generator().manual_seed(size)) >= share
    return (kept / (1 - share)).to(dtype)
