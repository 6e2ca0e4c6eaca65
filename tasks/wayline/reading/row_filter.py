"""`source.where`: the rows that the user wants, by the values in some columns."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from wayline.reading import values
from wayline.reading.values.arrays import only

FILTERED = "filtered"
"""The column that marks the other rows. Batches have it only where there is a filter."""


def has_one_of(column: pa.Array, wanted: Sequence[str | bool | None]) -> pa.Array:
    """Values are compared as ids are. A flag matches any spelling of it, and None a blank."""
    text = values.parse_ids(pa.array([own for own in wanted if not isinstance(own, bool)], pa.string()))
    found = pc.is_in(values.parse_ids(column), text)
    if flags := [own for own in wanted if isinstance(own, bool)]:
        found = pc.or_(found, pc.is_in(values.parse_flags(column), pa.array(flags)))
    return found


def blanked(batch: pa.RecordBatch, filtered: pa.Array) -> pa.RecordBatch:
    """Of a filtered row only its number and its times are left, which say on which date to count it."""
    wanted = pc.invert(filtered)
    arrays = [
        own if name in {"source_row", "malformed"} or pa.types.is_timestamp(own.type) else only(own, wanted)
        for name, own in zip(batch.schema.names, batch.columns, strict=True)
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=batch.schema).append_column(FILTERED, filtered)
