"""The one training loop: update, report, evaluate, checkpoint."""

import math
import platform
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rdt import hardware
from rdt.algorithms.device_data import DeviceData
from rdt.algorithms.learner import Learner
from rdt.auditing.summary import audit_facts
from rdt.checkpoint import (
    CHECKPOINT_FILE,
    Header,
    Parts,
    load_checkpoint,
    save_checkpoint,
    unusable,
)
from rdt.corrections import RECORD_FILE, CorrectionRecord, Scorer, save_record
from rdt.datasets import Trajectories, load_dataset
from rdt.errors import InputError, TrainingDiverged
from rdt.evaluator import Evaluator
from rdt.events import (
    Checkpointing,
    CorrectionScore,
    Listener,
    Outcome,
    Report,
    Stage,
    Started,
    ignore,
)
from rdt.planning import plan_for
from rdt.policy import Policy
from rdt.preparation import Prepared, prepare
from rdt.spec import ELEMENTS, Element, RunSpec, find_method
from rdt.stepper import Stepper
from rdt.tasks.four_rooms.relabelling import relabel
from rdt.units import Conditioning, Units

POLICY_FOLDER = "policy"
CHECKPOINT_SECONDS = 30
REPORTS = 200  # in a run, unless that would put them further apart than this:
LONGEST_REPORT_GAP = 100
RECORDED_PACKAGES = ("rdt-workbench", "torch", "numpy", "gymnasium", "mujoco")


@dataclass(frozen=True)
class Result:
    finished: bool  # False if it was stopped
    step: int
    policy: Policy
    outcomes: tuple[Outcome, ...]  # of the last evaluation; the headline first
    corrections: dict[str, CorrectionScore]

    @property
    def score(self) -> float | None:
        return self.outcomes[0].score if self.outcomes else None


def train(
    data: Trajectories | str | PathLike[str], *, listener: Listener = ignore, **choices: Any
) -> Result:
    """Train in this process. `choices` are a run's settings, such as `algo="dt", seed=1`."""
    columns = choices.get("columns")
    if columns and isinstance(data, Trajectories):
        raise InputError("This data has been read already. Give columns to what reads it.")
    source = data if isinstance(data, Trajectories) else load_dataset(fspath(data), columns=columns)
    spec = plan_for(source, {**choices, "dataset": source.name}).spec
    return run(spec, source=source, listener=listener)


def run(
    spec: RunSpec,
    *,
    source: Trajectories | None = None,
    folder: Path | None = None,
    listener: Listener = ignore,
    should_stop: Callable[[], bool] = lambda: False,
    dataset_hash: str | None = None,
    device: str | None = None,
) -> Result:
    """Carry out `spec` or, if `folder` holds a checkpoint, the rest of it.

    The checkpoint, the policy and the record of corrections are kept in `folder`. The data must
    have `dataset_hash`, if that is given. `device` overrides the spec's.
    """
    began = time.monotonic()
    listener(Stage("loading"))
    place = hardware.choose_device(device or spec.device)
    spec = spec.model_copy(update={"device": str(place)})
    source = source or load_dataset(spec.dataset, listener, columns=spec.columns)
    precision = hardware.choose_precision(spec.precision, place)
    checkpoint = None
    if folder and (folder / CHECKPOINT_FILE).exists():
        checkpoint = load_checkpoint(folder / CHECKPOINT_FILE)
        precision, dataset_hash = checkpoint[0].precision, checkpoint[0].dataset_hash
    found_hash = source.content_hash()
    if dataset_hash not in (None, found_hash):
        raise InputError(
            f"The dataset {spec.dataset} has changed since this run was queued. Put the original "
            "back to resume, or start a new run."
        )

    with hardware.training_on(place, spec.threads):
        prepared = prepare(spec, source, listener)
        with closing(Evaluator(prepared, listener, place.type == "cuda")) as evaluator:
            loop = Loop(spec, prepared, precision, found_hash, folder, listener, evaluator)
            loop.began = began
            if checkpoint:
                loop.restore(*checkpoint)
            return loop.run(should_stop)


