"""When trips are due. A *run* is one scheduled departure: a trip, or one repeat of a frequency-based trip."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.gtfs.feed import Feed
from wayline.gtfs.timetable import interpolate
from wayline.transit.reference.paths import offsets

RUNS = pa.schema(
    {"trip": pa.int64(), "service_id": pa.string()} | dict.fromkeys(("start_s", "end_s", "headway_s"), pa.int64())
)
"""headway_s is 0 for a run that keeps a timetable. Otherwise only that is promised, and the start is nominal."""


class Timetable(NamedTuple):
    """Trip t has the calls `start[t]:start[t + 1]`, in seconds after its first departure."""

    start: Ints
    arrival_s: Ints
    departure_s: Ints
    timepoint: Flags
    pickup_type: Ints
    drop_off_type: Ints


def build_timetable(feed: Feed | None, along_m: Floats, first_call: Ints) -> tuple[Timetable, pa.Table]:
    """The timetable, and the runs by trip and start. Trips are numbered as the rows of `feed.trips`.

    A trip's stops are at `along_m[first_call[trip]:]`, by which blank times are filled in.
    """
    if feed is None:
        none = np.empty(0, np.int64)
        return Timetable(offsets([]), none, none, none > 0, none, none), RUNS.empty_table()
    ids = pd.Index(feed.trips["trip_id"])
    trip = ids.get_indexer(feed.stop_times["trip_id"])
    times, start = feed.stop_times.iloc[np.argsort(trip, kind="stable")], offsets(np.bincount(trip, minlength=len(ids)))
    arrival, departure = (times[name].to_numpy(np.int64, copy=True) for name in ("arrival_s", "departure_s"))
    if (blank := times["interpolated"].to_numpy(bool)).any():
        leg_mm = 1000 * np.diff(along_m[ranges(first_call, np.diff(start))], prepend=0).clip(min=0)
        arrival[blank] = departure[blank] = interpolate(np.where(blank, np.nan, arrival), departure, leg_mm.astype(int))
    leaves = np.repeat(departure[start[:-1]], np.diff(start))
    rules = (times[name].to_numpy() for name in ("timepoint", "pickup_type", "drop_off_type"))
    timetable = Timetable(start, arrival - leaves, departure - leaves, *rules)

    once = np.flatnonzero(~feed.trips["frequency_based"].to_numpy(bool))
    parts = [np.stack([once, departure[start[once]], 0 * once])]
    for row in feed.frequencies.itertuples():
        starts = np.arange(row.start_s, row.end_s, row.headway_s, dtype=np.int64)
        parts.append(
            np.stack(np.broadcast_arrays(ids.get_loc(row.trip_id), starts, row.headway_s * (not row.exact_times)))
        )
    listed = np.concatenate(parts, axis=1)
    listed = listed[:, keys.order_by(*listed[:2])]
    run_trip, run_start, headway = listed[:, keys.bounds(*listed[:2])[:-1]]  # Periods that overlap list a run twice.
    run_end = run_start + timetable.arrival_s[start[run_trip + 1] - 1]
    columns = [run_trip, feed.trips["service_id"].to_numpy()[run_trip], run_start, run_end, headway]
    return timetable, pa.table(columns, schema=RUNS)


def ranges(first: Ints, counts: Ints) -> Ints:
    """`first[k], first[k] + 1, ...`, `counts[k]` of them, for each k in turn."""
    return np.arange(counts.sum()) + np.repeat(first - offsets(counts)[:-1], counts)
