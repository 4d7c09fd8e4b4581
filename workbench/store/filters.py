"""Choosing runs by what they are, the same way for every command and screen."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from rdt.errors import InputError, unknown
from workbench.store.records import STATUSES, Run

_KEYS = ("status", "algo", "dataset", "corrupt", "tag", "study")


@dataclass(frozen=True)
class Filter:
    """A run must match one value of every field that has any, and all of `where` and `words`."""

    status: Sequence[str] = ()
    algo: Sequence[str] = ()
    dataset: Sequence[str] = ()  # its name, or a part of its name or path
    corrupt: Sequence[str] = ()  # "none", or a part such as "state" or "reward:random"
    tag: Sequence[str] = ()
    study: Sequence[str] = ()
    where: Sequence[str] = ()  # KEY=VALUE, of any setting; commas part alternatives
    words: Sequence[str] = ()  # found anywhere in the label, settings shown, tags or notes

    @classmethod
    def parse(cls, text: str) -> Self:
        """From a search box: "algo:dt,rdt tag:best rate=0.3 hopper". Never raises."""
        values: dict[str, list[str]] = {key: [] for key in (*_KEYS, "where", "words")}
        for word in text.split():
            key, colon, value = word.partition(":")
            if colon and key in _KEYS:
                values[key] += filter(None, value.split(","))
            elif "=" in word and word.partition("=")[0].isidentifier():
                values["where"].append(word)
            else:
                values["words"].append(word)
        return cls(**values)

    def check(self) -> Self:
        """Refuse what no run could ever match."""
        for status in self.status:
            if status not in STATUSES:
                raise unknown("status", status, STATUSES)
        for condition in self.where:
            if "=" not in condition:
                raise InputError(f"{condition!r} needs a value, as in {condition}=1.")
        return self

    def apply(self, runs: Iterable[Run]) -> list[Run]:
        runs = list(runs)
        # A whole name means that dataset alone, though it be a part of another's name.
        whole = {run.dataset for run in runs}.intersection(self.dataset)
        parts = [part for part in self.dataset if part not in whole]
        # A run stores its path absolute, and so without the dots of ./logs or ../logs.
        parts += [os.path.abspath(part) for part in parts if part.startswith(".")]  # noqa: PTH100
        return [
            run
            for run in runs
            if (not self.dataset or run.dataset in whole or _in_dataset(parts, run))
            and self._matches(run)
        ]

    def _matches(self, run: Run) -> bool:
        return (
            (not self.status or run.status in self.status)
            and (not self.algo or run.algo in self.algo)
            and (not self.corrupt or any(_is_corrupted(run, part) for part in self.corrupt))
            and (not self.tag or any(tag in run.tags for tag in self.tag))
            and (not self.study or any(study in run.studies for study in self.study))
            and all(_has_setting(run, condition) for condition in self.where)
            and all(word.casefold() in _text(run) for word in self.words)
        )


def _in_dataset(parts: list[str], run: Run) -> bool:
    return any(part in run.dataset or run.spec["dataset"].endswith(part) for part in parts)


def _is_corrupted(run: Run, part: str) -> bool:
    element, _, mode = part.partition(":")
    if element == "all":
        return run.corruption.count(f":{mode}") == 3
    return part in run.corruption


def _has_setting(run: Run, condition: str) -> bool:
    key, _, wanted = condition.partition("=")
    return key in run.spec and any(_equals(run.spec[key], text) for text in wanted.split(","))


def _equals(value: Any, text: str) -> bool:
    if isinstance(value, list):
        value = "+".join(map(str, value)) or None
    try:
        return float(text) == value
    except ValueError:
        return str(value).casefold() == text.casefold()


def _text(run: Run) -> str:
    shown = (f"#{run.id}", run.label, run.status, run.algo, run.dataset, run.corruption, run.preset)
    return " ".join((*shown, run.notes, *run.tags, *run.studies)).casefold()
