"""Synthetic inputs at the sizes of the published methods. Each is generated once, and kept in the cache."""

import gzip
import inspect
import multiprocessing
import re
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import groupby, islice
from pathlib import Path

import h3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely
import yaml
from google.transit.gtfs_realtime_pb2 import FeedMessage

import wayline.trajectories as wt
from tests.synthetic.truth import true_points
from wayline.machine.home import PACKAGE, cache_dir
from wayline.runtime.installs import once, short_hash
from wayline.synthetic.city import City
from wayline.synthetic.gtfs import write_gtfs
from wayline.synthetic.operations import operate
from wayline.synthetic.residents import ResidentsPlan
from wayline.synthetic.transit import TransitPlan, write_transit

FIRST = date(2026, 1, 5)
TOWN = City(blocks=60)
RESIDENTS = ResidentsPlan(FIRST, days=11, residents=49_790, interval_s=6800)
RULE = wt.StayRule(200, 20, None, "scikit-mobility")
"""The convention that the peers follow."""
BUS_TOWN = City(blocks=10, block_m=100)
BUS_YEAR = TransitPlan(FIRST, days=368, routes=30, trips_per_route=28, duplicate_share=0.59)
"""A year, and three more days to add to it."""
METROPOLIS = City(blocks=80, block_m=250)
POLLED_DAYS = TransitPlan(FIRST, days=2, routes=12, trips_per_route=60, faults=False, duplicate_share=0)
ROW_GROUP = 1 << 19


def phones() -> Path:
    """A folder with the same fixes in by_object.parquet and by_time.parquet, their stays, and tiles.geojson."""
    return _generated(_write_phones, TOWN, RESIDENTS, RULE)


def tenfold_phones() -> Path:
    """A folder of ten copies of the phones, under different ids."""
    return _generated(_write_tenfold_phones, phones()) / "points"


def skewed_phones() -> Path:
    """A folder with as many fixes, a third of them from one tracker."""
    return _generated(_write_skewed_phones, tenfold_phones()) / "points"


def bus_year() -> Path:
    """A folder with transit.yaml, its reference files, and positions/ with a compressed CSV for each date."""
    return _generated(_write_bus_year, BUS_TOWN, BUS_YEAR)


def large_day(routes: int) -> Path:
    """A folder with reference files, and one date of long routes in positions/ and, without trip ids, in no_trips/."""
    return _generated(_write_large_day, METROPOLIS, TransitPlan(FIRST, 1, routes, 120, duplicate_share=0))


def snapshots() -> Path:
    """A folder with gtfs.zip, and in snapshots/ a GTFS-Realtime message of the fleet for each of 20,000 polls."""
    return _generated(_write_snapshots, TOWN, POLLED_DAYS, 20_000)


def bus_dates(parts: list[str]) -> list[date]:
    """Those of the year, or as many as a benchmark's one part says."""
    return [FIRST + timedelta(number) for number in range(int(parts[0]) if parts else 365)]


def bus_days(folder: Path, days: Iterable[date]) -> Path:
    """Add these dates of `bus_year` to a dataset that is named after the folder. Returns its file."""
    source, file = bus_year(), folder / "transit.yaml"
    if not folder.exists():
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.csv.gz"))
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"name": folder.name}))
    for name in (f"positions/{day}.csv.gz" for day in days):
        (folder / name).symlink_to(source / name)
    return file


def _generated(write: Callable[..., None], *arguments: object) -> Path:
    generators = (path.read_text() for path in sorted((PACKAGE / "synthetic").glob("*.py")))
    name = write.__name__.removeprefix("_write_")
    folder = cache_dir() / "workloads" / f"{name}-{short_hash(inspect.getsource(write), repr(arguments), *generators)}"

    def build() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        # In a process of its own, whose memory then counts in no measurement.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            apart.submit(write, folder, *arguments).result()

    once(folder / ".complete", f"the synthetic {name.replace('_', ' ')}", build)
    return folder


