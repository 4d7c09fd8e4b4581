"""Learn control policies from logged data that may be corrupt.

Exports load on first use, so that importing a torch-free module does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rdt.auditing import Findings, audit
    from rdt.datasets import Trajectories, load_dataset, save_dataset, save_repaired
    from rdt.errors import InputError
    from rdt.policy import Policy, load_policy
    from rdt.training import train

__all__ = [
    "Findings",
    "InputError",
    "Policy",
    "Trajectories",
    "audit",
    "load_dataset",
    "load_policy",
    "save_dataset",
    "save_repaired",
    "train",
]

_HOMES = {
    "Findings": "auditing",
    "InputError": "errors",
    "Policy": "policy",
    "Trajectories": "datasets",
    "audit": "auditing",
    "load_dataset": "datasets",
    "load_policy": "policy",
    "save_dataset": "datasets",
    "save_repaired": "datasets",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rdt' has no attribute {name!r}")
    return getattr(import_module(f"rdt.{_HOMES[name]}"), name)
