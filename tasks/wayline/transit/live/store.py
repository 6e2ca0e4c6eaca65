"""The collector's tables. A body's pings, rejects and counts are committed together or not at all."""

import hashlib
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql
from psycopg.errors import UniqueViolation
from psycopg.types.json import Jsonb

from wayline import keys
from wayline.cleaning import KEPT, REASON_NAMES, Reason
from wayline.database.catalog import Table, describe
from wayline.database.connection import Connection, durably, lock
from wayline.database.days import day_partition, drop_day_partition
from wayline.database.loading import copy_in, copy_out
from wayline.geodesy import Flags
from wayline.live.feeds import Receipt
from wayline.reading.fields import ARROW_TYPES
from wayline.transit.ingest.layout import FIELDS
from wayline.transit.live.edge import Arrival, choose_copies, first_kept_date, local_date, screen_body
from wayline.transit.settings import Settings

PING = pa.schema({field.name: ARROW_TYPES[field.kind] for field in FIELDS} | {"extra": pa.string()})
STORED = "stored"
DUPLICATE = REASON_NAMES[Reason.DUPLICATE]
KEYS = sql.SQL("""(SELECT DISTINCT 'epoch'::timestamptz + micros * interval '1 microsecond' AS time, vehicle_id
                   FROM unnest(%b::int8[], %b::text[]) AS k (micros, vehicle_id)) AS k""")
SAME_KEY = "(p.dataset, p.date, p.time, p.vehicle_id) = (%s, %s, k.time, k.vehicle_id)"
SAMPLE_ROWS = 200
WINDOW = timedelta(seconds=5)


def store(dataset: Settings, database: Connection, body: bytes) -> Receipt:
    now = datetime.now(UTC)
    arrival = screen_body(dataset, body, now)
    if not len(arrival.rows):
        return Receipt()
    sound, day_numbers = arrival.reason == KEPT, keys.integers(arrival.rows["date"])
    dates = sorted(pc.unique(arrival.rows["date"].filter(sound)).to_pylist())
    days = {day: sound & (day_numbers == (day - date(1970, 1, 1)).days) for day in dates}
    pings = describe(database, "collected_pings")
    partitions = {day: day_partition(database, pings, dataset.name, day) for day in days}
    reason = np.where(sound, Reason.DUPLICATE, arrival.reason)
    with durably(database):
        # One writer at a time, in whichever process: each must see the copies that the others have stored.
        lock(database, "collect", dataset.name)
        constants = {"dataset": dataset.name, "request_id": _record_request(dataset, database, body, arrival, now)}
        for day, own in days.items():
            added = _merge(dataset, database, pings, partitions[day], arrival.rows.filter(own), constants)
            reason[np.flatnonzero(own)[added]] = KEPT
        rows = arrival.rows.append_column("reason", keys.labels(reason, REASON_NAMES).fill_null(STORED))
        if dataset.predictions:
            times = arrival.rows["time"].filter(reason == KEPT)
            windows = pc.unique(pc.floor_temporal(times, WINDOW.seconds, "second")).to_pylist()
            statement = "UPDATE collected_requests SET windows = %s WHERE request_id = %s"
            database.execute(statement, [windows, constants["request_id"]])
        if not sound.all():
            copy_in(database, describe(database, "collected_rejects"), rows.filter(~sound).to_batches(), constants)
        counts = _count(dataset, database, rows)
    newest = pc.max(rows["time"].filter(sound)).as_py()
    return Receipt(counts.pop(STORED, 0), counts.pop(DUPLICATE, 0), dict(counts), newest)


def read_pings(database: Connection, dataset: str, first: datetime, end: datetime) -> pa.Table:
    """The pings from `first` up to `end`, by time and vehicle."""
    query = sql.SQL(
        "SELECT {} FROM collected_pings WHERE dataset = {} AND date = ANY({}) AND time >= {} AND time < {}"
        " ORDER BY time, vehicle_id"
    ).format(_listed(PING.names), dataset, [first.date() + timedelta(days) for days in (-1, 0, 1)], first, end)
    return copy_out(database, query, PING)


def expire(dataset: Settings, database: Connection) -> None:
    """Remove the dates before `source.keep_days`. Their counts stay."""
    if not dataset.source.keep_days:
        return
    values = {"dataset": dataset.name, "first": first_kept_date(dataset, datetime.now(UTC)), "zone": dataset.zone}
    old = "dataset = %(dataset)s AND date < %(first)s"
    with database.transaction():
        lock(database, "collect", dataset.name)
        # Dropping waits for readers, and new pings would wait behind it.
        database.execute("SET LOCAL lock_timeout = '5s'")
        marked = f"UPDATE collected_counts SET expired = true WHERE {old} AND NOT expired RETURNING date"
        for (day,) in set(database.execute(marked, values)):
            drop_day_partition(database, describe(database, "collected_pings"), dataset.name, day)
        database.execute(
            "DELETE FROM collected_hours WHERE dataset = %(dataset)s"
            " AND hour + interval '1 hour' <= %(first)s::timestamp AT TIME ZONE %(zone)s",
            values,
        )
    database.execute(f"DELETE FROM collected_rejects WHERE {old}", values)
    # A ping can arrive a little ahead of its time, and so on the date before its own.
    database.execute(f"DELETE FROM collected_requests WHERE {old} - 1", values)


