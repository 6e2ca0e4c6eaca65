"""What a table of stays gives away, and a form of trips that gives away less. The views in sql/ do the same."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats
from wayline.trajectories.places.visits import DEGREE_M, stays_around

SHARED_KEY = (
    "hour",
    "mode",
    *(f"{end}_{name}" for end in ("origin", "destination") for name in ("lon", "lat", "cell_m")),
)


def tile_counts(stays: pa.Table) -> pa.Table:
    return (
        stays.select(["object_id", "tile_id"])
        .drop_null()
        .group_by(["object_id", "tile_id"])
        .aggregate([([], "count_all")])
    )


def uniqueness(counts: pa.Table, most: int) -> pa.Table:
    """For each k, the objects whose k most visited tiles nobody else has all been to.

    One with fewer tiles is judged on those that it has.
    """
    rows = counts.sort_by([("object_id", "ascending"), ("count_all", "descending"), ("tile_id", "ascending")])
    visitors, tiles = defaultdict[str, set[str]](set), defaultdict[str, list[str]](list)
    for name, tile in zip(rows["object_id"].to_pylist(), rows["tile_id"].to_pylist(), strict=True):
        visitors[tile].add(name)
        tiles[name].append(tile)
    singled_out = np.zeros(most, np.int64)
    for own in tiles.values():
        alike = visitors[own[0]]
        for known in range(most):
            alike = alike & visitors[own[known]] if 0 < known < len(own) else alike
            singled_out[known] += len(alike) == 1
    columns = {"known_places": np.arange(most) + 1, "objects": np.full(most, len(tiles)), "singled_out": singled_out}
    return pa.table(columns | {"share": singled_out / max(len(tiles), 1)}).slice(0, most * bool(tiles))


def coarse_trips(visits: pa.Table, trips: pa.Table, zone: str, grid_m: float, home_grid_m: float) -> pa.Table:
    """`SHARED_KEY`, trips and objects, of the trips from one visit to the next."""
    cell_m = np.where(keys.flags(visits["likely_home"]), float(home_grid_m), float(grid_m))
    lon, lat = cell_centres(keys.floats(visits["lon"]), keys.floats(visits["lat"]), cell_m)
    before, after = stays_around(visits, trips)
    is_whole = keys.flags(trips["from_stay"]) & keys.flags(trips["to_stay"]) & (before >= 0) & (after >= 0)
    trips = trips.filter(is_whole)
    found = trips.select(["object_id", "mode"]).to_pandas()
    found["hour"] = keys.integers(pc.hour(trips["start_time"].cast(pa.timestamp("us", zone))))
    for end, visit in (("origin", before[is_whole]), ("destination", after[is_whole])):
        found[f"{end}_lon"], found[f"{end}_lat"], found[f"{end}_cell_m"] = lon[visit], lat[visit], cell_m[visit]
    found["mode"] = found["mode"].fillna("unknown")
    groups = found.groupby(list(SHARED_KEY), as_index=False)["object_id"]
    counted: pd.DataFrame = groups.agg(trips="size", objects="nunique")
    types = {"hour": "int64", "mode": "string"} | dict.fromkeys(SHARED_KEY[2:], "float64")
    return pa.table({name: pa.array(counted[name], types.get(name, "int64")) for name in counted})


def cell_centres(lon: Floats, lat: Floats, cell_m: Floats) -> tuple[Floats, Floats]:
    height = cell_m / DEGREE_M
    lat = (np.floor(lat / height) + 0.5) * height
    width = height / np.maximum(np.cos(np.radians(lat)), 0.01)
    return ((np.floor(lon / width) + 0.5) * width).round(5), lat.round(5)
