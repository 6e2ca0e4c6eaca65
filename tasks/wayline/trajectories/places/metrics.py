"""Measures of movement: duration, distance, speed, bearing and radius of gyration."""

from typing import Literal

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.errors import SettingsError
from wayline.geodesy import EARTH_RADIUS_M, Floats, distance_m, to_degrees, to_space
from wayline.trajectories.stays.scan import SKMOB_EARTH_RADIUS_M

type Convention = Literal["wayline", "scikit-mobility"]


def with_duration(rows: pa.Table, start: str, end: str) -> pa.Table:
    return rows.append_column(
        "duration_s", pa.array((keys.integers(rows[end]) - keys.integers(rows[start])) / keys.MICROSECONDS)
    )


def move_metrics(moves: pa.Table) -> pa.Table:
    """Add duration_s, distance_m, speed_mps (null without duration) and bearing_deg (null without distance)."""
    moves = with_duration(moves, "departure_time", "arrival_time")
    ends = [keys.floats(moves[f"{end}_{axis}"]) for end in ("origin", "destination") for axis in ("lon", "lat")]
    duration, distance = keys.floats(moves["duration_s"]), distance_m(*ends)
    return keys.with_columns(
        moves,
        distance_m=pa.array(distance),
        speed_mps=pa.array(distance / np.where(duration > 0, duration, 1), mask=duration <= 0),
        bearing_deg=pa.array(bearing_deg(*ends), mask=distance == 0),
    )


def bearing_deg(lon1: Floats, lat1: Floats, lon2: Floats, lat2: Floats) -> Floats:
    """The direction in which the great circle sets out, clockwise from north, from 0 up to 360."""
    east, start, end = np.radians(lon2 - lon1), np.radians(lat1), np.radians(lat2)
    north = np.cos(start) * np.sin(end) - np.sin(start) * np.cos(end) * np.cos(east)
    return (np.degrees(np.arctan2(np.sin(east) * np.cos(end), north)) + 360) % 360


def radius_of_gyration(points: pa.Table, convention: Convention) -> pa.Table:
    """object_id, points and radius_of_gyration_m: the points' root mean square distance from their centre.

    The centre is the mean on the sphere. scikit-mobility averages degrees instead, which fails at the antimeridian.
    """
    if convention not in ("wayline", "scikit-mobility"):
        raise SettingsError(f"convention is {convention!r}. Use 'wayline' or 'scikit-mobility'.")
    owner, objects = keys.ranks(points["object_id"])
    lon, lat = keys.floats(points["lon"]), keys.floats(points["lat"])
    count = np.bincount(owner, minlength=len(objects))

    def mean(values: Floats) -> Floats:
        return np.bincount(owner, values, len(objects)) / count

    if convention == "scikit-mobility":
        east, north, scale = mean(lon), mean(lat), SKMOB_EARTH_RADIUS_M / EARTH_RADIUS_M
    else:
        (east, north), scale = to_degrees(np.stack([mean(axis) for axis in to_space(lon, lat).T], axis=1)), 1
    radius = scale * np.sqrt(mean(distance_m(lon, lat, east[owner], north[owner]) ** 2))
    return pa.table({"object_id": objects, "points": count, "radius_of_gyration_m": radius})
