"""How well each object was tracked on one date, and how far it went."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import distance_m, to_space

HOUR_S = 3600


def midnight_us(day: date, zone: str) -> int:
    """When a local date begins."""
    return int(datetime.combine(day, time(), ZoneInfo(zone)).timestamp()) * keys.MICROSECONDS


def object_days(points: pa.Table, day: date, zone: str) -> pa.Table:
    """`points` are the date's, in order of object and time."""
    edges, instant = keys.bounds(keys.ranks(points["object_id"])[0]), keys.integers(points["time"])
    first, last, count = edges[:-1], edges[1:] - 1, np.diff(edges)
    begin, end = (midnight_us(day + timedelta(days), zone) for days in (0, 1))
    lon, lat = keys.floats(points["lon"]), keys.floats(points["lat"])

    gap, hour = np.diff(instant, prepend=0), (instant - begin) // (HOUR_S * keys.MICROSECONDS)
    new_hour, step_m = hour != np.roll(hour, 1), distance_m(np.roll(lon, 1), np.roll(lat, 1), lon, lat)
    gap[first], new_hour[first], step_m[first] = instant[first] - begin, True, 0
    space = to_space(lon, lat)
    centre = np.add.reduceat(space, first) / count[:, None]
    spread = np.add.reduceat(((space - np.repeat(centre, count, axis=0)) ** 2).sum(axis=1), first)
    return pa.table(
        {
            "object_id": points["object_id"].take(first),
            "points": count,
            "first_time": keys.instants(instant[first]),
            "last_time": keys.instants(instant[last]),
            "coverage": np.add.reduceat(new_hour, first, dtype=int)
            / np.ceil((end - begin) / keys.MICROSECONDS / HOUR_S),
            "longest_gap_s": np.maximum(np.maximum.reduceat(gap, first), end - instant[last]) / keys.MICROSECONDS,
            "distance_m": np.add.reduceat(step_m, first).round(2),
            "radius_of_gyration_m": np.sqrt(spread / count).round(2),
            **dict(zip(("x_m", "y_m", "z_m"), centre.round(3).T, strict=True)),
        }
    )