def _record_request(dataset: Settings, database: Connection, body: bytes, arrival: Arrival, now: datetime) -> int:
    about = [len(body), hashlib.sha256(body).hexdigest(), len(arrival.rows), Jsonb(arrival.notes)]
    [(request_id,)] = database.execute(
        "INSERT INTO collected_requests (dataset, date, received_at, bytes, sha256, rows, notes)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s) RETURNING request_id",
        [dataset.name, local_date(dataset, now), now, *about],
    )
    return int(request_id)


def _merge(
    dataset: Settings,
    database: Connection,
    table: Table,
    partition: sql.Identifier,
    rows: pa.Table,
    constants: dict[str, object],
) -> Flags:
    """Store one date's survivors. Returns a flag on one row of each vehicle and instant that is new to the store."""
    # Looking up every row would cost more than storing it. If a sample is all new, the key finds any that is not.
    if len(rows) > 4 * SAMPLE_ROWS:
        sample = rows.take(np.linspace(0, len(rows) - 1, SAMPLE_ROWS).astype(np.int64))
        if not len(held := _held(dataset, database, partition, sample)):
            with suppress(UniqueViolation), database.transaction():
                return _replace(dataset, database, table, partition, held, rows, constants)
    return _replace(dataset, database, table, partition, _held(dataset, database, partition, rows), rows, constants)


def _held(dataset: Settings, database: Connection, partition: sql.Identifier, rows: pa.Table) -> pa.Table:
    """The stored pings with the vehicle and instant of one of these, which are all of one date."""
    # LIMIT keeps the plan to one index probe a row, whatever the statistics of a fast-growing table say.
    probe = sql.SQL(f"SELECT p.* FROM {{}}, LATERAL (SELECT {{}} FROM {{}} p WHERE {SAME_KEY} LIMIT 1) p")
    values = [*_keys(rows), dataset.name, rows["date"][0].as_py()]
    found = database.execute(probe.format(KEYS, _listed(PING.names), partition), values, binary=True).fetchall()
    return pa.table(list(zip(*found, strict=True)), schema=PING) if found else PING.empty_table()


def _replace(
    dataset: Settings,
    database: Connection,
    table: Table,
    partition: sql.Identifier,
    held: pa.Table,
    rows: pa.Table,
    constants: dict[str, object],
) -> Flags:
    stays, joins = choose_copies(dataset, held, rows)
    if not joins.any():
        return joins
    new = joins.copy()
    if not stays.all():
        beaten = _keys(held.filter(~stays))
        delete = sql.SQL(f"DELETE FROM {{}} p USING {{}} WHERE {SAME_KEY}").format(partition, KEYS)
        database.execute(delete, [*beaten, dataset.name, rows["date"][0].as_py()])
        replaced = set(zip(*beaten, strict=True))
        new &= [key not in replaced for key in zip(*_keys(rows), strict=True)]
    rows = rows.filter(joins)
    copy_in(database, table, rows.to_batches(), constants, partition)
    database.execute(
        "INSERT INTO collected_hours SELECT %s, unnest(%s::timestamptz[]), clock_timestamp()"
        " ON CONFLICT (dataset, hour) DO UPDATE SET changed_at = excluded.changed_at",
        [dataset.name, pc.unique(pc.floor_temporal(rows["time"], unit="hour")).to_pylist()],
    )
    return new


def _count(dataset: Settings, database: Connection, rows: pa.Table) -> Counter[str]:
    counts = rows.group_by(["date", "reason"], use_threads=False).aggregate([([], "count_all")]).to_pydict()
    database.execute(
        "INSERT INTO collected_counts AS c SELECT %s, * FROM unnest(%s::date[], %s::text[], %s::int8[])"
        " ON CONFLICT (dataset, date, outcome) DO UPDATE SET rows = c.rows + excluded.rows",
        [dataset.name, counts["date"], counts["reason"], counts["count_all"]],
    )
    totals: Counter[str] = Counter()
    for outcome, count in zip(counts["reason"], counts["count_all"], strict=True):
        totals[outcome] += count
    return totals


def _keys(rows: pa.Table) -> tuple[list[int], list[str]]:
    return keys.integers(rows["time"]).tolist(), rows["vehicle_id"].to_pylist()


def _listed(names: list[str]) -> sql.Composable:
    return sql.SQL(", ").join(map(sql.Identifier, names))
