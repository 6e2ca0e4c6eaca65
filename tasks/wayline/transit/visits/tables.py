"""A date's stop visits and trips performed, in the columns of TIDES, for whole routes at a time."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats, Ints, to_degrees
from wayline.transit.context import Traces, look_up
from wayline.transit.network import Network
from wayline.transit.settings import Visits
from wayline.transit.timetable import nearest_runs, ranges
from wayline.transit.visits.estimator import DETOUR, OBSERVED, Times, estimate
from wayline.transit.visits.headways import headways
from wayline.transit.visits.motion import Bus
from wayline.transit.visits.progress import Progress, forward_runs

OFF_ROUTE_M = 60.0
# The half-width of the 90% interval: so many times the draws' mean deviation, plus a share of the time between pings
# and of an observed stand, since part of that may have been a wait at the lights.
SPREADS, OF_INTERVAL, LONGEST_INTERVAL_S, OF_STAND = 2.2, 0.2, 20, 0.06
ROUTE_TYPES = {
    0: "Tram / Streetcar / Light rail",
    1: "Subway / Metro",
    2: "Rail",
    3: "Bus",
    4: "Ferry",
    5: "Cable tram",
    6: "Aerial lift",
    7: "Funicular",
    11: "Trolleybus",
    12: "Monorail",
    700: "Bus Service",
}


@dataclass(frozen=True)
class Day:
    origin_s: int
    """The instant from which the service date's GTFS times count."""
    zone: str
    services: Collection[str]
    interval_s: float


def visit_tables(traces: Traces, pings: pa.Table, network: Network, day: Day, settings: Visits) -> dict[str, pa.Table]:
    """`pings` is what `contextualize` made of `traces`."""
    times = estimate(_progress(traces, pings, network), traces.pattern, network.patterns, settings.max_gap_s, Bus())
    patterns, timetable, counts = network.patterns, network.timetable, np.diff(times.start)
    of_trip, heads = keys.run_numbers(times.start), pings.take(traces.edges[:-1])
    index = np.arange(len(of_trip)) - times.start[of_trip]
    call = ranges(look_up(patterns.start, traces.pattern, 0), counts)
    due = ranges(look_up(timetable.start, traces.trip, 0), counts)
    arrival, departure = _in_order(times, of_trip)

    run, start_s = _runs(traces, network, day, times, departure - timetable.departure_s[due])
    due_in, due_out = (
        day.origin_s + start_s[of_trip] + own[due] for own in (timetable.arrival_s, timetable.departure_s)
    )
    is_last, trips = index == counts[of_trip] - 1, network.trips.take(pa.array(traces.trip, mask=traces.trip < 0))
    spread = np.maximum(times.arrival_spread, times.departure_spread)
    stood_s = np.where((times.status == OBSERVED) & (index > 0) & ~is_last, departure - arrival, 0)
    floor_s = OF_INTERVAL * min(day.interval_s, LONGEST_INTERVAL_S)
    lon, lat = to_degrees(patterns.points[call])
    shown = _instants(np.where(np.isnan(departure), due_out, departure)).cast(pa.timestamp("us", day.zone))
    visits = {
        **{name: heads[name].take(of_trip) for name in ("date", "trip_id_performed", "vehicle_id", "route_id")},
        "trip_id_scheduled": heads["trip_id"].take(of_trip),
        "direction_id": trips["direction_id"].take(of_trip),
        "trip_stop_sequence": index + 1,
        "scheduled_stop_sequence": patterns.stop_sequence[call],
        "stop_id": network.stops["stop_id"].take(patterns.stop[call]),
        "timepoint": timetable.timepoint[due],
        "schedule_arrival_time": _instants(due_in),
        "schedule_departure_time": _instants(due_out),
        "actual_arrival_time": _instants(arrival),
        "actual_departure_time": _instants(departure),
        "dwell": _whole(departure - arrival),
        "distance": _whole(np.where(index > 0, patterns.along_m[call] - patterns.along_m[call - 1], np.nan)),
        "schedule_relationship": keys.labels(times.status, ("Scheduled", "Scheduled", "Missing", "Skipped", "Missing")),
        "method": keys.labels(np.where(times.status < 2, times.status, -1), ("observed", "inferred")),
        "missing_reason": keys.labels(times.status - 2, ("gap", "detour", "outside_trace")),
        "uncertainty_s": _whole(np.ceil(SPREADS * spread + floor_s + OF_STAND * stood_s)),
        "delay_s": _whole(np.where(is_last, arrival - due_in, departure - due_out)),
        "running_s": _whole(np.where(index > 0, arrival - np.roll(departure, 1), np.nan)),
        "segment_id": network.calls["segment_id"].take(call),
        "hour": pc.hour(shown),
        "along_m": patterns.along_m[call].round(1),
        "lon": lon.round(7),
        "lat": lat.round(7),
    }
    left = np.where(is_last, np.nan, departure)
    spacing = headways(network, day.services, run[of_trip], index, left - day.origin_s)
    table = pa.table(
        visits | {name: _whole(values) if values.dtype == float else values for name, values in spacing.items()}
    )
    return {"stop_visits": table, "trips_performed": _trips(traces, heads, trips, table, times, run)} | _as_stays(
        table, times
    )


