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
from wayline.gtfs.text_tables import TextTables

__all__ = ["Feed", "feed_sha256", "is_saved", "load_feed", "open_feed", "save_feed"]

TABLES = (
    "stops",
    "routes",
    "trips",
    "stop_times",
    "shapes",
    "frequencies",
    "calendar",
    "calendar_dates",
    "transfers",
    "faults",
)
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
    broken_share: float
    """The share of its stop times that had to be set aside, for their own faults or those of a stop, trip or route."""
    _fetch: Callable[[str], pd.DataFrame] = field(repr=False)
    _services: dict[date, frozenset[str]] = field(default_factory=dict, init=False, repr=False)

    @property
    def version(self) -> str:
        return self.sha256[:12]

    @cached_property
    def stops(self) -> pd.DataFrame:
        """stop_id, stop_name, lon, lat, location_type, parent_station, wheelchair_boarding."""
        return self._fetch("stops")

    @cached_property
    def routes(self) -> pd.DataFrame:
        """route_id, route_short_name, route_long_name, route_type."""
        return self._fetch("routes")

    @cached_property
    def trips(self) -> pd.DataFrame:
        """trip_id, route_id, service_id, direction_id, shape_id, block_id, given_id, start_s, end_s, frequency_based.

        given_id is the id as vehicles report it, which trip_id is too unless two combined feeds both have it.
        start_s and end_s are the first departure and the last arrival, over all runs of a frequency-based trip.
        """
        return self._fetch("trips")

    @cached_property
    def stop_times(self) -> pd.DataFrame:
        """trip_id, stop_sequence, stop_id, arrival_s, departure_s, timepoint, interpolated, pickup_type, drop_off_type.

        A trip's rows are together, and in order.
        """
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

    @cached_property
    def transfers(self) -> pd.DataFrame:
        """The columns of transfers.txt."""
        return self._fetch("transfers")

    @cached_property
    def faults(self) -> pd.DataFrame:
        """file, source_row, fault and set_aside, for each broken row."""
        return self._fetch("faults")

    @cached_property
    def _spans(self) -> dict[str, list[int]]:
        spans = self.trips.groupby("service_id").agg({"start_s": "min", "end_s": "max"})
        return dict(zip(spans.index, spans.to_numpy().tolist(), strict=True))

    def span_on(self, day: date) -> tuple[int, int] | None:
        """The first departure and the last arrival of a service date, if it has trips."""
        spans = [self._spans[service] for service in self.services_on(day) if service in self._spans]
        return (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None

    def has_trips_on(self, day: date) -> bool:
        return self.span_on(day) is not None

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


def load_feed(path: Path, code_page: str | None = None) -> Feed:
    """Parse and check a GTFS zip or folder. `code_page` is the encoding of its files that are not in Unicode."""
    text, timezone = TextTables(find_files(path, code_page)), agency_timezone(path)
    calendar, calendar_dates = services.read_calendar(text), services.read_calendar_dates(text)
    first_date, last_date = services.dates_covered(text, calendar, calendar_dates)
    stops, routes, shapes = network.read_stops(text), network.read_routes(text), network.read_shapes(text)
    trips, stop_times, frequencies = timetable.read_timetable(text, routes, stops, shapes)
    transfers, faults = network.read_transfers(text), text.faults()
    tables = (stops, routes, trips, stop_times, shapes, frequencies, calendar, calendar_dates, transfers, faults)
    share = float((faults["set_aside"] & (faults["file"] == "stop_times.txt")).sum()) / text.rows["stop_times.txt"]
    name, fetch = text.files.path.absolute().name, dict(zip(TABLES, tables, strict=True)).__getitem__
    return Feed(name, feed_sha256(path), timezone, first_date, last_date, share, fetch)


def save_feed(feed: Feed, folder: str, filesystem: FileSystem) -> None:
    """Write a feed to a folder. The manifest goes last, so a folder that has one is complete."""
    draft = "" if filesystem.type_name == "s3" else ".part"  # An object appears whole by itself.
    if draft:
        filesystem.create_dir(folder)
    for name in TABLES:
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
        "broken_share": feed.broken_share,
    }
    with filesystem.open_output_stream(f"{folder}/{_MANIFEST}{draft}") as stream:
        stream.write(json.dumps(manifest, indent=2).encode())
    if draft:
        filesystem.move(f"{folder}/{_MANIFEST}{draft}", f"{folder}/{_MANIFEST}")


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
    names = manifest["name"], manifest["sha256"], manifest["timezone"]
    return Feed(*names, first_date, last_date, manifest["broken_share"], fetch)


def _read_table(folder: str, filesystem: FileSystem, name: str) -> pd.DataFrame:
    with pq.ParquetFile(f"{folder}/{name}.parquet", filesystem=filesystem) as file:
        return file.read().to_pandas()
