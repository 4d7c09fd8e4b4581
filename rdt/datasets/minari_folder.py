"""Minari's layout: a folder with a group of arrays for each episode. Imports Gymnasium."""

import json
import math
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import minari
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import WrapperSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from numpy.typing import NDArray

from rdt.columns import Roles
from rdt.datasets import d4rl
from rdt.datasets.annotations import KEY, annotate, annotations_of
from rdt.datasets.arrays import (
    declare_actions,
    layout_of,
    left_out_notes,
    numeric_parts,
    read_rows,
    require_within_limits,
)
from rdt.datasets.catalogue import MINARI_METADATA, minari_id_for
from rdt.datasets.spaces import Discrete, ObservationLayout, keyed, space_from_gymnasium
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.tasks.registry import registered_spec

COLUMNS = ("observations", "actions", "rewards", "terminations")
ARRAYS = Path("data", "main_data.hdf5")
EPISODES_PER_OPENING = 100  # HDF5 caches its index until closing, and that outgrows the arrays
# Wrappers that only watch an environment, by the start of their entry points.
ONLOOKERS = (
    "minari.",
    "gymnasium.wrappers.rendering:",
    "gymnasium.wrappers.common:RecordEpisodeStatistics",
    "gymnasium.wrappers.record_",
)


def read(folder: Path, mapping: Roles, dtype: Any) -> Trajectories:
    if mapping:
        raise InputError("A Minari dataset says what its arrays are. Leave out --columns.")
    metadata = MinariStorage.read_raw_metadata(folder / "data")
    if not {"observation_space", "action_space"} <= metadata.keys():
        # Minari would learn the spaces by calling whatever function the file names.
        raise InputError("Its metadata.json declares no spaces. Save it with Minari 0.5 or later.")
    storage = MinariStorage.read(folder / "data")
    action_space = space_from_gymnasium(storage.action_space)

    # A bytearray grows in place. Joining a list of episodes would take twice the memory.
    observations, finals = bytearray(), bytearray()
    actions, rewards, terminated = [], [], []
    layout, has_infos = None, False
    for episode in _stored_episodes(
        storage, metadata["observation_space"] + metadata["action_space"]
    ):
        steps = len(episode["rewards"])
        if not steps:
            continue
        has_infos |= bool(episode.get("infos"))
        parts, left_out = numeric_parts(keyed(episode["observations"]))
        layout = layout or layout_of(parts)
        require_within_limits(metadata["total_steps"], layout.size)
        rows = read_rows(parts, dtype=dtype)
        if len(rows) not in (steps, steps + 1) or len(episode["actions"]) != steps:
            raise InputError(
                f"Episode {episode['id']} has {len(rows)} observations, "
                f"{len(episode['actions'])} actions and {steps} rewards. An episode of T steps "
                "needs T actions, T rewards, and T or T + 1 observations."
            )
        if layout_of(parts) != layout:
            raise InputError(
                f"The observations of episode {episode['id']} are {layout_of(parts)}, but "
                f"earlier ones are {layout}."
            )
        observations += rows[:steps].tobytes()
        finals += rows[steps:].tobytes()
        actions.append(np.reshape(episode["actions"], (steps, -1)))
        rewards.append(np.reshape(episode["rewards"], steps))
        terminated.append(np.any(episode["terminations"][-1]))
    if layout is None:
        raise InputError("It has no episodes.")

    final_rows = np.frombuffer(finals, dtype).reshape(-1, layout.size)
    env_id, extras = _environment(metadata)
    with np.errstate(over="ignore"):
        data = Trajectories(
            observations=np.frombuffer(observations, dtype).reshape(-1, layout.size),
            actions=np.concatenate(actions),
            rewards=np.concatenate(rewards, dtype=dtype),
            starts=np.cumsum([0, *map(len, rewards)]),
            terminated=np.array(terminated),
            action_space=action_space,
            layout=layout,
            final_observations=final_rows if len(final_rows) == len(rewards) else None,
            env_id=env_id,
            name=metadata.get("dataset_id") or folder.name,
            notes=tuple(left_out_notes(left_out)),
            extras=extras,
            unread=("infos",) if has_infos else (),
        )
        data = declare_actions(data, action_space)
    return annotate(data, metadata[KEY]) if KEY in metadata else data


def _stored_episodes(storage: MinariStorage, spaces_text: str) -> Iterator[dict[str, Any]]:
    numbers = range(storage.total_episodes)
    if storage.FORMAT != "hdf5" or "uint8" in spaces_text:  # bytes may be stored as JPEG
        yield from storage.get_episodes(numbers)
        return
    # Minari's reader also decodes every info, and takes three times as long without any.
    for first in numbers[::EPISODES_PER_OPENING]:
        with h5py.File(storage.data_path / "main_data.hdf5", "r") as file:
            for number in numbers[first : first + EPISODES_PER_OPENING]:
                group = h5py.h5o.open(file.id, b"episode_%d" % number)
                episode = {name: _load(group, name.encode()) for name in COLUMNS}
                infos = b"infos" in group and len(h5py.h5o.open(group, b"infos")) > 0
                yield episode | {"id": number, "infos": infos}  # only whether there are any


