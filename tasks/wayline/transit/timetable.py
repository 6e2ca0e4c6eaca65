"""When trips are due. A *run* is one scheduled departure: a trip, or one repeat of a frequency-based trip."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Ints
from wayline.gtfs.feed import Feed
from wayline.transit.paths import offsets

RUNS = pa.schema({"trip": pa.int64(), "service_id": pa.string(), "start_s": pa.int64(), "end_s": pa.int64()})


class Timetable(NamedTuple):
    """Trip t has the calls `start[t]:start[t + 1]`, in seconds after its first departure."""

    start: Ints
    arrival_s: Ints
    departure_s: Ints
    timepoint: Flags


def build_timetable(feed: Feed | None) -> tuple[Timetable, pa.Table]:
    """The timetable, and the runs by trip and start. Trips are numbered as the rows of `feed.trips`."""
    if feed is None:
        return Timetable(
            offsets([]), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool)
        ), RUNS.empty_table()
    ids = pd.Index(feed.trips["trip_id"])
    trip = ids.get_indexer(feed.stop_times["trip_id"])
    times, start = feed.stop_times.iloc[np.argsort(trip, kind="stable")], offsets(np.bincount(trip, minlength=len(ids)))
    arrival, departure = (times[name].to_numpy(np.int64) for name in ("arrival_s", "departure_s"))
    leaves = np.repeat(departure[start[:-1]], np.diff(start))
    timetable = Timetable(start, arrival - leaves, departure - leaves, times["timepoint"].to_numpy(bool))

    once = np.flatnonzero(~feed.trips["frequency_based"].to_numpy(bool))
    trips, starts = [once], [departure[start[once]]]
    for row in feed.frequencies.itertuples():
        starts.append(np.arange(row.start_s, row.end_s, row.headway_s, dtype=np.int64))
        trips.append(np.full(len(starts[-1]), ids.get_loc(row.trip_id)))
    run_trip, run_start = np.concatenate(trips), np.concatenate(starts)
    columns = [run_trip, feed.trips["service_id"].to_numpy()[run_trip], run_start]
    runs = pa.table([*columns, run_start + timetable.arrival_s[start[run_trip + 1] - 1]], schema=RUNS)
    return timetable, runs.take(keys.order_by(run_trip, run_start))


def nearest_runs(runs: pa.Table, trip: Ints, start_s: Ints) -> Ints:
    """The row of each trip's run that starts nearest to `start_s`; -1 for trip -1."""
    if not len(runs):
        return np.full(len(trip), -1)
    # Trips lie far apart on this one scale, so the nearest entry is of the same trip.
    scale = keys.integers(runs["trip"]) * 10**8 + keys.integers(runs["start_s"])
    wanted = trip * 10**8 + start_s
    after = np.minimum(np.searchsorted(scale, wanted), len(scale) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(np.abs(scale[before] - wanted) <= np.abs(scale[after] - wanted), before, after)
    return np.where(keys.integers(runs["trip"])[nearest] == trip, nearest, -1)


def ranges(first: Ints, counts: Ints) -> Ints:
    """`first[k], first[k] + 1, ...`, `counts[k]` of them, for each k in turn."""
    return np.arange(counts.sum()) + np.repeat(first - offsets(counts)[:-1], counts)
