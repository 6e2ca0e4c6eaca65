"""Where a feed's vehicles go: stops.txt, routes.txt and shapes.txt."""

import numpy as np
import pandas as pd

from wayline.gtfs.sheet import Sheets

_BUS = 3


def read_stops(sheets: Sheets) -> pd.DataFrame:
    """Return the stops that have a position. GTFS lets the nodes inside a station go without."""
    sheet = sheets.read("stops.txt", ("stop_id", "stop_lon", "stop_lat"), ("stop_name",)).distinct("stop_id")
    sheet = sheet.take(~(sheet.blank("stop_lon") & sheet.blank("stop_lat")))
    stops = pd.DataFrame(
        {
            "stop_id": sheet.ids("stop_id"),
            "stop_name": sheet.text("stop_name"),
            "lon": sheet.numbers("stop_lon", -180, 180),
            "lat": sheet.numbers("stop_lat", -90, 90),
        }
    )
    sheets.require(bool(sheet.is_sound.any()), "stop")
    return stops[sheet.is_sound].reset_index(drop=True)


def read_routes(sheets: Sheets) -> pd.DataFrame:
    """Return the routes. One without a route_type is taken as a bus route."""
    optional = ("route_short_name", "route_long_name", "route_type")
    sheet = sheets.read("routes.txt", ("route_id",), optional).distinct("route_id")
    return pd.DataFrame(
        {
            "route_id": sheet.ids("route_id"),
            "route_short_name": sheet.text("route_short_name"),
            "route_long_name": sheet.text("route_long_name"),
            "route_type": sheet.integers("route_type", default=_BUS),
        }
    )


def read_shapes(sheets: Sheets) -> pd.DataFrame:
    """Return the points of each shape, in order."""
    columns = ("shape_id", "shape_pt_lon", "shape_pt_lat", "shape_pt_sequence")
    sheet = sheets.read("shapes.txt", columns, required=False)
    shape, _ = pd.factorize(sheet.ids("shape_id"), sort=True)
    sheet = sheet.take(np.lexsort((sheet.integers("shape_pt_sequence"), shape)))
    points = pd.DataFrame(
        {
            "shape_id": sheet.ids("shape_id"),
            "lon": sheet.numbers("shape_pt_lon", -180, 180),
            "lat": sheet.numbers("shape_pt_lat", -90, 90),
        }
    )
    return points[sheet.is_sound].reset_index(drop=True)
