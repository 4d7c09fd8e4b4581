"""What a run can be judged by. Figures of different measures are never averaged together."""

from dataclasses import dataclass

from workbench.store import Run
from workbench.store.summaries import Column


@dataclass(frozen=True)
class Measure:
    name: str
    column: Column  # of `runs` and of `evaluations`
    sign: int = 1  # -1 where less is better
    meaning: str = ""

    def of(self, record: object) -> float | None:
        """The figure of a run or a stored evaluation. The store holds None for NaN and infinity."""
        value: float | None = getattr(record, self.column)
        return value

    def format(self, value: float, like: float | None = None) -> str:
        """`value` to a precision that suits `like`, as a margin must suit its mean."""
        size = abs(value if like is None else like)
        if abs(value) >= 1e9:
            return f"{value:.2e}"
        return f"{value:.1f}" if self is SCORE or size >= 10 else f"{value:.3g}"


SCORE = Measure("score", "score")
RETURN = Measure(
    "return",
    "return_mean",
    meaning="Return: the task has no reference scores, so this is its raw return.",
)
ACTION_ERROR = Measure(
    "action error",
    "action_error",
    sign=-1,
    meaning="Action error: there was no simulator, so this is the error on held-out episodes. "
    "Less is better, and it is not a score.",
)
MEASURES = (SCORE, RETURN, ACTION_ERROR)


def measure_of(runs: list[Run]) -> Measure | None:
    """The most telling measure that any of `runs` has."""
    return next((each for each in MEASURES if any(each.of(run) is not None for run in runs)), None)
