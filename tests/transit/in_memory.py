"""The transit kernels from files to tables, in this process. The DAG puts Spark and the lake between them."""

from dataclasses import dataclass
from datetime import date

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
from wayline.transit.context import contextualize
from wayline.transit.layout import FIELDS
from wayline.transit.matching.assignment import match_drives
from wayline.transit.modes import MODES
from wayline.transit.patterns import build_network
from wayline.transit.reporting import frozen_share
from wayline.transit.service import cancelled_runs, scheduled_trips
from wayline.transit.service_date import Day, Reporting
from wayline.transit.settings import Cleaning, Context
from wayline.transit.traces import follow_trips
from wayline.transit.trips import clean_pings
from wayline.transit.visits.tables import visit_tables


@dataclass
class Result:
    tables: dict
    reasons: pd.Series
    clock_s: float | None
    frozen_share: float | None

    def __getattr__(self, name):
        return self.tables[name].to_pandas()


def with_lent(cleaned):
    """The rows that the contextualizing kernel gets."""
    sides = (cleaned.pings, False), (cleaned.lent, True)
    return pa.concat_tables(rows.append_column("lent", pa.repeat(lent, len(rows))) for rows, lent in sides)


def run_day(rows, network, day, *, interval_s=None, as_of_s=None, context=None, modes=MODES, **cleaning):
    settings, context = Cleaning(**cleaning), context or Context()
    cleaned = clean_pings(rows, network, day, settings, interval_s, as_of_s)
    if interval_s is None and len(cleaned.gaps):
        interval_s = float(
            np.median(np.repeat(keys.floats(cleaned.gaps["gap_s"]), keys.integers(cleaned.gaps["count"])))
        )
    frozen = frozen_share(**cleaned.freezes.to_pylist()[0])
    reporting = Reporting(interval_s, bool(frozen), cancelled_runs(cleaned.cancelled.to_pylist(), network, day))
    matches = match_drives(cleaned.drives, cleaned.fits, network, day, reporting.cancelled)
    followed = follow_trips(with_lent(cleaned), matches.trips, network, day, context)
    pings = contextualize(followed, network, context, interval_s, settings.max_missing_s)
    tables = visit_tables(followed, pings, network, day, reporting, modes=modes)
    tables |= {"pings": keys.decoded(pings), "drives": cleaned.drives, "fits": cleaned.fits, "matches": matches.trips}
    if len(pings):
        heard, named = np.sort(keys.integers(cleaned.minutes["minute"])), keys.integers(cleaned.named["trip"])
        tables["scheduled_trips"] = scheduled_trips(
            network, day, tables["driven_runs"], heard, named, reporting.cancelled, as_of_s
        )
    reasons = pd.Series(np.array([*REASON_NAMES, "kept"])[cleaned.reason])
    return Result(tables, reasons, matches.clock_s, frozen)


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
        usual = {"source_file_id": 1, "stray": False, "borrowed": False, "extra": pa.scalar(None, pa.string())}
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
