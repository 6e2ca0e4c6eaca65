"""Reads the pings that the collector stores, in the order in which they came, and keeps the feed's clock."""

import math
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from psycopg import sql

from wayline import keys
from wayline.database.connection import Connection
from wayline.database.loading import copy_out
from wayline.gtfs.schedule import Schedule
from wayline.transit.ingest.layout import repeated_trips, with_usable_ids
from wayline.transit.live.store import PING, WINDOW
from wayline.transit.matching.sightings import SILENCE_S
from wayline.transit.settings import Settings

PINGS = pa.schema([field for field in PING if field.name not in {"extra", "start_date"}])
COLUMNS = sql.SQL(", ").join(map(sql.Identifier, PINGS.names))
IN_ORDER = [("time", "ascending"), ("vehicle_id", "ascending")]
MOST_PINGS = 500_000
"""At one go, and to resume from."""
TOO_OLD = timedelta(hours=1)
"""A ping that is this much behind the feed's clock when it comes is of no use any more."""
STRAY_S = 12 * 3600
"""One that lies this far beyond most of those that came with it does not set the clock."""


class Arriving:
    """The clock is the machine's. If the pings are a recording, it runs on from the newest of them."""

    def __init__(self, dataset: Settings, schedule: Schedule, database: Connection) -> None:
        self._repeated_trips = repeated_trips(schedule)
        self._dataset, self._behind_s, self._now_s = dataset, math.inf, 0
        query = "SELECT coalesce(max(request_id), 0) FROM collected_requests WHERE dataset = %s"
        [(self._request,)] = database.execute(query, [dataset.name])
        query = """SELECT extract(epoch FROM time)::float8, request_id FROM collected_pings WHERE dataset = %s
                   ORDER BY date DESC, time DESC LIMIT 1000"""
        self._waiting = PINGS.empty_table()
        if newest := database.execute(query, [dataset.name]).fetchall():
            newest_s = _newest_s(np.array([seconds for seconds, _ in newest]))
            query = "SELECT coalesce(max(received_at), now()) FROM collected_requests WHERE request_id = %s"
            [(received_at,)] = database.execute(query, [max(own for seconds, own in newest if seconds == newest_s)])
            self._set_clock(newest_s, received_at)
            self._now_s = self._clock_s()
            self._waiting = self.stored(database, self._now_s + 1e-6, math.inf)

    @property
    def now_s(self) -> int:
        """As of the last `take`. All pings up to then have been handed out."""
        return self._now_s or int(time.time())

    def take(self, database: Connection) -> tuple[pa.Table, bool]:
        """The new pings up to the present, in order, and whether there are more. Later ones wait for their time."""
        query = """SELECT request_id, received_at, rows, windows FROM collected_requests
                   WHERE request_id > %s AND dataset = %s ORDER BY 1 LIMIT 10000"""
        requests = database.execute(query, [self._request, self._dataset.name]).fetchall()
        count = max(int(np.searchsorted(np.cumsum([rows for _, _, rows, _ in requests]), MOST_PINGS)), 1)
        oldest = datetime.fromtimestamp(self._now_s, UTC) - TOO_OLD
        if windows := sorted({start for *_, own in requests[:count] for start in own or () if start >= oldest}):
            first, last = self._request, requests[:count][-1]
            query = """SELECT {columns} FROM unnest({windows}::timestamptz[]) AS start, LATERAL (
                           SELECT * FROM collected_pings WHERE dataset = {dataset} AND date = ANY({dates})
                           AND time >= start AND time < start + {window}
                           AND request_id BETWEEN {first} AND {last} OFFSET 0) AS p"""
            values = {
                "windows": windows,
                "dates": _dates(windows[0], windows[-1]),
                "window": WINDOW,
                "first": first + 1,
            }
            pings = self._read(database, query, **values, last=last[0])
            if len(pings):
                self._set_clock(_newest_s(keys.integers(pings["time"]) / keys.MICROSECONDS), last[1])
                self._waiting = pa.concat_tables([self._waiting, pings])
        self._request = requests[:count][-1][0] if requests else self._request
        self._now_s = max(self._now_s, self._clock_s()) if self._behind_s < math.inf else 0
        is_due = keys.integers(self._waiting["time"]) <= self.now_s * keys.MICROSECONDS
        due, self._waiting = self._waiting.filter(is_due), self._waiting.filter(~is_due).combine_chunks()
        return due.sort_by(IN_ORDER).combine_chunks(), len(requests) > count

    def stored(self, database: Connection, first_s: float, last_s: float) -> pa.Table:
        """The latest `MOST_PINGS` of that time, in order, from the requests that have been taken."""
        first, last = (datetime.fromtimestamp(min(own, time.time() + 86_400), UTC) for own in (first_s, last_s))
        query = """SELECT {columns} FROM collected_pings WHERE dataset = {dataset} AND date BETWEEN {since} AND {until}
                   AND time BETWEEN {first} AND {last} AND request_id <= {request}
                   ORDER BY date DESC, time DESC LIMIT {most}"""
        dates = {"since": first.date() - timedelta(1), "until": last.date() + timedelta(1)}
        pings = self._read(database, query, **dates, first=first, last=last, request=self._request, most=MOST_PINGS)
        return pings.sort_by(IN_ORDER).combine_chunks()

    def _read(self, database: Connection, query: str, **values: object) -> pa.Table:
        found = copy_out(database, sql.SQL(query).format(columns=COLUMNS, dataset=self._dataset.name, **values), PINGS)
        return with_usable_ids(found, self._dataset.source.trip_id_pattern, self._repeated_trips)

    def _set_clock(self, newest_s: float, received_at: datetime) -> None:
        behind_s = received_at.timestamp() - math.ceil(newest_s)
        self._behind_s = min(self._behind_s, behind_s if behind_s > SILENCE_S else 0.0)

    def _clock_s(self) -> int:
        return int(time.time() - self._behind_s)


def _newest_s(seconds: np.ndarray) -> float:
    return float(seconds[seconds <= np.median(seconds) + STRAY_S].max())


def _dates(first: datetime, last: datetime) -> list[object]:
    return [first.date() + timedelta(days) for days in range(-1, (last.date() - first.date()).days + 2)]
