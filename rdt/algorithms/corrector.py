"""Iterative data correction (RDT paper, section 3.2.3): overwrite outliers with predictions."""

import torch
from torch import Tensor, nn

from rdt.algorithms.device_data import Windows


class Corrector(nn.Module):
    """Corrects one element of the data: `values`, (N,) or (N, A), in place."""

    moments: Tensor  # Σw, Σwδ and Σwδ² of the errors δ so far
    rewritten: Tensor  # (N,)

    def __init__(self, values: Tensor, zeta: float, decay: float) -> None:
        super().__init__()
        self.values, self.zeta, self.decay = values, zeta, decay
        self.register_buffer("moments", values.new_zeros(3, dtype=torch.float64))
        self.register_buffer("rewritten", values.new_zeros(len(values), dtype=torch.bool))
        self.last_flag = values.new_zeros(len(values), dtype=torch.int64)  # scratch

    def observe(self, errors: Tensor, weights: Tensor) -> None:
        """Merge a batch into the statistics. Padding must have no weight."""
        errors, weights = errors.double(), weights.double()
        weighted = weights * errors
        batch = torch.stack([weights, weighted, weighted * errors]).sum((1, 2))
        torch.add(batch, self.moments, alpha=self.decay, out=self.moments)

    def outliers(self, errors: Tensor) -> Tensor:
        """Where |δ - μ| ÷ σ exceeds ζ. Nowhere before the first batch, when μ is NaN."""
        mean, mean_square = self.moments[1:] / self.moments[0]
        return (errors - mean).square() > self.zeta**2 * (mean_square - mean.square())

    def rewrite(self, windows: Windows, errors: Tensor, predictions: Tensor) -> None:
        rows = windows.rows.flatten()
        flagged = (self.outliers(errors) & windows.real).flatten()
        # A row may be in the batch several times, and indexed writes race. So every copy of it
        # writes the same thing: the prediction at its last flagged place, or its present value.
        places = torch.where(flagged, torch.arange(len(rows), device=rows.device), -1)
        self.last_flag.scatter_reduce_(0, rows, places, "amax", include_self=False)
        winners = self.last_flag[rows]
        chosen = winners >= 0
        present = self.values[rows]
        new = predictions.flatten(0, 1)[winners]
        self.values[rows] = torch.where(chosen[:, None] if new.ndim > 1 else chosen, new, present)
        self.rewritten[rows] |= chosen
