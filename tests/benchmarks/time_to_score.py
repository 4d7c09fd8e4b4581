"""Seconds of training until a policy first reaches a score: our `fast` DT beside d3rlpy's.

    python tests/benchmarks/time_to_score.py DATASET.hdf5 SCORE

Everything runs on one thread. Loading and evaluating are not counted. d3rlpy runs with its
published recipe, then with our sizes and schedule, and is cut off at `--patience` times our time.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import rdt
from rdt import hardware, training
from rdt.evaluation import evaluate
from rdt.planning import plan_run
from rdt.policy import Policy
from rdt.preparation import prepare
from rdt.stepper import Stepper

PEER = Path(__file__).parent / "contenders" / "peer_learning.py"
CHECKS = [round(100 * 2 ** (n / 2)) for n in range(21)]  # updates after which both are evaluated
EPISODES = 5
PUBLISHED = {"batch_size": 64, "context": 20, "heads": 1, "steps": 100_000}
PUBLISHED_TARGETS = {"halfcheetah": 6000, "hopper": 3600, "walker2d": 5000}


def ours(spec, prepared):
    """Yields (seconds, score)."""
    precision = hardware.choose_precision("auto", hardware.choose_device("cpu"))
    learner = training.build_learner(spec, prepared.given, precision)
    stepper, seconds = Stepper(learner), 0.0
    for step in range(1, spec.steps + 1):
        began = time.process_time()
        stepper.update(step)
        seconds += time.process_time() - began
        if step in CHECKS or step == spec.steps:
            weights = learner.actor.state_dict()
            policy = Policy(spec, learner.data.units, weights, learner.conditioning())
            options = {"episodes": EPISODES, "seed": spec.seed}
            yield seconds, evaluate(policy, prepared.task, prepared.clean, **options)[0].score


def peers(python, job, task):
    command = [python, PEER, json.dumps(job)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            for line in process.stdout:
                if line.startswith(b"RESULT"):
                    seconds, mean_return = map(float, line.split()[1:])
                    yield seconds, task.score(mean_return)
            assert process.wait() == 0, f"d3rlpy failed: {command}"
        finally:
            process.kill()


def first_at(goal, curve, patience=float("inf")):
    """The seconds taken, and whether that was enough."""
    for seconds, score in curve:
        if score >= goal or seconds > patience:
            break
    curve.close()
    return seconds, score >= goal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("score", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--patience", type=float, default=20)
    parser.add_argument("--peer", default=".venv-peer/bin/python", help="a Python with d3rlpy")
    options = parser.parse_args()

    for seed in options.seeds:
        choices = {"dataset": options.dataset, "algo": "dt", "seed": seed, "device": "cpu"}
        spec = plan_run(choices).spec
        prepared = prepare(spec, rdt.load_dataset(spec.dataset))
        with hardware.training_on(hardware.choose_device("cpu"), threads=1):
            our_seconds, reached = first_at(options.score, ours(spec, prepared))
        print(
            f"seed {seed}: ours {'' if reached else 'not within '}{our_seconds:.1f} s", flush=True
        )

        task = prepared.task
        job = {"dataset": spec.dataset, "env": task.env_id, "seed": seed, "discrete": False}
        job |= {"checks": [*CHECKS, spec.steps], "episodes": EPISODES}
        published = PUBLISHED | {"target_return": PUBLISHED_TARGETS[task.name]}
        borrowed = spec.model_dump(include={"batch_size", "context", "heads", "steps", "warmup"})
        borrowed["target_return"] = prepared.given.returns.max()
        borrowed["sizes"] = spec.model_dump(include={"width", "blocks", "dropout"})
        borrowed["sizes"]["rate"] = spec.learning_rate
        for name, recipe in {"published recipe": published, "our recipe": borrowed}.items():
            curve = peers(options.peer, job | recipe, task)
            seconds, reached = first_at(options.score, curve, options.patience * our_seconds)
            taken = f"{'' if reached else 'not within '}{seconds:.1f} s"
            print(f"  d3rlpy, {name}: {taken} ({seconds / our_seconds:.1f}×)", flush=True)


if __name__ == "__main__":
    main()
