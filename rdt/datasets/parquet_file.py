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
        facts = file.metadata
        groups = map(facts.row_group, range(facts.num_row_groups))
        values = sum(g.column(at).num_values for g in groups for at in range(g.num_columns))
        require_within_limits(facts.num_rows, values // max(facts.num_rows, 1))
        table = file.read(use_threads=False)
    return Sheet(table, mapping, record_in((table.schema.metadata or {}).get(KEY.encode())))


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
