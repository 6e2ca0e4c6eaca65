"""Reference layers in the lake. A date uses one by naming its version in `day_versions`."""

import hashlib
from collections.abc import Mapping
from datetime import date
from typing import Any

import pyarrow as pa

from wayline.lake.files import Lake
from wayline.runs.run import Run
from wayline.tables.conformance import require_conforming
from wayline.tables.contract import Table

FOLDER = "_layers"


def layer_path(layer: str, version: str) -> str:
    return f"{FOLDER}/{layer}/{version}.parquet"


def store_layer(lake: Lake, layer: Table, table: pa.Table) -> str:
    """Returns the version, a hash of the rows: it changes when they do, and only then."""
    version = hashlib.sha256(repr([column.to_pylist() for column in table.columns]).encode()).hexdigest()[:12]
    require_conforming(layer, table)
    lake.write(layer_path(layer.name, version), table)
    return version


def use_layers(run: Run[Any], day: date, versions: Mapping[str, str]) -> None:
    run.write("day_versions", day, [{"layer": layer, "version": version} for layer, version in versions.items()])
