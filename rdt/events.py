"""What a run tells its listener. Plain data, importable without torch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Stage:
    """The run is now doing `name`, such as "training the attacker". Repeated as `done` grows."""

    name: str
    done: int = 0
    total: int | None = None


@dataclass(frozen=True)
class Note:
    """Something the user should know, such as a simulator that is not installed."""

    message: str


@dataclass(frozen=True)
class Started:
    """Updates begin after `step`: 0, or a checkpoint's. Any later step will be reported anew.

    `facts` holds what the run derived: device, hardware, precision, versions, sizes and scales.
    """

    step: int
    facts: dict[str, Any]


@dataclass(frozen=True)
class CorrectionScore:
    """One element's corrections over the whole dataset.

    All but `count` need the truth, so they are None unless the corruption was ours.
    """

    count: int  # distinct samples rewritten so far
    precision: float | None = None
    recall: float | None = None
    error_left: float | None = None  # squared error against clean values, now ÷ as given


@dataclass(frozen=True)
class Report:
    """Means of the learner's metrics since the last report. Sent at fixed steps."""

    step: int
    seconds: float  # since the run began, summed over resumptions
    updates_per_second: float
    metrics: dict[str, float]
    corrections: dict[str, CorrectionScore]  # by element; only those the method corrects


@dataclass(frozen=True)
class Episode:
    """One rollout."""

    total_reward: float
    length: int
    success: bool | None = None
    details: dict[str, Any] = field(default_factory=dict)  # JSON that is the task's own


@dataclass(frozen=True)
class Outcome:
    """How a policy did on one split of a task. Fields that do not apply are None.

    A task with one set of start states has the single split "". Of several, the first is the
    headline.
    """

    split: str = ""
    score: float | None = None  # 0 to 100 between the task's reference returns
    return_mean: float | None = None
    success_rate: float | None = None
    action_error: float | None = None  # on held-out episodes, where there is no simulator
    target_return: float | None = None
    episodes: tuple[Episode, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    """The policy as it was after `step`. On a GPU it may arrive after later reports.

    After a resumption one may be sent a second time, with the same numbers.
    """

    step: int
    seconds: float
    outcomes: tuple[Outcome, ...]


@dataclass(frozen=True)
class Checkpointing:
    """A checkpoint of `step` is about to be written: the listener must now keep all it has."""

    step: int


Event = Stage | Note | Started | Report | Evaluation | Checkpointing
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener that does nothing."""
