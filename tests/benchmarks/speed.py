"""Our speed beside d3rlpy's and plain PyTorch's. Run it on an idle machine: `make bench`.

The contenders of a row take turns, so that a change in the machine's speed reaches them all alike.
A figure is the median over the rounds.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import torch

import rdt
from rdt import hardware
from rdt.events import Report

CONTENDERS = Path(__file__).parent / "contenders"
ROUNDS, ROUND_SECONDS = 5, 0.8
PAPER = {"work": "update", "algo": "rdt", "batch_size": 64, "context": 20, "heads": 1}
PAPER |= {"state_size": 17, "action_size": 6, "discrete": False, "data_steps": 20_000}
PAPER |= {"threads": 1, "precision": "float32", "graph": True}

OURS = {"bfloat16": ("ours", {"precision": "bfloat16"}), "float32": ("ours", {})}
VERSUS_PEER = {"d3rlpy": ("peer", {})} | OURS
ACTING = {"d3rlpy": ("peer", {}), "float32": ("ours", {})}
SIZES = {
    "20,000 steps": ("ours", {"precision": "auto"}),
    "1,000,000 steps": ("ours", {"precision": "auto", "data_steps": 1_000_000}),
}
CPU_ROWS = {  # the job's differences from PAPER, and its contenders; the first is the baseline
    "RDT": ({}, VERSUS_PEER),
    "RDT, 2 threads": ({"threads": 2}, VERSUS_PEER),
    "RDT against plain PyTorch": ({}, {"plain": ("plain", {})} | OURS),
    "RDT, Adroit": ({"state_size": 39, "action_size": 28}, VERSUS_PEER),
    "RDT, Four Rooms": ({"state_size": 324, "action_size": 3, "discrete": True}, VERSUS_PEER),
    "RDT, context 5": ({"context": 5}, VERSUS_PEER),
    "RDT, context 50": ({"context": 50}, VERSUS_PEER),
    "RDT, 8 heads": ({"heads": 8}, VERSUS_PEER),
    "BC": ({"algo": "bc", "batch_size": 256}, VERSUS_PEER),
    "IQL": ({"algo": "iql", "batch_size": 256}, VERSUS_PEER),
    "CQL": ({"algo": "cql", "batch_size": 256}, VERSUS_PEER),
    "Evaluating 20 episodes": ({"work": "evaluation"}, ACTING),
    "policy.act": ({"work": "act"}, ACTING),
    "RDT by the data's size": ({}, SIZES),
}
EAGER = {"bfloat16 eager": ("ours", {"precision": "bfloat16", "graph": False})}
GPU_ROWS = {"RDT against plain PyTorch": ({}, {"plain": ("plain", {})} | EAGER | OURS)}


def able(contenders, device):
    """Without those that would emulate bfloat16, which takes fourteen times as long."""
    native = hardware.choose_precision("auto", device) == "bfloat16"
    return {name: each for name, each in contenders.items() if native or "bfloat16" not in name}


def race(contenders, job, peer_python):
    """Seconds a unit of work, by contender."""
    contenders = able(contenders, hardware.choose_device(job["device"]))
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("w+"))
        processes = {}
        for name, (script, changes) in contenders.items():
            python = peer_python if script == "peer" else sys.executable
            command = [python, CONTENDERS / f"{script}.py", json.dumps(job | changes)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            processes[name] = stack.enter_context(subprocess.Popen(command, text=True, **pipes))

        def answer(name):
            if not (line := processes[name].stdout.readline()):
                log.seek(0)
                sys.exit(f"{name} failed:\n{log.read()[-3000:]}")
            return float(line)

        def timed(name, units):
            print(units, file=processes[name].stdin, flush=True)
            return answer(name) / units

        for name in processes:
            answer(name)  # it is ready
        counts = {}
        for name in processes:
            timed(name, 1 if job["work"] == "evaluation" else 30 if job["work"] == "act" else 3)
            counts[name] = max(1, round(ROUND_SECONDS / timed(name, 1)))
        rounds = [{name: timed(name, counts[name]) for name in processes} for _ in range(ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) for name in contenders}


def floor_share(job, seconds):
    """The time that the paper's 14.7 GFLOP an update take as bare products, over our time."""
    products = race(OURS, job | {"work": "product"}, None)
    floors = {name: 14.7e9 / (2 * 3840 * 128 * 512) * products[name] for name in products}
    return ", ".join(
        f"{name} {floor * 1e3:.3g} ms ({floor / seconds[name]:.0%} of ours)"
        for name, floor in floors.items()
    )


def whole_paper_run(device):
    began, reports = time.perf_counter(), []
    settings = {"algo": "rdt", "preset": "paper", "corrupt": "all:random", "correct_every": 1}
    settings |= {"device": device, "evaluations": 10}

    def listen(event):
        if isinstance(event, Report):
            reports.append(time.perf_counter() - began)

    rdt.train("hopper-replay", listener=listen, **settings)
    ended = time.perf_counter() - began
    return f"last update after {reports[-1]:.1f} s, last of 10 evaluations after {ended:.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer", default=".venv-peer/bin/python", help="a Python with d3rlpy")
    parser.add_argument("rows", nargs="*", help="only the rows with these names")
    options = parser.parse_args()
    device = hardware.choose_device(options.device)
    print(f"{hardware.hardware_name(device)}, torch {torch.__version__}")

    for title, (changes, contenders) in (CPU_ROWS if device.type == "cpu" else GPU_ROWS).items():
        if options.rows and title not in options.rows:
            continue
        job = PAPER | changes | {"device": options.device}
        seconds = race(contenders, job, options.peer)
        baseline = next(iter(seconds.values()))
        cells = (f"{name} {t * 1e3:.4g} ms ({baseline / t:.2f}×)" for name, t in seconds.items())
        print(f"{title:<28}{' | '.join(cells)}", flush=True)
        if title == "RDT":
            print(f"{'  its products alone':<28}{floor_share(job, seconds)}", flush=True)
    if device.type == "cuda" and not options.rows:
        print(f"100,000 updates of RDT: {whole_paper_run(options.device)}")


if __name__ == "__main__":
    main()
