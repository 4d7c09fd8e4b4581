"""What a method supplies to the training loop: an actor, an update and its state."""

from collections.abc import Hashable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rdt.algorithms.device_data import DeviceData
from rdt.spec import Element, RunSpec
from rdt.units import Conditioning, Shapes


class History(NamedTuple):
    """The last K steps of B episodes, oldest first, in the networks' units."""

    states: Tensor  # (B, K, S)
    actions: Tensor  # (B, K, A) or (B, K) indices; when acting, the last is not yet known
    returns: Tensor  # (B, K) scaled returns-to-go
    timesteps: Tensor  # (B, K)


class Actor(nn.Module):
    """The part of a learner that becomes the policy."""

    context = 1  # the most steps that `act` is shown

    def act(self, history: History) -> Tensor:
        """The last step's actions in [-1, 1], or its logits: (B, A)."""
        raise NotImplementedError

    def freeze(self) -> None:
        """The weights will change no more, so what depends on them alone can be worked out."""
        self.eval().requires_grad_(False)


class Learner[Spec: RunSpec](nn.Module):
    """A method in training. All that changes must be in `state_dict()`: that is the checkpoint.

    `update` may be recorded once and replayed as a CUDA graph. So it works on tensors of fixed
    shape, changes its state in place, and never reads a tensor's value in Python.
    """

    def __init__(self, spec: Spec, data: DeviceData, dtype: torch.dtype) -> None:
        """`dtype` is for hidden layers. Inputs, outputs and losses stay in float32."""
        super().__init__()
        self.spec = spec
        self.data = data
        self.actor = self.build_actor(spec, data.shapes, dtype).to(data.device)

    @classmethod
    def build_actor(cls, spec: Spec, shapes: Shapes, dtype: torch.dtype) -> Actor:
        """A new actor, on the CPU. Loading a saved policy calls this too."""
        raise NotImplementedError

    def phase(self, step: int) -> Hashable:
        """All that update number `step` (from 1) branches on. Each value gets its own graph."""
        return None

    def update(self, phase: Hashable) -> dict[str, Tensor]:
        """Learn from one batch. Returns scalar metrics, with the same names in every phase."""
        raise NotImplementedError

    def conditioning(self) -> Conditioning | None:
        """What the policy is to be asked for, if it takes returns. From the data as it now is."""
        return None

    def rewritten(self) -> dict[Element, Tensor]:
        """For each element that the method corrects in `data`, the rows it has changed: (N,)."""
        return {}
