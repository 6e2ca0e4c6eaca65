"""Notices positions that are not in degrees, such as metres in a national grid or kilometres on a local plan."""

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import MAX_SPEED_MPS
from wayline.geodesy import Flags, Floats, Ints, distance_m
from wayline.pipeline.zone_cities import Cities, all_cities, cities_of
from wayline.reading.fields import ID_FIELDS

ADVICE = (
    "They look like metres or kilometres. Give their coordinate system as source.crs, or EPSG:4326 if they really "
    "are degrees"
)
ROWS = 100_000
FEWEST = 5
"""Fewer different positions, or steps between them, show nothing."""
LONG_STEP_M, FAST_MPS = 50_000, 100
"""Few steps on the ground are longer or faster."""
IN_ZONE_KM, IN_CITY_KM = 500, 50
TOWN_DEGREES, OPEN_SEA_DEGREES = 1, 2
_PLACES_TRIED = 200


def in_doubt(lon: Floats, lat: Floats, owner: Ints, count: int) -> Flags:
    """Of many files at once, those for which `not_degrees` could find anything. Each one's rows are together."""
    given = np.isfinite(lon + lat) & ((lon != 0) | (lat != 0))
    owner, places = owner[given], np.column_stack([lon[given], lat[given]])
    doubtful, starts = np.bincount(owner, minlength=count) >= FEWEST, keys.bounds(owner)[:-1]
    if doubtful.any():
        low, high = np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts)
        farthest = np.maximum(np.abs(low), np.abs(high))
        is_one_town = ((high - low).max(axis=1) < TOWN_DEGREES) & (farthest.max(axis=1) > OPEN_SEA_DEGREES)
        doubtful[owner[starts]] &= ~(is_one_town & (farthest <= (180, 90)).all(axis=1))
    return doubtful


def not_degrees(rows: pa.Table, position: tuple[str, str], time: str, zone: str) -> str | None:
    """What shows it, if the first of a file's rows do."""
    rows = rows.select([name for name in (*position, time, *ID_FIELDS) if name in rows.column_names])
    rows = rows.filter(rows[position[0]].is_valid())[:ROWS]
    x, y = (keys.floats(rows[name]) for name in position)
    given = np.isfinite(x + y) & ((x != 0) | (y != 0))
    x, y = x[given], y[given]
    on_globe = (np.abs(x) <= 180) & (np.abs(y) <= 90)
    if len(x) < FEWEST or (on_globe.all() and _is_one_town(x, y)):
        return None
    # A value that stands for "no fix" counts once.
    distinct = np.unique(x + 1j * y, return_index=True)[1]
    if on_globe[distinct].mean() < 0.5 and len(distinct) >= FEWEST and np.ptp(x) and np.ptp(y):
        x, y, on_globe = y, x, (np.abs(x) <= 90) & (np.abs(y) <= 180)  # They may be degrees that are swapped.
        if on_globe[distinct].mean() < 0.9:
            return "most of its positions are off the globe"
    x, y, rows = x[on_globe], y[on_globe], rows.filter(given).filter(on_globe)
    if len(x) < FEWEST or _is_one_town(*(np.quantile(axis, [0.05, 0.95]) for axis in (x, y))):
        return None
    step_m, speed_mps = _steps(rows, x, y, time)
    speed = np.median(speed_mps) if len(speed_mps) >= FEWEST else 0
    if speed > MAX_SPEED_MPS and _is_scattered(x, y):
        return f"as degrees, its positions would typically move at {speed * 3.6:,.0f} km/h"
    is_far = len(step_m) >= FEWEST and np.quantile(step_m, 0.75) > LONG_STEP_M
    is_fast = len(speed_mps) >= FEWEST and np.quantile(speed_mps, 0.9) > FAST_MPS
    if (is_far or is_fast) and _is_near_origin(x) and _is_near_origin(y) and _is_nowhere(x, y, zone):
        return "as degrees, its positions would leap about near latitude 0, longitude 0, away from the time zone's city"
    return None


def _is_one_town(lon: Floats, lat: Floats) -> bool:
    """Within a degree, and not in the open sea around latitude 0, longitude 0."""
    width, farthest = max(np.ptp(lon), np.ptp(lat)), max(np.abs(lon).max(), np.abs(lat).max())
    return bool(width < TOWN_DEGREES and farthest > OPEN_SEA_DEGREES)


def _steps(rows: pa.Table, lon: Floats, lat: Floats, time: str) -> tuple[Floats, Floats]:
    """The length and speed of each object's steps. Where objects make none, the lengths from row to row."""
    seconds = keys.integers(rows[time], 0) / keys.MICROSECONDS
    ids = next((rows[name] for name in ID_FIELDS if name in rows.column_names), pa.nulls(len(rows), pa.string()))
    owner = keys.ranks(ids)[0]
    order = np.lexsort((seconds, owner))
    a, b = order[:-1], order[1:]
    step_m = distance_m(lon[a], lat[a], lon[b], lat[b])
    own = (owner[a] == owner[b]) & (owner[a] >= 0) & (seconds[a] > 0) & (seconds[b] > seconds[a]) & (step_m > 0)
    if own.sum() < FEWEST:
        return step_m[step_m > 0], np.empty(0)
    return step_m[own], step_m[own] / (seconds[b] - seconds[a])[own]


def _is_scattered(lon: Floats, lat: Floats) -> bool:
    """Two devices under one id also seem to move fast, but then one place has many of the fixes."""
    counts = np.unique(np.round(lon) + 1j * np.round(lat), return_counts=True)[1]
    return bool(counts.max() < len(lon) / 4)


def _is_near_origin(axis: Floats) -> bool:
    """A local plan has its origin within or beside what it shows."""
    return bool(np.abs(axis).min() <= 2 * np.ptp(axis))


def _is_nowhere(lon: Floats, lat: Floats, zone: str) -> bool:
    """Whoever travels the world is often in their own time zone, or else in large cities."""
    every = max(len(lon) // _PLACES_TRIED, 1)

    def share_near(cities: Cities, km: float) -> float:
        return float(np.mean([cities.nearest_km(*own) <= km for own in zip(lon[::every], lat[::every], strict=True)]))

    return share_near(cities_of(zone), IN_ZONE_KM) < 0.2 and share_near(all_cities(), IN_CITY_KM) < 0.2
