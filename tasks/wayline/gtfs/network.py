"""Where a feed's vehicles go: stops.txt, routes.txt and shapes.txt."""

import numpy as np
import pandas as pd

from wayline.gtfs.text_tables import TextTables

_BUS = 3


def read_stops(text: TextTables) -> pd.DataFrame:
    """Return the stops that have a position. GTFS lets the nodes inside a station go without."""
    table = text.read("stops.txt", ("stop_id", "stop_lon", "stop_lat"), ("stop_name",)).distinct("stop_id")
    table = table.take(~(table.blank("stop_lon") & table.blank("stop_lat")))
    stops = pd.DataFrame(
        {
            "stop_id": table.ids("stop_id"),
            "stop_name": table.text("stop_name"),
            "lon": table.numbers("stop_lon", -180, 180),
            "lat": table.numbers("stop_lat", -90, 90),
        }
    )
    text.require(bool(table.is_sound.any()), "stop")
    return stops[table.is_sound].reset_index(drop=True)


def read_routes(text: TextTables) -> pd.DataFrame:
    """Return the routes. One without a route_type is taken as a bus route."""
    optional = ("route_short_name", "route_long_name", "route_type")
    table = text.read("routes.txt", ("route_id",), optional).distinct("route_id")
    return pd.DataFrame(
        {
            "route_id": table.ids("route_id"),
            "route_short_name": table.text("route_short_name"),
            "route_long_name": table.text("route_long_name"),
            "route_type": table.integers("route_type", default=_BUS),
        }
    )


def read_shapes(text: TextTables) -> pd.DataFrame:
    """Return the points of each shape, in order."""
    columns = ("shape_id", "shape_pt_lon", "shape_pt_lat", "shape_pt_sequence")
    table = text.read("shapes.txt", columns, required=False)
    shape, _ = pd.factorize(table.ids("shape_id"), sort=True)
    table = table.take(np.lexsort((table.integers("shape_pt_sequence"), shape)))
    points = pd.DataFrame(
        {
            "shape_id": table.ids("shape_id"),
            "lon": table.numbers("shape_pt_lon", -180, 180),
            "lat": table.numbers("shape_pt_lat", -90, 90),
        }
    )
    return points[table.is_sound].reset_index(drop=True)
