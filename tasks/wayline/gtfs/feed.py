"""One version of a GTFS schedule: parsed once, then kept as Parquet for the tasks that need it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem, FileType

from wayline.errors import InputError
from wayline.gtfs import network, services, timetable
from wayline.gtfs.files import agency_timezone, feed_sha256, find_files

__all__ = ["Feed", "feed_sha256", "is_saved", "load_feed", "open_feed", "save_feed"]

_TABLES = ("stops", "routes", "trips", "stop_times", "shapes", "frequencies", "calendar", "calendar_dates")
_MANIFEST = "feed.json"


@dataclass(frozen=True, eq=False)
class Feed:
    """A schedule that covers `first_date` to `last_date`, both included.

    Ids are text and None where missing. Columns ending in `_s` count seconds from the origin of the
    service day. Each table is fetched on first use and then shared, so copy one before changing it.
    """

    name: str
    sha256: str
    timezone: str
    first_date: date
    last_date: date
    _fetch: Callable[[str], pd.DataFrame] = field(repr=False)
    _services: dict[date, frozenset[str]] = field(default_factory=dict, init=False, repr=False)

    @property
    def version(self) -> str:
        return self.sha256[:12]

    @cached_property
    def stops(self) -> pd.DataFrame:
        """stop_id, stop_name, lon, lat."""
        return self._fetch("stops")

    @cached_property
    def routes(self) -> pd.DataFrame:
        """route_id, route_short_name, route_long_name, route_type."""
        return self._fetch("routes")

    @cached_property
    def trips(self) -> pd.DataFrame:
        """trip_id, route_id, service_id, direction_id, shape_id, block_id, start_s, end_s, frequency_based.

        start_s and end_s are the first departure and the last arrival, over all runs of a frequency-based trip.
        """
        return self._fetch("trips")

    @cached_property
    def stop_times(self) -> pd.DataFrame:
        """trip_id, stop_sequence, stop_id, arrival_s, departure_s, timepoint; sorted by the first two."""
        return self._fetch("stop_times")

    @cached_property
    def shapes(self) -> pd.DataFrame:
        """shape_id, lon, lat; each shape's points in order."""
        return self._fetch("shapes")

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """trip_id, start_s, end_s, headway_s, exact_times."""
        return self._fetch("frequencies")

    @cached_property
    def calendar(self) -> pd.DataFrame:
        """service_id, start_date, end_date, monday to sunday."""
        return self._fetch("calendar")

    @cached_property
    def calendar_dates(self) -> pd.DataFrame:
        """service_id, date, added."""
        return self._fetch("calendar_dates")

    def covers(self, day: date) -> bool:
        return self.first_date <= day <= self.last_date

    def services_on(self, day: date) -> frozenset[str]:
        """Return the services that run on a service date: none on a date that the feed does not cover."""
        if not self.covers(day):
            return frozenset()
        if day not in self._services:
            self._services[day] = services.running_services(self.calendar, self.calendar_dates, day)
        return self._services[day]

    def trips_on(self, day: date) -> pd.DataFrame:
        """Return the rows of `trips` that run on a service date."""
        return self.trips[self.trips["service_id"].isin(self.services_on(day))].reset_index(drop=True)


def load_feed(path: Path) -> Feed:
    """Parse and check a GTFS zip or folder."""
    files = find_files(path)
    timezone = agency_timezone(path)
    calendar, calendar_dates = services.read_calendar(files), services.read_calendar_dates(files)
    first_date, last_date = services.dates_covered(files, calendar, calendar_dates)
    stops, routes, shapes = network.read_stops(files), network.read_routes(files), network.read_shapes(files)
    trips = timetable.read_trips(files, routes, shapes)
    stop_times, frequencies = timetable.read_stop_times(files, trips, stops), timetable.read_frequencies(files, trips)
    tables = {
        "stops": stops,
        "routes": routes,
        "trips": timetable.with_spans(trips, stop_times, frequencies),
        "stop_times": stop_times,
        "shapes": shapes,
        "frequencies": frequencies,
        "calendar": calendar,
        "calendar_dates": calendar_dates,
    }
    return Feed(files.path.absolute().name, feed_sha256(path), timezone, first_date, last_date, tables.__getitem__)


def save_feed(feed: Feed, folder: str, filesystem: FileSystem) -> None:
    """Write a feed to a folder. The manifest goes last, so a folder that has one is complete."""
    filesystem.create_dir(folder)
    for name in _TABLES:
        table = pa.Table.from_pandas(getattr(feed, name), preserve_index=False)
        # A text column that holds only None would otherwise be stored without a type.
        fields = [column.with_type(pa.string()) if column.type == pa.null() else column for column in table.schema]
        table = table.cast(pa.schema(fields, table.schema.metadata))
        pq.write_table(table, f"{folder}/{name}.parquet", filesystem=filesystem)
    manifest = {
        "name": feed.name,
        "sha256": feed.sha256,
        "timezone": feed.timezone,
        "first_date": feed.first_date.isoformat(),
        "last_date": feed.last_date.isoformat(),
    }
    with filesystem.open_output_stream(f"{folder}/{_MANIFEST}.part") as stream:
        stream.write(json.dumps(manifest, indent=2).encode())
    filesystem.move(f"{folder}/{_MANIFEST}.part", f"{folder}/{_MANIFEST}")


def is_saved(folder: str, filesystem: FileSystem) -> bool:
    """Tell whether `save_feed` has finished writing to a folder."""
    return filesystem.get_file_info(f"{folder}/{_MANIFEST}").type == FileType.File


def open_feed(folder: str, filesystem: FileSystem) -> Feed:
    """Open a saved feed. Only the manifest is read now."""
    if not is_saved(folder, filesystem):
        raise InputError(f"{folder} holds no complete GTFS feed. Run the dataset again from its first task.")
    with filesystem.open_input_stream(f"{folder}/{_MANIFEST}") as stream:
        manifest = json.loads(stream.read())
    first_date, last_date = date.fromisoformat(manifest["first_date"]), date.fromisoformat(manifest["last_date"])
    fetch = partial(_read_table, folder, filesystem)
    return Feed(manifest["name"], manifest["sha256"], manifest["timezone"], first_date, last_date, fetch)


def _read_table(folder: str, filesystem: FileSystem, name: str) -> pd.DataFrame:
    with pq.ParquetFile(f"{folder}/{name}.parquet", filesystem=filesystem) as file:
        return file.read().to_pandas()
