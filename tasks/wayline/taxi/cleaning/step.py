"""The step `clean`."""

import pyarrow as pa
import shapely

from wayline.pipeline import clean as cleaning
from wayline.runs.run import Run
from wayline.taxi.cleaning.rules import CleanKernel
from wayline.taxi.routing.reference import zones_of
from wayline.taxi.settings import Settings


def clean(run: Run[Settings]) -> str:
    zones = zones_of(run) or pa.schema({"tile_id": "string", "geom": "binary"}).empty_table()
    lon, lat = shapely.get_coordinates(shapely.point_on_surface(shapely.from_wkb(zones["geom"].to_numpy()))).T
    kernel = CleanKernel(pa.table({"zone": zones["tile_id"], "lon": lon, "lat": lat}), cleaning.file_names(run))
    cleaning.run_rules(run, ["request_time"], kernel)
    return cleaning.account(run, "clean_trips")
