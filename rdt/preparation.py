"""From a dataset to a learner's data: fit to the task, sub-sample, hold out, corrupt, audit."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rdt.auditing import Findings, audit, fill_unusable
from rdt.corruption import corrupt
from rdt.datasets import Trajectories
from rdt.events import Listener, Note, ignore
from rdt.randomness import stream
from rdt.spec import Element, RunSpec
from rdt.tasks import Task, find_task, fit_to_task, simulator_missing

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Prepared:
    given: Trajectories  # all that the audit and the learner see
    clean: Trajectories
    masks: dict[Element, NDArray[np.bool_]]  # of the elements that we corrupted
    task: Task | None  # None if there is nothing to roll out in
    held_out: Trajectories | None  # then, episodes to measure action error on
    findings: Findings | None = None  # of the audit, if the run has one

    @property
    def repaired(self) -> Trajectories:
        """What the learner starts from."""
        return self.findings.repaired if self.findings else self.given


def prepare(spec: RunSpec, source: Trajectories, listener: Listener = ignore) -> Prepared:
    prepared = prepare_unaudited(spec, source, listener)
    return replace(prepared, findings=audit(prepared.given, listener)) if spec.audit else prepared


def prepare_unaudited(spec: RunSpec, source: Trajectories, listener: Listener = ignore) -> Prepared:
    if not spec.audit:
        source.require_finite()
    task = find_task(source, spec.env)
    if task is not None:
        source = fit_to_task(source, task)
        if reason := simulator_missing(task):
            listener(Note(f"{reason} Held-out action error is reported in place of a score."))
            task = None

    clean, held_out = source.subsample(spec.fraction, spec.seed_for("sample")), None
    if task is None and clean.episodes > 1:
        order = stream(spec.seed_for("sample"), "held out").permutation(clean.episodes)
        count = max(1, round(HELD_OUT_SHARE * clean.episodes))
        clean, held_out = clean.select(np.sort(order[count:])), clean.select(np.sort(order[:count]))
    elif task is None:
        listener(Note("With one episode and no simulator, nothing is left to evaluate on."))

    # Unusable values are the audit's to repair. Attacks and evaluation get rough stand-ins.
    logged, clean = clean, fill_unusable(clean)
    corrupted = corrupt(clean, spec, listener)
    given = corrupted.data if spec.attacks else logged
    return Prepared(given, clean, corrupted.masks, task, held_out and fill_unusable(held_out))
