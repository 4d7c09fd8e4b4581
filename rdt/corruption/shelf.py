"""Where attackers and attacks are kept, and who is making each. Nothing here needs torch."""

import shutil
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from rdt.files import replacing

CACHE_KIND = "attacks"


class Shelf(Protocol):
    def fetch(self, name: str) -> bytes | None:
        """What is kept under `name`, if anything is."""

    def claim(self, name: str) -> Path | None:
        """A folder to make it in, as the last maker left it. None while another is making it."""

    def keep(self, name: str, content: bytes) -> None:
        """Store what was claimed, and clear its folder away."""

    def release(self, name: str) -> None:
        """Give up any claim."""


# Stands in for this machine's cache, as when a run trains far from where it was queued.
lent_shelf: ContextVar[Shelf | None] = ContextVar("lent_shelf", default=None)


class FolderShelf:
    """One maker's view of a folder that any number of processes share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.claims: dict[str, FileLock] = {}

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def fetch(self, name: str) -> bytes | None:
        with suppress(OSError):
            return self.path(name).read_bytes()
        return None

    def claim(self, name: str) -> Path | None:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / f"{name}.lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            return None
        self.claims[name] = lock
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def keep(self, name: str, content: bytes) -> None:
        with replacing(self.path(name)) as draft:
            draft.write_bytes(content)
        shutil.rmtree(self.folder / name)

    def release(self, name: str) -> None:
        if lock := self.claims.pop(name, None):
            with suppress(OSError):  # unless there is work in it for the next maker
                (self.folder / name).rmdir()
            lock.release()
