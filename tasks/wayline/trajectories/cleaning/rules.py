"""Cleaning rules for one date's points, stays or moves."""

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import KEPT, Reason, Screened, row_faults, screen, span_faults
from wayline.geodesy import Flags, Ints
from wayline.machine.compiled import compiled
from wayline.reading.row_filter import FILTERED
from wayline.trajectories.cleaning import invented
from wayline.trajectories.cleaning.devices import of_other_devices

TIE_BREAK = ("extra", "source_file_id", "source_row")


def clean_points(rows: pa.Table, max_speed_mps: float, max_accuracy_m: float | None) -> Screened:
    faults, rank = _with_filter(rows, row_faults(rows, "object_id", Reason.MISSING_OBJECT)), invented.ranks(rows)
    faults[of_other_devices(rows, np.flatnonzero(faults == KEPT))] = Reason.OTHER_DEVICE
    if max_accuracy_m is not None:
        faults[(faults == KEPT) & (keys.floats(rows["accuracy_m"]) > max_accuracy_m)] = Reason.LOW_ACCURACY
    faults[invented.superseded(rows, rank, np.flatnonzero(faults == KEPT))] = Reason.SUPERSEDED
    preference = ("rank", "accuracy_m", "lat", "lon", *TIE_BREAK)
    return screen(
        keys.with_columns(rows, rank=rank),
        faults,
        "object_id",
        preference,
        max_speed_mps,
        certain=rank == invented.VISIT,
    )


def _with_filter(rows: pa.Table, faults: Ints) -> Ints:
    if FILTERED in rows.column_names:
        faults[keys.flags(rows[FILTERED])] = Reason.FILTERED
    return faults


def clean_spans(rows: pa.Table, places: tuple[tuple[str, str, str], ...]) -> Screened:
    """An object's stays, or its moves, follow each other: one that starts before the last has ended is rejected."""
    preference = ("until", *(column for place in places for column in place), *TIE_BREAK)
    screened = screen(rows, _with_filter(rows, span_faults(rows, places)), "object_id", preference, None)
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
