"""Cleans one service date's pings and groups them into trips performed."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import Reason, row_faults, screen
from wayline.geodesy import Flags, Ints
from wayline.transit.network import Network
from wayline.transit.settings import Cleaning

UNKNOWN_ROUTE = "N/A"
# Of several copies of a ping, the least by these columns survives, with nulls last.
PREFERENCE = ("trip_id", "route_id", "start_date", "start_time", "direction_id", "lat", "lon", "speed_mps", "extra")
TIE_BREAK = ("source_file_id", "source_row")
CARRIED = ("date", "trip_id", "vehicle_id", "time", "lon", "lat", "speed_mps", "direction_id", "extra", *TIE_BREAK)


@dataclass(frozen=True)
class Cleaned:
    reason: Ints
    """For each raw row, why it was rejected."""
    pings: pa.Table
    trips: pa.Table
    """trip_id and in_gtfs, for each trip performed."""
    gaps: pa.Table
    """How often each gap_s occurs between one trip's pings."""


def clean_pings(
    rows: pa.Table, network: Network, settings: Cleaning, interval_s: float | None, as_of_s: int | None = None
) -> Cleaned:
    """`interval_s` is needed only to drop incomplete trips. `as_of_s` is the present, on a date that is still open."""
    faults = row_faults(rows, "vehicle_id", Reason.MISSING_VEHICLE)
    screened = screen(rows, faults, "vehicle_id", (*PREFERENCE, *TIE_BREAK), settings.max_speed_mps)
    reason, kept = screened.reason, screened.kept
    trip, trip_ids = keys.ranks(rows["trip_id"])
    reason[kept[trip[kept] < 0]] = Reason.MISSING_TRIP
    kept = kept[trip[kept] >= 0]

    trip, vehicle = trip[kept], keys.ranks(rows["vehicle_id"])[0][kept]
    known = network.trip_rows(trip_ids)[trip]
    runs = keys.bounds(vehicle, trip)
    feed_route, route_ids = keys.ranks(rows["route_id"])
    route = np.where(known < 0, _filled(feed_route[kept], runs), -1)
    repeats = np.append(keys.flags(network.trips["frequency_based"]), True)[known]
    start = np.where(repeats, _filled(keys.integers(rows["start_time"])[kept], runs), -1)

    order = keys.order_by(vehicle, trip, route, start)
    edges = keys.bounds(vehicle[order], trip[order], route[order], start[order])
    kept, first, performed = kept[order], order[edges[:-1]], keys.run_numbers(edges)
    time = keys.integers(rows["time"])[kept]
    gaps_s, under_way = trip_gaps_s(time, edges), np.zeros(len(first), bool)
    if as_of_s is not None:
        under_way = _under_way(vehicle[first], time[edges[1:] - 1], as_of_s - settings.max_missing_s)
    trips = pa.table({"trip_id": trip_ids.take(trip[first]), "in_gtfs": known[first] >= 0})
    feed_routes, starts = keys.labels(route[first], route_ids), pa.array(start[first], mask=start[first] < 0)
    routes = pc.coalesce(
        keys.labels(known[first], network.trips["route_id"].combine_chunks()), feed_routes, UNKNOWN_ROUTE
    )
    names = _performed_ids(trips["trip_id"], rows["vehicle_id"].take(kept[edges[:-1]]), starts, feed_routes)

    if settings.incomplete_trips == "drop" and interval_s:
        dropped = (incomplete(gaps_s, edges, interval_s, settings.max_missing_s) & ~under_way)[performed]
        reason[kept[dropped]] = Reason.INCOMPLETE_TRIP
        kept, performed = kept[~dropped], performed[~dropped]
    pings = rows.select(CARRIED).take(kept)
    of_trips = {"trip_id_performed": names, "route_id": routes, "start_time": starts, "under_way": pa.array(under_way)}
    for name, values in of_trips.items():
        pings = pings.append_column(name, values.take(performed))
    gap_s, count = np.unique(gaps_s[gaps_s > 0].round(1), return_counts=True)
    return Cleaned(reason, pings, trips, pa.table({"gap_s": gap_s, "count": count}))


def trip_gaps_s(time: Ints, edges: Ints) -> np.ndarray:
    """Seconds since the trip's previous ping; 0 for its first."""
    gaps = np.diff(time, prepend=time[:1]) / keys.MICROSECONDS
    gaps[edges[:-1]] = 0
    return gaps


def incomplete(gaps_s: np.ndarray, edges: Ints, interval_s: float, max_missing_s: float) -> Flags:
    """Whether each trip lacks `max_missing_s` or more of the reports due every `interval_s`."""
    missing = np.maximum(np.rint(gaps_s / interval_s) - 1, 0)
    return np.bincount(keys.run_numbers(edges), missing, len(edges) - 1) * interval_s >= max_missing_s


def _under_way(vehicle: Ints, last_time: Ints, since_s: float) -> Flags:
    """Whether each trip is its vehicle's latest, and has been heard from since then."""
    latest = np.zeros(vehicle.max(initial=0) + 1, np.int64)
    np.maximum.at(latest, vehicle, last_time)
    return (last_time == latest[vehicle]) & (last_time >= since_s * keys.MICROSECONDS)


def _filled(values: Ints, runs: Ints) -> Ints:
    """Within each run, a missing value takes the last one given, or else the next."""
    given = np.flatnonzero(values >= 0)
    if len(given) in {0, len(values)}:
        return values
    run, place = keys.run_numbers(runs), np.searchsorted(given, np.arange(len(values)), side="right")
    before, after = given[np.maximum(place - 1, 0)], given[np.minimum(place, len(given) - 1)]
    return np.where(run[before] == run, values[before], np.where(run[after] == run, values[after], -1))


def _performed_ids(trip: keys.Column, vehicle: keys.Column, start_s: pa.Array, route: pa.Array) -> pa.Array:
    """trip:vehicle, and where they are part of the key, @start time in seconds and /route."""

    def escaped(text: keys.Column) -> keys.Column:
        for character in "%:@/":
            text = pc.replace_substring(text, character, f"%{ord(character):02X}")
        return text

    name = pc.binary_join_element_wise(escaped(trip), escaped(vehicle), ":")
    for mark, part in (("@", start_s.cast(pa.string())), ("/", escaped(route))):
        name = pc.coalesce(pc.binary_join_element_wise(name, part, mark), name)
    return name
