"""The trip updates that the collector has received: each body's rows, as one Parquet file in the database."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wayline.database.connection import Connection, durably
from wayline.database.loading import packed, unpacked
from wayline.errors import InputError
from wayline.live.feeds import Receipt
from wayline.live.reading import read_body
from wayline.machine.home import home_dir
from wayline.pipeline.raw import read_options
from wayline.reading.fields import batch_schema
from wayline.runtime.installs import locked
from wayline.transit.live.edge import AHEAD, first_kept_date, local_date
from wayline.transit.live.standard import in_standard_columns
from wayline.transit.settings import Settings
from wayline.transit.trip_updates.layout import FIELDS, as_source, check_columns, in_own_words


def store(dataset: Settings, database: Connection, body: bytes) -> Receipt:
    now = datetime.now(UTC)
    try:
        read = read_body(body, FIELDS, read_options(as_source(dataset)), check_columns)
    except InputError as error:
        raise InputError(in_own_words(str(error))) from None
    rows = read.rows.filter(pc.field("made_at").is_valid() & ~pc.field("malformed"))
    rejected = {"unreadable": len(read.rows) - len(rows)} if len(rows) < len(read.rows) else {}
    if rejected and not len(rows):
        return Receipt(rejected=rejected)
    made_at = pc.max(rows["made_at"]).as_py() or now  # A message without updates takes back the earlier ones.
    if made_at > now + AHEAD or local_date(dataset, made_at) < first_kept_date(dataset, now):
        return Receipt(rejected=rejected | {"outside_period": len(rows)})
    about = [dataset.name, local_date(dataset, made_at), made_at, hashlib.sha256(body).hexdigest(), now, len(rows)]
    with durably(database):
        statement = "INSERT INTO collected_trip_updates VALUES (%s, %s, %s, %s, %s, %s, %b) ON CONFLICT DO NOTHING"
        is_new = database.execute(statement, [*about, packed(rows)]).rowcount
    return Receipt(len(rows) * is_new, len(rows) * (1 - is_new), rejected, made_at)


def expire(dataset: Settings, database: Connection) -> None:
    """They stay a day longer than the pings, since a date's first trips are predicted the evening before."""
    statement = "DELETE FROM collected_trip_updates WHERE dataset = %s AND date < %s - 1"
    database.execute(statement, [dataset.name, first_kept_date(dataset, datetime.now(UTC))])


def latest_updates(database: Connection, dataset: str, after: datetime, until: datetime) -> str | None:
    """The hash of the latest body that was made in this time."""
    query = """SELECT sha256 FROM collected_trip_updates WHERE dataset = %s AND made_at > %s
               AND (made_at <= %s OR rows = 0) ORDER BY received_at DESC LIMIT 1"""
    return next((sha256 for (sha256,) in database.execute(query, [dataset, after, until])), None)


def rows_of(database: Connection, dataset: str, after: datetime, sha256: str | None) -> pa.Table:
    query = "SELECT content FROM collected_trip_updates WHERE dataset = %s AND made_at > %s AND sha256 = %s"
    found = database.execute(query, [dataset, after, sha256], binary=True).fetchone()
    return unpacked(found[0]) if found else batch_schema(FIELDS).empty_table()


@contextmanager
def current_files(dataset: Settings, database: Connection) -> Iterator[list[tuple[str, Path]]]:
    """The name and path of a file for each hour. Other runs leave them alone meanwhile."""
    folder = home_dir() / "collected" / dataset.name / "trip_updates"
    hour = "date_trunc('hour', made_at, 'UTC')"
    with locked(folder / "lock"):
        query = f"""SELECT {hour}, md5(string_agg(sha256, '' ORDER BY sha256)) FROM collected_trip_updates
                    WHERE dataset = %s AND rows > 0 GROUP BY 1 ORDER BY 1"""
        hours = {start: folder / f"{stamp}.parquet" for start, stamp in database.execute(query, [dataset.name])}
        for old in set(folder.glob("*.parquet")) - set(hours.values()):
            old.unlink()
        query = """SELECT content FROM collected_trip_updates
                   WHERE dataset = %s AND made_at >= %s AND made_at < %s + interval '1 hour' ORDER BY made_at, sha256"""
        schema = in_standard_columns(batch_schema(FIELDS).empty_table(), FIELDS).schema
        for start, path in hours.items():
            if not path.exists():
                with pq.ParquetWriter(folder / "draft", schema) as writer:
                    for (content,) in database.execute(query, [dataset.name, start, start], binary=True):
                        writer.write_table(in_standard_columns(unpacked(content), FIELDS))
                (folder / "draft").replace(path)
        yield [(f"{start.astimezone(UTC):%Y-%m-%d/hour%H}.parquet", path) for start, path in hours.items()]
