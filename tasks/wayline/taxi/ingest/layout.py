"""The fields of a taxi trip, and their names in Chicago's layout and in those that New York has used since 2009."""

from collections.abc import Mapping
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import InputError
from wayline.reading.fields import Field, Kind
from wayline.reading.shapes import Shape

ENDS = ("pickup", "dropoff")
PLACES = [f"{end}_{axis}" for end in ENDS for axis in ("lon", "lat")]
TIMES = ["request_time", "pickup_time", "dropoff_time"]


def _end(end: str, old: str, short: str) -> tuple[Field, ...]:
    times = [f"{prefix}{end}_datetime" for prefix in ("tpep_", "lpep_", "trip_", "")]
    times += [
        f"trip_{old}_timestamp",
        f"{old}_time",
        *(["request_datetime", "request_time"] if end == "pickup" else []),
    ]
    zones = f"{short}_location_id", f"{end}_location_id", f"{end}_zone_id", f"{end}_community_area"
    return (
        Field(f"{end}_time", Kind.INSTANT, tuple(times), required=end == "pickup"),
        Field(f"{end}_lon", Kind.NUMBER, (f"{end}_longitude", f"{end}_lng", f"{old}_lon", f"{end}_centroid_longitude")),
        Field(f"{end}_lat", Kind.NUMBER, (f"{end}_latitude", f"{old}_lat", f"{end}_centroid_latitude")),
        Field(f"{end}_zone", Kind.ID, zones),
    )


FIELDS = (
    Field("request_time", Kind.INSTANT, ("request_datetime",)),
    *_end("pickup", "start", "pu"),
    *_end("dropoff", "end", "do"),
    Field("passengers", Kind.INTEGER, ("passenger_count",)),
    Field(
        "duration_s",
        Kind.NUMBER,
        ("trip_seconds", "trip_time_in_secs", "duration_seconds", "duration_sec", "trip_duration_seconds"),
        # Without a unit in its name, it needs an end time against which it can be checked.
        aliases_beside=tuple(product(("trip_duration", "trip_time", "duration"), ("dropoff_time", "dropoff_datetime"))),
    ),
)


def shapes() -> list[Shape]:
    places = [(f"{end}_lon", f"{end}_lat", f"{end}_zone") for end in ENDS]
    return [Shape("taxi", "trips", FIELDS, "pickup_time", places)]


def with_request_time(rows: pa.Table) -> pa.Table:
    """Most layouts record no request, and the pickup stands in for it."""
    return rows.set_column(0, "request_time", pc.coalesce(rows["request_time"], rows["pickup_time"]))


def require_places(has_zones: bool, file: str, found: Mapping[str, str]) -> None:
    for end in ENDS:
        if f"{end}_lon" in found and f"{end}_lat" in found:
            continue
        if f"{end}_zone" not in found:
            raise InputError(
                f"{file} has no columns for {end}_lon and {end}_lat, nor for {end}_zone. Name them in source.columns."
            )
        if not has_zones:
            raise InputError(
                f"{file} gives zones in {found[f'{end}_zone']}, and no coordinates. "
                "Add their polygons to the dataset file, as `zones: {path: taxi_zones.zip, id_column: LocationID}`."
            )
