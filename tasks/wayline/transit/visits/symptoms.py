"""Counts of what would be wrong with a date's stop times if its feed or schedule were not what they seem."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats
from wayline.transit.context.traces import Followed
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day
from wayline.transit.visits.laws import OWN_PING_S, SAME_PLACE_M, limits_mps

EARLY_S = 300
IN_TRIPS = -2


def symptoms_by_route(
    followed: Followed, tables: Mapping[str, pa.Table], network: Network, day: Day, interval_s: float
) -> pa.Table:
    """From the pings, stop visits and trips performed of `followed`. The rows of a date's parts add up."""
    traces, visits, trips = followed.trips, tables["stop_visits"], tables["trips_performed"]
    of_trip = np.repeat(np.arange(len(trips)), look_up(np.diff(network.patterns.start), traces.pattern, 0))
    arrival, departure = (_seconds(visits[f"actual_{end}_time"]) for end in ("arrival", "departure"))
    delay_s, run = keys.floats(visits["delay_s"]), keys.integers(traces.trips["run"])
    is_timed, reason = keys.flags(visits["method"].is_valid()), visits["missing_reason"].fill_null("")
    is_start = (keys.integers(visits["trip_stop_sequence"]) == 1) & ~np.isnan(delay_s)

    # From each timed stop to the next of its trip.
    timed, (running_s, distance_m) = np.flatnonzero(is_timed), np.full((2, len(visits)), np.nan)
    last, own = (rows[np.diff(of_trip[timed]) == 0] for rows in (timed[:-1], timed[1:]))
    running_s[own] = np.fmin(arrival, departure)[own] - np.fmax(arrival, departure)[last]
    distance_m[own] = keys.floats(visits["along_m"])[own] - keys.floats(visits["along_m"])[last]
    first, final, first_ping, last_ping = (
        _seconds(trips[f"{end}_time"]) for end in ("first", "last", "first_ping", "last_ping")
    )
    near = tables["pings"]["near_route"][: len(traces.rows)]

    of_visits = {
        "passed": ~keys.flags(pc.equal(reason, "outside_trace")),
        "timed": is_timed,
        "impossible": keys.flags(pc.equal(reason, "impossible")),
        "backwards": (running_s < 0) | (departure < arrival),
        "too_fast": distance_m > limits_mps(network)[traces.pattern[of_trip]] * running_s + 2 * SAME_PLACE_M,
        "starts": is_start,
        "early": is_start & (delay_s < -EARLY_S),
    }
    of_trips = {
        "trips": traces.trip >= 0,
        "inferred": keys.flags(pc.equal(trips["trip_source"], "inferred")),
        "not_due": (run >= 0) & ~np.isin(run, network.runs_of(day.services)),
        "borrowed": np.fmax(first - last_ping, first_ping - final) > OWN_PING_S + interval_s + 1,
        "off_clock": keys.flags(trips["clock_offset_s"].is_valid()),
    }
    of_pings = {"pings": keys.flags(near.is_valid()), "near_pings": keys.flags(near)}
    route, names = keys.ranks(trips["route_id"])
    groups = (route[of_trip], of_visits), (route, of_trips), (route[keys.run_numbers(traces.edges)], of_pings)
    counts = {
        name: np.bincount(rows[flags], minlength=len(names)) for rows, own in groups for name, flags in own.items()
    }
    return pa.table({"route_id": names, **counts})


def _seconds(column: keys.Column) -> Floats:
    return keys.floats(column.cast(pa.int64()).cast(pa.float64(), safe=False)) / keys.MICROSECONDS


def moves_off_trip(followed: Followed, move_m: float) -> pa.Table:
    """The `moves` outside all trips, by the row of the trip that they name or -1. `IN_TRIPS` has all others."""
    moved, named = keys.floats(followed.pings["step_m"]) > move_m, keys.integers(followed.pings["named"])
    named, moves = np.unique(named[followed.outside][moved[followed.outside]], return_counts=True)
    return pa.table({"named": np.r_[named, IN_TRIPS], "moves": np.r_[moves, moved[followed.trips.rows].sum()]})
