"""Times `workbench compare` on 2,000 runs, imports included. The goal is 1 s.

python -m tests.benchmarks.compare
"""

import itertools
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.made_up_runs import MadeUpRuns
from workbench.store import Store

ATTACKS = [f"{e}:{m}" for e in ("state", "action", "reward") for m in ("random", "adversarial")]
GRIDS = {
    "a paper's table": {
        "algo": ["bc", "rbc", "defog", "iql", "cql", "uwmsg", "rorl", "riql", "dt", "rdt"],
        "dataset": [f"log-{number}" for number in range(10)],
        "corrupt": ATTACKS[:5],
        "seed": range(4),
    },
    "500 variants": {"learning_rate": [n / 1e5 for n in range(1, 501)], "seed": range(4)},
    "2,000 lone runs": {"learning_rate": [n / 1e5 for n in range(1, 2001)]},
}


def fill(home, grid):
    noise = random.Random(0)
    with Store(home) as store, store.transaction():
        add = MadeUpRuns(store)
        for values in itertools.product(*grid.values()):
            add(score=noise.uniform(0, 100), reports=1, **dict(zip(grid, values, strict=True)))


def timed(home, *arguments):
    """The least wall and CPU seconds of three tries."""
    tries = []
    for _ in range(3):
        began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [sys.executable, "-m", "workbench", "compare", *arguments]
        environment = os.environ | {"WORKBENCH_HOME": str(home)}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        tries.append((time.perf_counter() - began, used))
    return map(min, zip(*tries, strict=True))


if __name__ == "__main__":
    for name, grid in GRIDS.items():
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder), grid)
            for arguments in ([], ["--json"]):
                wall, cpu = timed(folder, *arguments)
                print(f"{name:16} {' '.join(arguments):7} {wall:.2f} s ({cpu:.2f} s of CPU)")
