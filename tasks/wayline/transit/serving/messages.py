"""The two GTFS-Realtime feeds, as structs for `encoding`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.transit.gtfs_realtime_pb2 import FeedHeader, TripDescriptor, VehiclePosition

from wayline import keys
from wayline.geodesy import Ints
from wayline.transit.prediction.guesses import WAITING
from wayline.transit.serving.dates import LiveDate, Outlook
from wayline.transit.serving.encoding import repeated, struct
from wayline.transit.serving.stop_updates import SCHEDULED, SKIPPED, UNSCHEDULED

TRIP = pa.struct(
    dict.fromkeys(("trip_id", "route_id", "start_date", "start_time"), pa.string())
    | dict.fromkeys(("direction_id", "schedule_relationship"), pa.int64())
)
MATCHED = pa.schema(
    {"vehicle_id": pa.string(), "trip": TRIP, "stop_id": pa.string()}
    | dict.fromkeys(("current_stop_sequence", "current_status"), pa.int64())
)


def trip_updates(outlooks: Sequence[Outlook], now_s: int) -> pa.StructArray:
    entities = [_updates(own) for own in outlooks if len(own.updates)]
    entities += [_cancellations(own, now_s) for own in outlooks if len(own.cancelled)]
    entities += [_skips(own, now_s) for own in outlooks if len(own.skipped)]
    tables = [pa.Table.from_struct_array(own) for own in entities] or [pa.table({"id": pa.array([], pa.string())})]
    whole = pa.concat_tables(tables, promote_options="permissive") if tables[1:] else tables[0]
    return _message(struct(**{name: whole[name] for name in whole.column_names}), now_s)


def vehicle_positions(outlooks: Sequence[Outlook], latest: pa.Table, now_s: int) -> pa.StructArray:
    """`latest` has the newest ping of each vehicle that is not silent."""
    matched = pa.concat_tables([MATCHED.empty_table(), *map(_matched, outlooks)])
    matched = matched.take(pc.index_in(latest["vehicle_id"], matched["vehicle_id"]))
    speed_mps = keys.floats(latest["speed_mps"])
    is_speed = (speed_mps >= 0) & (speed_mps < 1000)
    vehicle = struct(
        **{name: matched[name] for name in MATCHED.names[1:]},
        position=struct(latitude=latest["lat"], longitude=latest["lon"], speed=pa.array(speed_mps, mask=~is_speed)),
        timestamp=keys.integers(latest["time"]) // keys.MICROSECONDS,
        vehicle=struct(id=latest["vehicle_id"]),
    )
    return _message(struct(id=latest["vehicle_id"], vehicle=vehicle), now_s)


def _message(entities: pa.StructArray, now_s: int) -> pa.StructArray:
    header = struct(gtfs_realtime_version=["2.0"], incrementality=[FeedHeader.FULL_DATASET], timestamp=[now_s])
    return struct(header=header, entity=repeated(np.array([0, len(entities)]), entities))


def _updates(outlook: Outlook) -> pa.StructArray:
    own, rows = outlook.of, outlook.updates
    run, said, uncertainty_s = (rows[name].astype(np.int64) for name in ("run", "said", "uncertainty_s"))
    edges, calls, is_timed = keys.bounds(rows["vehicle"].astype(np.int64), run), outlook.calls(rows), said == SCHEDULED
    uncertainty, heads = pa.array(uncertainty_s, mask=uncertainty_s < 0), rows[edges[:-1]]
    events = {
        name: struct(is_timed, time=own.origin_s + rows[f"{name}_s"].astype(np.int64), uncertainty=uncertainty)
        for name in ("arrival", "departure")
    }
    has_times = own.forecaster.model.plan.runs["has_times"]
    stops = struct(
        stop_sequence=own.network.patterns.stop_sequence[calls],
        stop_id=outlook.stop_ids(calls),
        **events,
        schedule_relationship=np.where(is_timed & ~has_times[run], UNSCHEDULED, said),
    )
    trips, vehicle_ids = _trips(own, heads["run"], heads["start_s"]), outlook.vehicle_ids(heads)
    update = struct(
        trip=trips,
        vehicle=struct(id=vehicle_ids),
        timestamp=own.origin_s + np.floor(outlook.progress["fix"]["time_s"][heads["vehicle"]]).astype(np.int64),
        stop_time_update=repeated(edges, stops),
    )
    return struct(id=_entity_ids(trips, pc.if_else(has_times[heads["run"]], None, vehicle_ids)), trip_update=update)


def _cancellations(outlook: Outlook, now_s: int) -> pa.StructArray:
    run = outlook.cancelled
    trips = _trips(outlook.of, run, outlook.of.forecaster.model.plan.runs["start_s"][run], TripDescriptor.CANCELED)
    update = struct(trip=trips, timestamp=np.full(len(run), now_s))
    return struct(id=_entity_ids(trips, pa.nulls(len(run), pa.string())), trip_update=update)


def _skips(outlook: Outlook, now_s: int) -> pa.StructArray:
    (run, index), runs = outlook.skipped.T, outlook.of.forecaster.model.plan.runs
    calls, edges = runs["first_call"][run] + index, keys.bounds(run)
    stops = struct(
        stop_sequence=outlook.of.network.patterns.stop_sequence[calls],
        stop_id=outlook.stop_ids(calls),
        schedule_relationship=np.full(len(calls), SKIPPED),
    )
    trips = _trips(outlook.of, run[edges[:-1]], runs["start_s"][run[edges[:-1]]])
    update = struct(trip=trips, timestamp=np.full(len(trips), now_s), stop_time_update=repeated(edges, stops))
    return struct(id=_entity_ids(trips, pa.nulls(len(trips), pa.string())), trip_update=update)


def _matched(outlook: Outlook) -> pa.Table:
    rows = outlook.on_path
    progress = outlook.progress[rows["vehicle"]]
    stop = rows.copy()
    is_waiting, is_at_stop = progress["fix"]["state"] == WAITING, progress["share"] == 0
    stop["index"] = progress["call"] + ~is_at_stop
    has_stood = (progress["seen_s"] > progress["moved_s"]) | is_waiting
    status = np.select(
        [~is_at_stop, has_stood],
        [VehiclePosition.IN_TRANSIT_TO, VehiclePosition.STOPPED_AT],
        VehiclePosition.INCOMING_AT,
    )
    calls, trips = outlook.calls(stop), _trips(outlook.of, rows["run"], rows["start_s"])
    sequence = outlook.of.network.patterns.stop_sequence[calls]
    return pa.table([outlook.vehicle_ids(rows), trips, outlook.stop_ids(calls), sequence, status], schema=MATCHED)


def _trips(own: LiveDate, run: Ints, start_s: Ints, relationship: int | None = None) -> pa.StructArray:
    """Only a frequency-based trip needs its start."""
    runs = own.forecaster.model.plan.runs[run]
    trips, starts = own.network.trips.take(runs["trip"].copy()), [None] * len(run)
    for row in np.flatnonzero(keys.flags(trips["frequency_based"])):
        starts[row] = f"{int(start_s[row]) // 3600:02}:{int(start_s[row]) // 60 % 60:02}:{int(start_s[row]) % 60:02}"  # type: ignore[call-overload]
    usual = np.where(runs["has_times"], TripDescriptor.SCHEDULED, TripDescriptor.UNSCHEDULED)
    return struct(
        trip_id=trips["trip_id"],
        route_id=trips["route_id"],
        start_date=pa.repeat(f"{own.date:%Y%m%d}", len(run)),
        start_time=pa.array(starts, pa.string()),
        direction_id=trips["direction_id"].cast(pa.int64()),
        schedule_relationship=usual if relationship is None else np.full(len(run), relationship),
    )


def _entity_ids(trips: pa.StructArray, vehicle_ids: pa.Array) -> pa.Array:
    parts = (trips.field(name) for name in ("start_date", "trip_id", "start_time"))
    return pc.binary_join_element_wise(*parts, vehicle_ids, "/", null_handling="skip")
