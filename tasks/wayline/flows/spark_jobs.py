"""What Spark's workers run to put stays and links in tiles, and to count flows and motifs."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import beyond_reach
from wayline.flows.counts import od_parts, tile_parts
from wayline.flows.motifs import motif_labels
from wayline.flows.settings import MAX_MIN_OBJECTS
from wayline.flows.slots import TimeDivision
from wayline.flows.tessellations import Tessellation
from wayline.geodesy import Floats, distance_m

ENDS = ("origin", "destination")
DAY_S, NIGHT_ENDS_S, NIGHT_STARTS_S = 86_400, 6 * 3600, 22 * 3600
SILENCES = pa.schema({"basis": pa.string(), "gap_s": pa.float64(), "gap_start": keys.INSTANT, "gap_end": keys.INSTANT})
"""What only the robust method tells of a stay."""


def stay_tables(tiles: Tessellation | None, zone: str, day: date, rows: pa.Table) -> dict[str, pa.Table]:
    """`tiles` is None where a Spark join has found the tiles already."""
    rows = keys.with_fields(_with_tile(rows, tiles, "lon", "lat", "tile_id"), SILENCES)
    rows = rows.append_column("night_s", pa.array(night_s(rows["start_time"], rows["end_time"], zone)))
    counts = {"rows": [len(rows)], "outside": [rows["tile_id"].null_count]}
    used = pa.table({"tile_id": pc.unique(rows["tile_id"]).drop_null()})
    return {"stays": rows, "stay_counts": pa.table(counts), "stay_tiles": used}


def move_tables(
    tiles: Tessellation | None, merge: bool, slack_m: float, day: date, rows: pa.Table
) -> dict[str, pa.Table]:
    """With `merge`, a link within one tile joins two parts of one stay, and is no move."""
    for end in ENDS:
        rows = _with_tile(rows, tiles, f"{end}_lon", f"{end}_lat", end)
    same = pc.equal(rows["origin"], rows["destination"])
    outside, merged = keys.flags(same.is_null()), keys.flags(same) & merge
    length_m = distance_m(*(keys.floats(rows[f"{end}_{axis}"]) for end in ENDS for axis in ("lon", "lat")))
    took_s = (keys.integers(rows["arrival_time"]) - keys.integers(rows["departure_time"])) / keys.MICROSECONDS
    impossible = beyond_reach(length_m - slack_m, took_s) & ~outside & ~merged
    moves, length_m = rows.filter(is_move := ~outside & ~merged & ~impossible), length_m[is_move]
    used = pa.chunked_array([chunk for end in ENDS for chunk in moves[end].chunks], pa.string())
    return {
        "moves": moves.append_column("distance_m", pa.array(length_m.round(1), from_pandas=True)),
        "link_counts": pa.table(
            {"no_tile": [outside.sum()], "same_tile": [merged.sum()], "impossible": [impossible.sum()]}
        ),
        "move_tiles": pa.table({"tile_id": pc.unique(used)}),
    }


def flow_tables(division: TimeDivision, day: date, moves: pa.Table) -> dict[str, pa.Table]:
    """Each row lists enough of its objects for any `min_objects` that is set later."""
    parts = {"od_flow_parts": od_parts, "tile_flow_parts": tile_parts}
    return {name: _dated(count(moves, division, MAX_MIN_OBJECTS), day, division) for name, count in parts.items()}


def motif_tables(division: TimeDivision, day: date, moves: pa.Table) -> dict[str, pa.Table]:
    return {"motif_parts": _dated(motif_labels(moves, division), day, division)}


def _with_tile(rows: pa.Table, tiles: Tessellation | None, lon: str, lat: str, name: str) -> pa.Table:
    """A tile that the source gives stands."""
    if tiles is None:
        return rows
    return keys.with_columns(rows, **{name: pc.coalesce(rows[name], tiles.column(rows[lon], rows[lat]))})


def _dated(parts: pa.Table, day: date, division: TimeDivision) -> pa.Table:
    first = keys.local_dates(parts["slot_start"], division.timezone)
    more_days = np.int32(max(-(-(division.window_s or 0) // DAY_S) - 1, 0))
    last = pc.add(first.cast(pa.int32()), more_days).cast(pa.date32())
    parts = parts.append_column("slot_date", first).append_column("slot_last_date", last)
    return parts.append_column("date", pa.repeat(pa.scalar(day, pa.date32()), len(parts)))


def night_s(start: keys.Column, end: keys.Column, zone: str) -> Floats:
    """Seconds of each stay between 22:00 and 06:00, by the local clock."""

    def nights_until(instant: keys.Column) -> Floats:
        local = keys.integers(pc.local_timestamp(instant.cast(pa.timestamp("us", zone)))) / keys.MICROSECONDS
        days, clock = np.divmod(local, DAY_S)
        whole = DAY_S - NIGHT_STARTS_S + NIGHT_ENDS_S
        return days * whole + np.minimum(clock, NIGHT_ENDS_S) + np.maximum(clock - NIGHT_STARTS_S, 0)

    return np.maximum(nights_until(end) - nights_until(start), 0).round(3)
