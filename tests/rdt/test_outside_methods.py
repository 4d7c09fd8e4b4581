"""The example in examples/td3_bc, installed as pip would leave it."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import rdt
from rdt.datasets import save_dataset
from rdt.errors import InputError
from rdt.spec import find_method, method_names
from tests.logs import made_up_log

EXAMPLE = Path(__file__).parents[2] / "examples" / "td3_bc"


@pytest.fixture
def site(tmp_path, monkeypatch):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    ((group, entries),) = project["entry-points"].items()
    record = tmp_path / "site" / "rdt_td3_bc-0.1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (record / "entry_points.txt").write_text("\n".join(lines))
    shutil.copy(EXAMPLE / "td3_bc.py", record.parent)
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.setenv("PYTHONPATH", str(record.parent), prepend=os.pathsep)
    yield record.parent
    find_method.cache_clear()
    sys.modules.pop("td3_bc", None)


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_learns_and_its_policy_saves_and_loads(site, tmp_path):
    assert "td3-bc" in method_names()
    data = made_up_log(lengths=[20] * 10)
    small = {"width": 32, "batch_size": 32, "steps": 200, "learning_rate": 1e-2, "device": "cpu"}
    result = rdt.train(data, algo="td3-bc", alpha=0.01, **small)
    assert result.outcomes[0].action_error < 0.1 * data.actions.var()

    result.policy.save(tmp_path / "policy")
    loaded = rdt.load_policy(tmp_path / "policy")
    assert loaded.spec.alpha == 0.01
    observation = data.observations[0]
    np.testing.assert_array_equal(loaded.act(observation), result.policy.act(observation))


def test_it_trains_through_the_queue(site, tmp_path):
    save_dataset(made_up_log(), tmp_path / "log.hdf5")
    options = ["--algo", "td3-bc", "--steps", "4", "--set", "alpha=1", "--set", "width=8", "--json"]
    run = json.loads(python("-m", "workbench", "train", tmp_path / "log.hdf5", *options))
    assert (run["algo"], run["status"], run["step"]) == ("td3-bc", "finished", 4)


def test_the_method_in_the_docs_trains(site):
    page = (EXAMPLE.parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
    (site / "td3_bc.py").write_text(page.split("```python\n")[1].split("```")[0])
    result = rdt.train(made_up_log(), algo="td3-bc", threshold=0.5, steps=3, device="cpu")
    assert (result.finished, type(result.policy.spec).__name__) == (True, "HuberSpec")


def test_its_settings_are_known_without_torch(site):
    code = (
        "import sys, rdt.spec; print(rdt.spec.find_method('td3-bc').spec, 'torch' in sys.modules)"
    )
    assert python("-c", code).strip() == "<class 'td3_bc.TD3BCSpec'> False"


@pytest.mark.parametrize(
    ("source", "complaint"),
    [("import not_there", "failed to load from td3_bc:METHOD"), ("METHOD = 3", "must name an")],
)
def test_a_broken_one_is_named_and_harms_no_other(site, source, complaint):
    (site / "td3_bc.py").write_text(source)
    with pytest.raises(InputError, match=complaint):
        rdt.train(made_up_log(), algo="td3-bc")
    with pytest.raises(InputError, match="cql takes continuous actions only"):
        rdt.train(made_up_log(discrete=True), algo="cql")
