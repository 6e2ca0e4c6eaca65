"""scikit-mobility's side of the timed work, from file to file."""

import warnings

import geopandas as gpd
import h3
import pandas as pd
import skmob
import stopwatch
from skmob_measures import find_stays


def read(file: str, time: str) -> skmob.TrajDataFrame:
    table = pd.read_parquet(file)
    table[time] = table[time].dt.tz_localize(None)
    return skmob.TrajDataFrame(table, latitude="lat", longitude="lon", datetime=time, user_id="object_id")


def flows_from_points(file: str, rule: dict, resolution: int):
    """Its own way to flows is a polygon join, which H3 does not need, so pandas counts the pairs."""

    def work() -> None:
        stays = pd.DataFrame(find_stays(read(file, "time"), rule))
        stays["origin"] = [h3.geo_to_h3(lat, lon, resolution) for lat, lon in zip(stays.lat, stays.lng, strict=True)]
        stays["destination"] = stays.groupby("uid").origin.shift(-1)
        moves = stays.dropna(subset="destination").query("origin != destination")
        moves.groupby(["origin", "destination"]).size().rename("flow").reset_index().to_parquet(stopwatch.RESULT)

    return work


def flows_from_stays(file: str, tiles: str):
    def work() -> None:
        tessellation = gpd.read_file(tiles).rename(columns={"id": "tile_ID"})
        flows = read(file, "start_time").to_flowdataframe(tessellation, self_loops=False)
        pd.DataFrame(flows).to_parquet(stopwatch.RESULT)

    return work


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    warnings.filterwarnings("ignore", "CRS mismatch")  # between two spellings of EPSG:4326
    stopwatch.main(flows_from_points, flows_from_stays)
