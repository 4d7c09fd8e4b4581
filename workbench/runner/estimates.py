"""How long runs will take: from earlier runs on this machine, else from a model of their cost."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.runner import devices
from workbench.runner.slots import capacity, slots_needed
from workbench.store import Run, Store

if TYPE_CHECKING:
    from rdt.planning import Plan

# The model is rough: one recent core, or one data-centre GPU. Earlier runs correct it.
FLOPS = {"cpu": 1.5e11, "cuda": 2e13}
UPDATE_OVERHEAD = 1e-3  # seconds
START_UP = 3.0
SIMULATOR_STEP = 2e-4
ATTACKER_UPDATE = {"cpu": 4e-3, "cuda": 5e-4}
USUAL_EPISODE = 500  # steps
SIMILAR = 2  # a run whose updates cost this many times more, or less, tells nothing
RECENT_RUNS = 50  # of each method, that are consulted


@dataclass(frozen=True)
class Estimate:
    each: list[float]  # seconds, by plan
    wall_seconds: float  # with the slots that there are
    measured: bool  # whether earlier runs of a like size stand behind all of it

    @property
    def seconds(self) -> float:
        return sum(self.each)


def estimate(store: Store, plans: Sequence[Plan], *, reuse: bool = True) -> Estimate:
    """With `reuse`, for the work that is left: a plan whose run has finished costs nothing."""
    earlier: dict[tuple[str, str], list[Run]] = defaultdict(list)
    progress: dict[str, float] = defaultdict(float)
    for run in store.runs():
        done = 1 if run.status == "finished" else run.step / run.steps
        progress[run.identity] = max(progress[run.identity], done)
        if run.updates_per_second and run.device and not run.cluster:
            earlier[run.algo, _kind(run.device)].append(run)

    room, visible = capacity(store), devices.visible_gpus()
    each, shared_seconds, measured = [], 0.0, True
    for plan in plans:
        spec = plan.spec.model_dump()
        places = devices.candidates(spec["device"], visible) or ["cpu"]
        kind = _kind(places[0])
        recent = earlier[spec["algo"], kind][-RECENT_RUNS:]
        share_left = 1 - progress[plan.identity] if reuse else 1
        whole, known = _seconds(plan, spec, kind, recent)
        seconds = share_left * whole
        measured &= known or not share_left
        at_once = sum(map(room.slots, places)) // slots_needed(spec["threads"], kind)
        shared_seconds += seconds / max(at_once, 1)
        each.append(seconds)
    return Estimate(each, max([shared_seconds, *each]), measured)


def _kind(device: str) -> str:
    return "cpu" if device == "cpu" else "cuda"


def _seconds(
    plan: Plan, spec: Mapping[str, Any], kind: str, recent: list[Run]
) -> tuple[float, bool]:
    """With whether any earlier run stands behind the figure."""
    if alike := [run for run in recent if run.group_id == plan.group and run.status == "finished"]:
        return START_UP + statistics.median(run.seconds for run in alike), True

    update = update_seconds(spec, kind)
    modelled = [(update_seconds(run.spec, kind), run.updates_per_second or 1) for run in recent]
    similar = [pair for pair in modelled if update / SIMILAR < pair[0] < update * SIMILAR]
    if nearest := [pair for pair in similar if pair[0] == update] or similar:
        update /= statistics.median(seconds * speed for seconds, speed in nearest)

    limit = spec["episode_limit"] or (plan.task and plan.task.episode_limit) or USUAL_EPISODE
    rollouts = (
        min(spec["evaluations"], spec["steps"]) * spec["episodes"] * min(limit, USUAL_EPISODE)
    )
    attacked = {"state:adversarial", "action:adversarial"}.intersection(spec["corrupt"])
    seconds = (
        START_UP
        + spec["steps"] * update
        + (rollouts * SIMULATOR_STEP if spec["env"] != "none" else 0)
        + (spec["attacker_steps"] * ATTACKER_UPDATE[kind] if attacked else 0)
    )
    return seconds, bool(nearest)


def update_seconds(spec: Mapping[str, Any], kind: str) -> float:
    """Forward and backward, a weight costs six operations for each row that passes it.

    An MLP's first layer is narrow, so it counts as a fifth of one.
    """
    width = spec.get("width", 256)
    if "blocks" in spec:
        weights, rows = 12 * width**2 * spec["blocks"], 3 * spec["context"] * spec["batch_size"]
    else:
        # Critics also pass over targets, and over whatever states or actions a method samples.
        passes = 2 + 3 * (spec.get("action_samples", 0) + spec.get("state_samples", 0) / 2)
        critics = spec.get("critics", 0) * (spec.get("critic_layers", 2) - 0.8) * passes
        weights, rows = width**2 * (spec.get("layers", 2) - 0.8 + critics), spec["batch_size"]
    return UPDATE_OVERHEAD + 6 * weights * rows / FLOPS[kind]
