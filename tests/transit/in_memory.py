"""The transit kernels from files to tables, in this process. The DAG puts Spark and the lake between them."""

from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import REASON_NAMES
from wayline.gtfs.feed import load_feed
from wayline.gtfs.schedule import Schedule
from wayline.gtfs.service_day import assign_service_dates, day_origin
from wayline.reading.fields import ReadOptions
from wayline.reading.source import read_file
from wayline.transit.cleaning.pings import clean_pings
from wayline.transit.cleaning.reporting import frozen_share
from wayline.transit.context.pings import contextualize
from wayline.transit.context.traces import follow_trips
from wayline.transit.ingest.layout import FIELDS
from wayline.transit.matching.assignment import match_drives
from wayline.transit.matching.pings import drive_tables
from wayline.transit.reference.coverage import Coverage
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.patterns import build_network
from wayline.transit.reference.service_date import Day, Reporting
from wayline.transit.settings import Cleaning, Context
from wayline.transit.visits.service import Heard, cancelled_runs, service_tables, too_thin_to_tell
from wayline.transit.visits.tables import visit_tables

FOUND = ("drive", "phase", "step_m", "named")


@dataclass
class Result:
    tables: dict
    reasons: pd.Series
    clock_s: float | None
    frozen_share: float | None

    def __getattr__(self, name):
        return self.tables[name].to_pandas()


def drives_of(cleaned, network, day, as_of_s=None, max_missing_s=500):
    """The tables of `clean`, and those that `match_trips` makes of them before it matches."""
    sides = (cleaned.tables[name] for name in ("clean_pings", "adjacent_pings"))
    pings = [keys.with_columns(rows, adjacent=np.full(len(rows), bool(n))) for n, rows in enumerate(sides)]
    return cleaned.tables | drive_tables(pa.concat_tables(pings), network, day, True, as_of_s, max_missing_s)


def with_copies(tables):
    """The rows that the contextualizing kernel gets."""
    own = keys.with_columns(tables["clean_pings"], **{name: tables["ping_drives"][name] for name in FOUND})
    sides = (
        keys.with_columns(rows, is_copy=np.full(len(rows), bool(n)))
        for n, rows in enumerate((own, tables["ping_copies"]))
    )
    return pa.concat_tables(sides, promote_options="default")


def run_day(rows, network, day, *, interval_s=None, as_of_s=None, context=None, modes=MODES, **cleaning):
    settings, context = Cleaning(**cleaning), context or Context()
    cleaned = clean_pings(rows, network, day, settings, interval_s, as_of_s)
    found = drives_of(cleaned, network, day, as_of_s, settings.max_missing_s)
    if interval_s is None and len(gaps := found["ping_gaps"]):
        interval_s = float(np.median(np.repeat(keys.floats(gaps["gap_s"]), keys.integers(gaps["count"]))))
    frozen = frozen_share(**found["freezes"].to_pylist()[0])
    cancelled = cancelled_runs(found["cancelled_trips"].to_pylist(), SimpleNamespace(network=network, day=day))
    matches = match_drives(found["drives"], found["drive_fits"], network, day, cancelled)
    coverage = Coverage.of(found["ping_minutes"], interval_s or 0)
    named = keys.integers(found["named_trips"]["trip"])
    unclear = too_thin_to_tell(network, named, interval_s)
    reporting = Reporting(interval_s, bool(frozen), [*cancelled, *matches.not_run], coverage, unclear)
    followed = follow_trips(with_copies(found), matches.trips, network, day, context)
    pings = contextualize(followed, network, context, interval_s, settings.max_missing_s)
    tables = visit_tables(followed, pings, network, day, reporting, modes=modes)
    tables |= {
        "pings": keys.decoded(pings),
        "drives": found["drives"],
        "fits": found["drive_fits"],
        "matches": matches.trips,
    }
    if len(pings):
        replaced = keys.integers(matches.trips["replaces"])
        heard = Heard(coverage, tables["driven_runs"], named, replaced, cancelled, matches.not_run, unclear)
        tables |= service_tables(network, day, heard, tables["open_calls"], as_of_s)
    reasons = pd.Series(np.array([*REASON_NAMES, "kept"])[cleaned.reason])
    return Result(tables, reasons, matches.clocks.fleet_s, frozen)


class Agency:
    """A GTFS with its network."""

    def __init__(self, gtfs):
        self.feed = load_feed(gtfs)
        self.network = build_network(self.feed, Context().cell_m)

    def read(self, *files, without=()):
        """Rows as ingest leaves them. The fields `without` are emptied."""
        options = ReadOptions(self.feed.timezone)
        rows = pa.Table.from_batches(chunk.batch for file in files for chunk in read_file(file, FIELDS, options))
        for name in without:
            rows = rows.set_column(rows.column_names.index(name), name, pa.nulls(len(rows), rows[name].type))
        columns = (rows[name].combine_chunks() for name in ("trip_id", "start_date", "time"))
        rows = rows.append_column("date", assign_service_dates(Schedule([self.feed]), self.feed.timezone, *columns))
        usual = {"source_file_id": 1, "stray": False, "of_other_date": False, "extra": pa.scalar(None, pa.string())}
        for name, value in usual.items():
            rows = rows.append_column(name, pa.repeat(value, len(rows)))
        return rows.combine_chunks()

    def day(self, when):
        return Day(day_origin(when, self.feed.timezone), self.feed.timezone, self.feed.services_on(when))

    def run(self, rows, *days, **settings):
        """The dates given, or else all, as one result."""
        days = [date.fromisoformat(day) for day in days] or sorted(pc.unique(rows["date"]).to_pylist())
        parts = [
            run_day(rows.filter(pc.equal(rows["date"], day)), self.network, self.day(day), **settings) for day in days
        ]
        tables = {name: pa.concat_tables(part.tables[name] for part in parts) for name in parts[0].tables}
        return Result(tables, pd.concat(part.reasons for part in parts), parts[0].clock_s, parts[0].frozen_share)
