"""Which scheduled trips were seen. Not observed is not the same as not run, so the feed's coverage decides."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats
from wayline.transit.network import Network

OUTAGE_S = 3600
"""A feed with no trip under way for longer than this was not listening."""


def scheduled_trips(
    network: Network,
    services: Collection[str],
    performed: pa.Table,
    origin_s: int,
    zone: str,
    as_of_s: int | None = None,
) -> pa.Table:
    """A run lies outside the coverage if the feed has nothing of its route, or covers less than half of its time.

    On a date that is still open, so does a run that is not due in by `as_of_s`.
    """
    today = np.flatnonzero(keys.flags(pc.is_in(network.runs["service_id"], pa.array(list(services), pa.string()))))
    runs = network.runs.take(today)
    trips = network.trips.take(runs["trip"])
    start, end = (keys.floats(runs[name]) + origin_s for name in ("start_s", "end_s"))
    seen = (keys.integers(performed[name]) / keys.MICROSECONDS for name in ("first_ping_time", "last_ping_time"))
    edges, covered_s = _coverage(*seen)
    share = (np.interp(end + 1, edges, covered_s) - np.interp(start, edges, covered_s)) / (end + 1 - start)
    covered = (share >= 0.5) & keys.flags(pc.is_in(trips["route_id"], performed["route_id"].combine_chunks()))
    if as_of_s is not None:
        covered &= end <= as_of_s
    status = np.where(np.isin(today, keys.integers(performed["run"])), 0, np.where(covered, 1, 2))
    due_out, due_in = (keys.instants(time.astype(np.int64) * keys.MICROSECONDS) for time in (start, end))
    return pa.table(
        {
            **{name: trips[name] for name in ("trip_id", "route_id", "direction_id")},
            "schedule_trip_start": due_out,
            "schedule_trip_end": due_in,
            "hour": pc.hour(due_out.cast(pa.timestamp("us", zone))),
            "status": keys.labels(status, ("observed", "not_observed", "outside_coverage")),
            "in_coverage": covered,
        }
    )


def _coverage(first: Floats, last: Floats) -> tuple[Floats, Floats]:
    """The edges of the periods covered, and the seconds covered up to each."""
    order = np.argsort(first)
    first, last = first[order], np.maximum.accumulate(last[order])
    opens = np.r_[True, first[1:] - last[:-1] > OUTAGE_S]
    edges = np.stack([first[opens], last[np.r_[opens[1:], True]]], axis=1)
    lengths = np.stack([np.zeros(len(edges)), edges[:, 1] - edges[:, 0]], axis=1)
    return edges.ravel(), lengths.ravel().cumsum()
