"""Causal self-attention. Padding is on the right, so causality alone hides it.

Shapes: B windows, T tokens in a window, P of them picked, width W.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rdt.algorithms.layers import Dropout, Linear, NormedLinear, linear

Pick = Callable[[Tensor], Tensor]  # (B, T, ·) → (B, P, ·), the tokens whose outputs are needed
Map = tuple[Tensor, Tensor]  # a weight and a bias


def every_token(tokens: Tensor) -> Tensor:
    return tokens


class Attention(nn.Module):
    """With its pre-norm. On a CPU, plain products are up to ten times quicker than torch's fused
    kernel at these sizes."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = NormedLinear(width, 3 * width)
        self.output = Linear(width, width)
        self.dropout = Dropout(dropout)
        self.frozen_maps: tuple[Map, Map] | None = None

    def forward(self, tokens: Tensor, pick: Pick) -> Tensor:
        dropped = self.dropout.p if self.training else 0.0
        if tokens.is_cpu and self.heads == 1 and not dropped:
            return self._folded(tokens, pick)
        stacked = self.query_key_value(tokens).unflatten(2, (3, self.heads, -1))
        queries, keys, values = (part.transpose(1, 2) for part in stacked.unbind(2))
        if tokens.is_cpu:
            queries, keys, values = (part.flatten(0, 1) for part in (queries, keys, values))
            weights = self.dropout(causal_weights(pick(queries), keys, pick))
            mixed = torch.bmm(weights, values).unflatten(0, (-1, self.heads))
            return self.output(mixed.transpose(1, 2).flatten(2))
        mixed = F.scaled_dot_product_attention(
            queries, keys, values, dropout_p=dropped, is_causal=True
        )
        return self.output(pick(mixed.transpose(1, 2).flatten(2)))

    def _folded(self, tokens: Tensor, pick: Pick) -> Tensor:
        """The same for one head, with the tokens as their own keys and values.

        (Qx + q)·(Ky + k) is Kᵀ(Qx + q)·y plus terms without y, which softmax ignores. And since
        the weights sum to 1, the value map can follow the mixing.
        """
        if self.frozen_maps:
            normed, (ask, answer) = self.query_key_value.norm(tokens), self.frozen_maps
        else:
            normed, weight, bias = self.query_key_value.factors(tokens)
            ask, answer = self._merged(weight, bias)
        weights = causal_weights(linear(pick(normed), *ask), normed, pick)
        return linear(torch.bmm(weights, normed), *answer)

    def _merged(self, weight: Tensor, bias: Tensor) -> tuple[Map, Map]:
        """The query map followed by Kᵀ, and the value map followed by the output map."""
        (query, key, value), (query_bias, _, value_bias) = weight.chunk(3), bias.chunk(3)
        output, output_bias = self.output.weight, self.output.bias
        return (
            (linear(key.T, query.T), F.linear(query_bias, key.T)),
            (linear(output, value.T), F.linear(value_bias, output, output_bias)),
        )

    def freeze(self) -> None:
        self.frozen_maps = self._merged(*self.query_key_value.map.parameters())


def causal_weights(queries: Tensor, keys: Tensor, pick: Pick) -> Tensor:
    """(·, P, T): how much each of the picked queries attends to each key up to its own place."""
    hidden = pick(_future(keys.shape[1], keys.dtype))
    scores = (_Scores.apply if torch.is_grad_enabled() else _scores)(queries, keys, hidden)
    return scores.softmax(-1, dtype=torch.float32).to(keys.dtype)  # bfloat16's is thrice as slow


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # what acting leaves in the cache must serve training too
def _future(length: int, dtype: torch.dtype) -> Tensor:
    return torch.full((1, length, length), -torch.inf, dtype=dtype).triu(1)


def _scores(queries: Tensor, keys: Tensor, hidden: Tensor) -> Tensor:
    return torch.baddbmm(hidden, queries, keys.mT, alpha=keys.shape[-1] ** -0.5)


class _Scores(torch.autograd.Function):
    """Autograd would give the keys a transposed gradient, which is slow to add to the others."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, hidden: Tensor) -> Tensor:
        ctx.save_for_backward(queries, keys)
        return _scores(queries, keys, hidden)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, keys = ctx.saved_tensors
        scaled = gradient * keys.shape[-1] ** -0.5
        return torch.bmm(scaled, keys), torch.bmm(scaled.mT, queries), None
