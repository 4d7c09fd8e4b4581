"""d3rlpy's DT learning from a file. Prints its training seconds and mean return now and then."""

import json
import sys
import time

import d3rlpy
import gymnasium
import h5py
import torch
from d3rlpy.metrics import evaluate_transformer_with_environment
from d3rlpy.optimizers import CosineAnnealingLRFactory
from peer import QUIET, transformer

COLUMNS = ("observations", "actions", "rewards", "terminals", "timeouts")


class WarmedCosine(CosineAnnealingLRFactory):
    """Our schedule, which d3rlpy has only in parts."""

    def create(self, optimiser):
        schedulers, warmup = torch.optim.lr_scheduler, round(job["warmup"] * self.T_max)
        rising = schedulers.LinearLR(optimiser, 1 / warmup, total_iters=warmup)
        falling = schedulers.CosineAnnealingLR(optimiser, self.T_max - warmup)
        return schedulers.SequentialLR(optimiser, [rising, falling], [warmup])


def evaluate_when_due(algo, epoch, step):
    global began
    if step in job["checks"]:
        seconds = time.process_time() - began
        policy = algo.as_stateful_wrapper(job["target_return"])
        env.reset(seed=job["seed"])
        result = evaluate_transformer_with_environment(policy, env, job["episodes"])
        print("RESULT", seconds, result, flush=True)
        began = time.process_time() - seconds


job = json.loads(sys.argv[1])
torch.set_num_threads(1)
d3rlpy.seed(job["seed"])
env = gymnasium.make(job["env"])
with h5py.File(job["dataset"]) as file:
    arrays = {name: file[name][:] for name in COLUMNS}
arrays["timeouts"] &= ~arrays["terminals"]
sizes = job.get("sizes", {})
algo = transformer(job, **sizes, schedule=WarmedCosine(job["steps"]) if sizes else None)
data = d3rlpy.dataset.MDPDataset(**arrays)
began = time.process_time()
algo.fit(data, job["steps"], job["steps"], callback=evaluate_when_due, **QUIET)
