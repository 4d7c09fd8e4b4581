"""The attacker: IQL, trained on the clean data, on demand and only once."""

from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rdt import hardware
from rdt.algorithms.critics import Critics
from rdt.algorithms.mlp import MlpActor
from rdt.checkpoint import CHECKPOINT_FILE, load_checkpoint
from rdt.corruption.memo import Tensors, remembered
from rdt.datasets import Trajectories
from rdt.errors import InputError
from rdt.evaluator import Evaluator
from rdt.events import Event, Listener, Report, Stage, Started, ignore
from rdt.preparation import Prepared
from rdt.spec import RunSpec, Situation, find_method, resolve
from rdt.spec.baselines import IQLSpec
from rdt.tasks import find_task
from rdt.training import Loop
from rdt.units import Units

STAGE = "training the attacker"


class Attacker(nn.Module):
    """IQL's policy and critics, in float32. They read the clean data's `units`."""

    def __init__(self, spec: IQLSpec, units: Units, weights: Tensors) -> None:
        super().__init__()
        self.units = units
        with torch.random.fork_rng(devices=[]):
            self.actor = MlpActor(spec, units.shapes, torch.float32)
            self.critics = Critics(spec, units.shapes, torch.float32)
        self.load_state_dict(weights)
        self.eval().requires_grad_(False)


def load_attacker(clean: Trajectories, spec: RunSpec, listener: Listener = ignore) -> Attacker:
    """The attacker of the run `spec`, on the CPU. If need be, it trains on the run's device."""
    own = _attacker_spec(clean, spec)
    weights = remembered(
        attacker_inputs(clean, spec), lambda folder: _train(clean, own, folder, listener), listener
    )
    return Attacker(own, Units.of(clean), weights)


def attacker_inputs(clean: Trajectories, spec: RunSpec) -> dict[str, Any]:
    """What tells attackers apart. The device does not: all methods are to meet the same one."""
    settings = _attacker_spec(clean, spec).model_dump(
        mode="json", exclude_defaults=True, exclude={"device", "cuda_graph"}
    )
    return settings | {"dataset": clean.content_hash(), "revision": find_method("iql").revision}


def _attacker_spec(clean: Trajectories, spec: RunSpec) -> IQLSpec:
    """The paper's IQL. The victim's preset, precision and threads must not change its data."""
    task = find_task(clean) or find_task(clean, spec.env)
    choices = {
        "dataset": clean.name,
        "algo": "iql",
        "preset": "paper",
        "steps": spec.attacker_steps,
        "seed": spec.seed_for("corruption"),
        "evaluations": 1,
        "device": spec.device,
        "cuda_graph": spec.cuda_graph,
    }
    own = resolve(choices, Situation(family=task.family) if task else Situation())
    assert isinstance(own, IQLSpec)
    return own


def _train(clean: Trajectories, spec: IQLSpec, folder: Path, listener: Listener) -> Tensors:
    """Runs the one loop, which checkpoints in `folder`: an attacker that was cut short goes on."""
    if clean.steps == clean.episodes and not (
        clean.terminated.any() or clean.successors()[1].any()
    ):
        raise InputError(
            f"No step of {clean.name} has a known next state, so no attacker can be trained on "
            "it. Add next observations, or use the random mode."
        )

    def tell_progress(event: Event) -> None:
        if isinstance(event, Started | Report):
            listener(Stage(STAGE, event.step, spec.steps))

    device = hardware.choose_device(spec.device)
    path = folder / CHECKPOINT_FILE
    checkpoint = load_checkpoint(path) if path.exists() else None
    precision = checkpoint[0].precision if checkpoint else hardware.choose_precision("auto", device)
    prepared = Prepared(given=clean, clean=clean, masks={}, task=None, held_out=None)
    with (
        hardware.training_on(device, threads=1),
        closing(Evaluator(prepared, ignore, in_background=False)) as evaluator,
    ):
        digest = clean.content_hash()
        loop = Loop(spec, prepared, precision, digest, folder, tell_progress, evaluator)
        if checkpoint:
            loop.restore(*checkpoint)
        loop.run(should_stop=lambda: False)  # the run's listener stops it, by raising
    weights = loop.learner.state_dict()
    return {name: weights[name] for name in weights if name.startswith(("actor.", "critics."))}
