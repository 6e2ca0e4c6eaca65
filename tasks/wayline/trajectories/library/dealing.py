"""Brings each object's rows together without sorting them, on several cores.

Each thread takes a share of the rows, and deals it like cards: a *pile* is the rows of one object in one share. With
many objects, every write is a wait for memory. So a row's numbers are written side by side, in one go, and become
columns again one block at a time, within the processor's cache.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Ints
from wayline.machine.compiled import compiled_lean
from wayline.machine.threads import MAX_THREADS, side_by_side
from wayline.trajectories.library.rows import BLOCK_ROWS

_NUMBERS = (keys.INSTANT, pa.float64(), pa.int64())
"""The types of eight bytes."""


@dataclass(frozen=True)
class _Piles:
    """Those of one share."""

    ids: pa.Array
    sizes: Ints
    of_rows: pa.Array
    """The number of each row's pile."""


def by_object(rows: pa.Table) -> tuple[list[pa.Table], pa.Array]:
    """Blocks of whole objects, and the ids in order. In the blocks, `object_id` is the place among those.

    The objects are in order, and the rows of each in the order in which they came. No id may be null.
    """
    names = [name for name in rows.column_names if rows[name].type in _NUMBERS and not rows[name].null_count]
    numbers, others = rows.select(names), rows.drop_columns(["object_id", *names]).combine_chunks()
    if others.num_columns:  # They are fetched afterwards, by the number of their row.
        numbers = numbers.append_column("row", pa.array(np.arange(len(rows))))
    records, objects, edges = _dealt(rows["object_id"], numbers)

    def block(span: tuple[int, int]) -> pa.Table:
        first, stop = span
        own = _as_table(records[edges[first] : edges[stop]], numbers.schema)
        fetched = {name: others[name].take(own["row"]) for name in others.column_names}
        owner = np.repeat(np.arange(first, stop), np.diff(edges[first : stop + 1]))
        return keys.with_columns(own, object_id=owner, **fetched).select(rows.column_names)

    return side_by_side(block, list(pairwise(keys.bounds(edges[:-1] // BLOCK_ROWS)))), objects


def _dealt(ids: pa.ChunkedArray, numbers: pa.Table) -> tuple[Ints, pa.Array, Ints]:
    """A record for each row, the ids in order, and edges: object k has the records `edges[k]:edges[k + 1]`."""
    size = math.ceil(len(ids) / min(pa.cpu_count(), MAX_THREADS))
    shares = [slice(at, at + size) for at in range(0, len(ids), size)]
    piles = side_by_side(_piles, [ids[share] for share in shares])
    owner, objects = keys.ranks(pa.chunked_array([own.ids for own in piles]))
    order = np.argsort(owner, kind="stable")  # The piles are laid out by object, and an object's by share.
    starts = np.r_[0, np.concatenate([own.sizes for own in piles])[order].cumsum()]
    free = np.split(starts[np.argsort(order)], np.cumsum([len(own.ids) for own in piles]))
    records = np.frombuffer(pa.allocate_buffer(8 * len(ids) * numbers.num_columns), np.int64).reshape(len(ids), -1)

    def deal(k: int) -> None:
        share = numbers[shares[k]]
        for at in range(0, len(share), BLOCK_ROWS):
            part = slice(at, at + BLOCK_ROWS)
            _deal(_bits(share[part]), keys.integers(piles[k].of_rows[part]), free[k], records)

    side_by_side(deal, range(len(shares)))
    return records, objects, starts[keys.bounds(owner[order])]


def _piles(ids: pa.ChunkedArray) -> _Piles:
    coded = pc.dictionary_encode(ids).combine_chunks()
    return _Piles(coded.dictionary, np.bincount(coded.indices), coded.indices)


def _bits(numbers: pa.Table) -> Ints:
    """Each column as integers with the same bits, so that one kernel serves all types."""
    bits = np.empty(numbers.shape[::-1], np.int64)
    for into, column in zip(bits, numbers.columns, strict=True):
        np.concatenate([chunk.to_numpy().view(np.int64) for chunk in column.chunks], out=into)
    return bits


@compiled_lean
def _deal(columns: Ints, pile: Ints, free: Ints, records: Ints) -> None:
    """Write each row into the next `free` record of its pile."""
    for i in range(len(pile)):
        place = free[pile[i]]
        free[pile[i]] = place + 1
        for column in range(len(columns)):
            records[place, column] = columns[column, i]


def _as_table(records: Ints, schema: pa.Schema) -> pa.Table:
    """The columns take the records' place in memory."""
    columns = records.reshape(len(schema), -1)
    columns[:] = records.T.copy()
    return pa.table({field.name: pa.array(bits).view(field.type) for field, bits in zip(schema, columns, strict=True)})
