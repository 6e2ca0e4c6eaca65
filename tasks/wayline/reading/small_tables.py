"""A small table that a setting names. It is read whole, and one faulty row refuses it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from wayline.errors import InputError
from wayline.reading.fields import Field, ReadOptions, batch_schema
from wayline.reading.source import read_file


def read_table(path: Path, fields: Sequence[Field], zone: str) -> pa.Table:
    batches = [chunk.batch for chunk in read_file(path, fields, ReadOptions(zone))]
    return pa.Table.from_batches(batches, batch_schema(fields))


def refuse_faults(setting: str, path: Path, rows: pa.Table, faults: Mapping[str, ArrayLike]) -> None:
    """Each fault comes with a flag for each row. A malformed row is always one."""
    for fault, flags in {"has a wrong number of fields": rows["malformed"], **faults}.items():
        if len(found := np.flatnonzero(flags)):
            raise InputError(f"{setting}: row {rows['source_row'][found[0]]} of {path.name} {fault}.")
