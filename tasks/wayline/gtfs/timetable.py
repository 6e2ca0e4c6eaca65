"""When a feed's vehicles go: trips.txt, stop_times.txt and frequencies.txt.

Times are seconds from the origin of the service day, and may pass 24 h.
"""

import logging

import numpy as np
import pandas as pd
import pyproj
from numpy.typing import NDArray

from wayline.errors import InputError
from wayline.gtfs.files import FeedFiles
from wayline.gtfs.sheet import Sheet, read_sheet

log = logging.getLogger(__name__)

_DAY_S = 86_400
_ON_DEMAND = ("location_id", "location_group_id", "start_pickup_drop_off_window")


def read_trips(files: FeedFiles, routes: pd.DataFrame, shapes: pd.DataFrame) -> pd.DataFrame:
    """Return the trips in the order of trip_id. shape_id is None unless the feed can draw that shape."""
    optional = ("direction_id", "shape_id", "block_id")
    sheet = read_sheet(files, "trips.txt", ("trip_id", "route_id", "service_id"), optional).distinct("trip_id")
    direction = sheet.integers("direction_id", 0, 1, default=-1).astype(np.int8)
    shape_id = sheet.ids("shape_id", required=False)
    points = shapes["shape_id"].value_counts()
    trips = pd.DataFrame(
        {
            "trip_id": sheet.ids("trip_id"),
            "route_id": routes["route_id"].to_numpy()[sheet.positions("route_id", routes["route_id"], "routes.txt")],
            "service_id": sheet.ids("service_id"),
            "direction_id": pd.arrays.IntegerArray(direction, mask=direction < 0),
            "shape_id": np.where(pd.Index(shape_id).isin(points.index[points > 1]), shape_id, np.array(None)),
            "block_id": sheet.ids("block_id", required=False),
        }
    )
    return trips.sort_values("trip_id", ignore_index=True)


def read_stop_times(files: FeedFiles, trips: pd.DataFrame, stops: pd.DataFrame) -> pd.DataFrame:
    """Return the stop times in the order of `trips` and stop_sequence, with every time filled in."""
    optional = ("arrival_time", "departure_time", "timepoint", *_ON_DEMAND)
    sheet = read_sheet(files, "stop_times.txt", ("trip_id", "stop_id", "stop_sequence"), optional)
    sheet = sheet.take(np.logical_and.reduce([sheet.blank(column) for column in _ON_DEMAND]))
    if not len(sheet):
        raise InputError(f"{sheet.label} has only on-demand service. Set `gtfs` to a feed with timed stops.")
    sheet = _in_order(sheet, trips)
    trip = sheet.positions("trip_id", trips["trip_id"], "trips.txt")
    stop = sheet.positions("stop_id", stops["stop_id"], "stops.txt, or has no position there")

    arrival, departure = sheet.clocks("arrival_time", required=False), sheet.clocks("departure_time", required=False)
    arrival = np.where(np.isnan(arrival), departure, arrival)
    departure = np.where(np.isnan(departure), arrival, departure)
    timed = ~np.isnan(arrival)
    terminal = (np.diff(trip, prepend=-1) != 0) | (np.diff(trip, append=-1) != 0)
    sheet.refuse(terminal & ~timed, "trip_id", "has no time at its first or last stop")
    arrival[timed], departure[timed] = _past_midnight(trip[timed], arrival[timed], departure[timed])
    if not timed.all():
        arrival[~timed] = departure[~timed] = _interpolate(arrival, departure, stops, stop)

    return pd.DataFrame(
        {
            "trip_id": trips["trip_id"].to_numpy()[trip],
            "stop_sequence": sheet.integers("stop_sequence"),
            "stop_id": stops["stop_id"].to_numpy()[stop],
            "arrival_s": arrival.astype(np.int64),
            "departure_s": departure.astype(np.int64),
            "timepoint": timed & (sheet.integers("timepoint", 0, 1, default=1) == 1),
        },
        copy=False,
    )


def read_frequencies(files: FeedFiles, trips: pd.DataFrame) -> pd.DataFrame:
    """Return the periods in which trips repeat at a headway."""
    columns = ("trip_id", "start_time", "end_time", "headway_secs")
    sheet = read_sheet(files, "frequencies.txt", columns, ("exact_times",), required=False)
    start, end = sheet.clocks("start_time").astype(np.int64), sheet.clocks("end_time").astype(np.int64)
    frequencies = pd.DataFrame(
        {
            "trip_id": trips["trip_id"].to_numpy()[sheet.positions("trip_id", trips["trip_id"], "trips.txt")],
            "start_s": start,
            "end_s": np.where(end < start, end + _DAY_S, end),
            "headway_s": sheet.integers("headway_secs", low=1),
            "exact_times": sheet.integers("exact_times", 0, 1, default=0) == 1,
        }
    )
    return frequencies.drop_duplicates().sort_values(["trip_id", "start_s"], ignore_index=True)


