"""Reads a posted body of partial records, and queues those that are sound."""

import time
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import impossible
from wayline.database.connection import Connection, durably
from wayline.geodesy import Flags, Floats
from wayline.live.feeds import Receipt
from wayline.live.reading import read_body
from wayline.reading.fields import Field, Kind, ReadOptions
from wayline.taxi.cleaning.rules import MAX_PARTY
from wayline.taxi.ingest import layout
from wayline.taxi.streaming import messages
from wayline.taxi.streaming.merging import RECORDS, REQUESTS, TAXIS, VALUES

MAX_AHEAD_S = 60.0
"""A record from further in the future would make all that follow it look stale."""
MAX_ID_LENGTH = 200

FIELDS = {
    REQUESTS: (
        Field("request_id", Kind.ID, ("client_id", "id"), required=True),
        Field("time", Kind.INSTANT, ("request_time", "timestamp"), required=True),
        *(field for field in layout.FIELDS if field.name.endswith(("_lon", "_lat", "passengers"))),
    ),
    TAXIS: (
        Field("taxi_id", Kind.ID, ("vehicle_id", "id"), required=True),
        Field("time", Kind.INSTANT, ("timestamp",), required=True),
        Field("lon", Kind.NUMBER, ("longitude", "lng")),
        Field("lat", Kind.NUMBER, ("latitude",)),
        Field("available", Kind.FLAG),
    ),
}
_RENAMED = {"request_id": "id", "taxi_id": "id", "pickup_lon": "lon", "pickup_lat": "lat"}


def store(dataset: str, zone: str, stream: str, database: Connection, body: bytes) -> Receipt:
    """Repeats are queued too: Spark's state is what tells them apart."""
    records, rejected = sound_records(stream, read_body(body, FIELDS[stream], ReadOptions(zone)).rows, time.time())
    if not len(records):
        return Receipt(rejected=rejected)
    with durably(database):
        messages.append(database, dataset, stream, records)
    newest_s = max(keys.floats(records["time_s"]).max(), 0)
    return Receipt(len(records), 0, rejected, datetime.fromtimestamp(newest_s, UTC))


def sound_records(stream: str, rows: pa.Table, now_s: float) -> tuple[pa.Table, dict[str, int]]:
    """The records in the form of `RECORDS`, and the number of the others by reason."""
    rows = rows.rename_columns([_RENAMED.get(name, name) for name in rows.column_names])
    values = {name: _numbers(rows, name) for name in VALUES}
    lon, lat, dropoff_lon, dropoff_lat, party, _ = values.values()
    time_s = np.where(keys.flags(rows["time"].is_null()), np.nan, keys.integers(rows["time"]) / keys.MICROSECONDS)
    ids = rows["id"].to_pandas()
    rules: dict[str, Flags] = {
        "malformed_row": keys.flags(rows["malformed"]),
        "missing_time": np.isnan(time_s),
        "future_time": time_s > now_s + MAX_AHEAD_S,
        "missing_id": ids.isna().to_numpy(),
        "impossible_id": ~ids.str.fullmatch(f"[^\0]{{1,{MAX_ID_LENGTH}}}", na=True).to_numpy(bool),
        "missing_position": (np.isnan(lon) != np.isnan(lat)) | (np.isnan(dropoff_lon) != np.isnan(dropoff_lat)),
        "impossible_position": impossible(lon, lat) | impossible(dropoff_lon, dropoff_lat),
        "impossible_party": (party < 0) | (party > MAX_PARTY),
        "no_values": np.isnan(list(values.values())).all(axis=0),
    }
    reason = np.select(list(rules.values()), list(rules), "")
    # A record with both ends is a whole request. As in recorded trips, a party of none is one person.
    values["passengers"] = np.where((party == 0) | (np.isnan(party) & ~np.isnan(lon + dropoff_lon)), 1.0, party)
    columns = {"stream": pa.repeat(stream, len(rows)), "id": rows["id"], "time_s": time_s, **values}
    reasons, counts = np.unique(reason[reason != ""], return_counts=True)
    return pa.table(columns, RECORDS).filter(reason == ""), dict(zip(reasons.tolist(), counts.tolist(), strict=True))


def _numbers(rows: pa.Table, name: str) -> Floats:
    if name not in rows.column_names:
        return np.full(len(rows), np.nan)
    return keys.floats(rows[name].cast(pa.float64(), safe=False))
