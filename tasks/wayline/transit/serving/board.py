"""Leaves the latest vehicles and arrivals in the database, where the report pages find them."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.database.connection import Connection
from wayline.database.loading import packed
from wayline.geodesy import Floats
from wayline.pipeline.layers import layer_path
from wayline.transit.prediction.guesses import WAITING
from wayline.transit.prediction.runs import Records
from wayline.transit.serving.dates import Outlook
from wayline.transit.settings import Settings

AHEAD_S = 3600
TEXT, SECONDS = pa.string(), pa.int64()
ARRIVALS = pa.schema(
    dict.fromkeys(("vehicle_id", "route_id", "trip_id", "stop_id", "last_stop_id"), TEXT)
    | dict.fromkeys(("predicted_s", "earliest_s", "latest_s", "delay_s"), SECONDS)
)
"""Instants are epoch seconds. The delay is that of the median."""
ON_TRIPS = pa.schema([*ARRIVALS, ("gap_s", SECONDS), ("is_waiting", pa.bool_())])
"""A vehicle's next arrival, and the time by which that follows the last vehicle of its route that was seen there."""
WRITE = """
    INSERT INTO wayline_internal.latest_predictions AS old VALUES (%s, %s, %s, now(), %s, %b, %b, %b, %b)
    ON CONFLICT (dataset) DO UPDATE SET (made_at, written_at, zone, vehicles, arrivals, stops, routes) = (
        excluded.made_at, excluded.written_at, excluded.zone, excluded.vehicles, excluded.arrivals,
        coalesce(excluded.stops, old.stops), coalesce(excluded.routes, old.routes))
    RETURNING stops IS NOT NULL"""


class Board:
    def __init__(self, dataset: Settings) -> None:
        self._dataset, self._layers = dataset, dict[str, str]()

    def write(self, database: Connection, outlooks: Sequence[Outlook], reporting: pa.Table, now_s: int) -> None:
        """The stops and the routes are written when they change."""
        arrivals = pa.concat_tables([ARRIVALS.empty_table(), *(_arrivals(own, _soon(own)) for own in outlooks)])
        on_trips = pa.concat_tables([ON_TRIPS.empty_table(), *map(_on_trips, outlooks)])
        vehicles = on_trips.take(pc.index_in(reporting["vehicle_id"], on_trips["vehicle_id"]))
        vehicles = keys.with_columns(
            vehicles, **{name: reporting[name] for name in ("vehicle_id", "time", "lon", "lat")}
        )
        limits, delay_s = self._dataset.on_time, keys.floats(vehicles["delay_s"])
        vehicles = keys.with_columns(vehicles, is_early=delay_s < -limits.early_s, is_late=delay_s > limits.late_s)
        network: list[bytes | None] = [None, None]
        if outlooks and (layers := (last := outlooks[-1].of).reference.layers(last.date)) != self._layers:
            self._layers = layers
            network = [
                packed(last.reference.lake.read(layer_path(name, layers[name]))) for name in ("stops", "route_shapes")
            ]
        about = [self._dataset.name, self._dataset.kind, datetime.fromtimestamp(now_s, UTC), self._dataset.zone]
        [(has_network,)] = database.execute(WRITE, [*about, packed(vehicles), packed(arrivals), *network])
        self._layers = self._layers if has_network else {}


def _soon(outlook: Outlook) -> Records:
    rows = outlook.predictions
    return rows[rows["expected_s"] <= rows["made_s"] + AHEAD_S]


def _arrivals(outlook: Outlook, rows: Records) -> pa.Table:
    own, plan, run = outlook.of, outlook.of.forecaster.model.plan, rows["run"]
    trip, times = plan.runs["trip"][run], plan.times[plan.runs["first_time"][run] + rows["index"]]
    delay_s = rows["expected_s"] - rows["start_s"] - np.where(rows["index"], times["arrival_s"], 0)
    columns = [
        outlook.vehicle_ids(rows),
        *(own.network.trips[name].take(trip) for name in ("route_id", "trip_id")),
        outlook.stop_ids(outlook.calls(rows)),
        outlook.stop_ids((plan.runs["first_call"] + plan.runs["stops"] - 1)[run]),
        *(own.origin_s + rows[name].astype(np.int64) for name in ("predicted_s", "earliest_s", "latest_s")),
        _seconds(np.where(plan.runs["has_times"][run], delay_s, np.nan)),
    ]
    return pa.table(columns, schema=ARRIVALS)


def _on_trips(outlook: Outlook) -> pa.Table:
    rows, network = outlook.next_stops, outlook.of.network
    pattern = keys.run_numbers(network.patterns.start)
    served = [network.trip_route[network.pattern_trip][pattern], network.pattern_way[pattern], network.patterns.stop]
    last_s = pd.Series(outlook.of.forecaster.state.last_passed_s).groupby(served).transform("max").to_numpy()
    gap_s = _seconds(rows["expected_s"] - last_s[outlook.calls(rows)])
    is_waiting = (outlook.progress["fix"]["state"][rows["vehicle"]] == WAITING) | (rows["index"] == 0)
    return keys.with_columns(_arrivals(outlook, rows), gap_s=gap_s, is_waiting=is_waiting)


def _seconds(values: Floats) -> pa.Array:
    is_known = np.isfinite(values)
    return pa.array(np.where(is_known, values, 0).round().astype(np.int64), mask=~is_known)