def _progress(traces: Traces, pings: pa.Table, network: Network) -> Progress:
    """A bus at one of its stops is on its route, even where the shape misses the stop."""
    shapeless = look_up(keys.flags(network.shapes["from_stops"]), traces.path, False)[keys.run_numbers(traces.edges)]
    on_route = traces.match.offset_m <= np.where(shapeless, np.inf, OFF_ROUTE_M)
    stop_m = look_up(network.patterns.along_m, keys.integers(pings["call"]), np.nan)
    along_m = np.where(on_route, traces.match.along_m, stop_m)
    seconds, speed = traces.time / keys.MICROSECONDS, keys.floats(pings["speed_mps"])
    # Some feeds fill the field with zeros.
    moves = np.add.reduceat(speed > 0, traces.edges[:-1]) > 0
    speed = np.where(moves[keys.run_numbers(traces.edges)], speed, np.nan)
    return forward_runs(traces.edges, seconds, along_m, ~np.isnan(along_m), speed)


def _in_order(times: Times, of_trip: Ints) -> tuple[Floats, Floats]:
    """Whole seconds that never run backwards within a trip. Medians taken one by one could."""
    events = np.stack([times.arrival, times.departure], axis=1).round()
    lift = of_trip[:, None] * 1e10
    ordered = np.fmax.accumulate((events + lift).ravel()).reshape(-1, 2) - lift
    arrival, departure = np.where(np.isnan(events), np.nan, ordered).T
    return arrival, departure


def _runs(traces: Traces, network: Network, day: Day, times: Times, implied_start: Floats) -> tuple[Ints, Ints]:
    """Each trip's run, and when it was due out. A frequency-based trip's own start time stands."""
    stated = keys.integers(traces.pings["start_time"].take(traces.edges[:-1]))
    seen = traces.time[traces.edges[:-1]] // keys.MICROSECONDS
    timed = np.flatnonzero(~np.isnan(implied_start))[::-1]
    seen[keys.run_numbers(times.start)[timed]] = implied_start[timed]
    run = nearest_runs(network.runs, traces.trip, np.where(stated >= 0, stated, seen - day.origin_s))
    return run, np.where(stated >= 0, stated, look_up(keys.integers(network.runs["start_s"]), run, 0))


def _trips(traces: Traces, heads: pa.Table, trips: pa.Table, visits: pa.Table, times: Times, run: Ints) -> pa.Table:
    unknown = traces.trip < 0
    first, last = (visits.take(pa.array(rows, mask=unknown)) for rows in (times.start[:-1], times.start[1:] - 1))
    kinds = pc.index_in(trips["route_type"], pa.array(list(ROUTE_TYPES), trips["route_type"].type))
    return pa.table(
        {
            **{name: heads[name] for name in ("date", "trip_id_performed", "vehicle_id", "route_id", "shape_id")},
            "trip_id_scheduled": first["trip_id_scheduled"],
            "route_type": keys.labels(keys.integers(kinds), list(ROUTE_TYPES.values())),
            "direction_id": trips["direction_id"],
            "block_id": trips["block_id"],
            "trip_start_stop_id": first["stop_id"],
            "trip_end_stop_id": last["stop_id"],
            "schedule_trip_start": first["schedule_departure_time"],
            "schedule_trip_end": last["schedule_arrival_time"],
            "actual_trip_start": first["actual_departure_time"],
            "actual_trip_end": last["actual_arrival_time"],
            "trip_type": pa.repeat("In service", len(heads)),
            "schedule_relationship": keys.labels(unknown.astype(int), ("Scheduled", "Unscheduled")),
            "first_ping_time": heads["time"],
            "last_ping_time": keys.instants(traces.time[traces.edges[1:] - 1]),
            "pings": np.diff(traces.edges),
            "incomplete": heads["incomplete"],
            "under_way": heads["under_way"],
            "run": run,
        }
    )


def _as_stays(visits: pa.Table, times: Times) -> dict[str, pa.Table]:
    """The timed visits as stays of the trip performed, and the links between them. No link spans a gap."""
    timed = np.flatnonzero(times.status < 2)
    breaks = np.cumsum((times.status >= 2) & (times.status != DETOUR)) + keys.run_numbers(times.start)
    linked = np.diff(breaks[timed], prepend=-1) == 0
    rows = visits.take(timed)
    name = pc.binary_join_element_wise(rows["date"].cast(pa.string()), rows["trip_id_performed"], "/")
    own = {"date": rows["date"], "object_id": name, "lon": rows["lon"], "lat": rows["lat"]}
    stays = pa.table(own | {"start_time": rows["actual_arrival_time"], "end_time": rows["actual_departure_time"]})
    here, before = stays.filter(linked), stays.take(np.flatnonzero(linked) - 1)
    links = {"date": here["date"], "object_id": here["object_id"]}
    links |= {"departure_time": before["end_time"], "arrival_time": here["start_time"]}
    for end, side in (("origin", before), ("destination", here)):
        links |= {f"{end}_lon": side["lon"], f"{end}_lat": side["lat"], end: pa.nulls(len(here), pa.string())}
    for column, values in {
        "tile_id": pa.nulls(len(stays), pa.string()),
        "linked": linked,
        "provisional": linked & False,
    }.items():
        stays = stays.append_column(column, pa.array(values))
    return {"found_stays": stays, "links": pa.table(links)}


def _instants(seconds: np.ndarray) -> pa.Array:
    return keys.instants(np.nan_to_num(seconds).astype(np.int64) * keys.MICROSECONDS, np.isnan(seconds))


def _whole(values: Floats) -> pa.Array:
    return pa.array(np.nan_to_num(values).round().astype(np.int32), mask=np.isnan(values))