def build_learner(spec: RunSpec, data: Trajectories, precision: str) -> Learner[Any]:
    """A seeded learner on `spec.device`, which sees `data` and nothing else."""
    device = hardware.choose_device(spec.device)
    for generator in hardware.generators(device).values():
        generator.manual_seed(spec.seed)
    resident = DeviceData(data, Units.of(data), device)
    return find_method(spec.algo).learner_class()(spec, resident, hardware.DTYPES[precision])


class Loop:
    def __init__(
        self,
        spec: RunSpec,
        prepared: Prepared,
        precision: str,
        dataset_hash: str,
        folder: Path | None,
        listener: Listener,
        evaluator: Evaluator,
    ) -> None:
        self.spec, self.prepared, self.precision = spec, prepared, precision
        self.dataset_hash, self.folder = dataset_hash, folder
        self.listener, self.evaluator = listener, evaluator
        taught, self.origins = relabel(prepared.repaired, spec)
        self.learner = build_learner(spec, taught, precision)
        self.data, self.stepper = self.learner.data, Stepper(self.learner)
        self.scorers = {
            element: Scorer(
                prepared.given.values(element),
                prepared.clean.values(element),
                prepared.masks.get(element),
                prepared.repaired.values(element),
            )
            for element in (ELEMENTS if spec.audit else self.learner.rewritten())
        }
        self.step, self.began = 0, time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def run(self, should_stop: Callable[[], bool]) -> Result:
        spec = self.spec
        report_gap = min(max(spec.steps // REPORTS, 1), LONGEST_REPORT_GAP)
        evaluation_steps = {spec.steps * n // spec.evaluations for n in range(1, spec.evaluations)}
        self.listener(Started(self.step, self.facts()))
        self.listener(Stage("training"))

        saved_at = self.seconds
        timed_from, timed_step = self.seconds, self.step
        while self.step < spec.steps and not should_stop():
            self.step += 1
            self.stepper.update(self.step)
            if self.step % report_gap == 0 or self.step == spec.steps:
                self.report(self.step - timed_step, timed_from)
                timed_from, timed_step = self.seconds, self.step
            if self.step in evaluation_steps:
                policy, paused_at = self.policy(), self.seconds
                self.evaluator.submit(self.step, paused_at, policy)
                timed_from += self.seconds - paused_at
            if self.seconds - saved_at > CHECKPOINT_SECONDS:
                self.save()
                saved_at = self.seconds

        # Saved before the last evaluation, which a resumed run repeats if it must.
        self.save()
        policy = self.policy()
        if self.step == spec.steps:
            self.listener(Stage("evaluating"))
            self.evaluator.submit(self.step, self.seconds, policy)
            while self.evaluator.waiting and not should_stop():
                self.evaluator.deliver(patience=0.2)
        finished = self.step == spec.steps and not self.evaluator.waiting
        return Result(finished, self.step, policy, self.evaluator.latest, self.correction_scores())

    def report(self, updates: int, since: float) -> None:
        metrics = self.stepper.means()  # waits for the device, so the clock is read after it
        speed = updates / max(self.seconds - since, 1e-9)
        self.listener(Report(self.step, self.seconds, speed, metrics, self.correction_scores()))
        self.require_finite(metrics)
        self.stepper.clear()
        self.evaluator.deliver()

    def require_finite(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise TrainingDiverged(
                    f"{name} became {value} by update {self.step}. Lower learning_rate, or look "
                    "for extreme values in the data."
                )

    def policy(self) -> Policy:
        weights = self.learner.actor.state_dict()
        return Policy(self.spec, self.data.units, weights, self.learner.conditioning())

    def correction_scores(self) -> dict[str, CorrectionScore]:
        return {each: scorer.score(*self.rewritten(each)) for each, scorer in self.scorers.items()}

    def rewritten(self, element: Element) -> tuple[NDArray[Any], NDArray[Any]]:
        """The rows that the learner has rewritten, and what they now hold, in raw units."""
        if element not in self.learner.rewritten():
            return np.zeros(0, np.int64), self.prepared.given.values(element)[:0]
        rows = self.learner.rewritten()[element].nonzero()[:, 0]
        values = self.data.values(element).index_select(0, rows).cpu().numpy()
        if element == "action":
            values = self.data.units.decode_actions(values)
        found = rows.cpu().numpy()
        if element in self.origins:  # the learner's rows are relabelled copies of the given ones
            found = self.origins[element][found]
            return found[found >= 0], values[found >= 0]
        return found, values

    def facts(self) -> dict[str, Any]:
        conditioning = self.learner.conditioning()
        versions = {
            name: found.version for name in RECORDED_PACKAGES for found in distributions(name=name)
        }
        return {
            "device": str(self.data.device),
            "hardware": hardware.hardware_name(self.data.device),
            "precision": self.precision,
            "threads": self.spec.threads,
            "versions": {"python": platform.python_version(), **versions},
            "env": self.prepared.task.env_id if self.prepared.task else None,
            "episodes": self.prepared.given.episodes,
            "steps": self.prepared.given.steps,
            **({"relabelled_steps": self.data.size} if self.origins else {}),
            "corrupted": {each: int(mask.sum()) for each, mask in self.prepared.masks.items()},
            **(audit_facts(self.prepared.findings) if self.prepared.findings else {}),
            "parameters": sum(each.numel() for each in self.learner.actor.parameters()),
            **(asdict(conditioning) if conditioning else {}),
        }

    def save(self) -> None:
        if self.folder is None:
            return
        self.require_finite(self.stepper.means())  # the last good checkpoint is worth more
        self.listener(Checkpointing(self.step))
        self.policy().save(self.folder / POLICY_FOLDER, overwrite=True)
        if self.scorers:
            parts = {each: one.record(*self.rewritten(each)) for each, one in self.scorers.items()}
            given = self.prepared.given
            record = CorrectionRecord(self.step, given.starts, parts, given.names)
            save_record(record, self.folder / RECORD_FILE)

        generators = hardware.generators(self.data.device)
        tensors = {
            "learner": self.learner.state_dict(),
            "random": {name: generator.get_state() for name, generator in generators.items()},
            "metrics": {"sums": self.stepper.sums},
        }
        waiting = []
        for step, seconds, policy, _ in self.evaluator.waiting:
            tensors[f"waiting-{step}"] = policy.actor.state_dict()
            conditioning = asdict(policy.conditioning) if policy.conditioning else None
            waiting.append({"step": step, "seconds": seconds, "conditioning": conditioning})
        names, count = self.stepper.names, self.stepper.count
        header = Header(
            self.step, self.seconds, self.dataset_hash, self.precision, names, count, waiting
        )
        save_checkpoint(self.folder / CHECKPOINT_FILE, header, tensors)

    def restore(self, header: Header, parts: Parts) -> None:
        assert self.folder is not None
        try:
            self.learner.load_state_dict(parts["learner"])
        except (KeyError, RuntimeError) as error:
            raise unusable(self.folder / CHECKPOINT_FILE, error) from None
        for name, generator in hardware.generators(self.data.device).items():
            if name in parts["random"]:
                generator.set_state(parts["random"][name])
            else:  # moved from a CPU to a GPU
                generator.manual_seed(self.spec.seed + header.step)
        self.stepper.names, self.stepper.count = header.metric_names, header.metric_count
        self.stepper.sums = parts["metrics"]["sums"].to(self.data.device)
        self.step, self.began = header.step, self.began - header.seconds
        for each in header.waiting:
            conditioning = Conditioning(**each["conditioning"]) if each["conditioning"] else None
            weights = parts[f"waiting-{each['step']}"]
            policy = Policy(self.spec, self.data.units, weights, conditioning)
            self.evaluator.submit(each["step"], each["seconds"], policy)
