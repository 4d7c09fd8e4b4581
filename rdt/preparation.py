"""From a dataset to a learner's data: fit to the task, sub-sample, hold out, corrupt."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rdt.corruption import corrupt
from rdt.datasets import Trajectories
from rdt.events import Listener, Note, ignore
from rdt.randomness import stream
from rdt.spec import Element, RunSpec
from rdt.tasks import Task, find_task, fit_to_task, simulator_missing

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Prepared:
    given: Trajectories  # all that the learner sees
    clean: Trajectories
    masks: dict[Element, NDArray[np.bool_]]  # of the elements that we corrupted
    task: Task | None  # None if there is nothing to roll out in
    held_out: Trajectories | None  # then, episodes to measure action error on


def prepare(spec: RunSpec, source: Trajectories, listener: Listener = ignore) -> Prepared:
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

    corrupted = corrupt(clean, spec, listener)
    return Prepared(corrupted.data, clean, corrupted.masks, task, held_out)
