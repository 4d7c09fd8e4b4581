"""Whatever has become of a file, it loads or is refused in words."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rdt.columns import KEYS, columns_text, find_columns, parse_columns
from rdt.datasets import describe, load_dataset, save_dataset
from rdt.errors import InputError
from rdt.tasks import find_task
from tests.rdt.datasets.logs import log

quickly = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
DATA = replace(
    log(state_size=11, action_size=3),
    env_id="Hopper-v5",
    extras={"episode_limit": 10, "reference_returns": [0, 1]},
)


def loads(path):
    """Fails on any error that would reach the user as a traceback."""
    try:
        data = load_dataset(path)
    except InputError as error:
        refusal = str(error)
    else:
        assert describe(data).steps == len(data.observations) == len(data.actions)
        find_task(data)
        return True
    assert path.name in refusal
    return False


@pytest.mark.parametrize("extension", ["csv", "parquet", "npz", "hdf5"])
@quickly
@given(changes=st.dictionaries(st.floats(0, 1), st.binary(max_size=2), min_size=1, max_size=4))
def test_changed_bytes(tmp_path, extension, changes):
    whole, path = tmp_path / f"whole.{extension}", tmp_path / f"damaged.{extension}"
    content = bytearray((whole if whole.exists() else save_dataset(DATA, whole)).read_bytes())
    for share, new in changes.items():
        at = int(share * len(content))
        content[at : at + max(len(new), 1)] = new
    path.write_bytes(content)
    loads(path)


@pytest.mark.parametrize("extension", ["parquet", "npz", "hdf5"])
def test_a_truncated_file_is_refused(tmp_path, extension):
    path = save_dataset(DATA, tmp_path / f"log.{extension}")
    content = path.read_bytes()
    for size in range(0, len(content), len(content) // 10):
        path.write_bytes(content[: max(size - 1, 0)])
        assert not loads(path)


def test_no_byte_of_a_parquet_footer_ends_the_process(tmp_path):
    """Arrow aborts, and does not raise, on some faults in a column's metadata."""
    script = """
import contextlib, pathlib, pyarrow, pyarrow.parquet
from rdt.datasets import load_dataset
from rdt.errors import InputError
path, table = pathlib.Path("log.parquet"), {"obs": [0.5], "act": [0.5], "rew": [1.0], "done": [1]}
pyarrow.parquet.write_table(pyarrow.table(table), path, store_schema=False)
whole = path.read_bytes()
for at in range(len(whole) - 8 - int.from_bytes(whole[-8:-4], "little"), len(whole)):
    path.write_bytes(whole[:at] + bytes(1) + whole[at + 1 :])
    with contextlib.suppress(InputError):
        load_dataset(path)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def mistyped(value):
    """`value`, with each of its parts in turn of another type."""
    yield from (None, "x", -1, [1], ["a", "b"])
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: other} for other in mistyped(part))


def test_mistyped_metadata(tmp_path):
    folder = save_dataset(DATA, tmp_path / "log")
    file = folder / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    specs = mistyped(json.loads(metadata["env_spec"]))
    outcomes = set()
    for changed in [*mistyped(metadata), *(metadata | {"env_spec": json.dumps(s)} for s in specs)]:
        file.write_text(json.dumps(changed))
        outcomes.add(loads(folder))
    assert outcomes == {True, False}


NAMES = st.sampled_from(["obs", "obs_0", "obs[1]", "action", "reward", "done", "a,b", "*", "none"])
NAMES |= st.text(max_size=3)


@quickly
@given(st.lists(NAMES), st.dictionaries(st.sampled_from(KEYS), st.lists(NAMES, max_size=2)))
def test_any_mapping_gives_each_column_one_role_or_is_refused(names, mapping):
    with suppress(InputError):
        roles = find_columns(names, parse_columns(columns_text(mapping)))
        used = [name for own in roles.values() for name in own]
        assert len(used) == len(set(used) & set(names))


def test_gigabytes_of_zeros_are_refused_unread(tmp_path):
    with (tmp_path / "log.csv").open("wb") as file:
        file.truncate(3 * 10**9)  # sparse, as after a crash
    began = time.process_time()
    assert not loads(tmp_path / "log.csv")
    assert time.process_time() - began < 5
