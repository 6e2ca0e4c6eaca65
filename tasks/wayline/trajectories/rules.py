"""Cleaning rules for one date's points, stays or moves."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import KEPT, Reason, Screened, impossible, row_faults, screen
from wayline.compiled import compiled
from wayline.geodesy import Flags, Ints

TIE_BREAK = ("extra", "source_file_id", "source_row")


def clean_points(rows: pa.Table, max_speed_mps: float, max_accuracy_m: float | None) -> Screened:
    faults = row_faults(rows, "object_id", Reason.MISSING_OBJECT)
    if max_accuracy_m is not None:
        faults[(faults == KEPT) & (keys.floats(rows["accuracy_m"]) > max_accuracy_m)] = Reason.LOW_ACCURACY
    return screen(rows, faults, "object_id", ("accuracy_m", "lat", "lon", *TIE_BREAK), max_speed_mps)


def span_faults(rows: pa.Table, places: tuple[tuple[str, str, str], ...]) -> Ints:
    """The rules for one row that lasts from `time` to `until`, and has each of `places` as a position or a tile."""
    missing, off_globe = np.zeros((2, len(rows)), bool)
    for lon, lat, tile in places:
        east, north, unnamed = keys.floats(rows[lon]), keys.floats(rows[lat]), keys.flags(rows[tile].is_null())
        missing |= unnamed & np.isnan(east + north)
        off_globe |= impossible(east, north)
    rules = {
        Reason.MALFORMED_ROW: keys.flags(rows["malformed"]),
        Reason.MISSING_TIME: keys.flags(pc.or_(rows["time"].is_null(), rows["until"].is_null())),
        Reason.OUTSIDE_PERIOD: keys.flags(rows["stray"]),
        Reason.MISSING_OBJECT: keys.flags(rows["object_id"].is_null()),
        Reason.MISSING_POSITION: missing,
        Reason.IMPOSSIBLE_POSITION: off_globe,
        Reason.ENDS_BEFORE_START: keys.flags(pc.less(rows["until"], rows["time"])),
    }
    return np.select(list(rules.values()), [int(reason) for reason in rules], KEPT)


def clean_spans(rows: pa.Table, places: tuple[tuple[str, str, str], ...]) -> Screened:
    """An object's stays, or its moves, follow each other: one that starts before the last has ended is rejected."""
    preference = ("until", *(column for place in places for column in place), *TIE_BREAK)
    screened = screen(rows, span_faults(rows, places), "object_id", preference, None)
    kept = screened.kept
    edges = keys.bounds(keys.ranks(rows["object_id"])[0][kept])
    overlaps = _overlaps(edges, keys.integers(rows["time"])[kept], keys.integers(rows["until"])[kept])
    screened.reason[kept[overlaps]] = Reason.OVERLAP
    return Screened(screened.reason, kept[~overlaps])


@compiled
def _overlaps(edges: Ints, start: Ints, end: Ints) -> Flags:
    overlaps = np.zeros(len(start), np.bool_)
    for k in range(len(edges) - 1):
        until = end[edges[k]]
        for i in range(edges[k] + 1, edges[k + 1]):
            overlaps[i] = start[i] < until
            until = until if overlaps[i] else end[i]
    return overlaps
