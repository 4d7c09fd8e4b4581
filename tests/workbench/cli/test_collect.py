import json

import gymnasium
import minari
import numpy as np
import pytest

from rdt import load_dataset, training
from rdt.planning import plan_run
from rdt.tasks.four_rooms.datasets import logged_tasks
from rdt.tasks.four_rooms.oracle import shortest_path
from rdt.tasks.four_rooms.splits import training_tasks
from workbench import runner
from workbench.store.lifecycle import mark_ended

TASKS = training_tasks(5, seed=9)


@pytest.fixture
def task_file(tmp_path):
    path = tmp_path / "tasks.json"
    path.write_text(json.dumps([task.to_json() for task in TASKS]))
    return path


@pytest.fixture
def finished(store, no_scheduler):
    def train(dataset, **choices):
        sizes = {"algo": "bc", "steps": 2, "evaluations": 1, "episodes": 1, "device": "cpu"}
        plan = plan_run({"dataset": dataset, **sizes, **choices})
        [run_id] = runner.submit(store, [plan])
        training.run(plan.spec, folder=store.folder(run_id))
        mark_ended(store, run_id, "finished")
        return run_id

    return train


@pytest.mark.parametrize("name", ["log.hdf5", "log"])
def test_the_oracles_log_records_its_tasks(name, cli, task_file, tmp_path):
    printed = cli("data", "collect", "four-rooms", tmp_path / name, "--tasks", task_file, "--json")
    data = load_dataset(tmp_path / name)
    assert (printed.json["episodes"], printed.json["return_mean"]) == (5, 1)
    assert data.actions.tolist() == [action for task in TASKS for action in shortest_path(task)]
    assert logged_tasks(data) == TASKS
    assert plan_run({"dataset": str(tmp_path / name)}).task.family == "four-rooms"


def test_minari_replays_the_log_in_its_recovered_environment(cli, task_file):
    cli("data", "collect", "four-rooms", "lab/rooms-v0", "--tasks", task_file, "--epsilon", 0.5)
    dataset = minari.load_dataset("lab/rooms-v0")
    env = dataset.recover_environment()
    for task, episode in zip(TASKS, dataset.iterate_episodes(), strict=True):
        views = [env.reset(options={"task": task.to_json()})[0]]
        views += [env.step(action)[0] for action in episode.actions]
        np.testing.assert_array_equal(episode.observations, views)


def test_the_defaults_give_the_built_in_datasets(cli, tmp_path):
    cli("data", "collect", "four-rooms", tmp_path / "log.hdf5", "--epsilon", 0.5)
    hashes = {
        load_dataset(name).content_hash()
        for name in (tmp_path / "log.hdf5", "four-rooms-suboptimal")
    }
    assert len(hashes) == 1


def test_a_task_files_content_and_not_its_path_identifies_a_run(cli, task_file, tmp_path):
    identities = []
    for number, tasks in enumerate([TASKS, TASKS, TASKS[1:]]):
        listed, out = tmp_path / f"{number}.json", tmp_path / f"{number}.hdf5"
        listed.write_text(json.dumps([task.to_json() for task in tasks], indent=number))
        cli("data", "collect", "four-rooms", out, "--tasks", listed)
        identities.append(plan_run({"dataset": str(out)}).identity)
    assert identities[0] == identities[1] != identities[2]


def test_epsilon_is_the_share_of_uniformly_random_actions(cli, task_file, tmp_path):
    options = ["--tasks", task_file, "--episodes", 1000, "--epsilon", 0.6]
    cli("data", "collect", "four-rooms", tmp_path / "log.hdf5", *options)
    data = load_dataset(tmp_path / "log.hdf5")
    best = np.tile([shortest_path(task)[0] for task in TASKS], 200)
    assert np.mean(data.actions[data.starts[:-1]] != best) == pytest.approx(0.6 * 2 / 3, abs=0.05)
    assert np.array_equal(data.returns, data.terminated)


def test_a_four_rooms_run_acts_on_the_tasks_given(cli, finished, task_file, tmp_path):
    run = finished("four-rooms-optimal", convolutions=1)
    cli("data", "collect", run, tmp_path / "log.hdf5", "--tasks", task_file, "--episodes", 7)
    data = load_dataset(tmp_path / "log.hdf5")
    assert (data.episodes, logged_tasks(data)) == (7, TASKS)


def test_a_hopper_runs_log_is_what_the_simulator_does(cli, finished, task_file, tmp_path):
    run, out = finished("hopper-medium", fraction=0.1), tmp_path / "log.hdf5"
    assert "--tasks is for Four Rooms" in cli("data", "collect", run, out, "--tasks", task_file).err
    cli("data", "collect", run, out, "--episodes", 2, "--epsilon", 0.5)
    data = load_dataset(out)
    assert (data.env_id, data.terminated.tolist()) == ("Hopper-v5", [True, True])
    env = gymnasium.make(data.env_id).unwrapped
    env.reset(seed=0)
    env.set_state(np.r_[0, data.observations[0, :5]], data.observations[0, 5:])
    view, reward, *_ = env.step(data.actions[0])
    np.testing.assert_allclose([*view, reward], [*data.observations[1], data.rewards[0]], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["four-rooms", "--epsilon", "nan"], "epsilon is nan"),
        (["four-rooms", "--episodes", 0], "episodes is 0"),
        (["four-rooms", "--tasks", "absent.json"], "absent.json cannot be read"),
        (["fourrooms"], "SOURCE is four-rooms, or a run"),
    ],
)
def test_bad_input_writes_nothing(arguments, complaint, cli, tmp_path):
    printed = cli("data", "collect", arguments[0], tmp_path / "log.hdf5", *arguments[1:])
    assert (printed.status, list(tmp_path.iterdir())) == (2, [])
    assert complaint in printed.err


def test_an_existing_file_is_kept(cli, tmp_path):
    (tmp_path / "log.hdf5").write_text("mine")
    assert cli("data", "collect", "four-rooms", tmp_path / "log.hdf5").status == 2
    assert (tmp_path / "log.hdf5").read_text() == "mine"


def test_an_episode_that_misses_the_goal_is_cut_at_a_hundred_steps():
    data = load_dataset("four-rooms-random100")
    assert set(data.lengths[~data.terminated]) == {100}
