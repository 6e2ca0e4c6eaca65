"""The fields of points, stays and moves, and what files call them."""

from collections.abc import Mapping
from dataclasses import replace

from wayline.errors import InputError
from wayline.reading.fields import Field, Kind
from wayline.reading.shapes import Shape


def _field(name: str, kind: Kind, aliases: str, required: bool = False) -> Field:
    return Field(name, kind, tuple(aliases.split()), required)


def _end(end: str, prefixes: str) -> tuple[Field, ...]:
    """One end of a move: a position, or a tile."""

    def aliases(endings: str) -> str:
        return " ".join(f"{prefix}_{ending}" for prefix in prefixes.split() for ending in endings.split())

    return (
        _field(f"{end}_lon", Kind.NUMBER, aliases("lon lng longitude")),
        _field(f"{end}_lat", Kind.NUMBER, aliases("lat latitude")),
        _field(end, Kind.ID, aliases("tile_id tile id zone")),
    )


OBJECT = _field(
    "object_id",
    Kind.ID,
    "user_id uid userid user person_id participant_id individual_id individual_local_identifier device_id vehicle_id "
    "vehicle.vehicle.id vid taxi_id cab_id cab driver_id mmsi maid caid track_id trajectory_id traj_id object id",
    required=True,
)
LAT = _field(
    "lat",
    Kind.NUMBER,
    "latitude location_lat location_latitude position_latitude coords_latitude gps_latitude gps_lat lat_deg "
    "vehicle.position.latitude",
    required=True,
)
LON = _field(
    "lon",
    Kind.NUMBER,
    "longitude lng long location_long location_lon location_lng location_longitude position_longitude "
    "coords_longitude gps_longitude gps_lon gps_lng lon_deg vehicle.position.longitude",
    required=True,
)
TIMES = (
    "vehicle.timestamp timestamp timestamp_utc utc_timestamp datetime datetime_utc tracked_at recorded_at event_time "
    "gps_time time time_utc local_time base_date_time ts t epoch unix_time"
)

DEVICE = (_field("device", Kind.ID, "device_id device_tag"), _field("form_factor", Kind.TEXT, ""))
"""These tell apart the devices of one object. Only cleaning uses them."""

FIELDS = {
    "points": (
        OBJECT,
        _field("time", Kind.INSTANT, TIMES, required=True),
        LAT,
        LON,
        _field("accuracy_m", Kind.NUMBER, "accuracy horizontal_accuracy"),
        _field("invented", Kind.TEXT, ""),
        *DEVICE,
    ),
    "stays": (
        OBJECT,
        _field("start_time", Kind.INSTANT, "started_at start arrival_time arrival datetime", required=True),
        _field("end_time", Kind.INSTANT, "finished_at ended_at end departure_time leaving_datetime", required=True),
        replace(LAT, required=False),
        replace(LON, required=False),
        _field("tile_id", Kind.ID, "tile h3 cell_id zone_id zone location_id"),
    ),
    "moves": (
        replace(OBJECT, required=False),
        _field("departure_time", Kind.INSTANT, "departure started_at start_time start", required=True),
        _field("arrival_time", Kind.INSTANT, "arrival finished_at ended_at end_time end", required=True),
        *_end("origin", "origin start from o"),
        *_end("destination", "destination dest end to d"),
    ),
}
PLACES = {
    "points": (),
    "stays": (("lon", "lat", "tile_id"),),
    "moves": (("origin_lon", "origin_lat", "origin"), ("destination_lon", "destination_lat", "destination")),
}
"""The (longitude, latitude, tile) fields of each view that may give a place either way."""


def shapes() -> list[Shape]:
    spans = (
        Shape("trajectories", view, FIELDS[view], FIELDS[view][1].name, PLACES[view]) for view in ("stays", "moves")
    )
    return [Shape("trajectories", "points", FIELDS["points"], "time"), *spans]


def position_of(view: str) -> tuple[str, str]:
    """The longitude and latitude that stand for a row: for a move, those of its origin."""
    return PLACES[view][0][:2] if PLACES[view] else ("lon", "lat")


def require_places(view: str, file: str, found: Mapping[str, str]) -> None:
    for lon, lat, tile in PLACES[view]:
        if tile not in found and not (lon in found and lat in found):
            raise InputError(f"{file} has no columns for {lon} and {lat}, nor for {tile}. Name them in source.columns.")
