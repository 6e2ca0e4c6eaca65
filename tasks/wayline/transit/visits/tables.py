"""A date's stop visits and trips performed, in the columns of TIDES, for whole routes at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, to_degrees
from wayline.transit.context.traces import Followed, Traces
from wayline.transit.reference.modes import BUS, MODES, TRAIN, TRAM, Mode
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day, Reporting
from wayline.transit.reference.timetable import ranges
from wayline.transit.visits.calls import Visits, first_of_each, headways, is_passenger_call
from wayline.transit.visits.estimator import DETOUR, GAP, INFERRED, MISPLACED, OBSERVED, UNSEEN, Feed, Times, estimate

# The half-width of the 90% interval: so many times the draws' mean deviation, plus a share of the time between pings
# and of an observed stand, since part of that may have been a wait at the lights.
SPREADS, OF_INTERVAL, LONGEST_IN_DOORS, OF_STAND = 2.2, 0.2, 3, 0.06
FIX_AGE = 1.5
"""In a feed that freezes, how many intervals a fix's time may be off."""
SHORTEST_GAP_S = 300.0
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
BASIC_TYPES = {1: 2, 2: 3, 3: 2, 4: 1, 5: 1, 6: 1, 7: 3, 8: 11, 9: 0, 10: 4, 12: 4, 13: 6, 14: 7}
"""For each hundred of the extended route types."""
REASONS = {GAP: "gap", DETOUR: "detour", UNSEEN: "outside_trace", MISPLACED: "misplaced_stop"}


def longest_gap_s(interval_s: float, mode: int) -> float:
    """Ten pings may go missing, but no more than a quarter of an hour's, unless that is under two.

    Less befalls a train between its stops, so it may go unheard for twice as long.
    """
    return max(max(SHORTEST_GAP_S, min(10 * interval_s, 900.0)) * (1 + (mode == TRAIN)), 2.5 * interval_s)


def visit_tables(
    followed: Followed,
    pings: pa.Table,
    network: Network,
    day: Day,
    reporting: Reporting,
    max_gap_s: float | None = None,
    modes: tuple[Mode, Mode, Mode] = MODES,
) -> dict[str, pa.Table]:
    """`pings` is what `contextualize` made of `followed`."""
    traces, patterns, timetable = followed.trips, network.patterns, network.timetable
    interval_s = float(reporting.interval_s or 0)

    def gap_s(mode: int) -> float:
        return float(max_gap_s or longest_gap_s(interval_s, mode))

    feed = Feed(interval_s, (gap_s(BUS), gap_s(TRAM), gap_s(TRAIN)), reporting.freezes, modes)
    times = estimate(followed.progress, traces.pattern, patterns, feed)
    counts, of_trip = np.diff(times.start), keys.run_numbers(times.start)
    index, trip, run = ranges(0 * counts, counts), traces.trip[of_trip], keys.integers(traces.trips["run"])[of_trip]
    call, due = patterns.start[traces.pattern[of_trip]] + index, timetable.start[trip] + index
    mode = patterns.mode[traces.pattern[of_trip]]
    arrival, departure = _in_order(times, of_trip)
    is_last, is_timed = index == counts[of_trip] - 1, times.status <= INFERRED

    nominal_s = day.origin_s + look_up(keys.floats(network.runs["start_s"]), run, np.nan)
    start_s = np.where(look_up(keys.integers(network.runs["headway_s"]), run, 0) > 0, np.nan, nominal_s)
    due_in, due_out = start_s + timetable.arrival_s[due], start_s + timetable.departure_s[due]
    skipped = _skipped(traces.trips, times, of_trip)
    party = keys.integers(traces.trips["party"])[of_trip]
    speaks = first_of_each(party, index, of_trip, arrival, departure, times.status == GAP)
    counted = speaks & is_passenger_call(network, trip, index)
    spacing = headways(
        network, day.services, reporting.cancelled, Visits(trip, run, index, departure - day.origin_s, skipped), counted
    )

    heads, trips = (
        keys.decoded(pings.take(traces.edges[:-1])),
        network.trips.take(pa.array(traces.trip, mask=traces.trip < 0)),
    )
    roughly = np.where(np.isnan(due_out), (traces.time[traces.edges[:-1]] / keys.MICROSECONDS)[of_trip], due_out)
    shown = np.where(is_timed, np.fmax(arrival, departure), roughly)
    lon, lat = to_degrees(patterns.points[call])
    by_arrival = is_last | (np.isnan(departure) & (index > 0))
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
        "schedule_relationship": keys.labels(
            np.select([is_timed, skipped], [0, 1], 2), ("Scheduled", "Skipped", "Missing")
        ),
        "method": keys.labels(np.where(is_timed, times.status, -1), ("observed", "inferred")),
        "missing_reason": keys.labels(times.status - min(REASONS), [REASONS[code] for code in sorted(REASONS)]),
        "uncertainty_s": _whole(np.where(is_timed, _uncertainty_s(times, (index > 0) & ~is_last, mode, feed), np.nan)),
        "delay_s": _whole(np.where(by_arrival, arrival - due_in, departure - due_out)),
        "running_s": _whole(np.where((index > 0) & speaks, arrival - np.roll(departure, 1), np.nan)),
        "segment_id": network.calls["segment_id"].take(call),
        "hour": pc.hour(_instants(shown).cast(pa.timestamp("us", day.zone))),
        "along_m": patterns.along_m[call].round(1),
        "lon": lon.round(7),
        "lat": lat.round(7),
        "headway_s": _whole(spacing[0]),
        "scheduled_headway_s": _whole(spacing[1]),
        "spans_unseen": spacing[2],
        "counted": counted,
    }
    table, served = pa.table(visits), counted & (times.status <= GAP)
    stops = {"stops": counted, "served": served, "skipped": counted & skipped}
    driven = pa.table({"run": run, "party": party} | {name: flags.astype(int) for name, flags in stops.items()})
    driven = driven.group_by(["run", "party"], use_threads=False).aggregate([(name, "sum") for name in stops])
    return {
        "stop_visits": table,
        "trips_performed": _trips(traces, heads, trips, table, times),
        "driven_runs": driven.rename_columns({f"{name}_sum": name for name in stops}),
    } | _as_stays(table, times, speaks)


