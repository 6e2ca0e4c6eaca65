"""Write a synthetic transit dataset, and return the truth about it."""

import gzip
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import yaml

from wayline.errors import SettingsError
from wayline.synthetic.city import City, random_stream, write_osm
from wayline.synthetic.feed import Feed, record_feed
from wayline.synthetic.gtfs import write_gtfs
from wayline.synthetic.operations import operate
from wayline.synthetic.plan import TransitPlan

__all__ = ["TransitPlan", "TransitTruth", "true_pings", "write_network", "write_transit"]

_POSITIONS = "positions"
_GTFS = "gtfs.zip"
_STREETS = "streets.osm.pbf"


@dataclass(frozen=True, eq=False)
class TransitTruth:
    """What the files hold.

    faults: source_file, source_row, reason, service_date, for each row that cleaning must reject. source_row is the
        line of a CSV, where the header is line 1, or the 1-based record of a Parquet file. Of the copies of a ping,
        all but the first in the file are listed, though a cleaner may keep any.
    trips: service_date, trip_id, route_id, vehicle_id, incomplete, in_gtfs, detour. The trip that is not in the GTFS
        runs in place of a scheduled one, which is therefore never observed.
    visits: service_date, trip_id, stop_sequence, stop_id, served, arrival, departure, for every stop of every trip,
        pinged or not. Times are fractional epoch seconds at which the bus comes to rest and moves off; they are equal
        at a stop that it passes. A trip's first arrival and last departure are its first and last pings.
    """

    dataset_file: Path
    rows: int
    duplicates: int
    faults: pd.DataFrame
    trips: pd.DataFrame
    visits: pd.DataFrame


def write_transit(city: City, plan: TransitPlan, folder: Path, *, list_duplicates: bool = True) -> TransitTruth:
    """Write streets, GTFS, a file of positions for each service date, and the dataset file that names them.

    One day's pings are in memory at a time. For tens of millions of rows pass `list_duplicates=False`, which counts
    duplicates but leaves them out of `faults`.
    """
    paths = {day: folder / _POSITIONS / f"{day}.{plan.file_format}" for day in plan.dates}
    if strays := sorted(set((folder / _POSITIONS).glob("[!.]*")) - set(paths.values())):
        raise SettingsError(f"{strays[0]} is not part of this plan but would be read with it; use an empty folder.")
    write_network(city, plan, folder)
    (folder / _POSITIONS).mkdir(exist_ok=True)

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
    dataset_file = folder / "transit.yaml"
    dataset_file.write_text(yaml.safe_dump(dataset, sort_keys=False), encoding="utf-8")
    frames = (pa.concat_tables(tables).to_pandas() for tables in (faults, trips, visits))
    return TransitTruth(dataset_file, rows, duplicates, *frames)


def write_network(city: City, plan: TransitPlan, folder: Path) -> None:
    """Write streets.osm.pbf and gtfs.zip alone."""
    write_osm(city, folder / _STREETS)
    write_gtfs(city, plan, folder / _GTFS)


def true_pings(city: City, plan: TransitPlan, day: date) -> pa.Table:
    """The pings sent on a service date, by trip id and time, before any row is spoilt or repeated.

    Positions carry their noise, as in the files, and the day's gap, detour and unscheduled trip are there.
    street_name (null on a detour) and along_m (on the trip's GTFS shape) say where the bus really was.
    """
    if day not in plan.dates:
        raise SettingsError(f"The plan has no service on {day}; give a date from {plan.dates[0]} to {plan.dates[-1]}.")
    return operate(city, plan, day).pings


def _write_positions(rows: pa.Table, path: Path) -> None:
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(rows, path)
        return
    options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) if path.suffix == ".gz" else path.open("wb") as file:
        pyarrow.csv.write_csv(rows, file, options)


def _list_faults(feed: Feed, day: date, path: Path, list_duplicates: bool) -> pa.Table:
    duplicate_rows = feed.duplicate_rows if list_duplicates else feed.duplicate_rows[:0]
    rows = np.concatenate([feed.fault_rows, duplicate_rows])
    reasons = pa.concat_arrays([pa.array(feed.fault_reasons, pa.string()), pa.repeat("duplicate", len(duplicate_rows))])
    return pa.table(
        {
            "source_file": pa.repeat(path.name, len(rows)),
            "source_row": rows + (1 if path.suffix == ".parquet" else 2),
            "reason": reasons,
            "service_date": pa.repeat(day, len(rows)),
        }
    ).sort_by("source_row")
