"""Logs as people and their programs save them."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from rdt.columns import columns_text, find_columns, parse_columns
from rdt.datasets import Discrete, Trajectories, load_dataset, save_dataset
from rdt.errors import InputError
from tests.rdt.datasets.logs import columns, log, write_hdf5

CSV = """episode,step,obs_0,obs_1,action,reward,done,note
7,0,0.5,-1.25,0.1,1,false,a
7,1,1.5,2.0,0.2,0,true,b
9,0,2.5,1250.0,0.3,2.5,false,c
9,1,3.5,4e-2,0.4,1,false,d
"""
HEAD, *ROWS = CSV.splitlines(keepends=True)
EXPECTED = Trajectories.from_arrays(
    [[0.5, -1.25], [1.5, 2], [2.5, 1250], [3.5, 0.04]],
    [0.1, 0.2, 0.3, 0.4],
    [1, 0, 2.5, 1],
    terminals=[0, 1, 0, 0],
)


def without(text, *columns):
    rows = (line.split(",") for line in text.splitlines())
    return "".join(",".join(np.delete(row, columns)) + "\n" for row in rows)


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


@pytest.fixture
def read(tmp_path):
    def load(text, columns=None):
        (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(tmp_path / "log.csv", columns=columns)

    return load


SAME = {
    "plain": CSV,
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "bars and spaces": CSV.replace(",", " | "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": quoted(CSV).replace(".", ","),
    "capitals": CSV.upper().replace("OBS_", "Obs "),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "titles": 'Rewards, "by step", on the rig\n\nsep=,\n' + CSV,
    "savetxt": "# " + CSV,
    "empty rows": CSV.replace("a\n", "a\n\n,,,,,,,\n  \n,,\n") + "\n\n",
    "trailing separators": CSV.replace("\n", ",,\n"),
    "line break in a cell": CSV.replace(",b\n", ',"b,\n""c"""\n'),
    "signs": CSV.replace("-1.25", "−1.25").replace("0.5", "+.5"),
    "interleaved": HEAD + "".join(ROWS[at] for at in (1, 3, 0, 2)),
    "flags alone": without(CSV, 0, 1),
    "an id used again after its end": CSV.replace("\n9,", "\n7,"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_file_gives_the_same_data_however_it_was_saved(read, variant):
    assert read(SAME[variant]).content_hash() == EXPECTED.content_hash()


REFUSED = {
    "": "has no header",
    HEAD: "no rows",
    "".join(ROWS): "no header|No column",
    CSV.encode("utf-16"): "not UTF-8",
    CSV.replace(",d", ",é").encode("latin-1"): "not UTF-8",
    CSV.replace("3.5", "3.5 m"): r"obs_0 is '3.5 m' in line 5, which is not a number",
    "\n\n" + CSV.replace("b\n", "b\n \n\n").replace("3.5", "x"): "'x' in line 9",
    CSV[:-12]: "Line 5 has 5 cells, and the header on line 1 has 8",
    CSV + HEAD + ROWS[0]: "is 'step' in line 6",
    CSV.replace("1250.0", '"1,250"'): "both commas and points: obs_1 is '1,250' in line 4",
    "obs;action;reward;done\n1,250;1;1;1\n": "'1,250' in line 2, where the comma may part",
    CSV.replace("true", "2"): "done is 2 in line 3",
    CSV.replace("9,1,", ",1,"): "episode is empty in line 5",
    without(CSV, 1, 6) + "Total,8,9,1,4.5,\n": "'Total' in the last row",
    without(CSV, 0, 1, 6): "Nothing says where episodes end",
    without(HEAD + "".join(ROWS[at] for at in (0, 2, 1, 3)), 1): "'7' comes back in line 4",
    without(CSV + ROWS[0], 6): "'7' has the same step twice, in line 2 and line 6",
    CSV.replace("note", "obs_1"): "2 columns are named 'obs_1'",
    CSV.replace("note", "state_0"): "could be in obs_1 or in state_0",
    CSV.replace("reward", "profit"): "for the reward. It has: .*profit.*--columns reward=NAME",
    "obs,action,reward,done\n1,1,1,0\n1,,1,1\n": "action is nan in line 3",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(read, text):
    with pytest.raises(InputError, match=rf"log\.csv: .*({REFUSED[text]})"):
        read(text)


def test_episodes_come_from_ids_or_from_steps_that_start_again(read):
    for text in (without(CSV, 1, 6), without(CSV, 0, 6)):
        assert read(text).lengths.tolist() == [2, 2]
    assert read(without(CSV, 0, 1, 6), "episode=none").lengths.tolist() == [4]
    assert read(CSV, "episode=episode,note").episode_name(3) == "9/d"


def test_how_an_action_is_written_decides_whether_it_is_an_id(read):
    text = "obs,action,reward,done\n1,0{0},1,0\n1,2{0},1,1\n"
    assert read(text.format("")).action_space == Discrete(3)
    assert not read(text.format(".0")).discrete
    assert "action_kind=discrete" in read(text.format(".0")).notes[-1]
    assert read(text.format(".0"), "action_kind=discrete").action_space == Discrete(3)
    assert not read(text.format(""), "action_kind=continuous").discrete


def test_names_and_ids_reach_messages_and_other_formats(read, tmp_path):
    text = CSV.replace("obs_0,obs_1", "=x,speed [m/s]").replace("1250.0", "NA")
    data = read(text, {"state": ["Speed [m/s]", "=*"]})
    assert "Not used: note." in data.notes
    with pytest.raises(InputError, match=r"speed \[m/s\] is nan in episode 9, step 0"):
        data.require_finite()
    for out in ("a.hdf5", "b.npz", "c", "d.parquet", "e.csv"):
        data = load_dataset(save_dataset(data, tmp_path / out))
        assert data.names["state"] == ("speed [m/s]", "=x")
    assert (tmp_path / "e.csv").read_text().startswith("episode,step,speed [m/s],'=x,action,")


@pytest.mark.parametrize(
    ("names", "mapping", "expected"),
    [
        ("obs_1 obs_10 obs_2 obs_time", "", "obs_1 obs_2 obs_10"),
        ("state_y state_x statement", "", "state_y state_x"),
        ("b step next_b a", "state=*", "b a"),
        ("b step a", "state=step,A", "step a"),
    ],
)
def test_the_rules_for_names(names, mapping, expected):
    roles = find_columns([*names.split(), "action", "reward"], parse_columns(mapping))
    assert roles["state"] == expected.split()


def test_done_beside_terminated_is_every_end():
    roles = find_columns(["obs", "act", "act_odds", "rew", "done", "terminated"], {})
    assert (roles["action"], roles["terminal"], roles["timeout"]) == (
        ["act"],
        ["terminated"],
        ["done"],
    )


def test_a_mapping_is_checked(read):
    assert columns_text({"State": ["a,b", "c"], "reward": "r"}) == "state=a?b,c;reward=r"
    for mapping, message in {
        "stat=x": "Did you mean 'state'",
        "state": "ROLE=NAMES",
        "reward=rewrd": "no column 'rewrd'. Did you mean 'reward'",
        "reward=obs*": "one column, but could be obs_0, obs_1",
        "state=obs_0;action=obs_0": "mapped twice",
    }.items():
        with pytest.raises(InputError, match=message):
            read(CSV, mapping)


def test_arrays_under_other_names_are_mapped_in_any_format(tmp_path):
    given = columns()
    ids = np.repeat(["b", "a", "c"], [4, 1, 5])
    arrays = {"q": given["observations"][:, 0], "qd": given["observations"][:, 1:]}
    arrays |= {"Actions": given["actions"], "rews": given["rewards"], "dones": given["terminals"]}
    np.savez(tmp_path / "log.npz", **arrays, run=ids)
    write_hdf5(tmp_path / "log.h5", arrays | {"run": ids.astype("S")})
    pq.write_table(
        pa.table({k: list(v) for k, v in arrays.items()} | {"run": ids}), tmp_path / "log.parquet"
    )
    mapping = "state=q,qd; episode=run"
    found = [load_dataset(path, columns=mapping) for path in tmp_path.iterdir()]
    for data in (*found, Trajectories.from_table(arrays | {"run": ids}, mapping)):
        assert data.content_hash() == log().content_hash()
        assert (data.names["state"], data.episode_name(1)) == (("q", "qd[0]", "qd[1]"), "a")


def test_arrays_in_memory_take_ids_and_names():
    data = Trajectories.from_arrays(
        np.zeros((3, 2)), [0, 1, 0], [0, 0, 1], episodes=[5, 5, 2], names={"state": ["x", "y"]}
    )
    assert_array_equal(data.lengths, [2, 1])
    assert (data.select([1]).place(0), data.column_name("state", 1)) == ("episode 2, step 0", "y")
    with pytest.raises(InputError, match="list of 2 names"):
        data.named({"state": ["x"]})


def test_nothing_in_an_archive_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    trap = np.array([Trap()] * 10)
    np.savez(tmp_path / "extra.npz", **columns(), infos=trap)
    assert load_dataset(tmp_path / "extra.npz").content_hash() == log().content_hash()
    np.savez(tmp_path / "needed.npz", **columns() | {"actions": trap})
    with pytest.raises(InputError, match="actions holds Python objects"):
        load_dataset(tmp_path / "needed.npz")
    assert not (tmp_path / "sprung").exists()


def test_an_ordinary_csv_holds_only_numbers(tmp_path):
    path = save_dataset(log([2], 1, 1, actions=np.float32([1, -2])), tmp_path / "out.csv")
    assert path.read_text().startswith("episode,step,obs_0,action,reward,terminal,timeout\n")
    assert_array_equal(np.loadtxt(path, delimiter=",", skiprows=1)[:, 3], [1, -2])
    assert not load_dataset(path).discrete


def test_only_tables_load_the_table_library(tmp_path):
    script = "import rdt, sys; rdt.load_dataset(sys.argv[1]); assert 'pyarrow' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script, save_dataset(log(), tmp_path / "a.npz")], check=True
    )


@pytest.mark.parametrize(
    "form", ["2024-03-01 10:00:0{}", "2024-03-01T10:00:00.{}+01:00", "10:00:0{}", "2024-03-1{}"]
)
def test_times_put_rows_in_order(read, form):
    rows = [row.split(",") for row in (ROWS[1], ROWS[3], ROWS[0], ROWS[2])]
    text = HEAD + "".join(",".join([row[0], form.format(row[1]), *row[2:]]) for row in rows)
    assert read(text).content_hash() == EXPECTED.content_hash()


def test_a_date_whose_month_is_in_doubt_is_refused(read):
    with pytest.raises(InputError, match=r"step is '01/02/2024' in line 2\. Write times as"):
        read(HEAD + ROWS[0].replace("7,0,", "7,01/02/2024,"))


def test_a_spreadsheets_errors_are_missing_values(read):
    data = read(CSV.replace("0.5,-1.25", "#DIV/0!,#VALUE!"))
    assert_array_equal(data.observations[:2], [[np.nan, np.nan], [1.5, 2]])