def _skipped(trips: pa.Table, times: Times, of_trip: Ints) -> Flags:
    """The stops of a detour, and those before and after the part of its trip that a vehicle was seen to drive."""
    reached = np.cumsum(times.status <= DETOUR)
    before, total = np.r_[0, reached][times.start[:-1]][of_trip], np.r_[0, reached][times.start[1:]][of_trip]
    at_an_end = (reached == before) & keys.flags(trips["joins_late"])[of_trip]
    at_an_end |= (reached == total) & keys.flags(trips["cut_short"])[of_trip]
    return (times.status == DETOUR) | ((times.status == UNSEEN) & at_an_end)


def _uncertainty_s(times: Times, is_midway: Flags, mode: Ints, feed: Feed) -> Floats:
    stood_s = np.where((times.status == OBSERVED) & is_midway, np.nan_to_num(times.departure - times.arrival), 0)
    width_s = SPREADS * np.fmax(times.arrival_spread, times.departure_spread) + OF_STAND * stood_s
    width_s += OF_INTERVAL * np.minimum(
        feed.interval_s, LONGEST_IN_DOORS * np.array([own.doors_s for own in MODES])[mode]
    )
    return np.ceil(np.hypot(width_s, FIX_AGE * feed.interval_s * feed.freezes))


def _in_order(times: Times, of_trip: Ints) -> tuple[Floats, Floats]:
    """Whole seconds that never run backwards within a trip. Medians taken one by one could."""
    events = np.stack([times.arrival, times.departure], axis=1).round()
    lift = of_trip[:, None] * 1e10
    ordered = np.fmax.accumulate((events + lift).ravel()).reshape(-1, 2) - lift
    arrival, departure = np.where(np.isnan(events), np.nan, ordered).T
    return arrival, departure


def _trips(traces: Traces, heads: pa.Table, trips: pa.Table, visits: pa.Table, times: Times) -> pa.Table:
    unknown = traces.trip < 0
    first, last = (visits.take(pa.array(rows, mask=unknown)) for rows in (times.start[:-1], times.start[1:] - 1))
    given = keys.integers(trips["route_type"])
    basic = np.select([given // 100 == hundred for hundred in BASIC_TYPES], list(BASIC_TYPES.values()), given)
    kinds = pc.index_in(np.where(np.isin(given, list(ROUTE_TYPES)), given, basic), pa.array(list(ROUTE_TYPES)))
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
            "schedule_relationship": traces.trips["relationship"],
            "first_ping_time": heads["time"],
            "last_ping_time": keys.instants(traces.time[traces.edges[1:] - 1]),
            "pings": np.diff(traces.edges),
            "incomplete": heads["incomplete"],
            "under_way": traces.trips["under_way"],
            "trip_source": traces.trips["trip_source"],
        }
    )


def _as_stays(visits: pa.Table, times: Times, speaks: Flags) -> dict[str, pa.Table]:
    """The timed visits as stays of the trip performed, and the links between them. No link spans a gap."""
    timed = np.flatnonzero((times.status <= INFERRED) & speaks)
    breaks = np.cumsum(np.isin(times.status, (GAP, UNSEEN)) | ~speaks) + keys.run_numbers(times.start)
    linked = np.diff(breaks[timed], prepend=-1) == 0
    rows = visits.take(timed)
    name = pc.binary_join_element_wise(rows["date"].cast(pa.string()), rows["trip_id_performed"], "/")
    own = {"date": rows["date"], "object_id": name, "lon": rows["lon"], "lat": rows["lat"]}
    ends = rows["actual_arrival_time"], rows["actual_departure_time"]
    stays = pa.table(own | {"start_time": pc.coalesce(*ends), "end_time": pc.coalesce(*reversed(ends))})
    here, before = stays.filter(linked), stays.take(np.flatnonzero(linked) - 1)
    links = {"date": here["date"], "object_id": here["object_id"]}
    links |= {"departure_time": before["end_time"], "arrival_time": here["start_time"]}
    for end, side in (("origin", before), ("destination", here)):
        links |= {f"{end}_lon": side["lon"], f"{end}_lat": side["lat"], end: pa.nulls(len(here), pa.string())}
    blank = {"tile_id": pa.nulls(len(stays), pa.string()), "points": pa.nulls(len(stays), pa.int64())}
    stays = keys.with_columns(stays, **blank, linked=linked, provisional=linked & False)
    return {"found_stays": stays, "links": pa.table(links)}


def _instants(seconds: np.ndarray) -> pa.Array:
    return keys.instants(np.nan_to_num(seconds).astype(np.int64) * keys.MICROSECONDS, np.isnan(seconds))


def _whole(values: Floats) -> pa.Array:
    return pa.array(np.nan_to_num(values).round().astype(np.int32), mask=np.isnan(values))
