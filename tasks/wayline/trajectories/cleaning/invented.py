"""The fixes that were made from what a Timeline states, and how they rank beside recorded ones."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Ints
from wayline.reading.values.arrays import only

RANKED = ("visit", None, "path", "activity")
"""The values of `invented`. Of two fixes at one time, the earlier in this list is kept. None is a recorded fix."""
VISIT, RECORDED = RANKED.index("visit"), RANKED.index(None)
COVERED_US = 300 * keys.MICROSECONDS


def known_values(invented: keys.Column) -> keys.Column:
    """A user's column may have this name and another meaning."""
    return only(invented, pc.is_in(invented, pa.array(RANKED, pa.string())))


def ranks(rows: pa.Table) -> Ints:
    """Each row's place in `RANKED`."""
    if "invented" not in rows.column_names or rows["invented"].null_count == len(rows):
        return np.full(len(rows), RECORDED)
    return keys.integers(pc.index_in(rows["invented"], pa.array(RANKED, pa.string())), RECORDED)


def superseded(rows: pa.Table, rank: Ints, among: Ints) -> Ints:
    """Those of the rows `among` that are of a path or an activity, and have a recorded fix within five minutes.

    Their times or places are too rough to stand between recorded fixes, also those of another file.
    """
    if not (rank[among] > RECORDED).any():
        return among[:0]
    among = among[rank[among] != VISIT]
    day, owner, time = keys.integers(rows["date"]), keys.ranks(rows["object_id"])[0], keys.integers(rows["time"])
    among = among[keys.order_by(day[among], owner[among], time[among])]
    trace, time = keys.run_numbers(keys.bounds(day[among], owner[among])), time[among]
    recorded, rough = np.flatnonzero(rank[among] == RECORDED), np.flatnonzero(rank[among] > RECORDED)
    covered = np.zeros(len(rough), bool)
    for side in (-1, 0) if len(recorded) else ():
        near = recorded[(np.searchsorted(recorded, rough) + side).clip(0, len(recorded) - 1)]
        covered |= (trace[near] == trace[rough]) & (np.abs(time[near] - time[rough]) <= COVERED_US)
    return among[rough[covered]]
