"""Times the app in a real terminal, on 2,000 runs and 10 million metric values.

    python -m tests.benchmarks.app [FOLDER]

FOLDER keeps the database between calls. Each key is timed twice: to the first byte of its
answer, and to the last byte before the screen goes still, which includes background work.
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import sys
import tempfile
import termios
import threading
import time
from pathlib import Path

import psutil

from rdt.events import CorrectionScore, Report
from tests.benchmarks.large_database import build
from tests.made_up_runs import MadeUpRuns
from workbench.store import Store, record_events
from workbench.store.lifecycle import delete_runs

COLUMNS, LINES = 160, 48
STILL_SECONDS = 0.5
LIVE_RUNS, LIVE_SECONDS, REPORTS_A_SECOND = 4, 20, 4
NAMED = {"down": "\x1b[B", "pagedown": "\x1b[6~", "end": "\x1b[F", "home": "\x1b[H"}
NAMED |= {"enter": "\r", "escape": "\x1b[27u", "space": " ", "backspace": "\x7f", "f2": "\x1bOQ"}
TOUR = {
    "Runs": "down down pagedown end home space down space down y s a a ] ] ] m m o enter",
    "filter": "/ r d t backspace backspace backspace escape",
    "Compare": "3 down ] ] ] ] ] ] l",
    "others": "4 5 down down down down 6 ? escape t t",
    "New": "1 space space down down down down down 0 f2",
}


class Terminal:
    def __init__(self, home):
        self.screen, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        variables = {
            "WORKBENCH_HOME": str(home),
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
        }
        self.began = time.perf_counter()
        self.process = psutil.Popen(
            [Path(sys.executable).with_name("workbench")],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | variables,
        )
        os.close(theirs)

    def read(self, seconds):
        return (
            os.read(self.screen, 1 << 16)
            if select.select([self.screen], [], [], seconds)[0]
            else b""
        )

    def seconds_until(self, text):
        seen = b""
        while text not in seen:
            seen += self.read(1)
        return time.perf_counter() - self.began

    def drain(self, seconds):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self.read(0.1)

    def press(self, key):
        """Seconds to the first byte of the answer, and to its last."""
        began, times = time.perf_counter(), []
        os.write(self.screen, NAMED.get(key, key).encode())
        last = began
        while time.perf_counter() - last < STILL_SECONDS:
            # A blinking cursor and the load gauge never stop, but write too little to count.
            if len(self.read(0.05)) > (1000 if times else 100):
                last = time.perf_counter()
                times.append(last - began)
        return (times[0], times[-1]) if times else (0, 0)

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def close(self):
        os.write(self.screen, b"\x11")  # ctrl+q
        try:
            while True:
                self.read(1)
        except OSError:
            self.process.wait()


def first_frames(home):
    for _ in range(5):
        terminal = Terminal(home)
        yield terminal.seconds_until(b"finished"), terminal.cpu_seconds()
        terminal.close()


def tour(home):
    terminal = Terminal(home)
    terminal.seconds_until(b"finished")
    terminal.drain(3)
    peak = 0
    for part, keys in TOUR.items():
        timed = [(*terminal.press(key), key) for key in keys.split()]
        terminal.drain(1)
        peak = max(peak, terminal.process.memory_info().rss)
        usual = statistics.median(first for first, _, _ in timed)
        first, _, slowest = max(timed)
        _, last, longest = max(timed, key=lambda each: each[1])
        print(
            f"{part:8} keys answered in {1000 * usual:3.0f} ms, at worst {1000 * first:3.0f} "
            f"({slowest}); complete in at worst {1000 * last:4.0f} ({longest})"
        )
    print(f"memory after visiting every page: {peak / 1e6:.0f} MB")
    terminal.close()


def watch_live(home):
    store, done = Store(home), threading.Event()
    made_up = MadeUpRuns(store)
    ids = [made_up("running", seed=n, steps=100_000, reports=400) for n in range(LIVE_RUNS)]

    def report():
        step, names = 50_000, store.metric_names(ids[0])
        while not done.wait(1 / REPORTS_A_SECOND):
            step += 250
            metrics = dict.fromkeys(names, 0.2 + step % 7 / 100)
            event = Report(
                step, step / 100, 100, metrics, {"action": CorrectionScore(step, 0.9, 0.5, 0.5)}
            )
            for run_id in ids:
                record_events(store, run_id, [event])

    writer = threading.Thread(target=report)
    terminal = Terminal(home)
    try:
        terminal.seconds_until(b"finished")
        terminal.drain(3)
        for key in ["space", "down"] * (LIVE_RUNS - 1) + ["space"]:
            terminal.press(key)
        writer.start()
        before = terminal.cpu_seconds()
        terminal.drain(LIVE_SECONDS)
        share = (terminal.cpu_seconds() - before) / LIVE_SECONDS
        print(f"showing {LIVE_RUNS} live runs: {share:.1%} of a core")
    finally:
        done.set()
        writer.join()
        terminal.close()
        delete_runs(store, ids)
        made_up.close()


def main(home):
    build(home)
    walls, cpus = zip(*first_frames(home), strict=True)
    print(f"first frame: {statistics.median(walls):.2f} s ({statistics.median(cpus):.2f} s of CPU)")
    tour(home)
    watch_live(home)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1] if sys.argv[1:] else folder).absolute())
