"""How well the audit finds and repairs corruption, and how long it takes. Prints Markdown.

python tests/benchmarks/audit_quality.py SUITE DATASET[@FRACTION]... [--seeds N...]
"""

import argparse
import itertools
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.stats import rankdata

import rdt
from rdt.corruption import corrupt
from rdt.spec import ELEMENTS, RunSpec

FAULTS = ("spike", "dropped", "nan", "stuck", "burst", "bias")
SUITES = {  # the corruptions and their rates
    "clean": [("none", 0.0)],
    "mixed": [("all:random", rate) for rate in (0.1, 0.3, 0.5)],
    # Rewards are evidence for nothing, so they can share a run with the states.
    "random": [
        (attack, rate)
        for rate in (0.1, 0.3, 0.5)
        for attack in ("state:random+reward:random", "action:random")
    ],
    "adversarial": [("state:adversarial+reward:adversarial", 0.3), ("action:adversarial", 0.3)],
    "faults": [(f"all:{mode}", 0.05) for mode in FAULTS],
}
COLUMNS = ("flagged", "F1", "AUROC", "error left", "in σ", "healthy cells kept")


def load(name):
    path, _, fraction = name.partition("@")
    return rdt.load_dataset(path).subsample(float(fraction or 1), seed=0)


def figures(findings, clean, element, mask):
    flags, scores = findings.flags[element], findings.scores[element]
    truth, given, repaired = (
        data.values(element).reshape(clean.steps, -1)
        for data in (clean, findings.given, findings.repaired)
    )
    found = {
        "flagged": flags.mean(),
        "healthy cells kept": (repaired == truth)[given == truth].mean(),
    }
    if mask is None or not mask.any():
        return found
    if truth.dtype.kind == "i":
        before, after = ((values != truth).sum(0) for values in (given, repaired))
    else:  # NaN counts as zero
        before, after = (((np.nan_to_num(x) - truth) ** 2.0).sum(0) for x in (given, repaired))
    units = np.where(truth.var(0) > 1e-12, truth.var(0), 1)
    ranks = rankdata(scores)[mask].sum() - mask.sum() * (mask.sum() + 1) / 2
    return found | {
        "F1": 2 * (flags & mask).sum() / (flags.sum() + mask.sum()),
        "AUROC": ranks / mask.sum() / (~mask).sum(),
        "error left": after.sum() / before.sum(),
        "in σ": (after / units).sum() / (before / units).sum(),
    }


def measure(job):
    name, (attack, rate), seed = job
    clean = load(name)
    spec = RunSpec(dataset=name, corrupt=attack, rate=rate, seed=seed, attacker_steps=10_000)
    corrupted = corrupt(clean, spec)
    began = time.process_time()
    findings = rdt.audit(corrupted.data)
    seconds = time.process_time() - began
    rows = []
    for element in ELEMENTS:
        found = figures(findings, clean, element, corrupted.masks.get(element))
        numbers = [f"{found[column]:.3f}" if column in found else "" for column in COLUMNS]
        mode = spec.attacks.get(element, "none")
        rows.append([clean.name, attack, rate, seed, element, mode, *numbers, f"{seconds:.1f}"])
    return rows


def speed(name, steps):
    """The dataset, repeated to that length, with all three elements corrupted."""
    data = load(name)
    episodes = np.tile(np.arange(data.episodes), steps // data.steps + 1)
    data = data.select(episodes[: np.searchsorted(np.cumsum(data.lengths[episodes]), steps) + 1])
    corrupted = corrupt(data, RunSpec(dataset=name, corrupt="all:random"))
    del data
    began = time.process_time()
    findings = rdt.audit(corrupted.data)
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    agreement = [(findings.flags[each] == corrupted.masks[each]).mean() for each in ELEMENTS]
    print(
        f"{name}: {findings.given.steps:,} steps in {seconds:.1f} s, peak {peak:.2f} GiB, "
        f"flags right: {np.round(agreement, 3)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*SUITES, "speed"])
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--steps", type=int, default=20_000, help="for the speed suite")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    if options.suite == "speed":
        for name in options.datasets:
            speed(name, options.steps)
        return
    header = ["dataset", "corruption", "rate", "seed", "element", "mode", *COLUMNS, "CPU s"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    jobs = itertools.product(options.datasets, SUITES[options.suite], options.seeds)
    with ProcessPoolExecutor(options.workers) as pool:
        for row in itertools.chain.from_iterable(pool.map(measure, jobs)):
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