def _load(group: Any, name: bytes) -> Any:
    item = h5py.h5o.open(group, name)
    if isinstance(item, h5py.h5g.GroupID):  # a dictionary, or a tuple with keys such as _index_0
        return {key.decode().removeprefix("_index_"): _load(item, key) for key in item}
    shape = item.shape
    require_within_limits(shape[0], math.prod(shape[1:]))
    values = np.empty(shape, item.dtype)
    item.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def _environment(metadata: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The environment's id, and its set-up as extras. Its entry point is never called."""
    spec = json.loads(metadata.get("eval_env_spec") or metadata.get("env_spec") or "{}")
    settings = dict(spec.get("kwargs") or {})
    settings.pop("render_mode", None)
    references = [metadata.get("ref_min_score"), metadata.get("ref_max_score")]
    wrappers = [
        [wrapper["entry_point"], wrapper.get("kwargs") or {}]
        for wrapper in spec.get("additional_wrappers") or ()
        if not wrapper["entry_point"].startswith(ONLOOKERS)
    ]
    extras = {
        "env_settings": settings,
        "env_wrappers": wrappers,
        "episode_limit": spec.get("max_episode_steps"),
        "reference_returns": None if None in references else references,
    }
    return spec.get("id"), {key: value for key, value in extras.items() if value}


def write(data: Trajectories, folder: Path, masks: Mapping[Any, NDArray[np.bool_]]) -> None:
    space, kind = data.action_space, data.actions.dtype
    env_spec = registered_spec(data.env_id) if data.env_id else None
    if env_spec is not None:
        env_spec = replace(
            env_spec,
            kwargs=env_spec.kwargs | data.extras.get("env_settings", {}),
            max_episode_steps=data.extras.get("episode_limit", env_spec.max_episode_steps),
            additional_wrappers=tuple(
                WrapperSpec(entry_point.partition(":")[2], entry_point, settings)
                for entry_point, settings in data.extras.get("env_wrappers", ())
            ),
        )
    folder.mkdir()
    arrays = data.episodes * (len(data.layout.parts) + len(COLUMNS) + len(masks) + 1)
    size = data.observations.nbytes + data.actions.nbytes + data.rewards.nbytes
    d4rl.require_hdf5_room(folder, arrays, size * 3 // 2)  # chunks are not filled to the end
    storage = MinariStorage.new(
        folder / "data",
        _observation_space(data.layout, data.observations.dtype),
        spaces.Discrete(space.count, start=space.start)
        if isinstance(space, Discrete)
        else spaces.Box(*np.array([space.low, space.high], kind), dtype=kind),
        env_spec,
    )
    storage.update_episodes(_episodes(data, masks))
    metadata = {
        "dataset_id": minari_id_for(data.name),
        "minari_version": minari.__version__,
        KEY: annotations_of(data),
    }
    if references := data.extras.get("reference_returns"):
        metadata["ref_min_score"], metadata["ref_max_score"] = references
    storage.update_metadata(metadata)


def can_mend(folder: Path) -> bool:
    return (folder / ARRAYS).is_file() and d4rl.can_mend(folder / ARRAYS)


def mend(
    source: Path, folder: Path, mapping: Roles, given: Trajectories, repaired: Trajectories
) -> None:
    for file in filter(Path.is_file, source.rglob("*")):  # as new files: the old may be read-only
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    metadata = json.loads((folder / MINARI_METADATA).read_bytes())
    metadata["dataset_id"] = minari_id_for(repaired.name)
    (folder / MINARI_METADATA).write_text(json.dumps(metadata), encoding="utf-8")
    with h5py.File(folder / ARRAYS, "r+") as file:
        groups = (file[f"episode_{number}"] for number in range(metadata["total_episodes"]))
        for at, group in enumerate(group for group in groups if len(group["rewards"])):
            d4rl.mend_group(group, mapping, given.select([at]), repaired.select([at]))


def _observation_space(layout: ObservationLayout, dtype: Any) -> spaces.Space[Any]:
    def space_of(tree: Any) -> spaces.Space[Any]:
        if isinstance(tree, dict):
            return spaces.Dict({key: space_of(part) for key, part in tree.items()})
        return spaces.Box(-np.inf, np.inf, tree.shape[1:], dtype)

    return space_of(layout.unflatten(np.empty((1, layout.size), np.float32)))


def _episodes(
    data: Trajectories, masks: Mapping[Any, NDArray[np.bool_]]
) -> Iterator[EpisodeBuffer]:
    terminals, timeouts = data.flags()
    # Minari's readers expect T + 1 observations. Where the last is unknown, one is repeated.
    finals = data.final_observations
    if finals is None:
        finals = data.observations[data.starts[1:] - 1]
    for episode, final in enumerate(finals):
        rows = slice(*data.starts[episode : episode + 2])
        corrupted = {element: mask[rows] for element, mask in masks.items()}
        columns: dict[str, Any] = {
            "observations": data.layout.unflatten(np.vstack([data.observations[rows], final])),
            "actions": data.actions[rows],
            "rewards": data.rewards[rows],
            "terminations": terminals[rows],
            "truncations": timeouts[rows],
            "infos": {"corrupted": corrupted} if corrupted else {},
        }
        yield EpisodeBuffer(id=episode, **columns)
