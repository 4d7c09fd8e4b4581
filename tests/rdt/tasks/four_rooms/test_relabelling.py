"""Relabelling knows no rules, so the rules are the independent truth that it is held to."""

from dataclasses import replace

import numpy as np
import pytest

from rdt.corruption import corrupt
from rdt.datasets import Discrete
from rdt.randomness import stream
from rdt.recording import record
from rdt.spec.four_rooms import FourRoomsSpec
from rdt.tasks.four_rooms import relabelling
from rdt.tasks.four_rooms.datasets import LAYOUT, collect
from rdt.tasks.four_rooms.grid import Rooms, RoomsTask, door_cells
from rdt.tasks.four_rooms.paths import locate
from rdt.tasks.four_rooms.relabelling import relabel
from rdt.tasks.four_rooms.splits import LAYOUTS, training_tasks
from rdt.tasks.four_rooms.views import GOAL, SHAPE, WALLS, heading_scores

SWITCHES = ("mirror", "reverse", "hindsight", "stitch")
ALL = dict.fromkeys(SWITCHES, True)


def spec(**choices):
    return FourRoomsSpec(dataset="log", **choices)


@pytest.fixture(scope="module")
def log():
    return collect(training_tasks(6, seed=1), epsilon=0.6)


@pytest.fixture(scope="module")
def task_of():
    """The task that a view shows, by looking its walls up. Agent and goal may be in doorways."""
    inside = [(x, y) for x in range(9) for y in range(9) if x % 4 and y % 4]
    places = [(doors, cell) for doors in LAYOUTS for cell in inside + door_cells(doors)]
    views = Rooms([RoomsTask(*place, 0, (1, 1)) for place in places]).reset().reshape(-1, *SHAPE)
    by_walls = {view[WALLS].tobytes(): place for view, place in zip(views, places, strict=True)}

    def decode(row):
        view = row.reshape(SHAPE)
        doors, (x, y) = by_walls[view[WALLS].tobytes()]
        [(down, across)] = np.argwhere(view[GOAL]) - 4
        goal = (x + across) % 9, (y + down) % 9
        return RoomsTask(doors, (x, y), heading_scores(view).argmax(), goal)

    return decode


class Scripted:
    def __init__(self, actions):
        self.actions = iter(actions)

    def act(self, *_):
        return np.array([next(self.actions)])

    def keep(self, going_on):
        pass


def scripted_log(task, actions):
    limits = {"limit": len(actions), "epsilon": 0, "rng": stream(0, "unused")}
    return record(Rooms([task]), Scripted(actions), Discrete(3), LAYOUT, **limits)


@pytest.mark.parametrize("finals", [True, False])
@pytest.mark.parametrize("off", [None, *SWITCHES])
def test_every_new_episode_could_really_happen(off, finals, log, task_of):
    given = log if finals else replace(log, final_observations=None)
    data = relabel(given, spec(**ALL | ({off: False} if off else {}))).data
    rooms = Rooms([task_of(row) for row in data.observations[data.starts[:-1]]])
    views, running = rooms.reset(), np.arange(data.episodes)
    for time in range(data.lengths.max()):
        rows = data.starts[running] + time
        np.testing.assert_array_equal(data.observations[rows], views)
        views, rewards, ended = rooms.step(running, data.actions[rows])
        last = data.lengths[running] == time + 1
        np.testing.assert_array_equal(data.rewards[rows], rewards)
        np.testing.assert_array_equal(ended, last & data.terminated[running])
        views, running = views[~last], running[~last]
    assert data.episodes > log.episodes


def test_stitching_cuts_out_loops_and_invents_no_short_cut():
    task = RoomsTask((0, 0, 0, 0), (1, 1), 0, (2, 2))
    # A turn undone, a step, three lefts (with a bump) that one right would match, a step.
    data = relabel(scripted_log(task, [0, 1, 2, 0, 2, 0, 0, 2]), spec(stitch=True)).data
    assert data.actions.tolist() == [1, 2, 0, 0, 0, 2]


def test_hindsight_makes_successes_of_a_failed_episode():
    failed = scripted_log(RoomsTask((0, 0, 0, 0), (1, 1), 0, (7, 7)), [2, 2])
    data = relabel(failed, spec(hindsight=True, stitch=True)).data
    assert sorted(data.lengths) == [1, 2]
    assert data.returns.tolist() == [1, 1]


def test_an_episode_that_never_moves_is_kept():
    spinning = scripted_log(RoomsTask((0, 0, 0, 0), (1, 1), 0, (7, 7)), [0, 0, 0])
    data = relabel(spinning, spec(**ALL)).data
    assert data.actions.tolist() == [0, 0, 0, 1, 1, 1]
    assert not data.terminated.any()


def test_with_every_switch_off_the_log_is_untouched(log):
    assert relabel(log, spec()) == (log, {})


def test_places_are_found_though_every_view_has_flipped_cells():
    log = collect(training_tasks(), epsilon=0.5)
    noisy = corrupt(log, spec(corrupt="state:random", rate=1)).data
    agree = []
    for first, stop, final in zip(log.starts, log.starts[1:], log.final_observations, strict=False):
        clean, flipped = (
            np.vstack([each.observations[first:stop], final]).reshape(-1, *SHAPE)
            for each in (log, noisy)
        )
        truth = (4 - np.argwhere(clean[:, GOAL])[:, :0:-1]) % 9
        assert np.array_equal(locate(clean), truth)
        agree += (locate(flipped) == truth).all(1).tolist()
    assert np.mean(agree) > 0.97


def test_origins_name_the_rows_that_were_copied_faults_and_all(log):
    given = corrupt(log, spec(corrupt="all:random")).data
    data, origins = relabel(given, spec(**ALL))
    for element, rows in origins.items():
        copies = np.flatnonzero(rows >= 0)
        assert len(copies) == len(set(rows[copies])) > given.steps / 3
        np.testing.assert_array_equal(
            data.values(element)[copies], given.values(element)[rows[copies]]
        )


def test_a_large_log_gets_fewer_goals_and_keeps_every_episode(log, monkeypatch):
    whole = relabel(log, spec(**ALL))
    monkeypatch.setattr(relabelling, "ROW_BUDGET", 10)
    bounded = relabel(log, spec(**ALL))
    assert bounded.data.steps < whole.data.steps / 2
    assert set(bounded.origins["reward"]) == set(whole.origins["reward"])


def test_cells_that_are_not_quite_binary_are_rounded(log):
    blurred = replace(log, observations=0.1 + 0.8 * log.observations)
    ours, theirs = (relabel(each, spec(**ALL)).data for each in (blurred, log))
    np.testing.assert_array_equal(ours.observations, theirs.observations)
