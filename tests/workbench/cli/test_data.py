import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rdt.datasets import load_dataset, save_dataset
from rdt.preparation import prepare
from rdt.spec import RunSpec
from tests.rdt.datasets.logs import columns, log, write_hdf5
from workbench.cli.data import complete_dataset

HOPPER = columns([20] * 10, state_size=11, action_size=3)


@pytest.fixture
def source(tmp_path):
    return write_hdf5(tmp_path / "[bold]in.hdf5", HOPPER, env_id="Hopper-v4")


def test_list_and_completion_know_built_in_and_minari_names(cli, source):
    assert cli("data", "convert", source, "lab/hop-v0").status == 0
    listed = {item["name"]: item for item in cli("data", "list", "--json").json}
    assert (listed["lab/hop-v0"]["env_id"], listed["lab/hop-v0"]["local"]) == ("Hopper-v4", True)
    assert listed["door-expert-v0"]["env_id"] == "AdroitHandDoor-v1"
    assert "walker2d-medium-replay-v2" in cli("data", "list").out
    assert complete_dataset("la") == ["lab/hop-v0"]


def test_info_gives_the_figures(cli, source):
    info = cli("data", "info", source, "--json").json
    assert (info["episodes"], info["steps"], info["notes"]) == (10, 200, [])
    assert info["return_mean"] == pytest.approx(HOPPER["rewards"].sum() / 10, abs=1e-5)
    assert "[bold]in" in cli("data", "info", source).out


def test_info_says_what_is_odd_and_still_succeeds(cli, tmp_path):
    odd = {
        "actions": np.where(np.arange(200)[:, None] < 3, 1.5, HOPPER["actions"]),
        "rewards": np.full(200, np.nan),
        "timeouts": np.zeros(200),
    }
    path = write_hdf5(tmp_path / "odd.hdf5", HOPPER | odd, env_id="Hopper-v4")
    info = cli("data", "info", path, "--json").json
    assert (info["actions_outside_bounds"], info["return_mean"]) == (3, None)
    text = cli("data", "info", path).out
    assert "last 20 rows have no end flag" in text
    assert "the actions of 3 steps, kept as given" in text
    assert "rewards is nan in episode 0, step 0" in text
    assert "does not fit Walker2d-v4" in cli("data", "info", path, "--env", "walker2d").out


def test_download_says_where_a_file_is_or_where_to_put_it(cli, source, home, monkeypatch):
    monkeypatch.setenv("D4RL_DATASET_DIR", str(home))
    assert cli("data", "download", source).out == f"{source}\n"
    offline = cli("data", "download", "hopper-medium-v2")
    assert offline.status == 2
    assert f"save it as {home}/cache/datasets/hopper_medium-v2.hdf5" in offline.err


def test_convert_goes_there_and_back_and_can_set_the_environment(cli, source, tmp_path):
    cli("data", "convert", source, tmp_path / "there")
    written = cli("data", "convert", tmp_path / "there", tmp_path / "back.hdf5", "--json").json
    assert load_dataset(written["path"]).content_hash() == load_dataset(source).content_hash()

    for env, recorded in [("Hopper-v5", "Hopper-v5"), ("none", None)]:
        out = tmp_path / f"{env}.hdf5"
        cli("data", "convert", source, out, "--env", env, "--fraction", 0.5)
        assert (load_dataset(out).env_id, load_dataset(out).episodes) == (recorded, 5)


def test_corrupt_writes_what_a_run_would_be_given_with_the_mask_beside_it(cli, source, tmp_path):
    out = tmp_path / "out.hdf5"
    flags = "--corrupt state:random --corrupt reward:adversarial --rate 0.5 --scale 2 --seed 3"
    written = cli("data", "corrupt", source, out, *flags.split(), "--fraction", 0.5, "--json").json
    settings = {"rate": 0.5, "scale": 2, "seed": 3, "fraction": 0.5}
    spec = RunSpec(dataset="log", corrupt="state:random+reward:adversarial", **settings)
    expected, data = prepare(spec, load_dataset(source)), load_dataset(out)
    for element in ("state", "action", "reward"):
        assert_array_equal(data.values(element), expected.given.values(element))
    assert written["corrupted"] == {name: mask.sum() for name, mask in expected.masks.items()}
    assert data.env_id == "Hopper-v4"

    with h5py.File(out, "r+") as file:
        assert_array_equal(file["infos/corrupted/state"], expected.masks["state"])
        del file["infos"]
    assert load_dataset(out).content_hash() == data.content_hash()  # so no learner saw the mask
    assert "rate 0.5, scale 2, seed 3" in cli("data", "info", out).out


def test_corrupt_writes_faults_that_only_an_audit_could_train_on(cli, source, tmp_path):
    out = tmp_path / "out.hdf5"
    assert cli("data", "corrupt", source, out, "--corrupt", "state:nan").status == 0
    assert np.isnan(load_dataset(out).observations).any()


@pytest.mark.parametrize("command", ["convert", "corrupt"])
def test_outputs_are_replaced_only_by_force_and_the_original_never(cli, source, tmp_path, command):
    original, out = source.read_bytes(), tmp_path / "out.hdf5"
    out.write_text("mine")
    assert (cli("data", command, source, out).status, out.read_text()) == (2, "mine")
    assert cli("data", command, source, out, "--force").status == 0
    assert load_dataset(out).steps == 200
    refusal = cli("data", command, source, source, "--force")
    assert (refusal.status, source.read_bytes()) == (2, original)
    assert "is the original" in refusal.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rate 2", "rate = 2.0"),
        ("--scale nan", "scale = nan"),
        ("--seed -1", "seed = -1"),
        ("--corrupt states:random", "Did you mean 'state'"),
        ("--corrupt none", "nothing to corrupt"),
        ("--env Walker2d-v4", "does not fit"),
    ],
)
def test_bad_flags_write_nothing(cli, source, tmp_path, flags, message):
    result = cli("data", "corrupt", source, tmp_path / "out.hdf5", *flags.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert not (tmp_path / "out.hdf5").exists()


def test_a_copy_says_what_it_lacks(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    write_hdf5("theirs.hdf5", columns() | {"infos/qpos": [1], "metadata/algorithm": "SAC"})
    save_dataset(log(), tmp_path / "marked", masks={"reward": log().rewards > 0})
    save_dataset(log(), tmp_path / "plain")
    for source, lacks in [
        ("theirs.hdf5", ["infos", "metadata"]),
        ("marked", ["infos"]),
        ("plain", []),
    ]:
        printed = cli("data", "convert", source, "copy.hdf5", "--force", "--json")
        assert (printed.json["not_copied"], "Not copied" in printed.err) == (lacks, bool(lacks))
        with h5py.File("copy.hdf5") as file:
            assert file.keys().isdisjoint(lacks)
