"""The tables in which a cleaning kernel reports the rows that it turned down."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import KEPT, REASON_NAMES, Reason
from wayline.geodesy import Ints


def reject_tables(rows: pa.Table, reason: Ints, files: Mapping[int, str]) -> dict[str, pa.Table]:
    """`rows` has the raw columns, with the object's as `object_id`. `files` names each `source_file_id`."""
    reason = np.where(keys.flags(rows["of_other_date"]), KEPT, reason)

    def listing(chosen: Ints, columns: list[str]) -> pa.Table:
        found = rows.select(["date", "source_file_id", "source_row", *columns]).take(chosen)
        rank, ids = keys.ranks(found["source_file_id"])
        found = found.append_column("source_file", keys.labels(rank, [files[file] for file in ids.to_pylist()]))
        return found.drop_columns("source_file_id").append_column("reason", keys.labels(reason[chosen], REASON_NAMES))

    counts = np.bincount(reason[reason != KEPT], minlength=len(REASON_NAMES))
    others = (reason != KEPT) & (reason != Reason.DUPLICATE)
    return {
        "rejects": listing(np.flatnonzero(others), ["object_id", "time", "lon", "lat"]),
        "duplicates": listing(np.flatnonzero(reason == Reason.DUPLICATE), []),
        "reject_counts": pa.table({"reason": REASON_NAMES, "rows": counts}).filter(counts > 0),
    }
