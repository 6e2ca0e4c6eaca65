"""Trips that more than one file has, as files that overlap do."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.taxi.ingest.layout import FIELDS, PLACES, TIMES

SAME_DEGREES = 6e-5
"""A file that was saved again may have as few as four decimals, and may have lost the seconds of its times."""
MINUTE = 60 * keys.MICROSECONDS


def copies(trips: pa.Table, files: Mapping[int, str]) -> Flags:
    """Within one file, trips that look alike are different trips. So each is kept as often as any one file has it.

    Rounded trips can look alike by chance. They are copies only if half of their file's trips at that instant are.
    """
    if len(np.unique(file_ids := keys.integers(trips["source_file_id"]))) < 2:
        return np.zeros(len(trips), bool)
    values = trips.select([*(field.name for field in FIELDS if field.name not in PLACES), "extra"]).to_pandas()
    time = keys.integers(trips["request_time"])
    is_coarse = pd.Series(time % MINUTE == 0).groupby(file_ids).transform("all")
    if is_coarse.any():
        time = time - time % MINUTE
        values[TIMES] = np.column_stack([keys.integers(trips[name], 0) // MINUTE for name in TIMES])
    trip = values.groupby(list(values), dropna=False).ngroup().to_numpy()
    for name in PLACES:
        trip = _split(trip, np.nan_to_num(keys.floats(trips[name])))
    rows = pd.DataFrame({"trip": trip, "file": file_ids, "time": time, "row": keys.integers(trips["source_row"])})
    rows["peers"], rows["name"] = -rows.groupby(["time", "file"]).transform("size"), rows["file"].map(files)
    rows = rows.assign(is_coarse=is_coarse).sort_values(["peers", "is_coarse", "name", "row"])
    is_copy = rows.assign(number=rows.groupby(["trip", "file"]).cumcount()).duplicated(["trip", "number"])
    is_exact = (rows["time"] % MINUTE > 0) | values["duration_s"].notna()
    is_overlap = is_copy.groupby([rows["time"], rows["file"]]).transform("mean") >= 0.5
    return (is_copy & (is_exact | is_overlap)).sort_index().to_numpy(bool)


def _split(group: Ints, degrees: Floats) -> Ints:
    """Each group falls apart at the gaps between its coordinates."""
    order, parts = np.lexsort((degrees, group)), np.zeros_like(group)
    parts[order[1:]] = np.cumsum((np.diff(group[order]) > 0) | (np.diff(degrees[order]) > SAME_DEGREES))
    return parts
