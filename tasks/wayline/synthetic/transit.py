"""Write a synthetic transit dataset, and return the truth about it."""

import gzip
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from wayline.synthetic.city import City, random_stream, write_osm
from wayline.synthetic.feed import Feed, record_feed
from wayline.synthetic.files import UNQUOTED, Truth, day_files, list_faults, write_dataset, write_rows
from wayline.synthetic.gtfs import write_gtfs
from wayline.synthetic.operations import operate
from wayline.synthetic.plan import TransitPlan

__all__ = ["TransitPlan", "TransitTruth", "write_transit"]

_POSITIONS = "positions"
_GTFS = "gtfs.zip"
_STREETS = "streets.osm.pbf"


@dataclass(frozen=True, eq=False)
class TransitTruth(Truth):
    """What the files hold. `faults` also has service_date.

    trips: service_date, trip_id, route_id, vehicle_id, incomplete, in_gtfs, detour. The trip that is not in the GTFS
        runs in place of a scheduled one.
    visits: service_date, trip_id, stop_sequence, stop_id, served, arrival, departure, for every stop of every trip,
        pinged or not. Times are fractional epoch seconds at which the bus comes to rest and moves off; they are equal
        at a stop that it passes. A trip's first arrival and last departure are its first and last pings.
    """

    duplicates: int
    trips: pd.DataFrame
    visits: pd.DataFrame


def write_transit(city: City, plan: TransitPlan, folder: Path, *, list_duplicates: bool = True) -> TransitTruth:
    """Write streets, GTFS, a file of positions for each service date, and the dataset file that names them.

    One day's pings are in memory at a time. For tens of millions of rows pass `list_duplicates=False`, which counts
    duplicates but leaves them out of `faults`.
    """
    paths = day_files(plan, folder / _POSITIONS)
    write_osm(city, folder / _STREETS)
    write_gtfs(city, plan, folder / _GTFS)

    rows = duplicates = 0
    faults, trips, visits = [], [], []
    for day, path in paths.items():
        service = operate(city, plan, day)
        feed = record_feed(service, plan, random_stream(city, f"feed {day}"))
        _write_positions(feed.rows, path)
        rows += feed.rows.num_rows
        duplicates += len(feed.duplicate_rows)
        faults.append(_list_faults(feed, day, path, list_duplicates))
        trips.append(service.trips)
        visits.append(service.visits)

    dataset = {
        "name": "synthetic_transit",
        "kind": "transit",
        "source": {"path": _POSITIONS},
        "gtfs": _GTFS,
        "streets": {"path": _STREETS},
    }
    dataset_file = write_dataset(dataset, folder / "transit.yaml")
    listed, *frames = (pa.concat_tables(tables).to_pandas() for tables in (faults, trips, visits))
    return TransitTruth(dataset_file, rows, listed, duplicates, *frames)


def _write_positions(rows: pa.Table, path: Path) -> None:
    if path.suffix == ".gz":
        with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
            pyarrow.csv.write_csv(rows, file, UNQUOTED)
    else:
        write_rows(rows, path)


def _list_faults(feed: Feed, day: date, path: Path, list_duplicates: bool) -> pa.Table:
    duplicate_rows = feed.duplicate_rows if list_duplicates else feed.duplicate_rows[:0]
    rows = np.concatenate([feed.fault_rows, duplicate_rows])
    reasons = pa.concat_arrays([pa.array(feed.fault_reasons, pa.string()), pa.repeat("duplicate", len(duplicate_rows))])
    listed = list_faults(path, rows, reasons).append_column("service_date", pa.repeat(day, len(rows)))
    return listed.sort_by("source_row")
