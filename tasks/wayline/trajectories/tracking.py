"""How well each object was tracked on one date, and how far it went."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats, distance_m, to_space

HOUR_S, DAY_S = 3600, 86_400
NIGHT_ENDS_S, NIGHT_STARTS_S = 6 * HOUR_S, 22 * HOUR_S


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


def night_s(start: keys.Column, end: keys.Column, zone: str) -> Floats:
    """Seconds of each stay between 22:00 and 06:00, by the local clock."""

    def nights_until(instant: keys.Column) -> Floats:
        local = keys.integers(pc.local_timestamp(instant.cast(pa.timestamp("us", zone)))) / keys.MICROSECONDS
        days, clock = np.divmod(local, DAY_S)
        whole = DAY_S - NIGHT_STARTS_S + NIGHT_ENDS_S
        return days * whole + np.minimum(clock, NIGHT_ENDS_S) + np.maximum(clock - NIGHT_STARTS_S, 0)

    return np.maximum(nights_until(end) - nights_until(start), 0).round(3)
