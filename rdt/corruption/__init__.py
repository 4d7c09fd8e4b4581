"""Attacks on training data, and perturbations of what a policy observes."""

from rdt.corruption.attacks import Corrupted, corrupt

__all__ = ["Corrupted", "corrupt"]
