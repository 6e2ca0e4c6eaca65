"""A day's pings as a raw feed records them: somewhat out of order, repeated, and here and there spoilt."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyproj import Geod

from wayline.synthetic.operations import DEGREE_DECIMALS, ServiceDay
from wayline.synthetic.plan import TransitPlan

# Each is a reject reason and a way to earn it. Every reason comes once before any comes again.
_FAULTS = (
    ("missing_time", "blank time"),
    ("missing_position", "blank latitude"),
    ("missing_vehicle", "blank vehicle"),
    ("impossible_position", "zero position"),
    ("jump", "far away"),
    ("outside_period", "years earlier"),
    ("missing_time", "garbled time"),
    ("missing_position", "garbled longitude"),
    ("impossible_position", "past the pole"),
)
_SPELLINGS = ("padded ids", "milliseconds", "ISO time")
_FAULT_SHARE = 0.003
_MAX_FAULT_SHARE = 0.019
_SPELLING_SHARE = 0.0005
_FAULT_SPACING = 4  # pings
_JUMP_M = (5_100, 39_900)
_STALE_S = 1100 * 24 * 3600
_GARBAGE = "#ERR"
_MEAN_LATENCY_S = 4.0
_CHANGED_COPY_SHARE = 0.05
_OCCUPANCY = ("EMPTY", "MANY_SEATS_AVAILABLE", "FEW_SEATS_AVAILABLE", "STANDING_ROOM_ONLY")
_PINGS_PER_OCCUPANCY = 24

type Record = dict[str, object]


@dataclass(frozen=True)
class Feed:
    rows: pa.Table  # in file order; text where a CSV needs to hold something other than a number
    fault_rows: np.ndarray  # 0-based, like duplicate_rows
    fault_reasons: list[str]
    duplicate_rows: np.ndarray  # every copy but the first in the file


def record_feed(day: ServiceDay, plan: TransitPlan, rng: np.random.Generator) -> Feed:
    count = day.pings.num_rows
    seconds = day.pings["time"].cast(pa.int64()).to_numpy() // 1_000_000
    rows = pa.table(
        {
            **{name: day.pings[name] for name in ("vehicle_id", "route_id", "trip_id")},
            "timestamp": seconds,
            "latitude": day.pings["lat"],
            "longitude": day.pings["lon"],
            "speed": day.pings["speed_mps"],
        }
    )
    as_text = plan.file_format != "parquet"
    places = _isolated_pings(day, rng) if plan.faults else np.empty(0, np.int64)
    wanted = min(max(len(_FAULTS), int(count * _FAULT_SHARE)), int(count * _MAX_FAULT_SHARE), len(places))
    faults = list(islice(cycle(_FAULTS), wanted))
    changes = [change for _, change in faults]
    if as_text:
        changes += islice(cycle(_SPELLINGS), max(len(_SPELLINGS), int(count * _SPELLING_SHARE)))
    places, changes = places[: len(changes)], changes[: len(places)]
    rows = _spoil(rows, places, changes, as_text, rng)

    copies = round(count * plan.duplicate_share / (1 - plan.duplicate_share))
    copied = rng.choice(np.delete(np.arange(count), places), copies)
    source = np.concatenate([np.arange(count), copied])
    received = seconds + rng.exponential(_MEAN_LATENCY_S, count)
    received = np.concatenate([received, received[copied] + rng.exponential(_MEAN_LATENCY_S, copies)])
    order = np.argsort(received, kind="stable")
    position = np.empty_like(order)
    position[order] = np.arange(len(order))

    # Copies differ in occupancy at most, so whichever survives has the true time and place.
    level = rng.integers(len(_OCCUPANCY), size=count // _PINGS_PER_OCCUPANCY + 1)[source // _PINGS_PER_OCCUPANCY]
    level[count:] += rng.random(copies) < _CHANGED_COPY_SHARE
    occupancy = pa.array(_OCCUPANCY).take(level[order] % len(_OCCUPANCY))
    return Feed(
        rows=rows.take(source[order]).append_column("occupancy", occupancy),
        fault_rows=position[places[: len(faults)]],
        fault_reasons=[reason for reason, _ in faults],
        duplicate_rows=position[count:],
    )


def _isolated_pings(day: ServiceDay, rng: np.random.Generator) -> np.ndarray:
    """In random order, pings that lie apart from each other and from the ends of a trip with nothing else wrong."""
    sound = pc.and_not(day.trips["in_gtfs"], pc.or_(day.trips["incomplete"], day.trips["detour"])).to_numpy()
    trip = day.ping_trip
    index = np.arange(2, len(trip) - 2, _FAULT_SPACING)
    return rng.permutation(index[(trip[index - 2] == trip[index + 2]) & sound[trip[index]]])


def _spoil(rows: pa.Table, places: np.ndarray, changes: list[str], as_text: bool, rng: np.random.Generator) -> pa.Table:
    """Make each change to the row at its place."""
    records = rows.take(places).to_pylist()
    for record, change in zip(records, changes, strict=True):
        record.update(_changed_fields(change, record, as_text, rng))
    if as_text:
        rows = rows.cast(pa.schema(dict.fromkeys(rows.column_names, pa.string())))
        records = [{name: None if value is None else str(value) for name, value in row.items()} for row in records]
    index = np.arange(rows.num_rows)
    index[places] = rows.num_rows + np.arange(len(places))
    return pa.concat_tables([rows, pa.Table.from_pylist(records, rows.schema)]).take(index)


def _changed_fields(change: str, record: dict, as_text: bool, rng: np.random.Generator) -> Record:
    if change == "far away":
        bearing, distance_m = rng.uniform(0, 360), rng.uniform(*_JUMP_M)
        lon, lat, _ = Geod(ellps="WGS84").fwd(record["longitude"], record["latitude"], bearing, distance_m)
        return {"longitude": round(lon, DEGREE_DECIMALS), "latitude": round(lat, DEGREE_DECIMALS)}
    seconds = record["timestamp"]
    fields: dict[str, Record] = {
        "blank time": {"timestamp": None},
        "garbled time": {"timestamp": _GARBAGE if as_text else None},
        "blank latitude": {"latitude": None},
        "garbled longitude": {"longitude": _GARBAGE if as_text else np.nan},
        "blank vehicle": {"vehicle_id": None},
        "zero position": {"latitude": 0.0, "longitude": 0.0},
        "past the pole": {"latitude": round(abs(record["latitude"]) + 91, DEGREE_DECIMALS)},
        "years earlier": {"timestamp": seconds - _STALE_S},
        "padded ids": {"vehicle_id": f" {record['vehicle_id']} ", "trip_id": f"{record['trip_id']}  "},
        "milliseconds": {"timestamp": seconds * 1000},
        "ISO time": {"timestamp": datetime.fromtimestamp(seconds, UTC).isoformat()},
    }
    return fields[change]
