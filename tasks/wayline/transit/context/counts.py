"""Counts the pings as they are in the lake, for the last gate."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from wayline import keys
from wayline.keyed.shuffle import Piece
from wayline.lake.files import Lake


@dataclass(frozen=True)
class PingCounter:
    """Takes whole vehicles."""

    lake: Lake

    def read(self, piece: Piece) -> Iterator[pa.Table]:
        columns = ["date", "vehicle_id", "time", "near_route", "trip_index", "incomplete"]
        return self.lake.row_groups(piece.path, piece.share, columns)

    def key(self, day: date, rows: pa.Table) -> keys.Column:
        return rows["vehicle_id"]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        vehicle, time = keys.ranks(rows["vehicle_id"])[0], keys.integers(rows["time"])
        order, is_first = keys.order_by(vehicle, time), keys.integers(rows["trip_index"]) == 1
        counts = {
            "pings": len(rows),
            "repeated_pings": len(rows) + 1 - len(keys.bounds(vehicle[order], time[order])),
            "scheduled_pings": len(rows) - rows["near_route"].null_count,
            "near_route_pings": keys.flags(rows["near_route"]).sum(),
            "trips": is_first.sum(),
            "incomplete_trips": (is_first & keys.flags(rows["incomplete"])).sum(),
        }
        return {"ping_counts": pa.Table.from_pylist([counts])}
