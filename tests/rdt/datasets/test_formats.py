from dataclasses import replace

import numpy as np
import pytest

from rdt.datasets import Continuous, Discrete, load_dataset, locate, save_dataset, source_version
from rdt.errors import InputError
from tests.rdt.datasets.logs import log

GRID = np.arange(13 * 6).reshape(13, 2, 3)
LOGS = {
    "unbounded": log(),
    "bounded": log(action_space=Continuous((-0.1, 0), (2, np.inf)), env_id="Elsewhere-v0"),
    "grid": log(observations=GRID, actions=np.arange(10), action_space=Discrete(12, -1)),
    "nested": log(observations={"b": {"c": GRID}, "a": np.arange(13)}, extras={"tasks": [{}, 1]}),
    "ids": log(actions=np.arange(10) % 4),
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_dataset_survives_every_format(tmp_path, kind):
    data = LOGS[kind]
    for out in ("first.hdf5", "new/folder é", "second.H5", "a.CSV", "b.parquet", "c.NPZ", "d.tsv"):
        data = load_dataset(save_dataset(data, tmp_path / out))
        assert data.content_hash() == LOGS[kind].content_hash()
        assert data.space_declared == LOGS[kind].space_declared


@pytest.mark.parametrize("out", ["out.hdf5", "out"])
def test_nothing_is_replaced_unasked(tmp_path, out):
    path = save_dataset(log(seed=1), tmp_path / out)
    version = source_version(path)
    with pytest.raises(InputError, match="already exists"):
        save_dataset(log(seed=2), path)
    assert source_version(path) == version
    save_dataset(log(seed=2), path, force=True)
    assert source_version(path) != version
    assert load_dataset(path).content_hash() == log(seed=2).content_hash()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("out", ["out.hdf5", "out"])
def test_a_failed_write_leaves_the_old_dataset_and_nothing_else(tmp_path, out):
    class FullDisk(dict):
        def items(self):
            raise OSError("No space left on device")

    path = save_dataset(log(), tmp_path / out)
    with pytest.raises(InputError, match="could not be written: No space left"):
        save_dataset(log(seed=2), path, force=True, masks=FullDisk(state=None))
    assert load_dataset(path).content_hash() == log().content_hash()
    assert list(tmp_path.iterdir()) == [path]


def test_force_never_replaces_a_folder_of_other_things(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="not a dataset"):
        save_dataset(log(), tmp_path, force=True)
    with pytest.raises(InputError, match=r"No format has the extension '\.tex'"):
        save_dataset(log(), tmp_path / "thesis.tex", force=True)


def test_names_paths_and_ids_are_told_apart(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    assert save_dataset(log(), "here/log-v0") == tmp_path / "here/log-v0"
    assert save_dataset(log(), "lab/log-v0") == home / "minari/lab/log-v0"
    assert locate("here/log-v0") == str(tmp_path / "here/log-v0")
    assert locate("lab/log-v0") == "lab/log-v0"
    assert locate("hopper-replay") == "hopper-replay"
    with pytest.raises(InputError, match="Did you mean 'hopper-replay'"):
        locate("hoper-replay")
    for name in ("", "missing.hdf5", "../lab/log-v0", "x" * 5000, "a\0b"):
        with pytest.raises(InputError, match="There is no file"):
            locate(name)


def test_a_copy_under_another_name_has_the_same_hash(tmp_path):
    paths = [save_dataset(replace(log(), name=name), tmp_path / name) for name in ("a.h5", "b.h5")]
    assert load_dataset(paths[0]).content_hash() == load_dataset(paths[1]).content_hash()


@pytest.mark.parametrize("name", ["hopper-replay", "hopper-medium"])
def test_the_starter_datasets_ship_with_the_package(name):
    data = load_dataset(name)
    assert (data.name, data.env_id, data.layout.size) == (name, "Hopper-v5", 11)
    assert data.steps > 10_000
