"""Small synthetic tables, with times in minutes from Monday 2024-06-03 00:00 UTC."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

from wayline import keys

START = datetime(2024, 6, 3, tzinfo=UTC)
MOVE = ("object_id", "departure_time", "arrival_time", "origin", "destination")


def at(minutes):
    return START + timedelta(minutes=minutes)


def times(*written):
    return pa.array([datetime.fromisoformat(text) if text else None for text in written], keys.INSTANT)


def table(names, *rows):
    columns = {}
    for i, name in enumerate(names):
        values = [row[i] for row in rows]
        if name.endswith("time"):
            columns[name] = pa.array([at(minutes) for minutes in values], keys.INSTANT)
        else:
            columns[name] = pa.array(values, None if rows else pa.string())
    return pa.table(columns)


def rows_of(result, *names):
    """Rows as tuples, with times in minutes."""
    found = result if isinstance(result, pa.Table) else result.to_arrow()
    return [
        tuple((value - START) / timedelta(minutes=1) if isinstance(value, datetime) else value for value in row)
        for row in zip(*(found[name].to_pylist() for name in names), strict=True)
    ]


_tile = st.sampled_from("pqrs")
_move = st.tuples(st.sampled_from("abcd"), st.integers(0, 4000), st.integers(0, 600), _tile, _tile)
generated_moves = st.lists(_move.map(lambda m: (m[0], m[1], m[1] + m[2], m[3], m[4])), max_size=30)


def wanderers(objects=12, fixes=400, seed=1):
    """Fixes in no order, of objects that wait at a dozen places near Utrecht and sometimes fall silent."""
    random = np.random.default_rng(seed)
    size = objects * fixes
    places = np.array([5.1, 52.1]) + random.uniform(-0.03, 0.03, (12, 2))
    lon, lat = (places[random.integers(0, 12, size)[np.cumsum(random.random(size) < 0.2)]].T) + random.normal(
        0, 0.0003, (2, size)
    )
    minutes = random.choice([5, 10, 30, 900], (objects, fixes), p=[0.4, 0.4, 0.19, 0.01]).cumsum(axis=1).ravel()
    time = keys.instants((int(START.timestamp()) + 60 * minutes) * keys.MICROSECONDS)
    points = pa.table({"object_id": np.repeat(np.arange(objects), fixes), "time": time, "lon": lon, "lat": lat})
    return points.take(random.permutation(size))
