import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from textual.widgets import Input

from workbench.tui.app import Workbench
from workbench.tui.jobs import FAULTS_FILE


class User:
    """Presses keys and reads the screen, as a person would."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def text(self):
        strips = self.app.screen._compositor.render_strips()
        return "".join(strip.text.rstrip() + "\n" for strip in strips)

    async def settle(self):
        """Wait until no background work is left, nor any that it led to."""
        calm = 0
        while calm < 2:
            await self.pilot.pause(0.01)
            calm += 1
            while not all(worker.is_finished for worker in self.app.workers):
                calm = 0
                await asyncio.sleep(0.01)
        await self.pilot.pause(0.01)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def fill(self, text, box=None):
        """Replace the text of the box named `box`, else of the one in focus."""
        if box:
            next(one for one in self.app.screen.query(Input) if one.name == box).focus()
            await self.settle()
        self.app.focused.value = text
        await self.settle()

    async def until(self, wanted, timeout=120):
        """Wait for a condition to hold, or for text to be on the screen."""
        deadline = time.monotonic() + timeout
        while not (wanted() if callable(wanted) else wanted in self.text):
            assert time.monotonic() < deadline, f"never saw {wanted}:\n{self.text}"
            self.app.poll()
            await asyncio.sleep(0.1)

    async def refresh(self):
        await self.settle()
        self.app.poll()
        await self.settle()

    @property
    def messages(self):
        return [notification.message for notification in self.app._notifications]


@pytest.fixture
def opened(store, monkeypatch):
    """`async with opened() as user` runs the app. It polls only when the test waits."""
    monkeypatch.setattr("workbench.tui.app.POLL_SECONDS", 3600)

    @asynccontextmanager
    async def open_app(size=(120, 36), watch=(), **options):
        async with Workbench(watch).run_test(size=size, **options) as pilot:
            user = User(pilot)
            await user.settle()
            yield user
        faults = store.home / FAULTS_FILE
        assert not faults.exists(), faults.read_text()

    return open_app


@pytest.fixture
def log_file(tmp_path, monkeypatch):
    """A smooth log with no environment, by a path that is the same wherever the tests run."""
    import numpy as np

    from rdt.datasets import Trajectories, save_dataset

    lengths = np.array([40, 55, 70, 70, 85, 90, 100, 130])
    time_steps = np.arange(lengths.sum())
    states = np.sin(time_steps[:, None] / [9, 5, 3]).round(3)
    ends = np.isin(time_steps + 1, lengths.cumsum())
    data = Trajectories.from_arrays(states, states[:, 1:] / 2, 1 + states[:, 0], terminals=ends)
    monkeypatch.chdir(tmp_path)
    save_dataset(data, tmp_path / "log.hdf5")
    return "log.hdf5"


@pytest.fixture
def audited_log(log_file, monkeypatch):
    """A CSV file with two spikes and a lost reading, and a stand-in for the command's audit."""
    from dataclasses import replace

    import numpy as np

    from rdt.auditing import Findings
    from rdt.datasets import load_dataset, save_dataset

    clean = load_dataset(log_file).named({"state": ["state_angle", "state_x[b]", "state_speed"]})
    states = clean.observations.copy()
    states[[50, 62, 300], [2, 2, 0]] = 3, np.nan, -4
    given = load_dataset(save_dataset(replace(clean, observations=states), "rig.csv"))
    cells = {
        "state": states != clean.observations,
        "action": np.zeros((clean.steps, 2), bool),
        "reward": np.zeros((clean.steps, 1), bool),
    }
    scores = {each: np.where(own.any(1), 9, -20).astype(np.float32) for each, own in cells.items()}

    def command(home, *words):
        [path] = (word.partition("=")[2] for word in words if word.startswith("--findings"))
        Findings(given, clean, scores, cells).save(path)

    monkeypatch.setattr("workbench.tui.audit.run_command", command)
    return "rig.csv"


@pytest.fixture
def corrected_run(made_up, store):
    """Adds a run with two episodes of 30 steps. Every fifth reward is corrupt: the first ten of
    those were put right, the other two missed, and the clean reward of step 7 was rewritten."""
    import numpy as np

    from rdt.corrections import RECORD_FILE, CorrectionRecord, ElementRecord, save_record

    def add(known=True, **options):
        run_id = made_up(algo="rdt", corrupt="reward:random", **options)
        rows = np.arange(60)
        clean = (rows % 30 / 10).astype(np.float32)
        corrupt = rows % 5 == 0
        given = np.where(corrupt, clean + 4, clean)
        changed = (corrupt & (rows < 50)) | (rows == 7)
        corrected = np.where(changed, clean + 0.25, given)
        truth = (clean, corrupt) if known else ()
        actions = np.column_stack([clean, -clean])
        elements = {
            "action": ElementRecord(actions, actions, np.zeros(60, bool)),
            "reward": ElementRecord(given, corrected, changed, *truth),
        }
        store.folder(run_id).mkdir(parents=True, exist_ok=True)
        record = CorrectionRecord(1000, np.array([0, 30, 60]), elements)
        save_record(record, store.folder(run_id) / RECORD_FILE)
        return run_id

    return add


@pytest.fixture
def rooms_run(made_up):
    """Adds a Four Rooms run that solved its training task, and turned on the spot in its test."""
    from rdt.events import Episode, Outcome
    from rdt.tasks.four_rooms.grid import RoomsTask
    from rdt.tasks.four_rooms.oracle import shortest_path
    from rdt.tasks.four_rooms.results import episode_details

    def outcome(split, task, actions=None):
        solved = actions is None
        actions = actions or shortest_path(task)
        episode = Episode(float(solved), len(actions), solved, episode_details(task, actions))
        return Outcome(split, 100.0 * solved, float(solved), float(solved), episodes=(episode,))

    outcomes = (
        outcome("test_unreachable", RoomsTask((0, 0, 0, 0), (1, 1), 0, (7, 7)), [2, 2] + [1] * 18),
        outcome("train", RoomsTask((1, 1, 1, 1), (1, 2), 0, (6, 2))),
    )
    rooms = {"task": "four-rooms", "family": "four-rooms", "dataset": "four-rooms-optimal"}
    return lambda **options: made_up(outcomes=lambda _: outcomes, **rooms, **options)


@pytest.fixture
def search(store):
    """Adds a search in which the width matters, and nothing else does."""
    from workbench.store.searches import Trial, open_search, save_trial

    def add(study="sizes"):
        search_id = open_search(store, study, "x", {"width": [16, 32, 64], "blocks": [1, 2]})
        for number in range(12):
            settings = {"width": 16 << number % 3, "blocks": 1 + number // 6}
            scores = [settings["width"] + number / 100 + seed for seed in (0, 0.5)]
            save_trial(store, search_id, Trial(number, settings, "finished", [], scores), "score")

    return add
