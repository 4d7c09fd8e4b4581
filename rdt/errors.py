"""Errors whose message is meant for the user, and is shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input cannot be used. The message names the cause and the remedy."""


class TrainingDiverged(RuntimeError):
    """A loss stopped being finite."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one if any is near."""
    names = sorted(known)
    near = get_close_matches(name, names, n=1)
    remedy = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(names)}."
    return InputError(f"Unknown {kind} {name!r}. {remedy}")
