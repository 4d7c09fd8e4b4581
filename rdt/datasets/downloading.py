"""Fetching D4RL's files and Minari's datasets: once, atomically, with progress."""

import json
import os
from pathlib import Path

import pooch
import requests
from filelock import FileLock

from rdt.datasets.catalogue import MINARI_METADATA, Hosted, minari_root
from rdt.datasets.formats import read, staged
from rdt.errors import InputError
from rdt.events import Listener, Stage

D4RL_HOST = "https://rail.eecs.berkeley.edu/datasets/offline_rl"
PATIENCE = 30  # seconds without a byte
CHUNK = 1 << 18


def fetch_d4rl(name: str, source: Hosted, listener: Listener) -> None:
    path = source.path
    if mirror := os.environ.get("RDT_D4RL_MIRROR"):
        urls = [f"{mirror.rstrip('/')}/{source.file}"]
    else:  # D4RL's host is often down, and Hugging Face has a copy of the MuJoCo files
        urls = [f"{D4RL_HOST}/{source.file}", _hub_url("imone/D4RL", path.name)]
    failures = []
    for url in urls:
        try:
            with _lock(path):
                if not path.exists():
                    with staged(path) as draft:
                        _fetch(url, draft, name, listener)
                        _require_readable(draft)
            return
        except OSError as error:
            failures.append(_reason(error))
    raise InputError(
        f"{name} could not be downloaded ({failures[0]}). Fetch {urls[0]} some other way, and "
        f"save it as {path}."
    )


def fetch_minari(name: str, listener: Listener) -> None:
    """Minari's own download is neither atomic nor quiet, so this reads the same repositories."""
    path = minari_root() / name
    kind, _, owner = os.environ.get("MINARI_REMOTE", "hf://farama-minari").partition("://")
    repository, _, within = name.partition("/")
    url = _hub_url(f"{owner}/{repository}", f"{within}/data")
    try:
        if kind != "hf":
            raise OSError("MINARI_REMOTE is not on Hugging Face")
        with _lock(path):
            if path.exists():
                return
            with staged(path) as draft:
                metadata = draft / MINARI_METADATA
                metadata.parent.mkdir(parents=True)
                _fetch(f"{url}/{metadata.name}", metadata, name, listener)
                if json.loads(metadata.read_bytes()).get("data_format") != "hdf5":
                    raise OSError("it is not stored as HDF5")
                _fetch(f"{url}/main_data.hdf5", draft / "data/main_data.hdf5", name, listener)
                _require_readable(draft)
    except (OSError, json.JSONDecodeError) as error:
        raise InputError(
            f"{name} is not a file, nor in {minari_root()}, and could not be downloaded "
            f"({_reason(error)}). Run `minari download {name}` on a connected machine, and copy "
            f"its folder to {path}."
        ) from None


class _Progress:
    """The part of tqdm's interface that pooch drives."""

    def __init__(self, name: str, listener: Listener) -> None:
        self.name, self.listener = name, listener
        self.done = self.total = 0

    def update(self, size: int) -> None:
        self.done = min(self.done + size, self.total) if self.total else self.done + size
        self.listener(Stage(f"downloading {self.name}", self.done, self.total or None))

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass


def _fetch(url: str, path: Path, name: str, listener: Listener) -> None:
    if os.environ.get("RDT_OFFLINE", "0") not in ("", "0"):
        raise OSError("RDT_OFFLINE is set")
    progress = _Progress(name, listener)
    pooch.HTTPDownloader(progress, CHUNK, timeout=PATIENCE)(url, str(path), None)


def _require_readable(draft: Path) -> None:
    """Neither host publishes checksums, and a proxy may answer with a page of its own."""
    try:
        read(draft)
    except InputError as error:
        reason = str(error).replace(str(draft), "what arrived")
        raise OSError(reason.rstrip(".")) from None


def _hub_url(repository: str, file: str) -> str:
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    return f"{endpoint}/datasets/{repository}/resolve/main/{file}"


def _lock(path: Path) -> FileLock:
    """Concurrent runs wait for the first one's download."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))


def _reason(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return "the connection failed"
    return str(error)
