"""The synthetic timetable as a GTFS archive."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from wayline.synthetic.city import City, to_lon_lat
from wayline.synthetic.plan import TransitPlan
from wayline.synthetic.routes import Pattern
from wayline.synthetic.timetable import timetable

_AGENCY_ID = "synthetic"
_SERVICE_ID = "daily"
_BUS = 3
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def write_gtfs(city: City, plan: TransitPlan, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, table in _tables(city, plan).items():
            # A ZipInfo has a fixed date, where a plain name would take the clock's.
            member = zipfile.ZipInfo(f"{name}.txt")
            member.external_attr = 0o644 << 16
            text = table.to_csv(index=False, float_format="%.7f", lineterminator="\n")
            archive.writestr(member, text, zipfile.ZIP_DEFLATED)


def _tables(city: City, plan: TransitPlan) -> dict[str, pd.DataFrame]:
    trips = timetable(city, plan)
    patterns = list(dict.fromkeys(trip.pattern for trip in trips))
    routes = {pattern.route_id: pattern.route_name for pattern in patterns}
    return {
        "agency": pd.DataFrame(
            [(_AGENCY_ID, "Synthetic Transit", "https://example.com", city.timezone)],
            columns=["agency_id", "agency_name", "agency_url", "agency_timezone"],
        ),
        "calendar": pd.DataFrame(
            [(_SERVICE_ID, *[1] * len(_WEEKDAYS), f"{plan.first_date:%Y%m%d}", f"{plan.dates[-1]:%Y%m%d}")],
            columns=["service_id", *_WEEKDAYS, "start_date", "end_date"],
        ),
        "routes": pd.DataFrame(
            [(route_id, _AGENCY_ID, route_id, name, _BUS) for route_id, name in routes.items()],
            columns=["route_id", "agency_id", "route_short_name", "route_long_name", "route_type"],
        ),
        "stops": _stops(city, patterns),
        "shapes": pd.concat([_shape(city, pattern) for pattern in patterns]),
        "trips": pd.DataFrame(
            [
                (trip.pattern.route_id, _SERVICE_ID, trip.trip_id, trip.pattern.direction_id, trip.pattern.shape_id)
                for trip in trips
            ],
            columns=["route_id", "service_id", "trip_id", "direction_id", "shape_id"],
        ),
        "stop_times": pd.DataFrame(
            [
                (trip.trip_id, clock, clock, stop.stop_id, sequence)
                for trip in trips
                for sequence, (stop, clock) in enumerate(
                    zip(trip.pattern.stops, map(_clock, trip.stop_times_s.tolist()), strict=True), start=1
                )
            ],
            columns=["trip_id", "arrival_time", "departure_time", "stop_id", "stop_sequence"],
        ),
    }


def _stops(city: City, patterns: list[Pattern]) -> pd.DataFrame:
    stops = sorted({stop for pattern in patterns for stop in pattern.stops}, key=lambda stop: stop.stop_id)
    lon, lat = to_lon_lat(city, np.array([stop.xy for stop in stops]))
    return pd.DataFrame(
        {
            "stop_id": [stop.stop_id for stop in stops],
            "stop_name": [stop.name for stop in stops],
            "stop_lat": lat,
            "stop_lon": lon,
        }
    )


def _shape(city: City, pattern: Pattern) -> pd.DataFrame:
    lon, lat = to_lon_lat(city, pattern.course.xy)
    return pd.DataFrame(
        {
            "shape_id": pattern.shape_id,
            "shape_pt_lat": lat,
            "shape_pt_lon": lon,
            "shape_pt_sequence": np.arange(1, len(lon) + 1),
        }
    )


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