def _write_phones(folder: Path, city: City, plan: ResidentsPlan, rule: wt.StayRule) -> None:
    points = true_points(city, plan)
    pq.write_table(points, folder / "by_object.parquet", ROW_GROUP)
    pq.write_table(points.sort_by("time"), folder / "by_time.parquet", ROW_GROUP)
    stays = wt.Instants.from_points(points).stays(rule).to_arrow().drop_columns(["points", "linked"])
    pq.write_table(stays, folder / "stays.parquet", ROW_GROUP)
    # Hexagons, but as plain polygons that each side has to join to.
    cells = pc.unique(wt.H3(9).tile_ids(stays["lon"], stays["lat"])).to_pylist()
    tiles = wt.H3(9).polygons({near for cell in cells for near in h3.grid_disk(cell, 1)}).to_pylist()
    features = ",".join(
        f'{{"type": "Feature", "properties": {{"id": "{tile["tile_id"]}"}}, '
        f'"geometry": {shapely.to_geojson(shapely.from_wkb(tile["geom"]).geoms[0])}}}'
        for tile in tiles
    )
    (folder / "tiles.geojson").write_text(f'{{"type": "FeatureCollection", "features": [{features}]}}')


def _write_tenfold_phones(folder: Path, base: Path) -> None:
    points = pq.read_table(base / "by_time.parquet")
    (folder / "points").mkdir()
    for copy in range(10):
        rows = points.set_column(0, "object_id", pc.binary_join_element_wise(points["object_id"], str(copy), "-"))
        pq.write_table(rows, folder / "points" / f"{copy}.parquet", ROW_GROUP)


def _write_skewed_phones(folder: Path, tenfold: Path) -> None:
    (folder / "points").mkdir()
    for copy in range(10):
        points = pq.read_table(tenfold / f"{copy}.parquet")
        total, tracked = 10 * len(points), 10 * len(points) // 3
        if (room := total - tracked - copy * len(points)) > 0:
            pq.write_table(points.slice(0, room), folder / "points" / f"{copy}.parquet", ROW_GROUP)
    days = int(np.ceil(1.1 * tracked * 5 / 86_400))
    tracker = true_points(TOWN, replace(RESIDENTS, residents=1, interval_s=5, days=days)).slice(0, tracked)
    pq.write_table(tracker.cast(pa.schema(points.schema)), folder / "points" / "tracker.parquet", ROW_GROUP)


def _write_bus_year(folder: Path, city: City, plan: TransitPlan) -> None:
    write_transit(city, plan, folder, list_duplicates=False)


def _write_large_day(folder: Path, city: City, plan: TransitPlan) -> None:
    write_transit(city, plan, folder, list_duplicates=False)
    [file] = folder.glob("positions/*")
    (folder / "no_trips").mkdir()
    with gzip.open(file) as rows, gzip.open(folder / "no_trips" / file.name, "wb", compresslevel=1) as out:
        while lines := b"".join(rows.readlines(1 << 24)):
            out.write(re.sub(rb"(?m)^([^,\n]*,[^,\n]*),[^,\n]*", rb"\1", lines))


def _write_snapshots(folder: Path, city: City, plan: TransitPlan, count: int) -> None:
    write_gtfs(city, plan, folder / "gtfs.zip")
    (folder / "snapshots").mkdir()
    pings = pa.concat_tables(operate(city, plan, day).pings for day in plan.dates).sort_by("time")
    pings = pings.append_column("seconds", pc.divide(pings["time"].cast(pa.int64()), 10**6)).drop_columns("time")
    rows = (row for batch in pings.to_batches(1 << 16) for row in batch.to_pylist())
    for poll, seen in islice(groupby(rows, lambda row: row["seconds"] // plan.interval_s + 1), count):
        polled = datetime.fromtimestamp(poll * plan.interval_s, UTC)
        feed = FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": int(polled.timestamp())})
        for row in seen:
            vehicle = {
                "trip": {"trip_id": row["trip_id"], "route_id": row["route_id"], "schedule_relationship": "SCHEDULED"},
                "vehicle": {"id": row["vehicle_id"], "label": row["vehicle_id"]},
                "position": {"latitude": row["lat"], "longitude": row["lon"], "speed": row["speed_mps"]},
                "timestamp": row["seconds"],
                "current_status": "IN_TRANSIT_TO" if row["speed_mps"] else "STOPPED_AT",
                "occupancy_status": "MANY_SEATS_AVAILABLE",
            }
            feed.entity.add(id=row["vehicle_id"], vehicle=vehicle)
        (folder / "snapshots" / f"{polled:%Y%m%dT%H%M%SZ}.pb").write_bytes(feed.SerializeToString())