def with_spans(trips: pd.DataFrame, stop_times: pd.DataFrame, frequencies: pd.DataFrame) -> pd.DataFrame:
    """Add start_s, end_s and frequency_based. Trips without stop times have no span, and are left out."""
    spans = stop_times.groupby("trip_id", sort=False).agg(start_s=("departure_s", "first"), end_s=("arrival_s", "max"))
    spans["end_s"] = spans.max(axis="columns")

    # With exact times, the last run leaves a whole number of headways after the first, and before the period ends.
    start, end, headway = frequencies["start_s"], frequencies["end_s"], frequencies["headway_s"]
    last_run = end.mask(frequencies["exact_times"], start + (end - start - 1).clip(lower=0) // headway * headway)
    runs = frequencies.assign(last_s=last_run).groupby("trip_id").agg({"start_s": "min", "last_s": "max"})
    repeated = spans.index.intersection(runs.index)
    spans.loc[repeated, "end_s"] += runs.loc[repeated, "last_s"] - spans.loc[repeated, "start_s"]
    spans.loc[repeated, "start_s"] = runs.loc[repeated, "start_s"]
    spans["frequency_based"] = spans.index.isin(repeated)

    untimed = trips["trip_id"][~trips["trip_id"].isin(spans.index)]
    if len(untimed):
        log.warning("Left out %d GTFS trips without stop times, such as %r.", len(untimed), untimed.iloc[0])
    return trips.join(spans, on="trip_id", how="inner").reset_index(drop=True)


def _in_order(sheet: Sheet, trips: pd.DataFrame) -> Sheet:
    """Sort by trip and sequence, drop exact copies of rows, and refuse other repeats."""
    trip, sequence = sheet.positions("trip_id", trips["trip_id"], "trips.txt"), sheet.integers("stop_sequence")
    order = np.lexsort((sequence, trip))
    sheet = sheet.take(order)
    repeat = (np.diff(trip[order], prepend=-1) == 0) & (np.diff(sequence[order], prepend=-1) == 0)
    if not repeat.any():
        return sheet
    sheet.refuse(repeat & ~sheet.cells.duplicated().to_numpy(), "stop_sequence", "occurs twice in its trip")
    return sheet.take(~repeat)


def _past_midnight(trip: NDArray, arrival: NDArray, departure: NDArray) -> tuple[NDArray, NDArray]:
    """Read 23:58:00, 00:03:00 within one trip as 23:58:00, 24:03:00."""
    times = np.column_stack([arrival, departure]).ravel()
    trip = np.repeat(trip, 2)
    wraps = (np.diff(times, prepend=0) < -_DAY_S / 2) & (np.diff(trip, prepend=-1) == 0)
    if wraps.any():
        times += _DAY_S * pd.Series(wraps).groupby(trip).cumsum().to_numpy()
    return times[0::2], times[1::2]


def _interpolate(arrival: NDArray, departure: NDArray, stops: pd.DataFrame, stop: NDArray) -> NDArray:
    """Return a time for each blank row, by its distance from the timed rows around it, which are of its trip."""
    blank = np.isnan(arrival)
    lon, lat = stops["lon"].to_numpy()[stop], stops["lat"].to_numpy()[stop]
    legs = np.flatnonzero(blank[:-1] | blank[1:])
    # Whole millimetres add up exactly. The extra one spaces stops evenly when they all share a position.
    leg_mm = np.zeros(len(stop), np.int64)
    leg_mm[legs + 1] = 1 + 1000 * pyproj.Geod(ellps="WGS84").inv(lon[legs], lat[legs], lon[legs + 1], lat[legs + 1])[2]
    along = np.cumsum(leg_mm)

    rows, timed = np.flatnonzero(blank), np.flatnonzero(~blank)
    following = np.searchsorted(timed, rows)
    before, after = timed[following - 1], timed[following]
    share = (along[rows] - along[before]) / (along[after] - along[before])
    return np.rint(departure[before] + share * (arrival[after] - departure[before]))
