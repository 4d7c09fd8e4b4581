"""Minari's layout: a folder with a group of arrays for each episode. Imports Gymnasium."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from numpy.typing import NDArray

from rdt.datasets.annotations import KEY, annotate, annotations_of
from rdt.datasets.arrays import (
    assemble,
    layout_of,
    left_out_notes,
    numeric_parts,
    read_rows,
    require_within_limits,
)
from rdt.datasets.catalogue import minari_id_for
from rdt.datasets.spaces import Discrete, ObservationLayout, space_from_gymnasium
from rdt.datasets.trajectories import Trajectories
from rdt.errors import InputError
from rdt.tasks.registry import registered_spec

WRAPPERS_NOTE = "It was recorded through wrappers that evaluation does not apply: {}."


def read(folder: Path) -> Trajectories:
    metadata = MinariStorage.read_raw_metadata(folder / "data")
    if not {"observation_space", "action_space"} <= metadata.keys():
        # Minari would learn the spaces by calling whatever function the file names.
        raise InputError("Its metadata.json declares no spaces. Save it with Minari 0.5 or later.")
    storage = MinariStorage.read(folder / "data")
    action_space = space_from_gymnasium(storage.action_space)

    observations, finals, actions, rewards, terminated = [], [], [], [], []
    layout, left_out = None, []
    for episode in storage.get_episodes(range(storage.total_episodes)):
        steps = len(episode["rewards"])
        if not steps:
            continue
        parts, left_out = numeric_parts(episode["observations"])
        layout = layout or layout_of(parts)
        require_within_limits(metadata["total_steps"], layout.size)
        rows = read_rows(parts)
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
        observations.append(rows[:steps])
        finals.append(rows[steps:])
        actions.append(np.reshape(episode["actions"], (steps, -1)))
        rewards.append(np.reshape(episode["rewards"], (steps, -1)))
        terminated.append(np.any(episode["terminations"][-1]))
    if layout is None:
        raise InputError("It has no episodes.")

    last = np.cumsum([len(part) for part in rewards]) - 1
    terminals, timeouts = np.zeros((2, last[-1] + 1), np.bool_)
    terminals[last], timeouts[last] = terminated, True
    rows, final_rows = np.concatenate(observations), np.concatenate(finals)
    del observations, finals
    env_id, extras, notes = _environment(metadata)
    data = assemble(
        rows,
        np.concatenate(actions),
        np.concatenate(rewards),
        terminals,
        timeouts,
        action_space=action_space,
    )
    data = replace(
        data,
        layout=layout,
        final_observations=final_rows if len(final_rows) == len(last) else None,
        env_id=env_id,
        name=metadata.get("dataset_id") or folder.name,
        notes=(*left_out_notes(left_out), *notes),
        extras=extras,
    )
    return annotate(data, metadata[KEY]) if KEY in metadata else data


def _environment(metadata: Mapping[str, Any]) -> tuple[str | None, dict[str, Any], list[str]]:
    """The environment's id, its settings as extras, and notes. No code that it names is run."""
    spec = json.loads(metadata.get("eval_env_spec") or metadata.get("env_spec") or "{}")
    settings = dict(spec.get("kwargs") or {})
    settings.pop("render_mode", None)
    references = [metadata.get("ref_min_score"), metadata.get("ref_max_score")]
    extras = {
        "env_settings": settings,
        "episode_limit": spec.get("max_episode_steps"),
        "reference_returns": None if None in references else references,
    }
    wrappers = [wrapper["name"] for wrapper in spec.get("additional_wrappers") or ()]
    notes = [WRAPPERS_NOTE.format(", ".join(wrappers))] if wrappers else []
    return spec.get("id"), {key: value for key, value in extras.items() if value}, notes


def write(data: Trajectories, folder: Path, masks: Mapping[Any, NDArray[np.bool_]]) -> None:
    space = data.action_space
    env_spec = registered_spec(data.env_id) if data.env_id else None
    if env_spec is not None:
        env_spec = replace(
            env_spec,
            kwargs=env_spec.kwargs | data.extras.get("env_settings", {}),
            max_episode_steps=data.extras.get("episode_limit", env_spec.max_episode_steps),
        )
    folder.mkdir()
    storage = MinariStorage.new(
        folder / "data",
        _observation_space(data.layout),
        spaces.Discrete(space.count, start=space.start)
        if isinstance(space, Discrete)
        else spaces.Box(np.float32(space.low), np.float32(space.high)),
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


def _observation_space(layout: ObservationLayout) -> spaces.Space[Any]:
    def space_of(tree: Any) -> spaces.Space[Any]:
        if isinstance(tree, dict):
            return spaces.Dict({key: space_of(part) for key, part in tree.items()})
        return spaces.Box(-np.inf, np.inf, tree.shape[1:])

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
