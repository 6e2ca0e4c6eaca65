"""A date's rows in the order of their primary key, which PostgreSQL then builds five times as fast."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.lake.files import BATCH_ROWS, Lake

MOST_SORTED_ROWS = 1_000_000
MOST_MERGED_PARTS = 64
MERGED_ROWS = 8192
"""Of each part at a time. These three bound the memory."""


def in_key_order(lake: Lake, parts: Sequence[str], key: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """All rows of the parts. If they are too many to sort, they are in order only if each part is."""
    count = sum(map(lake.count, parts))
    if not key or count < keys.MANY_ROWS or (count > MOST_SORTED_ROWS and len(parts) > MOST_MERGED_PARTS):
        yield from lake.batches(parts)
    elif count <= MOST_SORTED_ROWS:
        yield from sorted_by(lake.read_all(parts), key).to_batches(BATCH_ROWS)
    else:
        for rows in _merged([_whole_keys(lake.batches([part], MERGED_ROWS), key[0]) for part in parts], key[0]):
            yield from sorted_by(rows, key).to_batches(BATCH_ROWS)


def sorted_by(rows: pa.Table, key: Sequence[str]) -> pa.Table:
    columns = (rows[name] for name in key)
    order = keys.order_by(*(keys.integers(own) if own.type == keys.INSTANT else keys.ranks(own)[0] for own in columns))
    return rows if (order == np.arange(len(rows))).all() else rows.take(order)


def _whole_keys(batches: Iterable[pa.RecordBatch], column: str) -> Iterator[pa.Table]:
    """Cut anew where the column's value changes. Only a value with very many rows is split."""
    held: list[pa.Table] = []
    for batch in filter(len, batches):
        rows = pa.concat_tables([*held, pa.table(batch)])
        cut = pc.index(rows[column], rows[column][-1]).as_py()
        if cut == 0 and len(rows) > BATCH_ROWS:
            cut = len(rows)
        if cut:
            yield rows[:cut]
        held = [rows[cut:]]
    yield from filter(len, held)


def _merged(sources: Sequence[Iterator[pa.Table]], column: str) -> Iterator[pa.Table]:
    heads = {source: head for source in sources if (head := next(source, None))}
    while heads:
        ends = {source: head[column][-1].as_py() for source, head in heads.items()}
        limit, taken = min(ends.values()), []
        for source, head in list(heads.items()):
            cut = len(head) if ends[source] == limit else bisect_right(head[column], limit, key=lambda own: own.as_py())
            taken.append(head[:cut])
            if rest := head[cut:] or next(source, None):
                heads[source] = rest
            else:
                del heads[source]
        yield pa.concat_tables(taken, promote_options="permissive")
