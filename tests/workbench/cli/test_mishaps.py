"""Closed streams, unwritable places and garbled options end in a message, with nothing lost."""

import os
import resource
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.numpy import save

from rdt.datasets import save_dataset
from rdt.policy_files import write_policy
from tests.rdt.datasets.logs import log
from workbench.store.lifecycle import update_run

WORKBENCH = [sys.executable, "-m", "workbench"]


@pytest.fixture
def folder(tmp_path, monkeypatch, store, made_up):
    """The working folder, with a dataset in it; and run 1, which has a policy."""
    monkeypatch.chdir(tmp_path)
    save_dataset(log(), "log.npz")
    write_policy(store.folder(made_up()) / "policy", {"long": "x" * 100_000}, save({}))
    return tmp_path


@pytest.mark.parametrize(
    ("closed", "words", "status"),
    [(1, ["runs", "list"], 0), (2, ["runs", "show", "9"], 2), (0, ["runs", "delete", "1"], 2)],
)
def test_a_closed_stream(folder, store, closed, words, status):
    ended = subprocess.run([*WORKBENCH, *words], preexec_fn=lambda: os.close(closed))
    assert (ended.returncode, store.ids()) == (status, [1])


@pytest.mark.parametrize(
    "command",
    [
        "data convert log.npz locked/new/log.csv",
        "data audit log.npz --flags locked/flags.csv",
        "export 1 --out locked/policy",
        "compare --out locked/table.csv",
    ],
)
def test_a_read_only_folder(folder, command):
    # Root may write anywhere, until it gives that up.
    humbled = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    if humbled and not (shutil.which("setpriv") and subprocess.call([*humbled, "true"]) == 0):
        pytest.skip("needs a user other than root, or setpriv")
    (folder / "locked").mkdir(mode=0o555)
    ended = subprocess.run([*humbled, *WORKBENCH, *command.split()], capture_output=True, text=True)
    refusal = f"Error: The folder {folder}/locked is read-only for you. Choose another.\n"
    assert (ended.returncode, ended.stderr) == (2, refusal)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("export 1 --out policy", "policy.json"),
        ("data convert hopper-replay old.hdf5", "old.hdf5"),
        ("data convert hopper-replay minari", "minari"),
    ],
)
def test_a_full_disk_leaves_what_was_to_be_replaced(folder, command, named):
    write_policy(folder / "policy", {}, b"old weights")
    save_dataset(log(), "old.hdf5"), save_dataset(log(), folder / "minari")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = contents()
    ended = subprocess.run(
        [*WORKBENCH, *command.split(), "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (65_536, 65_536)),
        capture_output=True,
        text=True,
    )
    [message] = ended.stderr.splitlines()
    assert named in message
    assert message.endswith("Free some space, or use another disk.")
    assert (ended.returncode, contents()) == (2, before)


def test_a_truncated_policy_is_not_exported(folder, store, cli):
    (store.folder(1) / "policy" / "policy.safetensors").write_bytes(save({})[:-1])
    assert "is damaged" in cli("export", 1, "--out", "policy").err
    assert not (folder / "policy").exists()


def test_a_garbled_run_is_named_and_can_be_deleted(folder, store, cli):
    update_run(store, 1, spec="{")
    assert "spec of run 1 is not JSON" in cli("compare").err
    assert (cli("runs", "delete", 1, "--yes").status, store.ids()) == (0, [])


def test_a_database_without_its_folders_says_what_is_gone(folder, store, cli):
    shutil.rmtree(store.folder(1))
    assert "policy is gone" in cli("export", 1, "--out", "policy").err


OPTIONS = [
    *(f"train log.npz --dry-run --{flag}=" for flag in ("corrupt", "seed", "rate", "columns")),
    *(f"train log.npz --dry-run --set={key}" for key in ("", "width=", "target_return=")),
    *(f"compare --{flag}=" for flag in ("where", "corrupt", "show", "against", "dataset")),
    *("runs list --search=", "runs list --sort=", "runs show -- ", "eval 1 --perturb=x"),
    *("data info -- ", "db query -- ", "sweep --dry-run -- no"),
]
PIECES = ["nan", "1e400", "0", "9" * 30, "-", ",", ":", "=", ";", "+", "*", "[", "~x", " ", "é"]
PIECES += ["\udcff", "state", "random", "rate"]


@settings(
    max_examples=120,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(option=st.sampled_from(OPTIONS), pieces=st.lists(st.sampled_from(PIECES), max_size=4))
def test_any_value_of_an_option_is_taken_or_refused(folder, cli, option, pieces):
    *words, last = option.split(" ")
    printed = cli(*words, last + "".join(pieces))
    assert printed.status == 0 or (printed.status, "Error" in printed.err) == (2, True)
