"""Logged episodes, and the sources and formats that they come from. No torch, no simulator."""

from rdt.datasets.catalogue import dataset_names
from rdt.datasets.formats import destination, save_dataset
from rdt.datasets.loading import (
    download_dataset,
    is_local,
    load_dataset,
    locate,
    source_path,
    source_version,
)
from rdt.datasets.repaired import save_repaired, unused_target
from rdt.datasets.spaces import (
    ActionSpace,
    Continuous,
    Discrete,
    ObservationLayout,
    space_from_json,
    space_to_json,
)
from rdt.datasets.summary import Description, Listing, describe, list_datasets
from rdt.datasets.trajectories import Trajectories

__all__ = [
    "ActionSpace",
    "Continuous",
    "Description",
    "Discrete",
    "Listing",
    "ObservationLayout",
    "Trajectories",
    "dataset_names",
    "describe",
    "destination",
    "download_dataset",
    "is_local",
    "list_datasets",
    "load_dataset",
    "locate",
    "save_dataset",
    "save_repaired",
    "source_path",
    "source_version",
    "space_from_json",
    "space_to_json",
    "unused_target",
]
