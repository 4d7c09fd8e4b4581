"""Our side: the real training loop, logging to a real database."""

import tempfile
from functools import partial
from pathlib import Path

import race
import torch

import rdt
from rdt import training
from rdt.algorithms.layers import linear
from rdt.evaluation import evaluate
from rdt.hardware import keep_freed_memory
from rdt.planning import plan_for
from rdt.tasks import find_task
from workbench.runner.recorder import Recorder
from workbench.store import Store, record_events
from workbench.store.lifecycle import add_run, is_stopping


def choices(job):
    common = {"preset": "paper", "algo": job["algo"], "evaluations": 1}
    common |= {name: job[name] for name in ("device", "threads", "precision", "batch_size")}
    if job["algo"] != "rdt":
        return common
    sizes = {name: job[name] for name in ("context", "heads")}
    return common | sizes | {"correct": "both", "correct_from": 0, "cuda_graph": job["graph"]}


def update(job, turn):
    data = rdt.Trajectories.from_arrays(**race.made_up_arrays(job))
    spec = plan_for(data, {"dataset": "made up", **choices(job)}).spec
    with tempfile.TemporaryDirectory() as home, Store(Path(home)) as store:
        names = dict.fromkeys(["dataset", "dataset_hash", "identity", "group_id"], "")
        run = add_run(store, spec=spec.model_dump(mode="json"), choices={}, **names)
        recorder = Recorder(partial(record_events, store, run), partial(is_stopping, store, run))
        training.run(
            spec,
            source=data,
            listener=recorder,
            should_stop=lambda: turn() or recorder.should_stop(),
        )


def act(job, turn):
    data = rdt.Trajectories.from_arrays(**race.made_up_arrays(job))
    policy = rdt.train(data.select([0]), steps=1, **choices(job)).policy
    while True:
        turn()
        policy.act(data.observations[0], 1.0)


def evaluation(job, turn):
    data = rdt.Trajectories.from_arrays(**race.made_up_arrays(job))
    policy = rdt.train(data.select([0]), steps=1, **choices(job)).policy
    task = find_task(data, race.ENV_ID)
    while True:
        turn()
        evaluate(policy, task, data, episodes=20, seed=0, limit=race.LIMIT)


def product(job, turn):
    """The largest of an update's matrix products, by itself, at the best speed that we know."""
    options = {"dtype": getattr(torch, job["precision"]), "device": job["device"]}
    inputs, weight = torch.randn(3840, 128, **options), torch.randn(512, 128, **options)
    keep_freed_memory()
    with torch.no_grad():
        while True:
            turn()
            linear(inputs, weight)


race.serve({"update": update, "act": act, "evaluation": evaluation, "product": product})
