"""Stay detection, after Montoliu et al. (2013), for many objects at once.

A run starts at a fix, and goes on while fixes lie within the radius of that first one and no step is longer than the
gap. It is a stay if it lasts long enough. The next run starts at the fix that ended it. `robust_kernel` says how the
robust method differs. A *journey* is the time between two stays, or between a stay and the end of a trace.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import beyond_reach
from wayline.flows.spark_jobs import SILENCES
from wayline.geodesy import EARTH_RADIUS_M, Floats, Ints, distance_m, to_space, writable
from wayline.trajectories.stays import robust_kernel, scan_kernel
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan_kernel import (
    BLIND,
    CARRIED,
    JOURNEY,
    JOURNEY_ENDS,
    STAY,
    STAY_GAPS,
    Fixes,
    Found,
    Rule,
)
from wayline.trajectories.stays.trace import MEMORY, STATED

SKMOB_EARTH_RADIUS_M = 6_371_000
BASES = ("observed", "inferred")


@dataclass(frozen=True)
class Step:
    """A stretch of time, from the end of the previous step. Nothing is known of what happened in an unknown one."""

    end_us: float
    unknown: bool = False
    is_blind: bool = False
    """Whether there are fixes in it all the same, so that the robust method must not take it for a silence."""


@dataclass(frozen=True)
class Scanned:
    """A table that was not asked for has no rows and no columns."""

    stays: pa.Table
    """By object and start. `step` is the one in which the stay was settled. `left_time`, `left_lon`, `left_lat` and
    `left_tile` tell of the previous stay, unless a silence lies between."""
    carry: pa.Table
    """The objects' states at the end of each known `step`, from which a later scan can go on."""
    journeys: pa.Table
    """object_id, step, start_time, end_time, from_stay, to_stay and `JOURNEY_ENDS`."""


def find_stays(points: pa.Table, rule: StayRule) -> pa.Table:
    """`points` has object_id, time, lon and lat, in any order. A stay still open at their end is `provisional`."""
    stays = scan_whole(points, rule).stays
    found = stays.select(["object_id", "start_time", "end_time", "lon", "lat", "points", "provisional"])
    found = found.append_column("linked", pc.and_not(stays["left_time"].is_valid(), are_impossible(stays, rule)))
    return keys.with_columns(found, **{name: stays[name] for name in SILENCES.names if name in stays.column_names})


def accuracies_m(fixes: pa.Table) -> Floats:
    """0 where it is not known, and `STATED` for the fixes of stated visits."""
    accuracy_m = np.zeros(len(fixes))
    if "accuracy_m" in fixes.column_names:
        accuracy_m = np.nan_to_num(keys.floats(fixes["accuracy_m"]), posinf=0).clip(0)
    if "invented" in fixes.column_names and fixes["invented"].null_count < len(fixes):
        accuracy_m[keys.flags(pc.equal(fixes["invented"].cast(pa.string()), "visit"))] = STATED
    return accuracy_m


def scan_whole(points: pa.Table, rule: StayRule, with_journeys: bool = False) -> Scanned:
    latest = pc.max(points["time"].cast(pa.int64())).as_py() or 0
    return scan(points, None, [Step(latest + 1), Step(np.inf, unknown=True)], rule, with_journeys, with_carry=False)


def are_impossible(stays: pa.Table, rule: StayRule) -> pa.Array:
    """Whether each stay is too far from the previous one for the time between them."""
    impossible = np.zeros(len(stays), bool)
    if np.isfinite(rule.slack_m):
        length_m = distance_m(*(keys.floats(stays[name]) for name in ("left_lon", "left_lat", "lon", "lat")))
        took_us = keys.integers(stays["start_time"]) - keys.integers(stays["left_time"])
        impossible = beyond_reach(length_m - rule.slack_m, took_us / keys.MICROSECONDS)
    return pa.array(impossible)


