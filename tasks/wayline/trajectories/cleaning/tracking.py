"""How well each object was tracked on one date, and how widely it ranged."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import to_space
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import accuracies_m
from wayline.trajectories.stays.stray_fixes import are_sound
from wayline.trajectories.stays.trace import Trace

HOUR_S = 3600
RULE = StayRule()
"""By which stray fixes are left out of the centre and the radius of gyration."""


def midnight_us(day: date, zone: str) -> int:
    """When a local date begins."""
    return int(datetime.combine(day, time(), ZoneInfo(zone)).timestamp()) * keys.MICROSECONDS


def object_days(points: pa.Table, day: date, zone: str) -> pa.Table:
    """`points` are the date's, in order of object and time. Trips and distance are filled in once they are known."""
    edges, instant = keys.bounds(keys.ranks(points["object_id"])[0]), keys.integers(points["time"])
    first, last, count = edges[:-1], edges[1:] - 1, np.diff(edges)
    begin, end = (midnight_us(day + timedelta(days), zone) for days in (0, 1))

    gap, hour = np.diff(instant, prepend=0), (instant - begin) // (HOUR_S * keys.MICROSECONDS)
    new_hour = hour != np.roll(hour, 1)
    gap[first], new_hour[first] = instant[first] - begin, True
    space = to_space(keys.floats(points["lon"]), keys.floats(points["lat"]))
    is_sound = are_sound(
        Trace(instant.astype(float), space, accuracies_m(points), float(RULE.radius_m), RULE.min_us), edges
    )
    sound = np.add.reduceat(is_sound, first, dtype=int)
    centre = np.add.reduceat(space * is_sound[:, None], first) / sound[:, None]
    spread = np.add.reduceat(((space - np.repeat(centre, count, axis=0)) ** 2).sum(axis=1) * is_sound, first)
    return pa.table(
        {
            "object_id": points["object_id"].take(first),
            "points": count,
            "first_time": keys.instants(instant[first]),
            "last_time": keys.instants(instant[last]),
            "coverage": np.add.reduceat(new_hour, first, dtype=int)
            / np.ceil((end - begin) / keys.MICROSECONDS / HOUR_S),
            "longest_gap_s": np.maximum(np.maximum.reduceat(gap, first), end - instant[last]) / keys.MICROSECONDS,
            "distance_m": pa.nulls(len(first), pa.float64()),
            "radius_of_gyration_m": np.sqrt(spread / sound).round(2),
            **dict(zip(("x_m", "y_m", "z_m"), centre.round(3).T, strict=True)),
            "trips": pa.nulls(len(first), pa.int64()),
        }
    )
