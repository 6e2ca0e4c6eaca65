"""Rows in order of object and time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.machine.threads import side_by_side
from wayline.trajectories.library import dealing
from wayline.trajectories.library.rows import BLOCK_ROWS


def in_order(rows: pa.Table, time: str, *, distinct: bool = False) -> pa.Table:
    """Sort by object and time, and ties by the other columns. `distinct` keeps only the first of a tie.

    Neither the object nor the time may be null.
    """
    if _is_in_order(rows, time):
        return rows
    if len(rows) > BLOCK_ROWS:
        blocks, objects = dealing.by_object(rows)
    else:
        owner, objects = keys.ranks(rows["object_id"])
        blocks = [keys.with_columns(rows, object_id=owner)]

    def finished(block: pa.Table) -> pa.Table:
        block = _sorted(block, time, distinct)
        return keys.with_columns(block, object_id=objects.take(block["object_id"]))

    return pa.concat_tables(side_by_side(finished, blocks))


def _is_in_order(rows: pa.Table, time: str) -> bool:
    """Strictly. It is judged in overlapping blocks, which stay in the processor's cache."""

    def holds(start: int) -> bool:
        block = rows.slice(start, BLOCK_ROWS + 1)
        return keys.is_ordered(keys.ranks(block["object_id"])[0], keys.integers(block[time]), True)

    return holds(0) and all(side_by_side(holds, range(BLOCK_ROWS, len(rows), BLOCK_ROWS)))


def _sorted(rows: pa.Table, time: str, distinct: bool) -> pa.Table:
    """For rows with numbers in place of their ids. Those of a feed are in order already, once they are dealt."""
    owner, instant = keys.integers(rows["object_id"]), keys.integers(rows[time])
    if not keys.is_ordered(owner, instant, False):
        order = keys.order_by(owner, instant)
        rows, owner, instant = rows.take(order), owner[order], instant[order]
    if keys.is_ordered(owner, instant, True):
        return rows
    order, edges = np.arange(len(rows)), keys.bounds(owner, instant)
    tied = np.repeat(np.diff(edges) > 1, np.diff(edges))
    names = dict.fromkeys(["object_id", time, *rows.column_names])
    among = pc.sort_indices(rows.filter(tied), [(name, "ascending") for name in names])
    order[tied] = order[tied][among.to_numpy()]
    return rows.take(order[edges[:-1]] if distinct else order)