def scan(
    rows: pa.Table,
    carry: pa.Table | None,
    steps: Sequence[Step],
    rule: StayRule,
    with_journeys: bool = False,
    with_carry: bool = True,
) -> Scanned:
    """Go on from `carry` through the steps. Rows with an `end_time` are stays already, at a position or a tile."""
    given, skmob = "end_time" in rows.column_names, rule.convention == "scikit-mobility"
    robust = rule.method == "robust" and not given
    carried_along = [] if given else ["lon", "lat", "time", "accuracy_m"] if robust else ["lon", "lat"] * skmob
    held = _held_fixes(carry, carried_along)
    ids = [rows["object_id"], *(table["object_id"] for table in (held, carry) if table is not None)]
    rank, objects = keys.ranks(pa.chunked_array([chunk for column in ids for chunk in column.chunks], ids[0].type))
    time, lon, lat = keys.integers(rows["time"]), keys.floats(rows["lon"]), keys.floats(rows["lat"])
    accuracy_m, state = (accuracies_m(rows), robust_kernel.STATE) if robust else (np.zeros(0), scan_kernel.STATE)
    if held is not None:  # They sort before the fresh fixes, in their own order.
        made_up = (time.min() if len(time) else 0) - len(held) + np.arange(len(held))
        time = np.r_[time, keys.integers(held["time"]) if robust else made_up]
        lon, lat = np.r_[lon, keys.floats(held["lon"])], np.r_[lat, keys.floats(held["lat"])]
        accuracy_m = np.r_[accuracy_m, keys.floats(held["accuracy_m"])] if robust else accuracy_m
    states, carried = np.full((len(objects), len(state)), np.nan), rank[len(time) :]
    if carry is not None:
        for column, name in enumerate(state):  # The robust method of format 2 kept less, and 0 stands for none of it.
            states[carried, column] = keys.floats(carry[name]) if name in carry.column_names else _blank(name)
    tiles = None
    if given and "tile_id" in rows.column_names:
        left = [] if carry is None else carry["left_tile"].chunks
        code, tiles = keys.ranks(pa.chunked_array([*rows["tile_id"].chunks, *left], pa.string()))
        # A latitude off the globe marks the longitude as the number of a tile.
        lon, lat = np.where(code[: len(rows)] < 0, lon, code[: len(rows)]), np.where(code[: len(rows)] < 0, lat, np.inf)
        named = code[len(rows) :] >= 0
        states[carried[named], state.index("left_lon")] = code[len(rows) :][named]
        states[carried[named], state.index("left_lat")] = np.inf

    rank, end = rank[: len(time)], keys.integers(rows["end_time"]) if given else time[:0]
    if not keys.is_ordered(rank, time, False):
        order = keys.order_by(rank, time)
        time, lon, lat, end = time[order], lon[order], lat[order], end[order] if given else end
        accuracy_m = accuracy_m[order] if robust else accuracy_m
        edges = np.r_[0, np.bincount(rank, minlength=len(objects)).cumsum()]
    else:
        edges = np.searchsorted(rank, np.arange(len(objects) + 1))
    fresh = edges[:-1] + np.bincount(rank[len(rows) :], minlength=len(objects))
    points = np.empty((0, 3)) if given else to_space(lon, lat)
    radius_m = rule.radius_m * (EARTH_RADIUS_M / SKMOB_EARTH_RADIUS_M if skmob else 1)
    chord_m = 2 * EARTH_RADIUS_M * np.sin(min(radius_m / EARTH_RADIUS_M, np.pi) / 2)
    most = len(time) + 2 * len(states)
    found = Found(
        np.empty((most, len(STAY) + len(STAY_GAPS) * robust)),
        np.empty((most * with_journeys, len(JOURNEY) + len(JOURNEY_ENDS) * robust)),
        np.zeros(2, np.int64),
        np.empty(len(time) * robust, np.int64),
    )
    carries = (robust_kernel if robust else scan_kernel).walk(
        Fixes(edges, fresh, time.astype(float), end.astype(float), lon, lat, points, accuracy_m),
        states,
        np.array([step.end_us for step in steps], float),
        np.array([BLIND if step.is_blind else step.unknown for step in steps], np.int64),
        Rule(float(chord_m), rule.min_us, float(rule.max_gap_us), skmob and not given, given),
        found,
    )
    fixes: dict[str, Floats | Ints] = {"lon": lon, "lat": lat}
    if robust:
        fixes.update(time=time, accuracy_m=accuracy_m)
    return Scanned(
        _stay_table(found.stays[: found.counts[0]], objects, tiles),
        _carry_table(carries, state, found.sound, objects, tiles, fixes) if with_carry else pa.table({}),
        _journey_table(found.journeys[: found.counts[1]], objects) if with_journeys else pa.table({}),
    )


