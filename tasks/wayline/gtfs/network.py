"""Where a feed's vehicles go: stops.txt, routes.txt, shapes.txt and transfers.txt."""

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline.gtfs.text_tables import TextTables

_BUS = 3
_TRANSFER_IDS = [f"{end}_{what}_id" for what in ("stop", "route", "trip") for end in ("from", "to")]
STOPS = pa.schema(
    dict.fromkeys(("stop_id", "stop_name", "parent_station"), pa.string())
    | dict.fromkeys(("lon", "lat"), pa.float64())
    | dict.fromkeys(("location_type", "wheelchair_boarding"), pa.int16())
)
TRANSFERS = pa.schema(
    dict.fromkeys(_TRANSFER_IDS, pa.string()) | {"transfer_type": pa.int16(), "min_transfer_time": pa.int32()}
)


def read_stops(text: TextTables) -> pd.DataFrame:
    """Return the stops that have a position. GTFS lets the nodes inside a station go without."""
    optional = ("stop_name", "location_type", "parent_station", "wheelchair_boarding")
    table = text.read("stops.txt", ("stop_id", "stop_lon", "stop_lat"), optional).distinct("stop_id")
    table = table.take(~(table.blank("stop_lon") & table.blank("stop_lat")))
    stops = pd.DataFrame(
        {
            "stop_id": table.ids("stop_id"),
            "stop_name": table.text("stop_name"),
            "lon": table.numbers("stop_lon", -180, 180),
            "lat": table.numbers("stop_lat", -90, 90),
            "location_type": table.integers("location_type", 0, 4, default=0),
            "parent_station": table.ids("parent_station", required=False),
            "wheelchair_boarding": table.integers("wheelchair_boarding", 0, 2, default=0),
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


def read_transfers(text: TextTables) -> pd.DataFrame:
    """Return the rules for changing vehicles. They are only passed on, so their ids are not looked up."""
    table = text.read("transfers.txt", (), TRANSFERS.names, required=False)
    seconds = table.integers("min_transfer_time", 0, 86_400, default=-1)
    transfers = pd.DataFrame({name: table.ids(name, required=False) for name in _TRANSFER_IDS})
    transfers["transfer_type"] = table.integers("transfer_type", 0, 5, default=0)
    transfers["min_transfer_time"] = pd.arrays.IntegerArray(seconds, mask=seconds < 0)
    return transfers.drop_duplicates(_TRANSFER_IDS, ignore_index=True)
