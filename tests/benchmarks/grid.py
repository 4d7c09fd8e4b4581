"""The runs behind docs/results.md. Each adds a row to a CSV; run again, it does what is missing.

python tests/benchmarks/grid.py FOLDER OUT.csv [--methods NAME...] [--seeds N...]

FOLDER holds the files of DATASETS, at any depth. A row is what `workbench train` gives, with one
more evaluation at a target return that all methods share: the best return in the clean data.
"""

import argparse
import csv
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch

import rdt
from rdt import hardware, training
from rdt.evaluation import evaluate
from rdt.planning import plan_for
from rdt.tasks import find_task

DATASETS = {  # the file, and the share of it
    "halfcheetah-medium-replay": ("halfcheetah-medium-replay-v2-sample.hdf5", 1),
    "hopper-medium-replay": ("hopper-medium-replay-v2-sample.hdf5", 1),
    "walker2d-medium-replay": ("walker2d-medium-replay-v2-sample.hdf5", 1),
    "hopper-medium": ("hopper-medium-v2-sample.hdf5", 1),
    "door-expert": ("door-expert-generated.hdf5", 0.5),
    "relocate-expert": ("relocate-expert-generated.hdf5", 0.5),
}
RANDOM = ("state:random", "action:random", "reward:random")
ADVERSARIAL = ("state:adversarial", "action:adversarial", "reward:adversarial")
CORRUPTIONS = ("none", "all:random", *RANDOM, *ADVERSARIAL)
TRANSFORMERS = ("dt", "rdt", "rdt-auto")
BASELINES = ("bc", "rbc", "defog", "iql", "riql", "cql", "uwmsg", "rorl")
ABLATIONS = {
    "repair alone": {"algo": "dt", "audit": True},
    "loss alone": {"algo": "rdt-auto", "audit": False},
}
LIGHT_RDT = {"algo": "rdt", "reward_weight": 0.1, "embedding_dropout": 0}
CANDIDATES = {"rdt preset": {"algo": "rdt"}} | {
    f"rdt beta {beta}": LIGHT_RDT | {"beta_action": beta} for beta in (1, 3, 10)
}
VARIANTS = ABLATIONS | CANDIDATES | {"rdt": CANDIDATES["rdt beta 1"]}  # the best with seed 0
SIZES = {"fast": {}, "small": {"context": 2, "width": 64, "steps": 2000}}  # of the transformers
EPISODES = 20


class Job(NamedTuple):
    dataset: str
    corruption: str
    method: str
    seed: int
    size: str = "fast"


COLUMNS = (*Job._fields, "score", "score_at_common_target", "hardware", "precision")


def jobs(methods, seeds, size, corruptions, datasets):
    """The baselines meet only the medium-replay data, under the three random corruptions."""
    return [
        Job(dataset, corruption, method, seed, "fast" if method in BASELINES else size)
        for seed in seeds
        for corruption in corruptions
        for method in methods
        for dataset in datasets  # innermost, so that workers do not wait for the same attacker
        if method not in BASELINES or (corruption in RANDOM and dataset.endswith("replay"))
    ]


@lru_cache
def load(folder, dataset):
    return rdt.load_dataset(str(next(folder.rglob(DATASETS[dataset][0]))))


def spec_of(folder, job):
    choices = {"dataset": job.dataset, "fraction": DATASETS[job.dataset][1], "seed": job.seed}
    choices |= {"corrupt": job.corruption, "episodes": EPISODES, "evaluations": 1, "device": "cpu"}
    choices |= VARIANTS.get(job.method, {"algo": job.method}) | SIZES[job.size]
    if job.corruption in ADVERSARIAL:
        choices["attacker_steps"] = 5000
    if (choices["algo"], job.corruption) == ("rdt", "none"):  # it is told that nothing is corrupt
        choices["correct"] = "off"
    return plan_for(load(folder, job.dataset), choices).spec


def scores(folder, job):
    """At the policy's own target return, and at the common one."""
    source, spec = load(folder, job.dataset), spec_of(folder, job)
    result = training.run(spec, source=source)
    clean, own_target = source.subsample(spec.fraction, job.seed), result.policy.target_return
    common = float(clean.returns.max())
    if own_target is None or abs(own_target - common) < 1e-4 * abs(common):
        return result.score, result.score
    options = {"episodes": EPISODES, "seed": job.seed, "target_return": common}
    return result.score, evaluate(result.policy, find_task(source), clean, **options)[0].score


def missing(wanted, path):
    with path.open() as file:
        done = {tuple(row[: len(Job._fields)]) for row in csv.reader(file)}
    return [job for job in wanted if tuple(map(str, job)) not in done]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--methods", nargs="+", default=[*TRANSFORMERS, *ABLATIONS, *BASELINES])
    parser.add_argument("--seeds", nargs="+", type=int, default=[2, 3, 4])
    parser.add_argument("--corruptions", nargs="+", default=CORRUPTIONS)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    device = torch.device("cpu")
    name, precision = hardware.hardware_name(device), hardware.choose_precision("auto", device)
    if not options.out.exists():
        options.out.write_text(",".join(COLUMNS) + "\n")
    wanted = jobs(
        options.methods, options.seeds, options.size, options.corruptions, options.datasets
    )
    todo = missing(wanted, options.out)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.workers, spawn, torch.set_num_threads, (1,)) as pool:
        started = {pool.submit(scores, options.folder, job): job for job in todo}
        for ending in as_completed(started):
            job, both = started[ending], ending.result()
            with options.out.open("a") as file:
                row = [*job, *(f"{score:.2f}" for score in both), name, precision]
                csv.writer(file, lineterminator="\n").writerow(row)


if __name__ == "__main__":
    main()
