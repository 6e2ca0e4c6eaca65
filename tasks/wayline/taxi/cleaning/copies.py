"""Trips that more than one file has, as files that overlap do."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags
from wayline.taxi.ingest.layout import FIELDS
from wayline.taxi.routing.rounding import STEPS_S


def copies(trips: pa.Table, files: Mapping[int, str]) -> Flags:
    """Within one file, trips that look alike are different trips. So each is kept as often as any one file has it.

    Rounded trips can look alike by chance. They are copies only if half of their file's trips at that instant are.
    """
    if len(np.unique(file_ids := keys.integers(trips["source_file_id"]))) < 2:
        return np.zeros(len(trips), bool)
    values = trips.select([*(field.name for field in FIELDS), "extra"]).to_pandas()
    rows = pd.DataFrame({"trip": values.groupby(list(values), dropna=False).ngroup(), "file": file_ids})
    rows = rows.assign(time=keys.integers(trips["request_time"]), row=keys.integers(trips["source_row"]))
    rows["peers"], rows["name"] = -rows.groupby(["time", "file"]).transform("size"), rows["file"].map(files)
    rows = rows.sort_values(["peers", "name", "row"])
    is_copy = rows.assign(number=rows.groupby(["trip", "file"]).cumcount()).duplicated(["trip", "number"])
    is_exact = (rows["time"] % (min(STEPS_S) * keys.MICROSECONDS) > 0) | values["duration_s"].notna()
    is_overlap = is_copy.groupby([rows["time"], rows["file"]]).transform("mean") >= 0.5
    return (is_copy & (is_exact | is_overlap)).sort_index().to_numpy(bool)
