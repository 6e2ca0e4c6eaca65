"""Kernels between the views. They take and give tables in order of object and time, as `in_order` leaves them.

A `place` is the columns that hold a position: lon and lat, or tile_id.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.errors import SettingsError
from wayline.geodesy import Flags, Ints
from wayline.trajectories.cleaning.rules import TIE_BREAK, clean_points
from wayline.trajectories.cleaning.tracking import object_days
from wayline.trajectories.library.ordering import in_order
from wayline.trajectories.stays.reach import MINUTE_US
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.trips.legs import find_trips
from wayline.trajectories.trips.modes import ModeRule

type Place = tuple[str, ...]

LON_LAT: Place = ("lon", "lat")
TILE_ID: Place = ("tile_id",)


def end_of(end: str, place: Place) -> Place:
    """The columns of a move's origin or destination."""
    return (end,) if place == TILE_ID else tuple(f"{end}_{name}" for name in place)


def gap_us(max_gap_minutes: float | None) -> float:
    if max_gap_minutes is not None and not max_gap_minutes > 0:
        raise SettingsError(f"max_gap_minutes is {max_gap_minutes}. Use a number above 0, or None for no limit.")
    return np.inf if max_gap_minutes is None else max_gap_minutes * MINUTE_US


def repeats(rows: pa.Table, *names: str) -> Flags:
    """Whether each row has the previous row's values. A null repeats nothing."""
    same = np.ones(len(rows), bool)
    same[:1] = False
    for name in names if len(rows) else ():
        same[1:] &= keys.flags(pc.equal(rows[name][1:], rows[name][:-1]))
    return same


def links(rows: pa.Table, start: str, end: str, max_gap_us: float) -> Flags:
    """Whether each row follows one of the same object within the gap."""
    return repeats(rows, "object_id") & (
        keys.integers(rows[start]) - np.roll(keys.integers(rows[end]), 1) <= max_gap_us
    )


def stay_table(rows: pa.Table, start: keys.Column, end: keys.Column, place: Place, **more: object) -> pa.Table:
    times = {"object_id": rows["object_id"], "start_time": start, "end_time": end}
    return pa.table(times | {name: rows[name] for name in place} | more)


def instants_as_stays(instants: pa.Table, place: Place, max_gap_us: float) -> pa.Table:
    points, linked = np.ones(len(instants), np.int64), links(instants, "time", "time", max_gap_us)
    return stay_table(instants, instants["time"], instants["time"], place, points=points, linked=linked)


def cleaned(points: pa.Table, zone: str, max_speed_mps: float, max_accuracy_m: float | None) -> pa.Table:
    """By the pipeline's rules, which judge each local date by itself."""
    no, rows = np.zeros(len(points), bool), points.append_column("date", keys.local_dates(points["time"], zone))
    unknown = {"accuracy_m": pa.nulls(len(points), pa.float64())} | dict.fromkeys(TIE_BREAK, no)
    for name, column in (unknown | dict.fromkeys(("malformed", "stray", "of_other_date"), no)).items():
        rows = rows if name in rows.column_names else rows.append_column(name, pa.array(column))
    return points.take(np.sort(clean_points(rows, max_speed_mps, max_accuracy_m).kept)) if len(points) else points


def coverage(points: pa.Table, zone: str, rule: StayRule) -> pa.Table:
    """The pipeline's object_days, without the centres that it keeps for adding up."""
    if not len(points):  # For the schema.
        any_point = {"object_id": [""], "time": keys.instants(np.zeros(1, np.int64)), "lon": [1.0], "lat": [1.0]}
        return coverage(pa.table(any_point), zone, rule).slice(0, 0)
    day, parts = keys.local_dates(points["time"], zone), []
    for own in pc.unique(day).to_pylist():
        found = object_days(points.filter(pc.equal(day, own)), own, zone).drop_columns(["x_m", "y_m", "z_m"])
        parts.append(found.add_column(1, "date", pa.repeat(own, len(found))))
    days, trips, key = pa.concat_tables(parts), find_trips(points, rule, ModeRule()).trips, ["object_id", "date"]
    trips = trips.append_column("date", keys.local_dates(trips["start_time"], zone))
    found = days.join(trips.group_by(key).aggregate([("distance_m", "sum"), ([], "count_all")]), key)
    found = keys.with_columns(
        found, distance_m=pc.round(found["distance_m_sum"].fill_null(0), 1), trips=found["count_all"].fill_null(0)
    )
    return found.select(days.column_names).sort_by([(name, "ascending") for name in key])


