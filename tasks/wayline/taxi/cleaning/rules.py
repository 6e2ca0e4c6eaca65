"""Cleans one date's taxi trips."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import KEPT, Reason, impossible, span_faults, with_row_ids
from wayline.pipeline.rejects import reject_tables
from wayline.taxi.cleaning.copies import copies
from wayline.taxi.ingest.layout import ENDS, FIELDS

MAX_PARTY, MAX_DURATION_S = 100, 86_400
COLUMNS = (
    "date",
    "object_id",
    "time",
    *(field.name for field in FIELDS),
    "party_assumed",
    "source_file_id",
    "source_row",
    "extra",
)


@dataclass(frozen=True)
class CleanKernel:
    zones: pa.Table
    """zone, lon, lat: a point inside each zone, which stands for it in flows."""
    files: Mapping[int, str]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        unknown = np.zeros(len(rows), bool)
        for end in ENDS:
            lon, lat, zone = keys.floats(rows[f"{end}_lon"]), keys.floats(rows[f"{end}_lat"]), rows[f"{end}_zone"]
            by_zone = (np.isnan(lon + lat) | impossible(lon, lat)) & keys.flags(zone.is_valid())
            found = pc.index_in(zone, self.zones["zone"].combine_chunks())
            unknown |= by_zone & keys.flags(found.is_null())
            columns[f"{end}_zone"] = pc.if_else(by_zone, zone, None)
            for axis in ("lon", "lat"):
                columns[f"{end}_{axis}"] = pc.if_else(by_zone, self.zones[axis].take(found), rows[f"{end}_{axis}"])
        party = keys.integers(rows["passengers"], 0)
        columns["party_assumed"] = (party < 1) | (party > MAX_PARTY)
        columns["passengers"] = np.where(columns["party_assumed"], 1, party)
        columns["time"] = pc.coalesce(rows["pickup_time"], rows["request_time"])
        stated_s = keys.floats(rows["duration_s"])
        is_stated = (stated_s >= 0) & (stated_s <= MAX_DURATION_S)
        stated = pa.array(np.where(is_stated, stated_s * 1e6, 0).astype(np.int64), pa.duration("us"), mask=~is_stated)
        columns["dropoff_time"] = pc.coalesce(rows["dropoff_time"], pc.add(columns["time"], stated))
        columns["until"] = pc.coalesce(columns["dropoff_time"], columns["time"])
        trips = with_row_ids(pa.table(columns | {"object_id": pa.nulls(len(rows), pa.string())}), "object_id")

        reason = span_faults(trips, tuple((f"{end}_lon", f"{end}_lat", f"{end}_zone") for end in ENDS))
        reason[(reason == KEPT) & unknown] = Reason.UNKNOWN_ZONE
        sound = np.flatnonzero(~np.isin(reason, (Reason.MALFORMED_ROW, Reason.MISSING_TIME, Reason.OUTSIDE_PERIOD)))
        reason[sound[copies(trips.take(sound), self.files)]] = Reason.DUPLICATE
        kept = trips.filter(reason == KEPT)
        return {"clean_trips": kept.select(COLUMNS), "links": _as_links(kept)} | trip_rejects(trips, reason, self.files)


def trip_rejects(trips: pa.Table, reason: np.ndarray, files: Mapping[int, str]) -> dict[str, pa.Table]:
    shown = trips.rename_columns({"pickup_lon": "lon", "pickup_lat": "lat"})
    return reject_tables(keys.with_columns(shown, of_other_date=np.zeros(len(trips), bool)), reason, files)


def _as_links(trips: pa.Table) -> pa.Table:
    """Each trip with a drop-off time is a move, made by an object of its own."""
    names = {"date": "date", "object_id": "object_id", "time": "departure_time", "dropoff_time": "arrival_time"}
    for end, place in zip(ENDS, ("origin", "destination"), strict=True):
        names |= {f"{end}_lon": f"{place}_lon", f"{end}_lat": f"{place}_lat"}
    links = trips.select(list(names)).rename_columns(names).filter(trips["dropoff_time"].is_valid())
    no_tile = pa.nulls(len(links), pa.string())
    return links.append_column("origin", no_tile).append_column("destination", no_tile)
