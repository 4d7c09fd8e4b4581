"""What the store's readers return. The schema explains each field."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from rdt.errors import InputError
from rdt.events import CorrectionScore

Status = Literal["queued", "running", "finished", "failed", "stopped", "lost"]
Origin = Literal["training", "eval"]

STATUSES: tuple[Status, ...] = get_args(Status)
LIVE: tuple[Status, ...] = ("queued", "running")
RESUMABLE: tuple[Status, ...] = ("failed", "stopped", "lost")


@dataclass
class Run:
    """A row of `runs`. Its JSON is parsed on first use, so that thousands load at once."""

    id: int
    name: str
    status: Status
    algo: str
    dataset: str
    corruption: str
    preset: str
    seed: int
    task: str | None
    family: str | None
    step: int
    steps: int
    evaluated_step: int | None
    score: float | None
    return_mean: float | None
    success_rate: float | None
    action_error: float | None
    best_score: float | None
    best_step: int | None
    seconds: float
    updates_per_second: float | None
    stage: str | None
    stage_done: int | None
    stage_total: int | None
    device: str | None
    cluster: str | None
    node: str | None
    pid: int | None
    attempts: int
    stopping: int
    error: str | None
    notes: str
    created_at: str
    started_at: str | None
    ended_at: str | None
    identity: str
    group_id: str
    dataset_hash: str
    revision: int
    _choices: str
    _spec: str
    _facts: str
    _corrections: str
    _messages: str
    _launch: str
    _tags: str
    _studies: str

    def _parse(self, column: str) -> Any:
        try:
            return json.loads(getattr(self, f"_{column}"))
        except TypeError, ValueError:  # other tools may write to the file
            raise InputError(
                f"In the database, {column} of run {self.id} is not JSON. Restore a backup, or "
                f"delete the run: workbench runs delete {self.id}"
            ) from None

    @cached_property
    def choices(self) -> dict[str, Any]:
        return self._parse("choices")

    @cached_property
    def spec(self) -> dict[str, Any]:
        return self._parse("spec")

    @cached_property
    def facts(self) -> dict[str, Any]:
        return self._parse("facts")

    @cached_property
    def corrections(self) -> dict[str, CorrectionScore]:
        latest = self._parse("corrections")
        return {element: CorrectionScore(**score) for element, score in latest.items()}

    @cached_property
    def messages(self) -> list[str]:
        return self._parse("messages")

    @cached_property
    def launch(self) -> dict[str, Any]:
        return self._parse("launch")

    @cached_property
    def tags(self) -> list[str]:
        return json.loads(self._tags)

    @cached_property
    def studies(self) -> list[str]:
        return json.loads(self._studies)

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def label(self) -> str:
        """The user's name for the run, else one made of its main settings. Plain text."""
        corruption = [] if self.corruption == "none" else [self.corruption]
        return self.name or " ".join([self.algo, self.dataset, *corruption, f"seed {self.seed}"])

    @property
    def seconds_left(self) -> float | None:
        """At the present rate, leaving out evaluations."""
        if self.status != "running" or not self.updates_per_second:
            return None
        return (self.steps - self.step) / self.updates_per_second


class Series(NamedTuple):
    """Values by step, in order. Unknown values are NaN."""

    steps: list[int]
    values: list[float]


class StoredEvaluation(NamedTuple):
    """A row of `evaluations`: one split of one evaluation."""

    id: int
    run_id: int
    origin: Origin
    step: int
    seconds: float | None
    split: str
    headline: bool
    perturbation: str | None
    scale: float
    target_return: float | None
    seed: int | None
    episodes: int
    score: float | None
    return_mean: float | None
    success_rate: float | None
    action_error: float | None


@dataclass(frozen=True)
class StoredStudy:
    name: str
    metadata: dict[str, Any]
    members: list[tuple[int, str]]  # a run's id, and the label of a block that asked for it
