"""The queue in PostgreSQL between the collector and Spark. A message is the sound records of one body."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from wayline.database.connection import Connection
from wayline.taxi.streaming.merging import FORGET_TAXI_S, RECORDS, TAXIS, packed, unpacked

MAX_BATCH_ROWS = 200_000
MAX_BATCH_MESSAGES = 10_000
REQUEST_AS_ROWS = 40
"""A record of a request counts as so many rows, since it must be routed and stored within its batch."""
BATCHES_IN_FLIGHT = 3
"""Spark lets go of a batch's messages only once it has planned the next."""


def append(database: Connection, dataset: str, stream: str, records: pa.Table) -> None:
    """The counter's row stays locked until the commit, so no reader sees a number before all the lower ones."""
    database.execute(
        """
        WITH counted AS (
            INSERT INTO wayline_internal.dispatch_queues AS q VALUES (%s, 1)
            ON CONFLICT (dataset) DO UPDATE SET last_number = q.last_number + 1 RETURNING *
        )
        INSERT INTO wayline_internal.dispatch_messages (dataset, number, stream, rows, records)
        SELECT dataset, last_number, %s, %s, %b FROM counted
        """,
        [dataset, stream, len(records), packed(records)],
    )


def next_end(database: Connection, dataset: str, after: int) -> tuple[int, float]:
    """The last message of the next batch, and the time up to which the batch then knows the streams."""
    [(last, time_s)] = database.execute(
        """
        WITH coming AS (
            SELECT number, received_at, sum(work) OVER (ORDER BY number) - work AS before
            FROM wayline_internal.dispatch_messages,
                 LATERAL (SELECT rows * CASE stream WHEN 'requests' THEN %(weight)s ELSE 1 END AS work) AS weighed
            WHERE dataset = %(dataset)s AND number > %(after)s
            ORDER BY number LIMIT %(messages)s + 1
        ), taken AS (SELECT number FROM coming WHERE before < %(rows)s ORDER BY number LIMIT %(messages)s)
        SELECT coalesce((SELECT max(number) FROM taken), %(after)s), date_part('epoch', coalesce(
            (SELECT min(received_at) FROM coming WHERE number NOT IN (SELECT number FROM taken)), clock_timestamp()))
        """,
        {"dataset": dataset, "after": after, "rows": MAX_BATCH_ROWS, "messages": MAX_BATCH_MESSAGES}
        | {"weight": REQUEST_AS_ROWS},
    )
    return last, time_s


def between(database: Connection, dataset: str, after: int, last: int) -> pa.Table:
    found = database.execute(
        "SELECT records FROM wayline_internal.dispatch_messages WHERE dataset = %s AND number > %s AND number <= %s",
        [dataset, after, last],
        binary=True,
    )
    return joined(records for (records,) in found)


def joined(bodies: Iterable[bytes]) -> pa.Table:
    return pa.concat_tables([RECORDS.empty_table(), *map(unpacked, bodies)])


class Backlog(NamedTuple):
    """The messages that an earlier job may have begun on."""

    bodies: dict[int, bytes]
    """By number."""
    time_s: float
    """It holds every batch that knows the streams up to this time at most."""


def backlog(database: Connection, dataset: str) -> Backlog:
    last, time_s = 0, 0.0
    for _ in range(BATCHES_IN_FLIGHT):
        last, time_s = next_end(database, dataset, last)
    query = "SELECT number, records FROM wayline_internal.dispatch_messages WHERE dataset = %s AND number <= %s"
    return Backlog(dict(database.execute(query, [dataset, last], binary=True).fetchall()), time_s)


def drop_through(database: Connection, dataset: str, last: int) -> None:
    query = "DELETE FROM wayline_internal.dispatch_messages WHERE dataset = %s AND number <= %s"
    database.execute(query, [dataset, last])


def drop_old_updates(dataset: str, database: Connection) -> None:
    """Bounds the queue while no job reads it. Requests stay."""
    database.execute(
        "DELETE FROM wayline_internal.dispatch_messages"
        " WHERE dataset = %s AND stream = %s AND received_at < now() - make_interval(secs => %s)",
        [dataset, TAXIS, FORGET_TAXI_S],
    )
