"""Four Rooms with the default method: success, and the time of a run and of an evaluation.

    python tests/benchmarks/four_rooms.py [SEEDS]

Each seed draws its own 40 training tasks, none of which the preset was tuned on. Times are the
process's, on one thread.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, stdev

import torch

import rdt
from rdt.collection import Order, collect_oracle
from rdt.evaluation import evaluate
from rdt.tasks import find_task
from rdt.tasks.four_rooms.splits import training_tasks


def seconds_for_120_tasks(policy, data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tasks.json")
        path.write_text(json.dumps([task.to_json() for task in training_tasks(120, seed=1000)]))
        began = time.process_time()
        evaluate(policy, find_task(data), data, episodes=1, seed=0, tasks=path)
        return time.process_time() - began


def measure(epsilon, seed):
    data = collect_oracle(Order(epsilon=epsilon, seed=seed))
    began = time.process_time()
    result = rdt.train(data, seed=seed, device="cpu")
    seconds = time.process_time() - began
    return {outcome.split: outcome.score for outcome in result.outcomes} | {
        "run, s": seconds,
        "120 tasks, s": seconds_for_120_tasks(result.policy, data),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    seeds = range(11, 11 + int(sys.argv[1] if sys.argv[1:] else 5))
    for name, epsilon in ("optimal", 0.0), ("sub-optimal", 0.5):
        runs = [measure(epsilon, seed) for seed in seeds]
        for key in dict.fromkeys(key for run in runs for key in run):
            values = [run[key] for run in runs if key in run]
            spread = stdev(values) if values[1:] else 0
            each = " ".join(f"{value:.4g}" for value in values)
            print(f"{name:12}{key:18}{fmean(values):7.2f} ± {spread:5.2f}   {each}", flush=True)