def stays_in_tiles(instants: pa.Table, rule: StayRule) -> pa.Table:
    """A run of instants in one tile, or in none, is a stay if it lasts long enough. The radius plays no part."""
    max_gap_us = replace(rule, method="published").max_gap_us
    time, trace = keys.integers(instants["time"]), np.cumsum(~links(instants, "time", "time", max_gap_us))
    edges = keys.bounds(trace, keys.ranks(instants["tile_id"])[0])
    first, last = edges[:-1], edges[1:] - 1
    if rule.convention == "scikit-mobility":
        following = np.minimum(edges[1:], len(time) - 1)
        last = np.where(trace[following] == trace[first], following, last)
        lasting = time[last] - time[first] > rule.min_us
    else:
        lasting = time[last] - time[first] >= rule.min_us
    first, last = first[lasting], last[lasting]
    linked = np.diff(trace[first], prepend=-1) == 0
    start, end = keys.instants(time[first]), keys.instants(time[last])
    return stay_table(instants.take(first), start, end, TILE_ID, points=np.diff(edges)[lasting], linked=linked)


def merge_stays(stays: pa.Table) -> pa.Table:
    edges = np.flatnonzero(np.r_[~(keys.flags(stays["linked"]) & repeats(stays, "tile_id")), True])
    first, end = stays.take(edges[:-1]), stays["end_time"].take(edges[1:] - 1)
    total = np.diff(np.r_[0, keys.integers(stays["points"], 0).cumsum()][edges])
    points = pa.array(total, mask=total == 0)
    return stay_table(first, first["start_time"], end, TILE_ID, points=points, linked=first["linked"])


def _outcomes(stays: pa.Table, place: Place) -> dict[str, Flags]:
    """What became of the way to each linked stay from the one before it."""
    linked = keys.flags(stays["linked"])
    outside = same = np.zeros(len(stays), bool)
    if place == TILE_ID:
        missing = keys.flags(stays["tile_id"].is_null())
        outside, same = linked & (missing | np.roll(missing, 1)), linked & repeats(stays, "tile_id")
    return {"moves": linked & ~outside & ~same, "outside": outside, "same_tile": same}


def count_moves(stays: pa.Table, place: Place) -> pa.Table:
    outcomes = _outcomes(stays, place) | {"silence": repeats(stays, "object_id") & ~keys.flags(stays["linked"])}
    return pa.table({name: [int(flags.sum())] for name, flags in outcomes.items()})


def moves_between(stays: pa.Table, place: Place) -> pa.Table:
    to = np.flatnonzero(_outcomes(stays, place)["moves"])
    columns = {
        "object_id": stays["object_id"].take(to),
        "departure_time": stays["end_time"].take(to - 1),
        "arrival_time": stays["start_time"].take(to),
    }
    for end, rows in (("origin", to - 1), ("destination", to)):
        columns |= {ours: stays[name].take(rows) for ours, name in zip(end_of(end, place), place, strict=True)}
    return pa.table(columns)


def stays_between(moves: pa.Table, place: Place, max_gap_us: float) -> pa.Table:
    """The waits between moves, at the place of arrival. With tiles, the next move must depart from the same one."""
    waits = links(moves, "departure_time", "arrival_time", max_gap_us)
    waits &= keys.integers(moves["departure_time"]) >= np.roll(keys.integers(moves["arrival_time"]), 1)
    if place == TILE_ID and len(moves):
        waits[1:] &= keys.flags(pc.equal(moves["origin"][1:], moves["destination"][:-1]))
    after: Ints = np.flatnonzero(waits)
    arrivals = _instants(moves.take(after - 1), "arrival_time", end_of("destination", place), place)
    more = {"points": pa.nulls(len(after), pa.int64()), "linked": waits[after - 1]}
    return stay_table(arrivals, arrivals["time"], moves["departure_time"].take(after), place, **more)


def ends_as_instants(rows: pa.Table, ends: Sequence[tuple[str, Place]], place: Place) -> pa.Table:
    """`ends` names the time and the position of each end of a row."""
    both = pa.concat_tables(_instants(rows, time, columns, place) for time, columns in ends)
    return in_order(both, "time", distinct=True)


def _instants(rows: pa.Table, time: str, columns: Place, place: Place) -> pa.Table:
    return rows.select(["object_id", time, *columns]).rename_columns(["object_id", "time", *place])