def _blank(name: str) -> float:
    return np.nan if name in (*MEMORY, "gap_start", "gap_end") else 0.0


def _held_fixes(carry: pa.Table | None, names: list[str]) -> pa.Table | None:
    """A median needs the open run's fixes themselves, and the robust method those that it has yet to judge."""
    if carry is None or not names or any(f"{name}s" not in carry.column_names for name in names):
        return None
    lists = {name: carry[f"{name}s"].combine_chunks() for name in names}
    owner = carry["object_id"].take(pc.list_parent_indices(lists["lon"]))
    return pa.table({"object_id": owner} | {name: values.flatten() for name, values in lists.items()})


def _journey_table(found: Floats, objects: pa.Array) -> pa.Table:
    own = dict(zip((*JOURNEY, *JOURNEY_ENDS), writable(found.T, np.float64), strict=False))
    columns = {"object_id": objects.take(own["object"].astype(np.int64)), "step": own["step"].astype(np.int32)}
    columns |= {f"{name}_time": _times(own[name]) for name in ("start", "end")}
    columns |= {name: pa.array(own.get(name, np.full(len(found), np.nan)), from_pandas=True) for name in JOURNEY_ENDS}
    return pa.table(columns | {name: own[name] == 1 for name in ("from_stay", "to_stay")})


def _places(found: Mapping[str, Floats], tiles: pa.Array | None, names: tuple[str, str, str]) -> dict[str, pa.Array]:
    """`names` are those of the longitude, the latitude and the tile."""
    lon, lat = found[names[0]], found[names[1]]
    in_tile = np.isinf(lat)
    tile = (
        pa.nulls(len(lon), pa.string()) if tiles is None else keys.labels(np.where(in_tile, lon, -1).astype(int), tiles)
    )
    columns = pa.array(lon, mask=in_tile | np.isnan(lon)), pa.array(lat, mask=~np.isfinite(lat)), tile
    return dict(zip(names, columns, strict=True))


def _times(values: Floats) -> pa.Array:
    return keys.instants(np.nan_to_num(values).astype(np.int64), np.isnan(values))


def _stay_table(found: Floats, objects: pa.Array, tiles: pa.Array | None) -> pa.Table:
    stay = dict(zip((*STAY, *STAY_GAPS), writable(found.T, np.float64), strict=False))
    columns = {
        "object_id": objects.take(stay["object"].astype(np.int64)),
        "step": stay["step"].astype(np.int32),
        "start_time": _times(stay["start"]),
        "end_time": _times(stay["end"]),
        **_places(stay, tiles, ("lon", "lat", "tile_id")),
        "points": pa.array(stay["points"], from_pandas=True).cast(pa.int64()),
        "provisional": stay["provisional"] == 1,
        "left_time": _times(stay["left"]),
        **_places(stay, tiles, ("left_lon", "left_lat", "left_tile")),
    }
    if "gap_s" in stay:
        columns |= {"basis": keys.labels(stay["is_inferred"].astype(np.int64), BASES), "gap_s": stay["gap_s"].round(3)}
        columns |= {name: _times(stay[name]) for name in ("gap_start", "gap_end")}
    return pa.table(columns)


def _carry_table(
    found: Floats,
    state: Sequence[str],
    sound: Ints,
    objects: pa.Array,
    tiles: pa.Array | None,
    fixes: Mapping[str, Floats | Ints],
) -> pa.Table:
    carry = dict(zip((*state, *CARRIED), writable(found.T, np.float64), strict=True))
    columns = {"object_id": objects.take(carry["object"].astype(np.int64)), "step": carry["step"].astype(np.int32)}
    columns |= {name: pa.array(carry[name], from_pandas=True) for name in state}
    columns |= _places(carry, tiles, ("left_lon", "left_lat", "left_tile"))
    first, stop = (found[:, -4:][:, side::2].ravel().astype(np.int64) for side in (0, 1))
    rows, which = keys.ranges(first, stop)
    rows[which % 2 == 0] = sound[rows[which % 2 == 0]]
    offsets = np.r_[0, (stop - first).cumsum()][::2]
    for name, values in fixes.items():
        columns[f"{name}s"] = pa.ListArray.from_arrays(offsets.astype(np.int32), values[rows])
    return pa.table(columns)
