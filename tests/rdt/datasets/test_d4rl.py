import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rdt.datasets import describe, load_dataset, save_dataset
from rdt.errors import InputError
from tests.rdt.datasets.logs import columns, log, write_hdf5


def test_extra_groups_and_scalars_are_ignored(tmp_path):
    extras = {"metadata/algorithm": "SAC", "metadata/iteration": 7, "infos/qpos": np.zeros((3, 2))}
    data = load_dataset(write_hdf5(tmp_path / "my lög.h5", columns() | extras))
    assert (data.name, data.content_hash()) == ("my lög", log().content_hash())


def test_chunked_columns_and_next_observations_are_read_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("rdt.datasets.arrays.BLOCK", 20)
    arrays = columns([14, 1, 13, 22])
    arrays["next_observations"] = arrays["observations"] + 1
    with h5py.File(tmp_path / "log.hdf5", "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, chunks=(7, 1)[: array.ndim], compression="gzip")
    data = load_dataset(tmp_path / "log.hdf5")
    assert_array_equal(data.observations, arrays["observations"])
    assert_array_equal(data.final_observations, arrays["next_observations"][[13, 14, 27, 49]])


def test_observations_may_be_a_group(tmp_path):
    arrays = columns([2])
    del arrays["observations"]
    arrays |= {"observations/b": [[1, 2], [3, 4]], "observations/a": [5, 6]}
    data = load_dataset(write_hdf5(tmp_path / "log.hdf5", arrays | {"observations/t": ["x", "y"]}))
    assert data.observations.tolist() == [[5, 1, 2], [6, 3, 4]]
    assert "not numeric: t" in data.notes[0]


@pytest.mark.parametrize("stored", ["Hopper-v5", np.bytes_("Hopper-v5"), np.array([b"Hopper-v5"])])
def test_the_environment_is_read_from_any_kind_of_string(tmp_path, stored):
    path = write_hdf5(tmp_path / "walker2d_medium-v2.hdf5", columns(), env_id=stored)
    assert load_dataset(path).env_id == "Hopper-v5"


@pytest.mark.parametrize(
    ("name", "state_size", "env_id"),
    [
        ("walker2d_medium_replay-v2", 17, "Walker2d-v4"),
        ("halfcheetah-expert-v2", 17, "HalfCheetah-v4"),
        ("mini_kitchen_microwave_kettle_light_slider-v0", 60, "FrankaKitchen-v1"),
        ("hammer-v0_expert_clipped", 46, "AdroitHandHammer-v1"),
        ("door-human-v1", 39, "AdroitHandDoor-v1"),
        ("door-human-v1", 5, None),
        ("door-sensors", 39, None),
    ],
)
def test_d4rls_files_are_recognised_by_name_and_size(tmp_path, name, state_size, env_id):
    path = write_hdf5(tmp_path / f"{name}.hdf5", columns(state_size=state_size))
    assert load_dataset(path).env_id == env_id


@pytest.mark.parametrize(
    ("name", "lengths"), [("door-expert-v0", [200, 30, 200, 200]), ("ours", [230, 400])]
)
def test_only_d4rls_files_without_timeouts_are_cut_at_the_time_limit(tmp_path, name, lengths):
    arrays = columns([230, 400], state_size=39)
    del arrays["timeouts"]
    data = load_dataset(write_hdf5(tmp_path / f"{name}.hdf5", arrays))
    assert data.lengths.tolist() == lengths
    assert data.starts[1:][data.terminated].tolist() == [230]
    assert "no timeouts column" in data.notes[-1]


@pytest.mark.parametrize("kept", [0, 5, 600, -100])
def test_a_truncated_file_is_named(tmp_path, kept):
    path = write_hdf5(tmp_path / "cut.hdf5", columns([500]))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"cut\.hdf5 cannot be read.*truncated or damaged"):
        load_dataset(path)


def test_other_files_and_missing_columns_are_explained(tmp_path):
    (tmp_path / "log.pkl").write_bytes(b"\x80\x04N.")
    with pytest.raises(InputError, match=r"log\.pkl.*a file that ends in one of \.hdf5"):
        load_dataset(tmp_path / "log.pkl")
    with pytest.raises(InputError, match=r"few\.hdf5: It has no actions or rewards, only: obs"):
        load_dataset(write_hdf5(tmp_path / "few.hdf5", {"observations": [1]}))
    with pytest.raises(InputError, match="is a folder, but not a Minari dataset"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(("steps", "width"), [(10**12, 3), (10**6, 10**7)])
def test_a_file_past_the_limits_is_refused_before_it_is_read(tmp_path, steps, width):
    with h5py.File(tmp_path / "huge.hdf5", "w") as file:  # unwritten chunks take no room
        file.create_dataset("observations", (steps, width), "f4", chunks=True)
        for name in ("actions", "rewards", "terminals"):
            file.create_dataset(name, (steps,), "f4", chunks=True)
    with pytest.raises(InputError, match="past the limit of 50,000,000 steps"):
        load_dataset(tmp_path / "huge.hdf5")


def test_what_we_write_is_d4rls_layout(tmp_path):
    data = log([2, 3], observations=np.arange(7), env_id="Hopper-v4")
    mask = np.arange(5) > 2
    with h5py.File(save_dataset(data, tmp_path / "out.hdf5", masks={"state": mask})) as file:
        assert file.attrs["env_id"] == "Hopper-v4"
        assert file["observations"][:, 0].tolist() == [0, 1, 3, 4, 5]
        assert file["next_observations"][:, 0].tolist() == [1, 2, 4, 5, 6]
        assert file["terminals"][:].tolist() == [0, 1, 0, 0, 0]
        assert file["timeouts"][:].tolist() == [0, 0, 0, 0, 1]
        assert_array_equal(file["infos/corrupted/state"], mask)


def test_a_newer_format_is_refused(tmp_path):
    path = write_hdf5(tmp_path / "new.hdf5", columns(), rdt_workbench=json.dumps({"version": 99}))
    with pytest.raises(InputError, match="newer RDT Workbench"):
        load_dataset(path)


def test_a_file_trains_where_no_simulator_is_installed(tmp_path):
    arrays = columns([6] * 10, state_size=11, action_size=3)
    path = write_hdf5(tmp_path / "log.hdf5", arrays, env_id="Hopper-v4")
    script = """
import sys
sys.modules.update(gymnasium=None, minari=None, mujoco=None)
import rdt
data = rdt.load_dataset(sys.argv[1])
assert "torch" not in sys.modules
[outcome] = rdt.train(data, algo="dt", steps=2, width=8, corrupt="all:random").outcomes
assert outcome.score is None and outcome.action_error > 0
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)


@pytest.mark.parametrize(
    ("file", "steps", "episodes", "mean_return", "env_id"),
    [
        ("hopper-medium-replay-v2-sample", 8491, 50, 445, "Hopper-v4"),
        ("door-human", 6729, 25, 794, "AdroitHandDoor-v1"),
        ("kitchen-complete-v0", 3680, 19, 325, "FrankaKitchen-v1"),
    ],
)
def test_d4rls_own_recordings(shared_data, file, steps, episodes, mean_return, env_id):
    facts = describe(load_dataset(shared_data / "d4rl" / f"{file}.hdf5"))
    assert (facts.steps, facts.episodes, facts.env_id) == (steps, episodes, env_id)
    assert round(facts.return_mean) == mean_return
