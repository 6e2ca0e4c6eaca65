"""When a feed's vehicles go: trips.txt, stop_times.txt and frequencies.txt.

Times are seconds from the origin of the service day, and may pass 24 h.
"""

import numpy as np
import pandas as pd
import pyproj
from numpy.typing import NDArray

from wayline.errors import InputError
from wayline.gtfs.text_tables import TextTable, TextTables
from wayline.reading import limits

_DAY_S = 86_400
_ON_DEMAND = ("location_id", "location_group_id", "start_pickup_drop_off_window", "end_pickup_drop_off_window")
_ROUNDING_S = 60


def read_timetable(
    text: TextTables, routes: pd.DataFrame, stops: pd.DataFrame, shapes: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the trips, their stop times and their frequencies."""
    trips, rows = _read_trips(text, routes, shapes)
    stop_times, on_demand = _read_stop_times(text, trips, stops)
    is_timed = trips["trip_id"].isin(stop_times["trip_id"]).to_numpy()
    rows.refuse(~is_timed & ~trips["trip_id"].isin(on_demand), "trip_id", "has no stop times")
    frequencies = _read_frequencies(text, trips[is_timed])
    _check_repeats(text, frequencies, stop_times)
    return _with_spans(trips, stop_times, frequencies), stop_times, frequencies


def _read_trips(text: TextTables, routes: pd.DataFrame, shapes: pd.DataFrame) -> tuple[pd.DataFrame, TextTable]:
    """Return the trips and their rows in the order of trip_id. shape_id is None unless the feed can draw that shape."""
    optional = ("direction_id", "shape_id", "block_id")
    table = text.read("trips.txt", ("trip_id", "route_id", "service_id"), optional).distinct("trip_id")
    table.positions("route_id", routes["route_id"], "routes.txt")
    table.ids("service_id")
    table = table.take(table.is_sound)
    text.require(len(table) > 0, "trip")
    table = table.take(np.argsort(table.ids("trip_id")))
    direction = table.integers("direction_id", 0, 1, default=-1).astype(np.int8)
    shape_id = table.ids("shape_id", required=False)
    points = shapes["shape_id"].value_counts()
    trips = pd.DataFrame(
        {
            **{name: table.ids(name) for name in ("trip_id", "route_id", "service_id")},
            "direction_id": pd.arrays.IntegerArray(direction, mask=direction < 0),
            "shape_id": np.where(pd.Index(shape_id).isin(points.index[points > 1]), shape_id, np.array(None)),
            "block_id": table.ids("block_id", required=False),
            "given_id": table.ids("trip_id"),
        }
    )
    return trips, table


def _read_stop_times(text: TextTables, trips: pd.DataFrame, stops: pd.DataFrame) -> tuple[pd.DataFrame, NDArray]:
    """Return the stop times in the order of `trips` and stop_sequence, all filled in, and the on-demand trips."""
    optional = ("arrival_time", "departure_time", "timepoint", "pickup_type", "drop_off_type", *_ON_DEMAND)
    table = text.read("stop_times.txt", ("trip_id", "stop_id", "stop_sequence"), optional)
    is_fixed = np.logical_and.reduce([table.blank(column) for column in _ON_DEMAND])
    table, on_demand = table.take(is_fixed), table.take(~is_fixed).ids("trip_id", required=False)
    table = _without_loose_stops(table, on_demand) if len(on_demand) else table
    if not len(table):
        raise InputError(f"{table.label} has only on-demand service. Set `gtfs` to a feed with timed stops.")
    table.positions("stop_id", stops["stop_id"], "stops.txt, or has no position there")
    table = _between_times(_in_order(table, trips), trips)
    text.require(len(table) > 0, "trip")

    trip, arrival, departure = _times(table, trips)
    stop, timed = table.positions("stop_id", stops["stop_id"], "stops.txt"), ~np.isnan(arrival)
    if not timed.all():
        arrival[~timed] = departure[~timed] = interpolate(arrival, departure, _straight_mm(timed, stops, stop))
    pickup, drop_off = (table.integers(name, 0, 3, default=0) for name in ("pickup_type", "drop_off_type"))
    columns = {
        "trip_id": trips["trip_id"].to_numpy()[trip],
        "stop_sequence": table.integers("stop_sequence"),
        "stop_id": stops["stop_id"].to_numpy()[stop],
        "arrival_s": arrival.astype(np.int64),
        "departure_s": departure.astype(np.int64),
        "timepoint": timed & (table.integers("timepoint", 0, 1, default=1) == 1),
        "interpolated": ~timed,
        "pickup_type": pickup.astype(np.int8),
        "drop_off_type": drop_off.astype(np.int8),
    }
    return pd.DataFrame(columns, copy=False), on_demand


def _without_loose_stops(table: TextTable, on_demand: NDArray) -> TextTable:
    """Of a trip that is partly on demand, only the stops from its first time to its last can be followed."""
    trip = pd.Series(table.ids("trip_id", required=False))
    sequence = pd.Series(table.integers("stop_sequence"))
    timed = sequence.mask(table.blank("arrival_time") & table.blank("departure_time")).groupby(trip)
    first, last = timed.transform("min"), timed.transform("max")
    return table.take(~trip.isin(on_demand) | ((first < last) & sequence.between(first, last)))


def _read_frequencies(text: TextTables, trips: pd.DataFrame) -> pd.DataFrame:
    """Return the periods in which trips repeat at a headway."""
    columns = ("trip_id", "start_time", "end_time", "headway_secs")
    table = text.read("frequencies.txt", columns, ("exact_times",), required=False)
    start, end = (np.nan_to_num(table.clocks(name)).astype(np.int64) for name in ("start_time", "end_time"))
    trip = table.positions("trip_id", trips["trip_id"], "trips.txt, or has no stop times")
    frequencies = pd.DataFrame(
        {
            "trip_id": trips["trip_id"].to_numpy()[trip],
            "start_s": start,
            "end_s": np.where(end < start, end + _DAY_S, end),
            "headway_s": table.integers("headway_secs", low=1),
            "exact_times": table.integers("exact_times", 0, 1, default=0) == 1,
        }
    )
    return frequencies[table.is_sound].drop_duplicates().sort_values(["trip_id", "start_s"], ignore_index=True)


def _check_repeats(text: TextTables, frequencies: pd.DataFrame, stop_times: pd.DataFrame) -> None:
    """One short row can stand for more runs than fit in memory."""
    if frequencies.empty:
        return
    seconds, label = frequencies["end_s"] - frequencies["start_s"], f"{text.files.path.name}: frequencies.txt"
    runs = np.ceil(seconds / frequencies["headway_s"]).groupby(frequencies["trip_id"]).sum()
    if runs.max() > limits.RUNS_OF_A_TRIP:
        raise InputError(
            f"{label} repeats trip {runs.idxmax()!r} {runs.max():,.0f} times, and the limit is "
            f"{limits.RUNS_OF_A_TRIP:,}. Check its end_time, and that headway_secs is in seconds."
        )
    if (calls := (runs * stop_times["trip_id"].value_counts()).sum()) > limits.REPEATED_STOP_TIMES:
        raise InputError(
            f"{label} stands for {calls:,.0f} stop times, and the limit is {limits.REPEATED_STOP_TIMES:,}. "
            "Check that headway_secs is in seconds, or divide the feed."
        )


def _with_spans(trips: pd.DataFrame, stop_times: pd.DataFrame, frequencies: pd.DataFrame) -> pd.DataFrame:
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
    return trips.join(spans, on="trip_id", how="inner").reset_index(drop=True)


def _in_order(table: TextTable, trips: pd.DataFrame) -> TextTable:
    """The sound rows by trip and sequence. Of rows with the same place in a trip, the first counts."""
    trip, sequence = table.positions("trip_id", trips["trip_id"], "trips.txt"), table.integers("stop_sequence")
    for column in ("arrival_time", "departure_time"):
        table.clocks(column, required=False)
    order = np.lexsort((sequence, trip))
    table = table.take(order := order[table.is_sound[order]])
    repeat = (np.diff(trip[order], prepend=-1) == 0) & (np.diff(sequence[order], prepend=-1) == 0)
    if not repeat.any():
        return table
    table.refuse(repeat & ~table.cells.duplicated().to_numpy(), "stop_sequence", "occurs twice in its trip")
    return table.take(~repeat)


def _between_times(table: TextTable, trips: pd.DataFrame) -> TextTable:
    """Without rows whose time contradicts both neighbours, and those that lie outside two times of their trip."""
    trip, arrival, departure = _times(table, trips)
    timed = np.flatnonzero(~np.isnan(arrival))
    before, here, after = timed[:-2], timed[1:-1], timed[2:]
    is_out = (arrival[here] < departure[before] - _ROUNDING_S) | (departure[here] > arrival[after] + _ROUNDING_S)
    is_out &= (trip[before] == trip[after]) & (departure[before] <= arrival[after])
    table.refuse(np.isin(np.arange(len(trip)), here[is_out]), "departure_time", "is out of order in its trip")

    counts = pd.Series(~np.isnan(arrival) & table.is_sound).groupby(trip)
    so_far, total = counts.cumsum().to_numpy(), counts.transform("sum").to_numpy()
    is_outside = np.isnan(arrival) & ((so_far == 0) | (so_far == total))
    table.refuse(is_outside, "trip_id", "has no time at its first or last stop")
    table.refuse(total < 2, "trip_id", "has fewer than two stops with times")
    return table.take(table.is_sound)


def _times(table: TextTable, trips: pd.DataFrame) -> tuple[NDArray, NDArray, NDArray]:
    """Each row's trip, arrival and departure. One time stands in for the other; with neither, both are NaN."""
    trip = table.positions("trip_id", trips["trip_id"], "trips.txt")
    arrival, departure = table.clocks("arrival_time", required=False), table.clocks("departure_time", required=False)
    arrival = np.where(np.isnan(arrival), departure, arrival)
    departure = np.where(np.isnan(departure), arrival, departure)
    timed = ~np.isnan(arrival)
    arrival[timed], departure[timed] = _past_midnight(trip[timed], arrival[timed], departure[timed])
    return trip, arrival, departure


def _past_midnight(trip: NDArray, arrival: NDArray, departure: NDArray) -> tuple[NDArray, NDArray]:
    """Read 23:58:00, 00:03:00 within one trip as 23:58:00, 24:03:00."""
    times = np.column_stack([arrival, departure]).ravel()
    trip = np.repeat(trip, 2)
    wraps = (np.diff(times, prepend=0) < -_DAY_S / 2) & (np.diff(trip, prepend=-1) == 0)
    if wraps.any():
        times += _DAY_S * pd.Series(wraps).groupby(trip).cumsum().to_numpy()
    return times[0::2], times[1::2]


def _straight_mm(timed: NDArray, stops: pd.DataFrame, stop: NDArray) -> NDArray:
    """The straight distance of each row from the one before, wherever one of the two is blank."""
    lon, lat = stops["lon"].to_numpy()[stop], stops["lat"].to_numpy()[stop]
    legs = np.flatnonzero(~timed[:-1] | ~timed[1:])
    leg_mm = np.zeros(len(stop), np.int64)
    leg_mm[legs + 1] = 1000 * pyproj.Geod(ellps="WGS84").inv(lon[legs], lat[legs], lon[legs + 1], lat[legs + 1])[2]
    return leg_mm


def interpolate(arrival: NDArray, departure: NDArray, leg_mm: NDArray) -> NDArray:
    """Return a time for each NaN row, by its distance from the timed rows around it, which are of its trip."""
    # Whole millimetres add up exactly. The extra one spaces stops evenly when they all share a position.
    blank, along = np.isnan(arrival), np.cumsum(leg_mm + 1)
    rows, timed = np.flatnonzero(blank), np.flatnonzero(~blank)
    following = np.searchsorted(timed, rows)
    before, after = timed[following - 1], timed[following]
    share = (along[rows] - along[before]) / (along[after] - along[before])
    return np.rint(departure[before] + share * (arrival[after] - departure[before]))
