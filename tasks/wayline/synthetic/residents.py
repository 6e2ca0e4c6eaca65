"""Write a synthetic trajectories dataset, and return the truth about it."""

import json
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from wayline.synthetic.city import City, random_stream, to_lon_lat
from wayline.synthetic.files import Truth, day_files, list_faults, write_dataset, write_rows
from wayline.synthetic.phones import Fixes, add_faults, send_fixes
from wayline.synthetic.routines import ResidentsPlan, local_seconds, visits

__all__ = ["ResidentsPlan", "object_ids", "points_table", "write_districts", "write_residents"]

_PHONES = "phones"
_DISTRICTS = ("southwest", "south", "southeast", "west", "centre", "east", "northwest", "north", "northeast")
_OUTSKIRTS_M = 600


def write_residents(city: City, plan: ResidentsPlan, folder: Path) -> Truth:
    """Write a file of fixes for each local date, districts.geojson, and the dataset file trajectories.yaml."""
    paths = day_files(plan, folder / _PHONES)
    fixes = send_fixes(city, plan, visits(city, plan))
    write_districts(city, folder / "districts.geojson")

    faults = []
    for path, (start, end) in zip(paths.values(), pairwise(local_seconds(city, plan, 0)), strict=True):
        day = fixes.take(np.flatnonzero((fixes.seconds >= start) & (fixes.seconds < end)))
        faults.append(_write_day(day, plan, path, random_stream(city, f"phones {start}")))

    dataset = {
        "name": "synthetic_phones",
        "kind": "trajectories",
        "timezone": city.timezone,
        "source": {"path": _PHONES},
        "stays": {"radius_m": 100, "min_minutes": 20},
        "tiles": {"h3": 9},
        "time_slots": {"window": "1d"},
    }
    dataset_file = write_dataset(dataset, folder / "trajectories.yaml")
    listed = pa.concat_tables(faults).to_pandas()
    return Truth(dataset_file, len(fixes.seconds) + len(listed), listed)


def write_districts(city: City, path: Path) -> None:
    """Nine rectangles that cover the city. Their borders run through the middle of blocks, clear of every place."""
    inner = (np.array([city.blocks // 3, city.blocks - 1 - city.blocks // 3]) + 0.5 - city.blocks / 2) * city.block_m
    outer = city.blocks / 2 * city.block_m + _OUTSKIRTS_M
    borders = np.r_[-outer, inner, outer]
    lons, lats = to_lon_lat(city, np.c_[borders, borders])
    boxes = [shapely.box(w, s, e, n) for (s, n), (w, e) in product(pairwise(lats), pairwise(lons))]
    features = [
        {"type": "Feature", "properties": {"id": name}, "geometry": box.__geo_interface__}
        for name, box in zip(_DISTRICTS, boxes, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")


def _write_day(day: Fixes, plan: ResidentsPlan, path: Path, rng: np.random.Generator) -> pa.Table:
    """Write the rows in time order, and return the faults among them."""
    rows, reasons = add_faults(day, rng) if plan.faults else (day, pa.array([], pa.string()))
    order = np.argsort(rows.seconds, kind="stable")
    table = points_table(rows.take(order), plan).select(["object_id", "time", "lat", "lon"])
    # Phones state the radius that holds 68% of their fixes.
    table = table.append_column("accuracy_m", pa.array(np.full(len(order), round(1.51 * plan.noise_m, 1), float)))
    if plan.file_format != "parquet":
        table = table.set_column(1, "time", table["time"].cast(pa.timestamp("s", "UTC")))
    write_rows(table, path)
    faulty = np.flatnonzero(order >= len(day.seconds))
    return list_faults(path, faulty, reasons.take(order[faulty] - len(day.seconds)))


def points_table(fixes: Fixes, plan: ResidentsPlan) -> pa.Table:
    ids = object_ids(plan).take(fixes.resident)
    time = pa.array(fixes.seconds * 1_000_000, pa.timestamp("us", "UTC"))
    return pa.table({"object_id": ids, "time": time, "lon": fixes.lon, "lat": fixes.lat})


def object_ids(plan: ResidentsPlan) -> pa.Array:
    return pa.array([f"R{number:06}" for number in range(1, plan.residents + 1)])
