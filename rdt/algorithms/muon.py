"""Muon (Jordan et al. 2024): momentum, then a step that is equally long in every direction.

The arithmetic is `torch.optim.Muon`'s with `adjust_lr_fn="match_rms_adamw"`. This form takes a
stack of matrices at once, and a rate that stays on the device.
"""

import torch
from torch import Tensor

MOMENTUM = 0.95
ITERATIONS = 5
LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315  # pushes every singular value to about 1


def muon_direction(gradient: Tensor, momentum: Tensor, dtype: torch.dtype) -> Tensor:
    """The step for matrices (n, R, C), of the size that AdamW's has. Updates `momentum`."""
    momentum.lerp_(gradient, 1 - MOMENTUM)
    direction = gradient.lerp(momentum, MOMENTUM)  # Nesterov's look ahead
    direction /= torch.linalg.vector_norm(direction, dim=(1, 2), keepdim=True).clamp(min=1e-7)

    tall = direction.shape[1] > direction.shape[2]
    wide = (direction.mT if tall else direction).to(dtype)
    for _ in range(ITERATIONS):  # Newton-Schulz
        gram = torch.bmm(wide, wide.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        wide = torch.baddbmm(wide, polynomial, wide, beta=LINEAR)
    return (wide.mT if tall else wide) * (0.2 * wide.shape[2] ** 0.5)
