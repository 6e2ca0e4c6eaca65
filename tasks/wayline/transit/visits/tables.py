"""A date's stop visits and trips performed, in the columns of TIDES, for whole routes at a time."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, to_degrees
from wayline.gtfs.route_types import in_words
from wayline.transit.context.traces import Followed, Traces
from wayline.transit.reference.modes import BUS, MODES, TRAIN, TRAM, Mode
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day, Reporting, among_calls
from wayline.transit.reference.timetable import ranges
from wayline.transit.visits.calls import Visits, first_of_each, headways, is_passenger_call
from wayline.transit.visits.estimator import (
    DETOUR,
    GAP,
    IMPOSSIBLE,
    INFERRED,
    MISPLACED,
    OBSERVED,
    UNSEEN,
    Feed,
    Times,
    estimate,
)
from wayline.transit.visits.laws import ROUNDING_S, limits_mps, obey_laws
from wayline.transit.visits.resolution import what_pings_show

SHORTEST_GAP_S = 300.0
REASONS = {IMPOSSIBLE: "impossible", GAP: "gap", DETOUR: "detour", UNSEEN: "outside_trace", MISPLACED: "misplaced_stop"}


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
    times, track = estimate(followed.progress, traces.pattern, patterns, feed)
    counts, of_trip = np.diff(times.start), keys.run_numbers(times.start)
    index, trip, run = ranges(0 * counts, counts), traces.trip[of_trip], keys.integers(traces.trips["run"])[of_trip]
    call, due = patterns.start[traces.pattern[of_trip]] + index, timetable.start[trip] + index
    pattern, is_last = traces.pattern[of_trip], index == counts[of_trip] - 1
    # The agency's word counts unless the vehicle was seen to stand there.
    called_off = among_calls(run, index, reporting.skipped) & (times.status != OBSERVED)
    passed_by = called_off & np.isin(times.status, (INFERRED, GAP))
    times.status[passed_by], times.arrival[passed_by], times.departure[passed_by] = DETOUR, np.nan, np.nan
    due_run_s = timetable.arrival_s[due] - timetable.departure_s[due - 1]
    shown = what_pings_show(times, track, patterns.mode[pattern], due_run_s, feed)
    moved_s = obey_laws(
        times, shown.uncertainty_s, traces, patterns.along_m[call], limits_mps(network)[pattern], day, interval_s
    )
    arrival, departure, is_timed = times.arrival, times.departure, times.status <= INFERRED
    nominal_s = day.origin_s + look_up(keys.floats(network.runs["start_s"]), run, np.nan)
    start_s = np.where(look_up(keys.integers(network.runs["headway_s"]), run, 0) > 0, np.nan, nominal_s)
    due_in, due_out = start_s + timetable.arrival_s[due], start_s + timetable.departure_s[due]
    skipped = _skipped(traces.trips, times, of_trip) | called_off
    party = keys.integers(traces.trips["party"])[of_trip]
    speaks = first_of_each(party, index, of_trip, arrival, departure, times.status <= GAP)
    counted = speaks & is_passenger_call(network, trip, index)
    left_s = np.where(_keeps_its_routes_clock(traces.trips)[of_trip], departure - day.origin_s, np.nan)
    spacing = headways(network, day, reporting, Visits(trip, run, index, left_s, skipped), counted)
    heads, trips = (
        keys.decoded(pings.take(traces.edges[:-1])),
        network.trips.take(pa.array(traces.trip, mask=traces.trip < 0)),
    )
    roughly = np.where(np.isnan(due_out), (traces.time[traces.edges[:-1]] / keys.MICROSECONDS)[of_trip], due_out)
    roughly = np.where(is_timed, np.fmax(arrival, departure), roughly)
    lon, lat = to_degrees(patterns.points[call])
    by_arrival = is_last | (np.isnan(departure) & (index > 0))
    delay_s = np.where(by_arrival, arrival - due_in, departure - due_out)
    delay_s[~np.isnan(keys.floats(traces.trips["clock_s"]))[of_trip]] = np.nan
    scheduled_id, has_passed = traces.trips["trip_id_scheduled"].take(of_trip), times.status <= GAP
    is_driven = (index > 0) & has_passed & np.roll(has_passed, 1)
    visits = {
        **{name: heads[name].take(of_trip) for name in ("date", "trip_id_performed", "vehicle_id", "route_id")},
        "trip_id_scheduled": scheduled_id,
        "direction_id": trips["direction_id"].take(of_trip),
        "trip_stop_sequence": index + 1,
        "scheduled_stop_sequence": pa.array(patterns.stop_sequence[call], mask=keys.flags(scheduled_id.is_null())),
        "stop_id": network.stops["stop_id"].take(patterns.stop[call]),
        "timepoint": timetable.timepoint[due],
        "schedule_arrival_time": _instants(due_in),
        "schedule_departure_time": _instants(due_out),
        "actual_arrival_time": _instants(arrival),
        "actual_departure_time": _instants(departure),
        "dwell": _whole(np.where(shown.dwell, departure - arrival, np.nan)),
        "distance": _whole(np.where(is_driven, patterns.along_m[call] - patterns.along_m[call - 1], np.nan)),
        "schedule_relationship": keys.labels(
            np.select([is_timed, skipped], [0, 1], 2), ("Scheduled", "Skipped", "Missing")
        ),
        "method": keys.labels(np.where(is_timed, times.status, -1), ("observed", "inferred")),
        "missing_reason": pc.if_else(
            called_off,
            "called_off",
            keys.labels(times.status - min(REASONS), [REASONS[code] for code in sorted(REASONS)]),
        ),
        "uncertainty_s": _whole(np.where(is_timed, np.ceil(shown.uncertainty_s + moved_s), np.nan)),
        "delay_s": _whole(delay_s),
        "rival_delay_s": _whole(delay_s + keys.floats(traces.trips["rival_s"])[of_trip]),
        "running_s": _whole(
            np.where(shown.running & speaks & (moved_s <= ROUNDING_S), arrival - np.roll(departure, 1), np.nan)
        ),
        "segment_id": network.calls["segment_id"].take(call),
        "hour": pc.hour(_instants(roughly).cast(pa.timestamp("us", day.zone))),
        "along_m": patterns.along_m[call].round(1),
        "lon": lon.round(7),
        "lat": lat.round(7),
        **{name: _whole(values) for name, values in spacing.items()},
        "spans_unseen": spacing["unseen_trips"] + spacing["untimed_trips"] > 0,
        **{name: getattr(timetable, name)[due].astype(np.int16) for name in ("pickup_type", "drop_off_type")},
        "counted": counted,
    }
    table, served = pa.table(visits), counted & has_passed
    stops = {"stops": counted, "served": served, "skipped": counted & skipped}
    driven = pa.table({"run": run, "party": party} | {name: flags.astype(int) for name, flags in stops.items()})
    driven = driven.group_by(["run", "party"], use_threads=False).aggregate([(name, "sum") for name in stops])
    is_open = counted & ~skipped & np.isnan(delay_s) & (run >= 0)
    if reporting.coverage:  # What a trip did before the feed began, or after it ended, is not unseen but outside it.
        first_s, last_s = (traces.time[rows] / keys.MICROSECONDS for rows in (traces.edges[:-1], traces.edges[1:] - 1))
        before, after = _beyond_trace(times, of_trip)
        is_open &= ~(before & ~reporting.coverage.spans(first_s - gap_s(BUS))[of_trip])
        is_open &= ~(after & ~reporting.coverage.spans(last_s + gap_s(BUS))[of_trip])
    return {
        "stop_visits": table,
        "open_calls": pa.table({"run": run[is_open], "place": index[is_open]}),
        "trips_performed": _trips(traces, heads, trips, table, times),
        "driven_runs": driven.rename_columns({f"{name}_sum": name for name in stops}),
    } | _as_stays(table, times, speaks)


def _keeps_its_routes_clock(trips: pa.Table) -> Flags:
    """Times by two clocks make no headway."""
    own = pd.DataFrame(
        {"route": keys.ranks(trips["route_id"])[0], "clock": np.nan_to_num(keys.floats(trips["clock_s"]))}
    )
    usual = own.groupby("route")["clock"].transform("quantile", 0.5, interpolation="lower")
    return np.asarray(own["clock"] == usual)


def _skipped(trips: pa.Table, times: Times, of_trip: Ints) -> Flags:
    """The stops of a detour, and those before and after the part of its trip that a vehicle was seen to drive."""
    before, after = _beyond_trace(times, of_trip)
    at_an_end = (before & keys.flags(trips["joins_late"])[of_trip]) | (after & keys.flags(trips["cut_short"])[of_trip])
    return (times.status == DETOUR) | at_an_end


def _beyond_trace(times: Times, of_trip: Ints) -> tuple[Flags, Flags]:
    """The stops before the first that a trip was seen to reach, and those after the last."""
    reached = np.cumsum(times.status <= DETOUR)
    before, total = np.r_[0, reached][times.start[:-1]][of_trip], np.r_[0, reached][times.start[1:]][of_trip]
    return (reached == before) & (times.status == UNSEEN), (reached == total) & (times.status == UNSEEN)


def _trips(traces: Traces, heads: pa.Table, trips: pa.Table, visits: pa.Table, times: Times) -> pa.Table:
    unknown = traces.trip < 0
    first, last = (visits.take(pa.array(rows, mask=unknown)) for rows in (times.start[:-1], times.start[1:] - 1))
    spans = pd.DataFrame(
        {"first": np.fmin(times.arrival, times.departure), "last": np.fmax(times.arrival, times.departure)}
    )
    spans = spans.groupby(keys.run_numbers(times.start)).agg({"first": "min", "last": "max"}).reindex(range(len(heads)))
    return pa.table(
        {
            **{name: heads[name] for name in ("date", "trip_id_performed", "vehicle_id", "route_id", "shape_id")},
            "trip_id_scheduled": first["trip_id_scheduled"],
            "route_type": in_words(keys.integers(trips["route_type"])),
            "direction_id": trips["direction_id"],
            "block_id": pc.if_else(pa.array(keys.integers(traces.trips["run"]) >= 0), trips["block_id"], None),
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
            "clock_offset_s": _whole(keys.floats(traces.trips["clock_s"])),
            **{f"{end}_time": _instants(spans[end].to_numpy()) for end in spans},
        }
    )


def _as_stays(visits: pa.Table, times: Times, speaks: Flags) -> dict[str, pa.Table]:
    """The timed visits as stays of the trip performed, and the links between them. No link spans a gap."""
    timed = np.flatnonzero((times.status <= INFERRED) & speaks)
    breaks = np.cumsum(np.isin(times.status, (IMPOSSIBLE, GAP, UNSEEN)) | ~speaks) + keys.run_numbers(times.start)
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
