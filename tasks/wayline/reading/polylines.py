"""A column that holds a whole line of points in each row, as JSON pairs or as WKT."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.reading import values
from wayline.reading.fields import Polyline
from wayline.reading.values.arrays import only

LINE = r"(?is)^\s*(?:(?:srid=\d+;)?linestring\s*z?m?\s*\((?P<wkt>[^()]*)\)|\[\s*[\[(](?P<json>.*)[\])]\s*\])\s*$"
_POINT = r'^[\s"]*(?P<first>[^\s,"]+)[\s,"]+(?P<second>[^\s,"]+)[^\[\]]*$'


def as_points(batch: pa.RecordBatch, lines: pa.Array, polyline: Polyline) -> pa.RecordBatch:
    """A row for each point of each line. `time` is that of a line's first point.

    A row whose line is empty or cannot be read stays, without a position.
    """
    parts = pc.extract_regex(lines, LINE)
    as_wkt = pc.split_pattern(only(parts.field("wkt"), parts.is_valid()).fill_null(""), ",")
    as_json = pc.split_pattern_regex(only(parts.field("json"), parts.is_valid()).fill_null(""), r"[\])]\s*,\s*[\[(]")
    points = pc.if_else(pc.not_equal(parts.field("wkt"), "").fill_null(False), as_wkt, as_json)
    row = keys.integers(pc.list_parent_indices(points))
    seconds = (np.arange(len(row)) - np.searchsorted(row, row)) * polyline.every_s
    numbers = pc.extract_regex(points.flatten(), _POINT)
    first, second = (values.parse_numbers(only(own, numbers.is_valid()), ".") for own in numbers.flatten())
    batch = batch.take(row)
    time = pc.add(batch["time"], pa.array(np.rint(seconds * keys.MICROSECONDS).astype(np.int64), pa.duration("us")))
    lon, lat = (second, first) if polyline.lat_first else (first, second)
    return _with(batch, {"time": time, "lon": lon, "lat": lat})


def _with(batch: pa.RecordBatch, columns: Mapping[str, pa.Array]) -> pa.RecordBatch:
    arrays = [columns.get(name, batch[name]) for name in batch.schema.names]
    return pa.RecordBatch.from_arrays(arrays, schema=batch.schema)
