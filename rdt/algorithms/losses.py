"""Loss terms that several methods share."""

import torch
import torch.nn.functional as F
from torch import Tensor


def action_errors(predicted: Tensor, actions: Tensor) -> Tensor:
    """Each step's mean squared error or, for logits and action indices, its cross-entropy."""
    if actions.is_floating_point():
        return (predicted - actions).square().mean(-1)
    return -F.log_softmax(predicted, -1).gather(-1, actions[..., None]).squeeze(-1)


def gaussian_weights(errors: Tensor, beta: float) -> Tensor:
    """exp(-β e), as constants: the RDT paper's Gaussian weighted learning."""
    return torch.exp(-beta * errors.detach())


def mean_where(values: Tensor, real: Tensor) -> Tensor:
    """The mean over the steps that are not padding."""
    return (values * real).sum() / real.sum()
