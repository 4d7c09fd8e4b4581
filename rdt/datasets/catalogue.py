"""The datasets known by name, and where each one lives."""

import os
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from rdt.cache import cache_folder

MINARI_ID = re.compile(r"(\w[\w-]*/)*\w[\w-]*-v\d+")
MINARI_METADATA = Path("data", "metadata.json")


@dataclass(frozen=True)
class Starter:
    """A file that ships with the package."""

    summary: str
    file: str
    env_id: str

    @property
    def path(self) -> Path:
        return Path(str(files("rdt_data") / "starter" / self.file))


@dataclass(frozen=True)
class Made:
    """Made afresh on each load, always the same."""

    summary: str
    maker: str  # "module:function", from the dataset's name to its Trajectories
    env_id: str


@dataclass(frozen=True)
class Hosted:
    """One of D4RL's files, downloaded on first use."""

    summary: str
    file: str  # its folder and name on D4RL's host
    env_id: str

    @property
    def path(self) -> Path:
        """The copy that D4RL's own library has fetched, if there is one; else ours."""
        name = Path(self.file).name
        theirs = Path(os.environ.get("D4RL_DATASET_DIR", "~/.d4rl/datasets")).expanduser() / name
        ours = cache_folder("datasets") / name
        return theirs if theirs.is_file() and not ours.exists() else ours


_LOCOMOTION = {"halfcheetah": "HalfCheetah-v4", "hopper": "Hopper-v4", "walker2d": "Walker2d-v4"}
_KITCHEN = {
    "complete": "mini_kitchen_microwave_kettle_light_slider",
    "partial": "kitchen_microwave_kettle_light_slider",
    "mixed": "kitchen_microwave_kettle_bottomburner_light",
}
_FOUR_ROOMS = {
    "optimal": "Shortest paths on 40 tasks",
    "suboptimal": "Those tasks, with half of the actions random",
    "mixed": "The optimal and sub-optimal episodes together",
    "random25": "Those tasks, with a quarter of the actions random",
    "random75": "Those tasks, with three quarters of the actions random",
    "random100": "Those tasks, with every action random",
    "large": "Shortest paths on 320 tasks in the same layouts",
}

BUILT_IN: dict[str, Starter | Made | Hosted] = {
    "hopper-replay": Starter(
        "Episodes from across a SAC agent's training", "hopper-replay.hdf5", "Hopper-v5"
    ),
    "hopper-medium": Starter("That agent's final policy", "hopper-medium.hdf5", "Hopper-v5"),
    **{
        f"four-rooms-{kind}": Made(
            summary, "rdt.tasks.four_rooms.datasets:built_in", "rdt/FourRooms-v0"
        )
        for kind, summary in _FOUR_ROOMS.items()
    },
    **{
        f"{task}-{level}-v2": Hosted(
            f"D4RL's {task}, {level}",
            f"gym_mujoco_v2/{task}_{level.replace('-', '_')}-v2.hdf5",
            env_id,
        )
        for level in ("medium-replay", "medium", "medium-expert", "expert")
        for task, env_id in _LOCOMOTION.items()
    },
    **{
        f"kitchen-{level}-v0": Hosted(
            f"D4RL's kitchen, {level}", f"kitchen/{file}-v0.hdf5", "FrankaKitchen-v1"
        )
        for level, file in _KITCHEN.items()
    },
    **{
        f"{task}-expert-v0": Hosted(
            f"D4RL's Adroit {task}, expert",
            f"hand_dapg/{task}-v0_expert_clipped.hdf5",
            f"AdroitHand{task.title()}-v1",
        )
        for task in ("door", "hammer", "relocate")
    },
}


def minari_root() -> Path:
    """As Minari finds it, but without importing Minari or making the folder."""
    return Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()


def local_minari_ids() -> list[str]:
    root = minari_root()
    folders = (file.parents[1] for file in root.glob(f"**/{MINARI_METADATA.as_posix()}"))
    names = (folder.relative_to(root).as_posix() for folder in folders)
    return sorted(name for name in names if MINARI_ID.fullmatch(name))


def minari_id_for(name: str) -> str:
    """`name` if Minari accepts it as an id; else the nearest thing that it does."""
    if MINARI_ID.fullmatch(name):
        return name
    return (re.sub(r"[^\w-]+", "-", name).strip("-") or "dataset") + "-v0"


def dataset_names() -> list[str]:
    """Every name that needs no path. Quick enough for shell completion."""
    return [*BUILT_IN, *local_minari_ids()]
