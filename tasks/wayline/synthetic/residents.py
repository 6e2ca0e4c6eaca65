"""Write a synthetic trajectories dataset, and return the truth about it."""

import json
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import shapely
import yaml

from wayline.errors import SettingsError
from wayline.synthetic.city import City, crossing_positions, random_stream, to_lon_lat
from wayline.synthetic.phones import Fixes, add_faults, send_fixes
from wayline.synthetic.routines import (
    HOME,
    NO_JOB,
    PLACES,
    ROUTINES,
    WORK,
    ResidentsPlan,
    local_seconds,
    places,
    routines,
    visits,
)

__all__ = ["ResidentsPlan", "ResidentsTruth", "true_points", "true_stays", "write_districts", "write_residents"]

_PHONES = "phones"
_DISTRICTS = ("southwest", "south", "southeast", "west", "centre", "east", "northwest", "north", "northeast")
_OUTSKIRTS_M = 600


@dataclass(frozen=True, eq=False)
class ResidentsTruth:
    """What the files hold. Without the rows in `faults` they are exactly `true_points`.

    faults: source_file, source_row, reason, for each row that cleaning must reject. source_row is the line of a CSV,
        where the header is line 1, or the 1-based record of a Parquet file. Of two copies, the later is listed.
    stays: as `true_stays` gives them.
    residents: object_id, routine (day_shift, night_shift or no_job), home_lon, home_lat, work_lon, work_lat. The work
        position is NaN without a job.
    """

    dataset_file: Path
    rows: int
    faults: pd.DataFrame
    stays: pd.DataFrame
    residents: pd.DataFrame


def write_residents(city: City, plan: ResidentsPlan, folder: Path) -> ResidentsTruth:
    """Write a file of fixes for each local date, districts.geojson, and the dataset file trajectories.yaml."""
    paths = [folder / _PHONES / f"{day}.{plan.file_format}" for day in plan.dates]
    if strays := sorted(set((folder / _PHONES).glob("[!.]*")) - set(paths)):
        raise SettingsError(f"{strays[0]} is not part of this plan but would be read with it; use an empty folder.")
    fixes = send_fixes(city, plan, visits(city, plan))
    (folder / _PHONES).mkdir(parents=True, exist_ok=True)
    write_districts(city, folder / "districts.geojson")

    faults = []
    for path, (start, end) in zip(paths, pairwise(local_seconds(city, plan, 0)), strict=True):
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
    dataset_file = folder / "trajectories.yaml"
    dataset_file.write_text(yaml.safe_dump(dataset, sort_keys=False), encoding="utf-8")
    listed = pa.concat_tables(faults).to_pandas()
    rows = len(fixes.seconds) + len(listed)
    return ResidentsTruth(dataset_file, rows, listed, true_stays(city, plan), _residents(city, plan))


def true_points(city: City, plan: ResidentsPlan) -> pa.Table:
    """object_id, time, lon and lat of the fixes sent, by object and time: with their noise, and without faults."""
    return _points(send_fixes(city, plan, visits(city, plan)), plan)


def true_stays(city: City, plan: ResidentsPlan) -> pd.DataFrame:
    """object_id, start, end, lon, lat and place (home, work, shop or park), by object and start.

    These are the stays that the phones saw: each has a fix at its start and at its end, both in UTC, and lasts at
    least 35 minutes. A silence, or either end of the plan, cuts a stay short. Positions are free of noise.
    """
    seen = visits(city, plan)
    lon, lat = _degrees(city, seen.crossing)
    columns = {
        "object_id": _object_ids(plan).take(seen.resident),
        "start": _instants(seen.start),
        "end": _instants(seen.end),
        "lon": lon,
        "lat": lat,
        "place": pa.array(PLACES).take(seen.place),
    }
    return pa.table(columns).to_pandas()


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
    table = _points(rows.take(order), plan).select(["object_id", "time", "lat", "lon"])
    # Phones state the radius that holds 68% of their fixes.
    table = table.append_column("accuracy_m", pa.array(np.full(len(order), round(1.51 * plan.noise_m, 1), float)))
    if plan.file_format == "parquet":
        pyarrow.parquet.write_table(table, path)
    else:
        table = table.set_column(1, "time", table["time"].cast(pa.timestamp("s", "UTC")))
        with pa.output_stream(path) as file:
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    faulty = np.flatnonzero(order >= len(day.seconds))
    return pa.table(
        {
            "source_file": pa.repeat(path.name, len(faulty)),
            "source_row": faulty + (1 if plan.file_format == "parquet" else 2),
            "reason": reasons.take(order[faulty] - len(day.seconds)),
        }
    )


def _residents(city: City, plan: ResidentsPlan) -> pd.DataFrame:
    lon, lat = _degrees(city, places(city, plan))
    routine = routines(plan)
    columns = {
        "object_id": _object_ids(plan),
        "routine": pa.array(ROUTINES).take(routine),
        "home_lon": lon[:, HOME],
        "home_lat": lat[:, HOME],
        "work_lon": np.where(routine == NO_JOB, np.nan, lon[:, WORK]),
        "work_lat": np.where(routine == NO_JOB, np.nan, lat[:, WORK]),
    }
    return pa.table(columns).to_pandas()


def _points(fixes: Fixes, plan: ResidentsPlan) -> pa.Table:
    object_ids = _object_ids(plan).take(fixes.resident)
    return pa.table({"object_id": object_ids, "time": _instants(fixes.seconds), "lon": fixes.lon, "lat": fixes.lat})


def _object_ids(plan: ResidentsPlan) -> pa.Array:
    return pa.array([f"R{number:06}" for number in range(1, plan.residents + 1)])


def _instants(seconds: np.ndarray) -> pa.Array:
    return pa.array(seconds * 1_000_000, pa.timestamp("us", "UTC"))


def _degrees(city: City, crossing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return to_lon_lat(city, crossing_positions(city)[crossing[..., 0], crossing[..., 1]])
