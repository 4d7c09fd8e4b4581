"""A repaired copy differs from its original in the cells at fault, and nowhere else."""

import datetime
import zipfile
from dataclasses import replace

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from rdt.datasets import load_dataset, save_dataset, save_repaired
from rdt.errors import InputError
from tests.rdt.datasets.logs import columns, log, write_hdf5, write_minari

EXACT = np.random.default_rng(0).normal(size=(10, 3))  # float64, which float32 cannot hold
TEXT = (
    "\ufeffRig 4\r\n"
    "time;episode;step;obs_0;obs_1;action;reward;note\r\n"
    '10:00;b;0;0,123456789012;007;1,50;0;"two\r\nlines; ""here"""\r\n'
    "\r\n"
    '10:01;a;0;"9,9";8;2,50;1;=1+1\r\n'
    " \r\n"
    '10:02;b;1;;9;3,50;2;5" pipe\r\n'
    "10:03;a;1;4,0;;4,50;3;last"
)


def repair(path, out, cells=((1, 2, 0.25),), columns=None, force=False):
    """`cells` are a state's step, column and new value."""
    data = load_dataset(path, columns=columns)
    states = data.observations.copy()
    for row, column, value in cells:
        states[row, column] = value
    repaired = replace(data, observations=states)
    written = save_repaired(path, repaired, out, columns=columns, force=force)
    assert_array_equal(load_dataset(written, columns=columns).observations, states)
    return written


def mended(values, *place):
    values = values.copy()
    values[place] = 0.25
    return values


def test_in_a_csv_every_other_byte_stays(tmp_path):
    (path := tmp_path / "log.csv").write_bytes(TEXT.encode())
    out = repair(path, tmp_path / "out.csv", [(1, 0, 0.25), (2, 0, -1.5), (3, 1, 10)])
    expected = TEXT.replace('"9,9"', '"-1,5"').replace("1;;9", "1;0,25;9").replace("0;;4", "0;10;4")
    assert (out.read_bytes(), path.read_bytes()) == (expected.encode(), TEXT.encode())


def test_between_tables_every_column_and_the_order_of_rows_stay(tmp_path):
    (path := tmp_path / "log.csv").write_bytes(TEXT.encode())
    table = pq.read_table(repair(path, tmp_path / "out.parquet", [(1, 0, 0.25)]))
    assert table["obs_0"].to_pylist() == [0.123456789012, 9.9, 0.25, 4]
    assert table["time"].to_pylist() == ["10:00", "10:01", "10:02", "10:03"]
    text = repair(tmp_path / "out.parquet", tmp_path / "again.csv", []).read_text()
    assert "0.123456789012" in text
    assert '"\'=1+1"' in text


def test_in_parquet_types_and_metadata_stay(tmp_path):
    given = {name: list(values) for name, values in columns().items()}
    moment = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
    given |= {"observations": list(EXACT), "at": [moment] * 10, "serial": [2**62 + 1, None] * 5}
    table = pa.table(given, metadata={"rig": "4"})
    pq.write_table(table, path := tmp_path / "log.parquet")
    found = pq.read_table(repair(path, tmp_path / "out.parquet"))
    assert found.schema.equals(pq.read_schema(path), check_metadata=True)
    assert found.drop_columns("observations") == table.drop_columns("observations")
    assert found["observations"].to_pylist() == mended(EXACT, 1, 2).tolist()


def test_odd_columns_of_parquet_keep_their_types_and_fit_in_a_csv(tmp_path):
    states = {"obs_0": ["1,50", "2,50"], "obs_1": [None, 7], "obs_2": [None, None]}
    rest = {"action": [0.5, 1], "reward": [0, 1], "done": [False, True], "tags": [[1], [1, 2]]}
    pq.write_table(pa.table(states | rest), path := tmp_path / "log.parquet")
    cells = [(0, 0, 0.25), (0, 1, 3), (0, 2, 0.5), (1, 2, 0.5)]
    expected = {"obs_0": ["0,25", "2,50"], "obs_1": [3, 7], "obs_2": [0.5, 0.5]} | rest
    assert pq.read_table(repair(path, tmp_path / "out.parquet", cells)) == pa.table(expected)
    assert repair(path, tmp_path / "out.csv", cells).read_text().endswith(',"[1, 2]"\n')


