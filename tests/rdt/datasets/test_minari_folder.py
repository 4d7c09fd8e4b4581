import json

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal

from rdt.datasets import Continuous, Discrete, list_datasets, load_dataset, save_dataset
from rdt.errors import InputError
from rdt.tasks import find_task, fit_to_task, simulator_missing
from rdt.tasks.registry import make_env
from tests.rdt.datasets.logs import log, write_minari

SPACES = {"observation_space": spaces.Box(0, 99, (1,)), "action_space": spaces.Discrete(5)}


def counting(*counts):
    return [np.arange(count, dtype=np.float32)[:, None] for count in counts]


def two_episodes(*observation_counts):
    actions = [np.array([0, 3]), np.array([3, 0, 0])]
    return write_minari("lab/log-v0", counting(*observation_counts), actions, **SPACES)


def edit_metadata(folder, change):
    file = folder / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    change(metadata)
    file.write_text(json.dumps(metadata))


@pytest.mark.parametrize(
    ("counts", "finals"), [((3, 4), [[2], [3]]), ((2, 3), None), ((3, 3), None)]
)
def test_episodes_have_t_or_one_more_observations(counts, finals):
    two_episodes(*counts)
    data = load_dataset("lab/log-v0")
    assert data.observations[:, 0].tolist() == [0, 1, 0, 1, 2]
    assert_array_equal(data.final_observations, finals)
    assert (data.action_space, data.actions.tolist()) == (Discrete(5), [0, 3, 3, 0, 0])
    assert (data.terminated.tolist(), data.returns.tolist()) == ([True, False], [1, 3])


def test_every_episode_is_read_in_order(monkeypatch):
    monkeypatch.setattr("rdt.datasets.minari_folder.EPISODES_PER_OPENING", 5)
    lengths = list(range(1, 13))
    write_minari("log-v0", counting(*lengths), [np.zeros(n, int) for n in lengths], **SPACES)
    assert load_dataset("log-v0").lengths.tolist() == lengths


def test_jpeg_frames_are_decoded():
    space = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    frames = np.full((2, *space.shape), 90, np.uint8)
    write_minari("film-v0", [frames], [np.array([1])], **SPACES | {"observation_space": space})
    assert load_dataset("film-v0").observations == pytest.approx(np.full((1, 3072), 90), abs=2)


def test_any_other_count_names_the_episode():
    two_episodes(3, 5)
    with pytest.raises(InputError, match="Episode 1 has 5 observations, 3 actions"):
        load_dataset("lab/log-v0")


def test_a_dataset_is_listed_and_found_by_id_or_by_any_of_its_paths():
    folder = two_episodes(3, 4)
    names = ["lab/log-v0", folder, f"{folder}/", folder / "data", folder / "data/main_data.hdf5"]
    assert len({load_dataset(name).content_hash() for name in names}) == 1
    listing = list_datasets()[-1]
    assert (listing.name, listing.summary) == ("lab/log-v0", "5 steps in 2 episodes")


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_dictionaries_with_grids_tuples_and_text(dtype):
    space = spaces.Dict(
        image=spaces.Box(0, 9, (2, 2), dtype),
        mission=spaces.Text(9),
        pair=spaces.Tuple([spaces.Discrete(9), spaces.Box(0, 9, (1,))]),
    )
    seen = {
        "image": np.arange(8, dtype=dtype).reshape(2, 2, 2),
        "mission": ["go", "go"],
        "pair": (np.array([7, 8]), np.array([[0.5], [1.5]], np.float32)),
    }
    write_minari("grid-v0", [seen], [np.array([1])], **SPACES | {"observation_space": space})
    data = load_dataset("grid-v0")
    assert data.observations.tolist() == [[0, 1, 2, 3, 7, 0.5]]
    assert data.final_observations.tolist() == [[4, 5, 6, 7, 8, 1.5]]
    assert "not numeric: mission" in data.notes[0]


@pytest.mark.filterwarnings("ignore:.*precision lowered")
def test_the_recorded_set_up_is_rebuilt_for_evaluation():
    env = gymnasium.make("Pendulum-v1", g=3.0, max_episode_steps=7)
    env = gymnasium.wrappers.RescaleAction(env, np.float32(0), np.float32(1))
    env._saved_kwargs = {"min_action": 0.0, "max_action": 1.0}  # as JSON can hold them
    env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    references = {"ref_min_score": -100.0, "ref_max_score": 0.0}
    write_minari("swing-v0", [np.zeros((3, 3))], [np.ones((2, 1))], env=env, **references)
    data = load_dataset("swing-v0")
    task = find_task(data)
    assert (task.episode_limit, task.score(-25)) == (7, 75)
    assert fit_to_task(data, task).action_space == Continuous((0.0,), (1.0,))
    rebuilt = make_env(task)
    assert (rebuilt.unwrapped.g, rebuilt.action_space) == (3.0, env.action_space)


def test_code_that_a_dataset_names_is_never_called(tmp_path):
    folder, witness = two_episodes(3, 4), tmp_path / "made"
    call = {"entry_point": "os:makedirs", "kwargs": {"name": str(witness)}}
    spec = json.loads(gymnasium.spec("CartPole-v1").to_json())
    wrapped = json.dumps(spec | {"additional_wrappers": [call]})
    edit_metadata(folder, lambda metadata: metadata.update(env_spec=wrapped))
    assert "os:makedirs, which cannot be rebuilt" in simulator_missing(
        find_task(load_dataset(folder))
    )

    imported = {"entry_point": "minigrid.wrappers:np.shape", "kwargs": {}}
    wrapped = json.dumps(spec | {"additional_wrappers": [imported]})
    edit_metadata(folder, lambda metadata: metadata.update(env_spec=wrapped))
    assert "cannot be rebuilt" in simulator_missing(find_task(load_dataset(folder)))

    edit_metadata(folder, lambda metadata: metadata.update(env_spec=json.dumps(spec | call)))
    edit_metadata(folder, lambda metadata: metadata.pop("action_space"))
    with pytest.raises(InputError, match="declares no spaces"):
        load_dataset(folder)
    assert not witness.exists()


@pytest.mark.parametrize("file", ["main_data.hdf5", "metadata.json"])
def test_a_truncated_dataset_is_named(file):
    path = two_episodes(3, 4) / "data" / file
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="log-v0 cannot be read"):
        load_dataset("lab/log-v0")
    assert list_datasets()[-1].name == "lab/log-v0"


def test_minari_reads_what_we_write():
    data = log(actions=np.arange(10) % 2, state_size=4, env_id="CartPole-v1")
    save_dataset(data, "lab/out-v3", masks={"reward": np.arange(10) == 6})
    theirs = minari.load_dataset("lab/out-v3")
    assert (theirs.id, theirs.total_episodes, theirs.total_steps) == ("lab/out-v3", 3, 10)
    assert "lab/out-v3" in minari.list_local_datasets()
    assert theirs.recover_environment().spec.id == "CartPole-v1"
    episode = theirs[2]
    assert_array_equal(episode.observations[:-1], data.observations[5:])
    assert_array_equal(episode.actions, data.actions[5:])
    assert episode.terminations.tolist() == [0, 0, 0, 0, 1]
    assert episode.infos["corrupted"]["reward"].tolist() == [0, 1, 0, 0, 0]
