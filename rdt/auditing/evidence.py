"""What states and actions, of whichever kind, tell the audit of the other elements.

Evidence about a value never rests on that value, or a fault would vouch for itself.
"""

from typing import Protocol

from rdt.auditing.network import Floats, Rows


class States(Protocol):
    def past(self, rows: Rows) -> Floats:
        """Features of those states, from nothing later than they are."""

    def future(self, rows: Rows) -> Floats:
        """Features of those states, from nothing earlier than they are."""

    def settled(self, rows: Rows) -> Floats:
        """The best estimates, standardised."""

    def standing(self, rows: Rows) -> Rows:
        """TRUSTED, DOUBTED or ABSENT."""


class Actions(Protocol):
    def logged(self, rows: Rows) -> Floats:
        """Features of those actions as given, and of how far they are trusted."""

    def settled(self, rows: Rows) -> Floats:
        """Features of the best estimates."""
