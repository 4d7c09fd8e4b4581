"""Putting planned runs in the queue."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rdt.planning import Plan
from workbench.runner.destinations import Destination
from workbench.runner.grids import Planned, plan_study
from workbench.runner.launching import current_launch
from workbench.runner.liveness import tend
from workbench.runner.studies import Study
from workbench.store import RESUMABLE, Run, Store, change_tags, set_name
from workbench.store.labels import LONGEST_NOTES, check_text
from workbench.store.lifecycle import add_run, add_to_study, mark_queued

# Of several runs with one identity, the one that leaves least to do.
_PREFERENCE = ("finished", "running", "queued", "stopped", "lost", "failed")


@dataclass(frozen=True)
class Submission:
    ids: list[int]  # one for each run of the study, in its order
    queued: list[int]  # those that were added, resumed or moved


def submit(
    store: Store, plans: Iterable[Plan], *, name: str = "", tags: Sequence[str] = ()
) -> list[int]:
    """Queue a new run for each plan."""
    planned = [Planned(plan, ("",)) for plan in plans]
    return sweep(store, Study(""), planned, reuse=False, name=name, tags=tags).ids


def sweep(
    store: Store,
    study: Study,
    planned: Sequence[Planned] | None = None,
    *,
    reuse: bool = True,
    name: str = "",
    tags: Sequence[str] = (),
    destination: Destination | None = None,
) -> Submission:
    """Queue what the study lacks: add missing runs, and resume those that did not finish.

    Without `reuse`, every run is new. New runs get `name`, and all get `tags`. They go to
    this machine's queue, or else to `destination`, and then so do those queued for elsewhere.
    """
    if planned is None or not all(each.plan.dataset_hash for each in planned):
        planned = plan_study(study)
    place = destination or Destination()
    place.check(each.plan.spec.device for each in planned)
    check_text("study's name", study.name)
    columns = place.columns(current_launch())
    tend(store)

    ids, queued = [], []
    with store.transaction():  # so that two sweeps at once cannot both add a run
        found = existing_runs(store, [each.plan for each in planned]) if reuse else {}
        for plan, _ in planned:
            run = found.get(plan.identity)
            ids.append(run.id if run else _add(store, plan, columns, name))
            moving = run and destination and run.status == "queued" and run.cluster != place.address
            if run and (moving or run.status in RESUMABLE):
                # The same data may have moved, and the same work may be wanted on another device.
                moved = plan.spec.model_dump(include={"dataset", "columns", "device"})
                mark_queued(store, run.id, spec=run.spec | moved, **columns)
            if not run or moving or run.status in RESUMABLE:
                queued.append(ids[-1])
        if tags:
            change_tags(store, ids, add=tags)
        if study.name:
            labelled = zip(ids, planned, strict=True)
            members = [(run_id, label) for run_id, each in labelled for label in each.labels]
            add_to_study(store, study.name, study.metadata, members)
    tend(store)
    return Submission(ids, queued)


def existing_runs(store: Store, plans: Iterable[Plan]) -> dict[str, Run]:
    """By identity, the run that stands for each plan that has one."""
    runs = store.runs_with_identity(plan.identity for plan in plans)
    runs.sort(key=lambda run: (-_PREFERENCE.index(run.status), run.step, run.id))
    return {run.identity: run for run in runs}


def _add(store: Store, plan: Plan, columns: dict[str, Any], name: str) -> int:
    run_id = add_run(
        store,
        spec=plan.spec.model_dump(mode="json"),
        choices=plan.choices,
        dataset=check_text("dataset's name", plan.dataset_name, LONGEST_NOTES),
        dataset_hash=plan.dataset_hash,
        identity=plan.identity,
        group_id=plan.group,
        task=plan.task.name if plan.task else None,
        family=plan.task.family if plan.task else None,
        messages=list(plan.notes),
        **columns,
    )
    if name:
        set_name(store, run_id, name)
    # Left by a database that was deleted. This run must not resume from that one's checkpoint.
    if (folder := store.folder(run_id)).exists():
        folder.rename(folder.with_name(f"{run_id}.orphan-{time.time_ns()}"))
    return run_id
