"""The cleaning rules that hold for any moving object: missing values, impossible places, duplicates and jumps."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, chord_m, to_space
from wayline.machine.compiled import compiled

KEPT = -1
# Two fixes this close never make a jump, however little time lies between them.
JUMP_SLACK_M = 200.0
# Accepting a sudden move as real costs as much as rejecting this many fixes. So up to 3 stray fixes are rejected at
# the start or end of a trace, and up to 6 in the middle; an object that stays at the new place has really moved.
RELOCATION_COST = 3.25
LOOK_BACK = 8
# Nothing can be said about speed across a longer silence, so the fixes on its two sides are judged apart.
SILENCE_S = 1800


MAX_ACCELERATION, MAX_SPEED_MPS = 4.0, 350.0


class Reason(enum.IntEnum):
    """A row that breaks several rules is rejected for the first that is tried."""

    MALFORMED_ROW = 0
    MISSING_TIME = 1
    OUTSIDE_PERIOD = 2
    MISSING_VEHICLE = 3
    MISSING_OBJECT = 4
    MISSING_POSITION = 5
    IMPOSSIBLE_POSITION = 6
    LOW_ACCURACY = 7
    DUPLICATE = 8
    JUMP = 9
    INCOMPLETE_TRIP = 10
    ENDS_BEFORE_START = 11
    OVERLAP = 12
    UNKNOWN_ZONE = 13
    OFF_NETWORK = 14
    NO_ROUTE = 15
    FILTERED = 16
    OTHER_DEVICE = 17
    SUPERSEDED = 18


REASON_NAMES = tuple(reason.name.lower() for reason in Reason)
HARMLESS = tuple(
    REASON_NAMES[own] for own in (Reason.DUPLICATE, Reason.FILTERED, Reason.OTHER_DEVICE, Reason.SUPERSEDED)
)
"""Rows that are not needed, which says nothing about the quality of the source."""
UNROUTABLE = tuple(REASON_NAMES[own] for own in (Reason.OFF_NETWORK, Reason.NO_ROUTE))
"""Rows that cleaning keeps, and a later stage rejects."""


@dataclass(frozen=True)
class Screened:
    reason: Ints
    """For each row, a `Reason` or `KEPT`."""
    kept: Ints
    """The rows kept, by date, object and time."""


def impossible(lon: Floats, lat: Floats) -> Flags:
    """Off the globe, or the (0, 0) that receivers send when they have no fix."""
    return (np.abs(lon) > 180) | (np.abs(lat) > 90) | ((np.abs(lon) < 1e-4) & (np.abs(lat) < 1e-4))


def beyond_reach(length_m: Floats, seconds: Floats) -> Flags:
    """Farther than a fast car or an airliner gets in the time, from standstill to standstill."""
    return length_m > np.minimum(MAX_ACCELERATION * seconds**2 / 4, MAX_SPEED_MPS * seconds).clip(0)


def row_faults(rows: pa.Table, object_column: str, missing_object: Reason) -> Ints:
    """The rules that need no other row. `malformed` and `stray` are columns that ingest adds."""
    lon, lat = keys.floats(rows["lon"]), keys.floats(rows["lat"])
    rules = {
        Reason.MALFORMED_ROW: keys.flags(rows["malformed"]),
        Reason.MISSING_TIME: keys.flags(rows["time"].is_null()),
        Reason.OUTSIDE_PERIOD: keys.flags(rows["stray"]),
        missing_object: keys.flags(rows[object_column].is_null()),
        Reason.MISSING_POSITION: np.isnan(lon) | np.isnan(lat),
        Reason.IMPOSSIBLE_POSITION: impossible(lon, lat),
    }
    return np.select(list(rules.values()), [int(reason) for reason in rules], KEPT)


def screen(
    rows: pa.Table,
    faults: Ints,
    object_column: str,
    preference: Sequence[str],
    max_speed_mps: float | None,
    frozen_s: float = 0.0,
    certain: Flags | None = None,
) -> Screened:
    """Reject duplicates and then jumps, among the rows without a fault, for each date and object.

    Rows marked `of_other_date` belong to a neighbouring date: they take part in choosing survivors and in nothing else.
    A position that is repeated exactly may be an old fix, by up to `frozen_s`. A `certain` row is no jump.
    """
    reason = faults.copy()
    day, objects, time = keys.integers(rows["date"]), keys.ranks(rows[object_column])[0], keys.integers(rows["time"])
    sound = np.flatnonzero(reason == KEPT)
    reason[sound] = Reason.DUPLICATE
    sound = survivors(rows, sound, (day, objects, time), preference)
    reason[sound] = KEPT
    sound = sound[~keys.flags(rows["of_other_date"])[sound]]
    if max_speed_mps is None:
        return Screened(reason, sound)

    seconds = time[sound] / keys.MICROSECONDS
    silences = np.cumsum(np.diff(seconds, prepend=seconds[:1]) > SILENCE_S)
    points = to_space(keys.floats(rows["lon"])[sound], keys.floats(rows["lat"])[sound])
    traces, taken = keys.bounds(day[sound], objects[sound], silences), seconds
    if frozen_s:
        taken = np.maximum(seconds[first_reports(traces, points)], seconds - frozen_s)
    plausible = reachable(traces, points, seconds, taken, float(max_speed_mps))
    if certain is not None:
        plausible |= certain[sound]
    reason[sound[~plausible]] = Reason.JUMP
    return Screened(reason, sound[plausible])


def survivors(rows: pa.Table, among: Ints, key: Sequence[Ints], preference: Sequence[str]) -> Ints:
    """One row for each key, in the keys' order: the least by `preference` with nulls last, and then the first."""
    among = among[keys.order_by(*(part[among] for part in key))]
    copies = keys.bounds(*(part[among] for part in key))
    if len(copies) - 1 >= len(among):
        return among
    return _survivors(copies, among, np.stack([_sortable(rows[column]) for column in preference], axis=1))


