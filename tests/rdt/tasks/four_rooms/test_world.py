"""The environment, its batched twin, the oracle, the splits and task files."""

import json
from collections import deque
from itertools import product

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rdt.errors import InputError
from rdt.tasks.four_rooms import ENV_ID
from rdt.tasks.four_rooms.env import FourRoomsEnv
from rdt.tasks.four_rooms.grid import ROOM_CELLS, Rooms, RoomsTask
from rdt.tasks.four_rooms.oracle import shortest_path
from rdt.tasks.four_rooms.splits import (
    LAYOUTS,
    SPLITS,
    split_tasks,
    symmetric_layouts,
    training_tasks,
)
from rdt.tasks.four_rooms.task_files import MOST_TASKS, read_tasks

TASK = {"doors": [1, 2, 1, 0], "agent": [1, 3], "direction": 1, "goal": [3, 6]}


def test_the_environment_passes_gymnasiums_checker(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    check_env(gymnasium.make(ENV_ID).unwrapped)


def test_a_view_is_the_grid_rolled_to_centre_the_agent():
    view, info = FourRoomsEnv().reset(options={"task": TASK})
    assert info == {"task": TASK}
    marks = np.select(view > 0, list("A>#G"), ".")
    assert ["".join(row) for row in marks] == [
        "#########",
        "#########",
        "..##...#.",
        "..##.....",
        "..##A..#.",
        "####>.##.",
        "..##...#.",
        "..##..G#.",
        "..##.....",
    ]
    assert view[2, 5, 4] == 1  # the cell ahead is a wall


def test_the_batched_twin_equals_minigrid():
    tasks, random = training_tasks(24, seed=5), np.random.default_rng(0)
    rooms, envs = Rooms(tasks), [FourRoomsEnv([task.to_json()]) for task in tasks]
    np.testing.assert_array_equal(rooms.reset(), [env.reset()[0].ravel() for env in envs])
    running = np.arange(len(tasks))
    for _ in range(150):
        actions = random.choice(3, len(running), p=[0.2, 0.2, 0.6])
        views, rewards, ended = rooms.step(running, actions)
        for place, (episode, action) in enumerate(zip(running, actions, strict=True)):
            view, *outcome = envs[episode].step(action)[:3]
            assert np.array_equal(view.ravel(), views[place])
            assert outcome == [rewards[place], ended[place]]
        running = running[~ended]
    assert 0 < len(running) < len(tasks)


def test_an_episode_is_cut_at_twenty_steps():
    env = gymnasium.make(ENV_ID)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(20)] == [False] * 19 + [True]


def fewest_steps(task):
    """By breadth-first search in MiniGrid itself."""
    env = FourRoomsEnv([task.to_json()])
    env.reset()
    frontier, seen = deque([((task.agent, task.direction), 0)]), set()
    while True:
        pose, steps = frontier.popleft()
        for action in range(3):
            env.agent_pos, env.agent_dir = pose
            if env.step(action)[2]:
                return steps + 1
            if (after := (tuple(env.agent_pos), env.agent_dir)) not in seen:
                seen.add(after)
                frontier.append((after, steps + 1))


@pytest.mark.parametrize("task", training_tasks(8, seed=3))
def test_the_oracle_reaches_the_goal_in_the_fewest_steps(task):
    env = FourRoomsEnv([task.to_json()])
    env.reset()
    rewards = [env.step(action)[1] for action in shortest_path(task)]
    assert rewards == [0] * (fewest_steps(task) - 1) + [1]


@pytest.mark.parametrize(
    ("name", "total"),
    [("train", 372), ("validation_reachable", 313), ("validation_unreachable", 308)],
)
def test_the_oracle_on_the_published_lists(name, total, shared_data):
    tasks = read_tasks(shared_data / "four-rooms" / f"{name}.json")
    assert sum(len(shortest_path(task)) for task in tasks) == total


@pytest.mark.parametrize("seed", range(3))
def test_the_splits_are_what_their_names_say(seed):
    train = training_tasks(seed=seed)
    splits = {name: split_tasks(name, train) for name in SPLITS["all"]}
    layouts = {task.doors for task in train}
    assert len(layouts) == 40
    assert {len(tasks) for tasks in splits.values()} == {40}
    for purpose in ("test", "validation"):
        reachable = splits[f"{purpose}_reachable"]
        assert {(t.doors, t.goal) for t in reachable} == {(t.doors, t.goal) for t in train}
        assert not set(reachable) & set(train)
        assert not {task.doors for task in splits[f"{purpose}_unreachable"]} & layouts
    assert not any(layouts & set(symmetric_layouts(task.doors)) for task in splits["test_novel"])


def test_tuning_sees_no_test_task_however_long_the_lists():
    train = training_tasks(3)
    test, validation = (
        {task for name in SPLITS[side] for task in split_tasks(name, train, 600)}
        for side in ("test", "validation")
    )
    assert not test & validation
    assert split_tasks("test_reachable", train, 600)[:40] == split_tasks("test_reachable", train)


def test_the_layouts_fall_into_as_many_classes_as_burnsides_lemma_gives():
    # Layouts left fixed by: the identity, two quarter turns, a half turn, and four mirrors.
    classes = (81 + 2 * 3 + 9 + 2 * 27 + 2 * 9) // 8
    assert len({frozenset(symmetric_layouts(doors)) for doors in LAYOUTS}) == classes


def test_a_split_with_no_possible_task_is_empty():
    every_layout = tuple(RoomsTask(doors, (1, 1), 0, (7, 7)) for doors in LAYOUTS)
    assert split_tasks("test_unreachable", every_layout) == ()
    starts = product(ROOM_CELLS[:-1], range(4))
    every_start = tuple(RoomsTask((0, 0, 0, 0), *start, (7, 7)) for start in starts)
    assert split_tasks("test_reachable", every_start) == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_task_file_reads_as_people_save_it(encoding, tmp_path):
    loose = TASK | {"direction": 1.0, "note": "é"}
    (tmp_path / "t.json").write_text(json.dumps([loose], indent=2, ensure_ascii=False), encoding)
    assert [task.to_json() for task in read_tasks(tmp_path / "t.json")] == [TASK]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[{", "not JSON"),
        ([], "at least one"),
        (TASK, "must be a list"),
        ([TASK, 3], "Task 1 .* must be an object"),
        ([{"doors": [0] * 4}], "has no 'agent'"),
        ([TASK | {"doors": [0, 1, 2, 3]}], "each 0, 1 or 2"),
        ([TASK | {"agent": [4, 2]}], "inside a room"),
        ([TASK | {"goal": [[1], 2]}], "inside a room"),
        ([TASK | {"direction": True}], "east"),
        ([TASK | {"goal": [1, 3]}], "starts on its goal"),
        ([0] * (MOST_TASKS + 1), "The most is"),
    ],
)
def test_a_bad_task_file_is_refused_by_name(content, complaint, tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=rf"mine\.json.*{complaint}"):
        read_tasks(path)