def test_in_hdf5_groups_and_attributes_stay_and_copies_of_a_fault_are_repaired(tmp_path):
    following = np.roll(EXACT, -1, axis=0)
    following[5, 0] = 99  # not the value that step 6 has, so not its copy
    arrays = columns() | {"observations": EXACT, "next_observations": following, "infos/who": "Ann"}
    path = write_hdf5(tmp_path / "log.hdf5", arrays, rig=4)
    path.chmod(0o444)
    with h5py.File(repair(path, tmp_path / "out.h5", [(1, 2, 0.25), (6, 0, 0.25)])) as file:
        assert (dict(file.attrs), file["infos/who"][()]) == ({"rig": 4}, b"Ann")
        assert_array_equal(file["observations"], mended(EXACT, [1, 6], [2, 0]), strict=True)
        assert_array_equal(file["next_observations"], mended(following, 0, 2))


def test_a_copy_never_writes_through_a_link(tmp_path):
    other = write_hdf5(tmp_path / "other.hdf5", {"states": EXACT})
    arrays = columns() | {"observations": h5py.ExternalLink(str(other), "states")}
    before = other.read_bytes()
    repair(write_hdf5(tmp_path / "log.hdf5", arrays), tmp_path / "out.hdf5")
    assert other.read_bytes() == before


def test_in_an_archive_other_members_stay_unread(tmp_path):
    states = np.asfortranarray(np.arange(39, dtype=np.int16).reshape(13, 3))  # T + 1 of them
    path = tmp_path / "log.npz"
    np.savez_compressed(path, **columns() | {"observations": states}, infos=np.array([{}]))
    out = repair(path, tmp_path / "out.npz", [(4, 1, -7)])
    states[5, 1] = -7
    with np.load(out) as archive, zipfile.ZipFile(path) as old:
        assert_array_equal(archive["observations"], states, strict=True)
        assert archive.zip.read("infos.npy") == old.read("infos.npy")


def test_minari_reads_its_repaired_copy():
    import minari
    from gymnasium.spaces import Box

    spaces = {"observation_space": Box(-9, 9, (3,), float), "action_space": Box(-9, 9, (3,), float)}
    write_minari("lab/log-v0", [EXACT[:4], EXACT[4:]], [EXACT[:3], EXACT[:5]], **spaces)
    repair("lab/log-v0", "lab/mended-v0", [(4, 2, 0.25)])
    dataset = minari.load_dataset("lab/mended-v0")
    assert dataset.id == "lab/mended-v0"
    states = np.vstack([episode.observations for episode in dataset])
    assert_array_equal(states, mended(EXACT, 5, 2))


@pytest.mark.parametrize("out", ["out.npz", "out.csv", "out.parquet", "out"])
def test_another_format_loses_no_digits(tmp_path, out):
    path = write_hdf5(tmp_path / "log.hdf5", columns() | {"observations": EXACT})
    with h5py.File(repair(repair(path, tmp_path / out), tmp_path / "back.hdf5", [])) as file:
        assert_array_equal(file["observations"], mended(EXACT, 1, 2))


def test_not_even_force_touches_the_original(tmp_path):
    path, folder = (save_dataset(log(), tmp_path / name) for name in ("log.npz", "folder"))
    (tmp_path / "soft.npz").symlink_to(path)
    (tmp_path / "hard.npz").hardlink_to(path)
    pairs = [(path, tmp_path / f"{name}.npz") for name in ("log", "soft", "hard")]
    for source, out in (*pairs, (folder, folder / "data/main_data.hdf5")):
        with pytest.raises(InputError, match="is the original"):
            repair(source, out, force=True)
