"""Datasets at a glance, as plain data for tables, forms and JSON."""

import json
from dataclasses import dataclass

import numpy as np

from rdt.datasets.catalogue import (
    BUILT_IN,
    MINARI_METADATA,
    Hosted,
    Made,
    local_minari_ids,
    minari_root,
)
from rdt.datasets.loading import is_local
from rdt.datasets.trajectories import FIELDS, Trajectories, unusable


@dataclass(frozen=True)
class Listing:
    name: str
    source: str  # "starter", "made on demand", "D4RL" or "Minari"
    local: bool  # whether it loads without a download
    env_id: str | None
    summary: str


@dataclass(frozen=True)
class Description:
    """Returns are of the episodes whose rewards are all usable, and None if there are none."""

    name: str
    env_id: str | None
    episodes: int
    steps: int
    terminated: int  # episodes that the task ended; the others were cut off
    length_min: int
    length_mean: float
    length_max: int
    return_min: float | None
    return_mean: float | None
    return_max: float | None
    return_std: float | None
    observations: str
    observation_size: int
    actions: str
    discrete: bool
    actions_outside_bounds: int  # steps
    unusable_values: int  # NaN, infinite or absurdly large
    notes: tuple[str, ...]


def list_datasets() -> list[Listing]:
    """The built-in names, then the datasets in Minari's root. Reads no arrays."""
    sources = {Hosted: "D4RL", Made: "made on demand"}
    built_in = [
        Listing(name, sources.get(type(one), "starter"), is_local(name), one.env_id, one.summary)
        for name, one in BUILT_IN.items()
    ]
    return built_in + [_minari_listing(name) for name in local_minari_ids()]


def _minari_listing(name: str) -> Listing:
    try:
        metadata = json.loads((minari_root() / name / MINARI_METADATA).read_bytes())
        env_id = json.loads(metadata.get("env_spec") or "{}").get("id")
        summary = f"{metadata['total_steps']:,} steps in {metadata['total_episodes']:,} episodes"
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        env_id, summary = None, "Its metadata is damaged"
    return Listing(name, "Minari", True, env_id, summary)


def describe(data: Trajectories) -> Description:
    with np.errstate(invalid="ignore"):
        returns = data.returns[~np.logical_or.reduceat(unusable(data.rewards), data.starts[:-1])]
    least, mean, most, spread = (
        float(statistic(returns)) if len(returns) else None
        for statistic in (np.min, np.mean, np.max, np.std)
    )
    return Description(
        name=data.name,
        env_id=data.env_id,
        episodes=data.episodes,
        steps=data.steps,
        terminated=int(data.terminated.sum()),
        length_min=int(data.lengths.min()),
        length_mean=data.steps / data.episodes,
        length_max=int(data.lengths.max()),
        return_min=least,
        return_mean=mean,
        return_max=most,
        return_std=spread,
        observations=str(data.layout),
        observation_size=data.layout.size,
        actions=str(data.action_space),
        discrete=data.discrete,
        actions_outside_bounds=int(data.outside_bounds().sum()),
        unusable_values=sum(int(unusable(getattr(data, name)).sum()) for name in FIELDS.values()),
        notes=data.notes,
    )
