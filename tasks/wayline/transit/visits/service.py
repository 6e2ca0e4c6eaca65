"""Which scheduled trips were driven. Not observed is not the same as not run, so the feed's coverage decides."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats, Ints
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import Day, ServiceDate

OUTAGE_S = 3600
"""A feed without a ping for longer than this was not listening."""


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


def scheduled_trips(
    network: Network,
    day: Day,
    driven: pa.Table | None,
    heard_minutes: Ints,
    named_trips: Ints,
    cancelled: Collection[int] = (),
    as_of_s: int | None = None,
) -> pa.Table:
    """A run lies outside the coverage if the feed has nothing of its route, or covers less than half of its time.

    On a date that is still open, so does a run that is not due in by `as_of_s`. A cancelled run is always covered.
    `driven` has the number of each run's `stops`, and of those `served` and `skipped`.
    """
    today = network.runs_of(day.services)
    runs, trip = network.runs.take(today), network.run_trip[today]
    trips, counts = network.trips.take(trip), np.zeros((4, len(network.runs) + 1))
    if driven is not None:
        driven = driven.sort_by("served")  # Of several laps on one nominal run, the fullest is written last.
        counts[:, keys.integers(driven["run"])] = [
            np.ones(len(driven)),
            *(keys.floats(driven[name]) for name in ("stops", "served", "skipped")),
        ]
    seen, stops, served, skipped = counts[:, today]
    routes = network.trip_route[np.r_[network.run_trip[np.flatnonzero(counts[0, :-1])], named_trips[named_trips >= 0]]]

    start, end = (keys.floats(runs[name]) + day.origin_s for name in ("start_s", "end_s"))
    edges, covered_s = _coverage(60 * heard_minutes.astype(float))
    share = (np.interp(end + 1, edges, covered_s) - np.interp(start, edges, covered_s)) / (end + 1 - start)
    covered, is_cancelled = (share >= 0.5) & np.isin(network.trip_route[trip], routes), np.isin(today, list(cancelled))
    covered = (covered & (end <= (np.inf if as_of_s is None else as_of_s))) | is_cancelled
    due_out, due_in = (keys.instants(time.astype(np.int64) * keys.MICROSECONDS) for time in (start, end))
    return pa.table(
        {
            **{name: trips[name] for name in ("trip_id", "route_id", "direction_id")},
            "schedule_trip_start": due_out,
            "schedule_trip_end": due_in,
            "hour": pc.hour(due_out.cast(pa.timestamp("us", day.zone))),
            "status": keys.labels(
                np.select([seen > 0, covered], [0, 1], 2), ("observed", "not_observed", "outside_coverage")
            ),
            "in_coverage": covered,
            "served_share": pa.array((served / np.maximum(stops, 1)).round(3), mask=(seen == 0) & ~covered),
            "skipped_stops": pa.array(skipped.astype(np.int32), mask=seen == 0),
            "cancelled": is_cancelled,
        }
    )


def _coverage(minutes_s: Floats) -> tuple[Floats, Floats]:
    """The edges of the periods covered, and the seconds covered up to each."""
    opens = np.diff(minutes_s, prepend=-np.inf) > OUTAGE_S
    edges = np.stack([minutes_s[opens], minutes_s[np.r_[opens[1:], True]] + 60], axis=1)
    lengths = np.stack([np.zeros(len(edges)), edges[:, 1] - edges[:, 0]], axis=1)
    return edges.ravel(), lengths.ravel().cumsum()
