"""The fields of a vehicle position, and what feeds call them.

Names are matched regardless of case, spaces and punctuation, so `vehicle_timestamp` covers `vehicle.timestamp`.
Names ending in `_vlr`, `_tta`, `_rta`, `_vab` and `_br` are from the 17-field record of Cao and Wachowicz.
"""

import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import SettingsError
from wayline.gtfs.schedule import Schedule
from wayline.reading.fields import Field, Kind
from wayline.reading.shapes import Shape


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _realtime(path: str) -> tuple[str, ...]:
    """A VehiclePosition field, flattened from the entity, from the message or from the vehicle."""
    return f"vehicle.{path}", f"entity.vehicle.{path}", path


# Only these layouts are known to give `speed` in metres a second.
_METRIC_LAYOUTS = _names("location_ping_id trip_id_performed feed_timestamp header_timestamp current_stop_sequence")

FIELDS = (
    Field(
        "vehicle_id",
        Kind.ID,
        (
            *_realtime("vehicle.id"),
            *_names("vehicle_id vehicle_id_vlr vehicle_id_vab vehicle_id_vlr_ta vehicle_ref veh_id vid bus_id"),
            *_names("vehicle_number vehicle_no bus_number bus_no fleet_number vehicle bus unit_id device_id"),
        ),
        required=True,
        fallbacks=("entity_id", *_realtime("vehicle.label")),
        aliases_beside=(("id", "vehicle.position.latitude"),),
        stand_in="trip_id",
    ),
    Field(
        "time",
        Kind.INSTANT,
        (
            *_names("vehicle.timestamp entity.vehicle.timestamp event_timestamp location_timestamp position_timestamp"),
            *_names("vehicle_ts vehicle_time position_ts position_time gps_ts fix_time"),
            *_names("recorded_at_time gps_timestamp timestamp timestamp_utc datetime datetime_utc event_time gps_time"),
            *_names("recorded_at reported_at report_time time time_utc local_time tmstmp ts epoch unix_time"),
        ),
        required=True,
        fallbacks=_names("header.timestamp feed_timestamp feed.header.timestamp feed_ts snapshot_ts snapshot_time"),
    ),
    Field(
        "lat",
        Kind.NUMBER,
        (*_realtime("position.latitude"), *_names("latitude vehicle_latitude vehicle_lat gps_latitude gps_lat")),
        required=True,
    ),
    Field(
        "lon",
        Kind.NUMBER,
        (
            *_realtime("position.longitude"),
            *_names("longitude lng long vehicle_longitude vehicle_lon gps_longitude gps_lon gps_lng"),
        ),
        required=True,
    ),
    Field(
        "trip_id",
        Kind.ID,
        (
            *_realtime("trip.trip_id"),
            *_names("trip_id_scheduled gtfs_trip_id trip_id trip_id_tta trip_id_br actual_trip_id trip"),
        ),
        fallbacks=(*_realtime("trip.modified_trip.affected_trip_id"), "trip_id_performed"),
    ),
    Field(
        "route_id",
        Kind.ID,
        (*_realtime("trip.route_id"), *_names("gtfs_route_id route_id_rta route_id_vlr route line_id line_ref rt")),
    ),
    Field("direction_id", Kind.INTEGER, _realtime("trip.direction_id")),
    Field(
        "start_date",
        Kind.DATE,
        (*_realtime("trip.start_date"), "service_date", "operating_date"),
        fallbacks=_realtime("trip.modified_trip.start_date"),
    ),
    Field(
        "start_time",
        Kind.CLOCK,
        (*_realtime("trip.start_time"), "trip_start"),
        fallbacks=_realtime("trip.modified_trip.start_time"),
    ),
    Field(
        "speed_mps",
        Kind.NUMBER,
        _realtime("position.speed"),
        aliases_beside=tuple(("speed", witness) for witness in _METRIC_LAYOUTS),
    ),
    Field("schedule_relationship", Kind.ID, (*_realtime("trip.schedule_relationship"), "trip_schedule_relationship")),
    Field("block_id", Kind.ID, _names("block block_ref")),
)


def shapes() -> list[Shape]:
    return [Shape("transit", "positions", FIELDS, "time")]


def repeated_trips(schedule: Schedule) -> pa.Array:
    return pa.array([trip for feed in schedule.feeds for trip in feed.frequencies["trip_id"]], pa.string())


def with_usable_ids(rows: pa.Table, pattern: str | None, repeated: pa.Array) -> pa.Table:
    return with_gtfs_trip_ids(_with_runs_as_vehicles(rows.combine_chunks(), pattern, repeated), pattern)


def _with_runs_as_vehicles(rows: pa.Table, pattern: str | None, repeated: pa.Array) -> pa.Table:
    """Where the trip id stands in for the vehicle, the start time tells a frequency-based trip's vehicles apart."""
    if not len(repeated):
        return rows
    is_run = pc.is_in(with_gtfs_trip_ids(rows, pattern)["trip_id"], repeated)
    is_run = pc.and_(is_run, pc.equal(rows["vehicle_id"], rows["trip_id"]))
    run = pc.binary_join_element_wise(rows["vehicle_id"], rows["start_time"].cast(pa.string()), "@")
    vehicle = pc.coalesce(pc.if_else(is_run, run, None), rows["vehicle_id"])
    return rows.set_column(rows.column_names.index("vehicle_id"), "vehicle_id", vehicle)


def with_gtfs_trip_ids(rows: pa.Table, pattern: str | None) -> pa.Table:
    """Take the bracketed part of the ids that match the whole pattern. Others stay as they are."""
    if not pattern:
        return rows
    try:
        extracted = pc.replace_substring_regex(rows["trip_id"], f"^(?:{pattern})$", r"\1")
    except pa.ArrowInvalid as error:
        raise SettingsError(f"source.trip_id_pattern cannot be used: {error}") from None
    return rows.set_column(rows.column_names.index("trip_id"), "trip_id", extracted)
