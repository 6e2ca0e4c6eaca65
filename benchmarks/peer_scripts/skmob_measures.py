"""scikit-mobility on points.parquet: stays by each of `rules`.

With `tiles`, a GeoJSON file whose ids are in `id_column`, also the flows between the first rule's stays, and each
object's radius of gyration over all its points.
"""

import json
import sys
import warnings

import geopandas as gpd
import pandas as pd
import skmob
from skmob.measures.individual import radius_of_gyration
from skmob.preprocessing.detection import stay_locations

NAMES = {"uid": "object_id", "datetime": "start_time", "leaving_datetime": "end_time", "lng": "lon"}


def find_stays(points: skmob.TrajDataFrame, rule: dict) -> skmob.TrajDataFrame:
    gap = {"no_data_for_minutes": rule["max_gap_minutes"]} if rule.get("max_gap_minutes") else {}
    radius_km = rule["radius_m"] / 1000
    return stay_locations(points, spatial_radius_km=radius_km, minutes_for_a_stop=rule["min_minutes"], **gap)


def write_stays(stays: skmob.TrajDataFrame, name: str) -> None:
    table = pd.DataFrame(stays).rename(columns=NAMES)
    for column in ("start_time", "end_time"):
        table[column] = table[column].dt.tz_localize("UTC")
    table.to_parquet(f"out/{name}.parquet")


def main(rules: dict[str, dict], tiles: str | None = None, id_column: str | None = None) -> None:
    table = pd.read_parquet("points.parquet")
    table["time"] = table["time"].dt.tz_localize(None)
    points = skmob.TrajDataFrame(table, latitude="lat", longitude="lon", datetime="time", user_id="object_id")
    found = {name: find_stays(points, rule) for name, rule in rules.items()}
    for name, stays in found.items():
        write_stays(stays, name)
    if tiles:
        tessellation = gpd.read_file(tiles).rename(columns={id_column: "tile_ID"})[["tile_ID", "geometry"]]
        tessellation = tessellation.explode(ignore_index=True)  # It takes no MultiPolygons.
        flows = next(iter(found.values())).to_flowdataframe(tessellation, self_loops=False)
        pd.DataFrame(flows).to_parquet("out/flows.parquet")
        radii = radius_of_gyration(points, show_progress=False)
        pd.DataFrame({"object_id": radii.uid, "radius_m": radii.radius_of_gyration * 1000}).to_parquet(
            "out/radii.parquet"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    warnings.filterwarnings("ignore", "CRS mismatch")  # between two spellings of EPSG:4326
    main(**json.loads(sys.argv[1]))
