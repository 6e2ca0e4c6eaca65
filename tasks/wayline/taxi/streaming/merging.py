"""Merges partial records into whole taxis and requests, a bucket of ids at a time.

The state of a bucket is the records that still matter. Of two values for a field the one with the later time holds,
so neither the order of arrival nor a repeat changes the result.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

REQUESTS, TAXIS = "requests", "taxis"
VALUES = ["lon", "lat", "dropoff_lon", "dropoff_lat", "passengers", "available"]
"""`lon` and `lat` are a taxi's position or a request's pickup. Every place has both of its numbers or neither."""
WANTED = VALUES[:-1]
RECORDS = pa.schema({"stream": pa.string(), "id": pa.string()} | dict.fromkeys(["time_s", *VALUES], pa.float64()))
"""A record without an id is a tick: it tells a bucket the time."""
FORGET_TAXI_S = 86_400.0


@dataclass(frozen=True)
class Merger:
    """The function of Spark's `applyInPandasWithState`, for the key (stream, bucket)."""

    silent_s: float
    incomplete_s: float

    def merge(self, key: tuple[Any, ...], arrived: Iterable[pd.DataFrame], state: Any) -> Iterator[pd.DataFrame]:
        new = pd.concat(list(arrived))[RECORDS.names]
        is_tick = new["id"].isna()
        held = [unpacked(state.get[0]).to_pandas()] if state.exists else []
        records, now_s = pd.concat([*held, new[~is_tick]], ignore_index=True), new["time_s"][is_tick].max()
        if key[0] == TAXIS:
            kept, whole = merge_taxis(records, now_s, self.silent_s)
        else:
            kept, whole = merge_requests(records, now_s, self.incomplete_s)
        state.update((packed(pa.Table.from_pandas(kept, RECORDS, preserve_index=False)),))
        yield whole


def merge_taxis(records: pd.DataFrame, now_s: float, silent_s: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The records to keep, and every taxi that is on duty, has a position and is not silent."""
    records = records[records["time_s"] > now_s - FORGET_TAXI_S].sort_values(["time_s", "lon", "lat", "available"])
    position, status = (records.dropna(subset=by).drop_duplicates("id", keep="last") for by in ("lon", "available"))
    kept = records.loc[position.index.union(status.index)]
    heard, off_duty = kept["id"][kept["time_s"] > now_s - silent_s], status["id"][status["available"] == 0]
    return kept, position[position["id"].isin(heard) & ~position["id"].isin(off_duty)]


def merge_requests(records: pd.DataFrame, now_s: float, incomplete_s: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The records to keep, and the requests that leave the state: whole, or given up with parts missing."""
    by_id = records.sort_values(["time_s", *WANTED]).groupby("id")
    requests = by_id[VALUES].last().assign(stream=REQUESTS, time_s=by_id["time_s"].min())
    done = requests[requests[WANTED].notna().all(axis=1) | (requests["time_s"] < now_s - incomplete_s)]
    return records[~records["id"].isin(done.index)].drop_duplicates(), done.reset_index()[RECORDS.names]


def packed(records: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(
        sink, RECORDS, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    ) as writer:
        writer.write_table(records)
    return bytes(sink.getvalue())


def unpacked(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
