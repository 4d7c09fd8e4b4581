"""A group: runs that differ in nothing but their seeds, and so may be pooled."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workbench.analysis import statistics
from workbench.analysis.measures import Measure
from workbench.analysis.statistics import Estimate
from workbench.store import Run

Row = tuple[str, str, Measure]  # a condition: the dataset, the corruption and what is measured

NO_FIGURE = "not finite"  # why a finished run is left out when its result is NaN or infinite
REPEAT = "repeated"
TUNED = "tuned on"  # a search's trial, beside fresh seeds of the same settings
SET_ASIDE = (REPEAT, TUNED)  # sound, but to count them would mislead
FAILURES = ("failed", "lost", NO_FIGURE)


@dataclass
class Group:
    sample: Run  # any one of its runs; a finished one if there is one
    runs: list[Run]  # those that count: finished, with a figure, and each identity once
    left_out: dict[str, list[Run]]  # the others, by their status, NO_FIGURE or SET_ASIDE
    measure: Measure
    settings: dict[str, Any]  # after the preset; without seeds, path and device
    chosen: frozenset[str]  # the settings that the user chose
    bests: list[float]  # each run's best evaluation
    episode_margin: float | None = None  # of a lone run's 95% interval over its episodes
    study_label: str = ""

    # Labels, which tell it from the others shown: see labels.py.
    dataset: str = ""
    corruption: str = ""
    method: str = ""

    @property
    def key(self) -> str:
        return self.sample.group_id

    @property
    def row(self) -> Row:
        return self.dataset, self.corruption, self.measure

    @property
    def condition(self) -> str:
        return ", ".join(filter(None, (self.dataset, self.corruption)))

    @cached_property
    def finals(self) -> list[float]:
        return [getattr(run, self.measure.column) for run in self.runs]

    @cached_property
    def final(self) -> Estimate | None:
        """The headline: the last checkpoint's figure, over the seeds."""
        return statistics.mean(self.finals) if self.runs else None

    @cached_property
    def best(self) -> Estimate | None:
        return statistics.mean(self.bests) if self.bests else None

    @property
    def failures(self) -> list[Run]:
        return [run for reason in FAILURES for run in self.left_out.get(reason, ())]

    @property
    def all_runs(self) -> list[Run]:
        return self.runs + [run for runs in self.left_out.values() for run in runs]


def by_key[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    """`items` gathered by `key`, in the order in which each key first appears."""
    gathered: dict[Key, list[Item]] = {}
    for item in items:
        gathered.setdefault(key(item), []).append(item)
    return gathered


def distinct(groups: Iterable[Group]) -> list[Group]:
    """Each group once: a study may show one under several labels."""
    return list({group.key: group for group in groups}.values())
