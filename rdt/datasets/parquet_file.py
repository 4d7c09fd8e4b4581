"""Parquet. A column may hold a list of values in each row."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rdt.columns import Roles
from rdt.datasets.annotations import KEY, annotations_of
from rdt.datasets.arrays import require_within_limits
from rdt.datasets.tables import Sheet, record_in, table_of
from rdt.datasets.trajectories import Trajectories


def open_sheet(path: Path, mapping: Roles) -> Sheet:
    with pq.ParquetFile(path) as file:
        # The metadata counts each column's values, but if it is damaged, asking aborts the process.
        first = next(file.iter_batches(batch_size=1, use_threads=False), None)
        require_within_limits(file.metadata.num_rows, _count(first.to_pylist()) if first else 1)
        table = file.read(use_threads=False)
    return Sheet(table, mapping, record_in((table.schema.metadata or {}).get(KEY.encode())))


def _count(value: Any) -> int:
    """The single values in nested lists and records."""
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_count, value)) if isinstance(value, list) else 1


def save_table(table: pa.Table, record: dict[str, Any] | None, path: Path) -> None:
    if record:
        ours = {KEY.encode(): json.dumps(record)}
        table = table.replace_schema_metadata((table.schema.metadata or {}) | ours)
    pq.write_table(table, path)


def read(path: Path, mapping: Roles, dtype: Any) -> Trajectories:
    return open_sheet(path, mapping).trajectories(dtype)


def write(data: Trajectories, path: Path, masks: Mapping[Any, NDArray[np.bool_]]) -> None:
    save_table(table_of(data, masks), annotations_of(data), path)


def mend(
    source: Path, path: Path, mapping: Roles, given: Trajectories, repaired: Trajectories
) -> None:
    sheet = open_sheet(source, mapping)
    save_table(sheet.mended(given, repaired, parsed=False), None, path)
