"""Which scheduled trips were driven. Not observed is not the same as not run, so the feed's coverage decides."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Ints
from wayline.transit.reference.coverage import Coverage
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import Day, ServiceDate, among_calls
from wayline.transit.visits.calls import calls_of, is_passenger_call

FEWEST_PINGS = 6


def cancelled_runs(said: Sequence[Mapping[str, int]], on: ServiceDate) -> list[int]:
    """From rows of `trip` and `start_s`. Of a frequency-based trip, only the run with that start is cancelled."""
    if not said:
        return []
    runs, found = on.network.runs_of(on.day.services), set[int]()
    trip, start_s = on.network.run_trip[runs], keys.integers(on.network.runs["start_s"])[runs]
    for row in said:
        own = trip == row["trip"]
        found.update(runs[own if own.sum() == 1 else own & (start_s == row["start_s"])].tolist())
    return sorted(found)


def too_thin_to_tell(network: Network, named_trips: Ints, interval_s: float | None) -> list[int]:
    """The runs that some vehicle names, and that are over after so few pings that all might miss their path."""
    duration_s = keys.integers(network.runs["end_s"]) - keys.integers(network.runs["start_s"])
    is_named = np.isin(network.run_trip, named_trips) & ~keys.flags(network.trips["frequency_based"])[network.run_trip]
    return np.flatnonzero(is_named & (duration_s < FEWEST_PINGS * (interval_s or 0))).tolist()


@dataclass(frozen=True)
class Heard:
    """What a date's feed tells about its runs and trips, which are rows of the network."""

    coverage: Coverage
    driven: pa.Table | None
    """The number of each run's `stops`, and of those `served` and `skipped`."""
    named_trips: Ints
    replaced_trips: Ints
    cancelled: Collection[int]
    not_run: Collection[int]
    """Besides those that are cancelled."""
    unclear: Collection[int]
    skipped: Sequence[tuple[int, int]] = ()


def service_tables(
    network: Network, day: Day, heard: Heard, open_calls: pa.Table | None, as_of_s: int | None = None
) -> dict[str, pa.Table]:
    """A run lies outside the coverage if the feed has nothing of its route, or covers less than half of its time.

    On a date that is still open, so does a run that is not due in by `as_of_s`. So does an unclear one
    that was not seen. A cancelled run is always covered.
    """
    today = network.runs_of(day.services)
    runs, trip = network.runs.take(today), network.run_trip[today]
    trips, counts = network.trips.take(trip), np.zeros((4, len(network.runs) + 1))
    if heard.driven is not None:
        driven = heard.driven.sort_by("served")  # Of several laps on one nominal run, the fullest is written last.
        counts[:, keys.integers(driven["run"])] = [
            np.ones(len(driven)),
            *(keys.floats(driven[name]) for name in ("stops", "served", "skipped")),
        ]
    is_driven, (stops, served, skipped) = counts[0, today] > 0, counts[1:, today]
    is_seen = is_driven | (np.isin(trip, heard.replaced_trips) & ~keys.flags(trips["frequency_based"]))
    known = np.r_[network.run_trip[np.flatnonzero(counts[0, :-1])], heard.named_trips[heard.named_trips >= 0]]
    has_route = np.isin(network.trip_route[trip], network.trip_route[known])
    start, end = (keys.floats(runs[name]) + day.origin_s for name in ("start_s", "end_s"))
    is_due = (heard.coverage.share(start, end) >= 0.5) & (end <= (np.inf if as_of_s is None else as_of_s))
    is_due &= is_seen | ~np.isin(today, np.setdiff1d(list(heard.unclear), list(heard.not_run)))
    # A trip that was seen to run did, whatever the feed said of it before or after.
    is_cancelled = np.isin(today, list(heard.cancelled)) & ~is_seen
    covered, not_run = (
        (is_due & has_route) | is_cancelled,
        is_cancelled | np.isin(today, list(heard.not_run)) & ~is_seen,
    )
    due_out, due_in = (keys.instants(time.astype(np.int64) * keys.MICROSECONDS) for time in (start, end))
    scheduled = {
        **{name: trips[name] for name in ("trip_id", "route_id", "direction_id")},
        "schedule_trip_start": due_out,
        "schedule_trip_end": due_in,
        "hour": _hours(due_out, day),
        "status": keys.labels(
            np.select([is_seen, covered], [0, 1], 2), ("observed", "not_observed", "outside_coverage")
        ),
        "in_coverage": covered,
        "served_share": pa.array((served / np.maximum(stops, 1)).round(3), mask=~is_driven & (is_seen | ~covered)),
        "skipped_stops": pa.array(skipped.astype(np.int32), mask=~is_driven),
        "cancelled": is_cancelled,
        "not_run": not_run,
    }
    block, route = network.trip_block[trip], network.trip_route[trip]
    blocks, routes = np.unique(block[is_due & ~not_run & (block >= 0)]), np.unique(route[is_due & ~is_cancelled])
    fleet = {
        "trips_due": len(today),
        "trips_covered": int(covered.sum()),
        "routes": len(routes),
        "routes_unseen": len(np.setdiff1d(routes, route[has_route])),
        "blocks": len(blocks),
        "blocks_unseen": len(np.setdiff1d(blocks, block[is_seen])),
    }
    is_open = has_route & ~is_seen & ~not_run & heard.coverage.spans((start + end) / 2)
    unseen = _unseen_visits(network, day, heard, today[is_open], open_calls)
    return {
        "scheduled_trips": pa.table(scheduled),
        "unseen_visits": unseen,
        "feed_coverage": pa.Table.from_pylist([fleet]),
    }


def _unseen_visits(network: Network, day: Day, heard: Heard, runs: Ints, open_calls: pa.Table | None) -> pa.Table:
    """The calls of these runs and the open ones of others, if they were due between the date's first and last ping."""
    run, index, _ = calls_of(network, runs)
    is_call = is_passenger_call(network, network.run_trip[run], index) & ~among_calls(run, index, heard.skipped)
    run, index = run[is_call], index[is_call]
    if open_calls is not None:
        run, index = np.r_[run, keys.integers(open_calls["run"])], np.r_[index, keys.integers(open_calls["place"])]
    row = network.timetable.start[network.run_trip[run]] + index
    due_s = day.origin_s + keys.integers(network.runs["start_s"])[run] + network.timetable.departure_s[row]
    kept = np.flatnonzero(heard.coverage.spans(due_s) & (keys.integers(network.runs["headway_s"])[run] == 0))
    kept = kept[keys.order_by(run[kept], index[kept])]
    trip, due_out = network.run_trip[run[kept]], keys.instants(due_s[kept] * keys.MICROSECONDS)
    call = network.patterns.start[network.trip_pattern[trip]] + index[kept]
    return pa.table(
        {
            **{name: network.trips[name].take(trip) for name in ("trip_id", "route_id", "direction_id")},
            "stop_id": network.stops["stop_id"].take(network.patterns.stop[call]),
            "timepoint": network.timetable.timepoint[row[kept]],
            "schedule_departure_time": due_out,
            "hour": _hours(due_out, day),
        }
    )


def _hours(instants: pa.Array, day: Day) -> pa.Array:
    return pc.hour(instants.cast(pa.timestamp("us", day.zone)))
