import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rdt.datasets import is_local, load_dataset, save_dataset, source_path
from rdt.errors import InputError
from tests.rdt.datasets.logs import columns, log, write_hdf5

NAME = "walker2d-medium-replay-v2"
FILE = "/gym_mujoco_v2/walker2d_medium_replay-v2.hdf5"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: self.server.hang_up_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Stands in for every host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.hang_up_after = {}, [], None
        server.content = write_hdf5(tmp_path / "log", columns([9000], 17, 6)).read_bytes()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("rdt.datasets.downloading.D4RL_HOST", url)
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("D4RL_DATASET_DIR", str(tmp_path / "d4rl"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for variable in ("RDT_OFFLINE", "RDT_D4RL_MIRROR", "MINARI_REMOTE"):
            monkeypatch.delenv(variable, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_named_dataset_is_downloaded_once_with_progress(server):
    server.files[FILE], events = server.content, []
    assert not is_local(NAME)
    with ThreadPoolExecutor(3) as pool:
        loaded = list(pool.map(load_dataset, [NAME] * 3, [events.append] * 3))
    assert {(data.name, data.env_id, data.steps) for data in loaded} == {
        (NAME, "Walker2d-v4", 9000)
    }
    assert server.requests == [FILE]
    assert source_path(NAME).read_bytes() == server.content
    done = [event.done for event in events]
    assert done == sorted(done)
    assert done[0] < done[-1] == events[-1].total == len(server.content)


def test_the_copy_on_the_hub_is_tried_next(server):
    server.files["/datasets/imone/D4RL/resolve/main/walker2d_medium_replay-v2.hdf5"] = (
        server.content
    )
    assert load_dataset(NAME).steps == 9000


def test_a_mirror_replaces_both_hosts(server, monkeypatch):
    monkeypatch.setenv("RDT_D4RL_MIRROR", f"http://127.0.0.1:{server.server_port}/mirror/")
    with pytest.raises(InputError, match="404"):
        load_dataset(NAME)
    assert server.requests == [f"/mirror{FILE}"]


@pytest.mark.parametrize("fault", ["hang-up", "login page", "offline"])
def test_a_failed_download_leaves_nothing_and_says_which_file_to_put_where(
    server, monkeypatch, fault
):
    server.files[FILE] = b"<html>Log in</html>" if fault == "login page" else server.content
    server.hang_up_after = 300_000
    if fault == "offline":
        monkeypatch.setenv("RDT_OFFLINE", "1")
    with pytest.raises(InputError) as error:
        load_dataset(NAME)
    path = source_path(NAME)
    assert f"{FILE} some other way, and save it as {path}" in str(error.value)
    assert [file for file in path.parent.iterdir() if file.suffix != ".lock"] == []
    assert bool(server.requests) == (fault != "offline")

    path.write_bytes(server.content)
    assert load_dataset(NAME).steps == 9000


def test_a_file_that_d4rl_fetched_is_used(server, tmp_path):
    (tmp_path / "d4rl").mkdir()
    shutil.copy(tmp_path / "log", tmp_path / "d4rl" / "walker2d_medium_replay-v2.hdf5")
    assert load_dataset(NAME).steps == 9000
    assert server.requests == []


def test_a_minari_id_is_downloaded_into_minaris_root(server, tmp_path, home):
    name, folder = "D4RL/door/human-v2", save_dataset(log(), tmp_path / "hosted")
    url = "/datasets/farama-minari/D4RL/resolve/main/door/human-v2/data"
    server.files[f"{url}/metadata.json"] = (folder / "data/metadata.json").read_bytes()
    with pytest.raises(InputError, match=f"404.*`minari download {name}`"):
        load_dataset(name)
    assert not is_local(name)

    server.files[f"{url}/main_data.hdf5"] = (folder / "data/main_data.hdf5").read_bytes()
    events = []
    assert load_dataset(name, events.append).content_hash() == log().content_hash()
    assert events[-1].done == len(server.files[f"{url}/main_data.hdf5"])
    assert (home / "minari" / name / "data/main_data.hdf5").is_file()
