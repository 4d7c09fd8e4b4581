"""What contenders share. Each is a process that does its work only when `speed.py` allows."""

import json
import os
import sys
import time

import numpy as np
import torch

LIMIT = 200  # steps of an evaluation episode
ENV_ID = "HalfCheetah-v5"  # it never ends early, so every policy takes the same number of steps


def made_up_arrays(job):
    random, steps = np.random.default_rng(0), job["data_steps"]
    observations = random.normal(size=(steps, job["state_size"])).astype(np.float32)
    if job["discrete"]:
        observations = (observations > 1).astype(np.float32)
        actions = random.integers(job["action_size"], size=steps)
    else:
        actions = random.uniform(-1, 1, (steps, job["action_size"])).astype(np.float32)
    return {
        "observations": observations,
        "actions": actions,
        "rewards": random.standard_t(3, steps).astype(np.float32),
        "terminals": np.zeros(steps, bool),
        "timeouts": np.arange(1, steps + 1) % 1000 == 0,
    }


def serve(works):
    """Runs `works[job["work"]](job, turn)`, which calls `turn()` before each unit of work."""
    job = json.loads(sys.argv[1])
    torch.set_num_threads(job["threads"])
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # so that what a library prints is not taken for an answer
    left, began = 0, time.perf_counter()

    def turn(*_):
        nonlocal left, began
        if not left:
            if job["device"] != "cpu":
                torch.cuda.synchronize()
            print(time.perf_counter() - began, file=answers)
            left = int(sys.stdin.readline() or sys.exit())
            began = time.perf_counter()
        left -= 1

    works[job["work"]](job, turn)