def _sortable(column: keys.Column) -> Floats:
    if pa.types.is_string(column.type):
        rank = keys.ranks(column)[0]
        return np.where(rank < 0, np.inf, rank)
    if pa.types.is_date32(column.type):
        column = column.cast(pa.int32())
    elif pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    values = keys.floats(column)
    return np.where(np.isnan(values), np.inf, values)


@compiled
def _survivors(copies: Ints, order: Ints, values: Floats) -> Ints:
    chosen = np.empty(len(copies) - 1, np.int64)
    for group in range(len(chosen)):
        best = order[copies[group]]
        for place in range(copies[group] + 1, copies[group + 1]):
            row = order[place]
            for column in range(values.shape[1]):
                if values[row, column] != values[best, column]:
                    if values[row, column] < values[best, column]:
                        best = row
                    break
        chosen[group] = best
    return chosen


@compiled
def first_reports(traces: Ints, points: Floats) -> Ints:
    """For each fix, the first of the unbroken run of fixes with exactly its position."""
    first = np.arange(len(points))
    for trace in range(len(traces) - 1):
        for i in range(traces[trace] + 1, traces[trace + 1]):
            if chord_m(points, i, points, i - 1) == 0:
                first[i] = first[i - 1]
    return first


@compiled
def reachable(traces: Ints, points: Floats, seconds: Floats, taken: Floats, max_speed_mps: float) -> Flags:
    """Keep the largest subset of each trace that can be travelled; of equally large ones, the shortest path.

    `taken` is the earliest that each fix may have been taken.
    """
    keep = np.zeros(len(seconds), np.bool_)
    score, previous = np.empty(len(seconds)), np.empty(len(seconds), np.int64)
    for trace in range(len(traces) - 1):
        first, best = traces[trace], traces[trace]
        for i in range(first, traces[trace + 1]):
            score[i], previous[i] = 1.0, -1
            if i > first and score[best] - RELOCATION_COST > 0:
                score[i], previous[i] = score[best] - RELOCATION_COST + 1, best
            for j in range(i - 1, max(first, i - LOOK_BACK) - 1, -1):
                if score[j] + 1 > score[i]:
                    distance = chord_m(points, i, points, j)
                    candidate = score[j] + 1 - distance * 1e-9
                    reach = JUMP_SLACK_M + max_speed_mps * (seconds[i] - taken[j])
                    if distance <= reach and candidate > score[i]:
                        score[i], previous[i] = candidate, j
            if score[i] > score[best]:
                best = i
        while best >= 0:
            keep[best] = True
            best = previous[best]
    return keep


def span_faults(rows: pa.Table, places: tuple[tuple[str, str, str], ...]) -> Ints:
    """The rules for one row that lasts from `time` to `until`, and has each of `places` as a position or a tile."""
    missing, off_globe = np.zeros((2, len(rows)), bool)
    for lon, lat, tile in places:
        east, north, unnamed = keys.floats(rows[lon]), keys.floats(rows[lat]), keys.flags(rows[tile].is_null())
        missing |= unnamed & np.isnan(east + north)
        off_globe |= impossible(east, north)
    rules = {
        Reason.MALFORMED_ROW: keys.flags(rows["malformed"]),
        Reason.MISSING_TIME: keys.flags(pc.or_(rows["time"].is_null(), rows["until"].is_null())),
        Reason.OUTSIDE_PERIOD: keys.flags(rows["stray"]),
        Reason.MISSING_OBJECT: keys.flags(rows["object_id"].is_null()),
        Reason.MISSING_POSITION: missing,
        Reason.IMPOSSIBLE_POSITION: off_globe,
        Reason.ENDS_BEFORE_START: keys.flags(pc.less(rows["until"], rows["time"])),
    }
    return np.select(list(rules.values()), [int(reason) for reason in rules], KEPT)


def with_row_ids(rows: pa.Table, column: str) -> pa.Table:
    """A row that names no object is one by itself, called after its file's id and its row."""
    own = pc.binary_join_element_wise(*(rows[name].cast(pa.string()) for name in ("source_file_id", "source_row")), ":")
    return rows.set_column(rows.column_names.index(column), column, pc.coalesce(rows[column], own))
