import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
# Test processes share the cores, and torch's threads spin while they wait for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a workbench folder, a cache and a Minari root of its own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("WORKBENCH_HOME", str(folder))
    monkeypatch.setenv("RDT_CACHE", str(folder / "cache"))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder / "minari"))
    monkeypatch.setenv("RDT_OFFLINE", "1")
    monkeypatch.setenv("RAY_ENABLE_AUTO_CONNECT", "0")  # a stray call must not start a default Ray
    return folder


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the D4RL samples in ../shared/data, which the project does not ship")
    return SHARED_DATA
