"""Time and memory to load a million steps and corrupt all three elements.

    python tests/benchmarks/loading.py [STEPS]

Each format is measured in a fresh process. The time includes the imports that reading needs;
the memory is the peak above what those imports take.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EPISODE, STATE_SIZE, ACTION_SIZE = 500, 17, 6  # as in walker2d-medium-replay


def write_files(folder, steps):
    import h5py
    import numpy as np

    from rdt import Trajectories, save_dataset

    rng = np.random.default_rng(0)
    data = Trajectories.from_arrays(
        rng.standard_normal((steps + steps // EPISODE, STATE_SIZE), np.float32),
        rng.uniform(-1, 1, (steps, ACTION_SIZE)),
        rng.standard_normal(steps),
        timeouts=np.arange(steps) % EPISODE == EPISODE - 1,
    )
    save_dataset(data, folder / "minari")
    save_dataset(data, folder / "plain.hdf5")
    with h5py.File(folder / "plain.hdf5") as plain, h5py.File(folder / "gzip.hdf5", "w") as packed:
        for name, column in plain.items():  # as D4RL stores its files
            packed.create_dataset(name, data=column, compression="gzip")


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def measure(path):
    started, cpu_started = time.perf_counter(), time.process_time()
    from rdt.corruption import corrupt
    from rdt.datasets import load_dataset
    from rdt.spec import RunSpec

    if path.is_dir():
        import minari  # noqa: F401
    spec, baseline = RunSpec(dataset=str(path), corrupt="all:random"), peak_megabytes()
    clean = load_dataset(path)
    loaded = time.perf_counter()
    corrupt(clean, spec)
    ended, cpu = time.perf_counter(), time.process_time() - cpu_started
    arrays = (clean.observations.nbytes + clean.actions.nbytes + clean.rewards.nbytes) / 1e6
    print(
        f"{path.name:<11} load {loaded - started:.2f} s + corrupt {ended - loaded:.2f} s = "
        f"{ended - started:.2f} s (CPU {cpu:.2f} s); "
        f"memory {(peak_megabytes() - baseline) / arrays:.2f}× the arrays' {arrays:.0f} MB"
    )


def main(steps):
    # A child starts with its parent's peak memory, so the parent must stay small.
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, __file__, "write", folder, steps], check=True)
        for name in ("plain.hdf5", "gzip.hdf5", "minari"):
            subprocess.run([sys.executable, __file__, "measure", Path(folder, name)], check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder, steps]:
            write_files(Path(folder), int(steps))
        case ["measure", path]:
            measure(Path(path))
        case arguments:
            main(arguments[0] if arguments else "1000000")
