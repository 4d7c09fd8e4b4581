"""Carrying the folder that a training loop saves in between two machines."""

from pathlib import Path

from rdt.files import replacing
from workbench.runner.cluster.messages import Files


def pack(folder: Path) -> Files:
    """What a loop needs of `folder` in order to go on."""
    return {path.name: path.read_bytes() for path in folder.glob("*.safetensors")}


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as draft:
            draft.write_bytes(content)


class Mirror:
    """A node's copy of a folder, which knows what has been saved there since it last looked."""

    def __init__(self, folder: Path, files: Files) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        unpack(files, folder)
        self.seen = self._versions()

    def changes(self) -> Files:
        """Ask between saves, as a loop's listener does. The checkpoint comes last, as it was
        written: a run that has it must have the rest."""
        before, self.seen = self.seen, self._versions()
        if self.seen == before:
            return {}
        from rdt.checkpoint import CHECKPOINT_FILE  # only now, since it imports torch

        names = sorted(self.seen, key=lambda name: name == CHECKPOINT_FILE)
        return {name: (self.folder / name).read_bytes() for name in names}

    def _versions(self) -> dict[str, tuple[int, int]]:
        stats = {path: path.stat() for path in self.folder.rglob("*") if path.is_file()}
        return {
            str(path.relative_to(self.folder)): (stat.st_ino, stat.st_mtime_ns)
            for path, stat in stats.items()
        }
