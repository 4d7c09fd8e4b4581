"""Times the commands on a database of 2,000 runs and 10 million metric values.

    python -m tests.benchmarks.large_database [FOLDER]

A FOLDER is built once and kept, for timing the app: WORKBENCH_HOME=FOLDER workbench
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.made_up_runs import MadeUpRuns
from workbench.store import Store, Watcher

METRICS = ("action_loss", "action_weight", "loss", "reward_loss", "reward_weight")
STEPS = 100_000
COMMANDS = (
    ("--help",),
    ("runs", "list"),
    ("runs", "list", "--json"),
    ("runs", "show", "1000"),
    ("runs", "metrics", "1000"),
    ("compare",),
    ("compare", "--json"),
    ("db", "query", "select count(*) from metrics"),
)


def build(home, runs=2000, values=10_000_000):
    """Two methods, ten datasets, four corruptions, five rates and five seeds. Returns the store."""
    store = Store(Path(home))
    if store.ids():
        return store
    add, reports = MadeUpRuns(store), values // runs // len(METRICS)
    corruptions = ("state:random", "action:random", "reward:random", "all:random")
    grid = itertools.product(
        range(10), (0.1, 0.2, 0.3, 0.4, 0.5), corruptions, ("dt", "rdt"), range(5)
    )
    for number, (dataset, rate, corrupt, algo, seed) in enumerate(itertools.islice(grid, runs)):
        score = 60 - 50 * rate + 10 * (algo == "rdt") + number * 7 % 11
        choices = {"algo": algo, "corrupt": corrupt, "rate": rate, "seed": seed, "steps": STEPS}
        add(dataset=f"logs-{dataset}", score=score, evaluations=20, study="large", **choices)

    with store.transaction() as connection:
        connection.execute("DELETE FROM metrics")
        connection.execute("CREATE TEMP TABLE curve (name, step, value)")
        steps = [STEPS * number // reports for number in range(1, reports + 1)]
        connection.executemany(
            "INSERT INTO curve VALUES (?, ?, ?)",
            [(name, step, 1 / (1 + step / 5000)) for name in METRICS for step in steps],
        )
        connection.execute(
            "INSERT INTO metrics SELECT id, curve.name, curve.step, "
            "value * (1 + (id * 31 + curve.step * 17) % 101 / 500.0) FROM runs CROSS JOIN curve"
        )
    store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    return store


def timed(action, repeats=5):
    """Median wall and CPU seconds, those of child processes included."""
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        action()
        walls.append(time.perf_counter() - wall)
        cpus.append(sum(os.times()[:4]) - cpu)
    return statistics.median(walls), statistics.median(cpus)


def main(home):
    store = build(home)
    values, size = store.value("SELECT count(*) FROM metrics"), store.path.stat().st_size
    print(f"{len(store.ids()):,} runs, {values:,} metric values, {size / 1e6:,.0f} MB")
    environment = os.environ | {"WORKBENCH_HOME": str(home)}
    for command in COMMANDS:
        wall, cpu = timed(
            lambda command=command: subprocess.run(
                [sys.executable, "-m", "workbench", *command],
                env=environment,
                capture_output=True,
                check=True,
            )
        )
        print(f"{' '.join(command):42} {wall:6.2f} s  ({cpu:.2f} s of CPU)")

    watcher = Watcher(store)
    watcher.refresh()
    wall, _ = timed(lambda: [watcher.refresh() for _ in range(1000)])
    print(f"{'a poll that finds no change':42} {wall * 1000:6.1f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
