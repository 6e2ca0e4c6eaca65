"""Flows: how many moves depart and arrive in each slot and category, by pair of tiles or by tile.

The results are parts: those of different objects add up, and those of different days add up but for `objects`.
"""

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.flows.slots import TimeDivision
from wayline.geodesy import Ints

MOVE_COLUMNS = ("object_id", "departure_time", "arrival_time", "origin", "destination")


def od_parts(moves: pa.Table, division: TimeDivision, witnesses: int = 0) -> pa.Table:
    """slot_start, category, origin, destination, outflow, inflow, objects, witnesses.

    A move is outflow in the slot of its departure and inflow in that of its arrival. `objects` counts the distinct
    objects of a row and `witnesses` lists the smallest of their ids, which is enough to tell whether several parts
    together have that many.
    """
    moves = complete(moves)
    origin, destination, tiles = tile_codes(moves)
    places = {"origin": np.tile(origin, 2), "destination": np.tile(destination, 2)}
    return _count(moves, division, places, tiles, witnesses)


def tile_parts(moves: pa.Table, division: TimeDivision, witnesses: int = 0) -> pa.Table:
    """As `od_parts`, by tile_id: a move is outflow of its origin and inflow of its destination."""
    moves = complete(moves)
    origin, destination, tiles = tile_codes(moves)
    return _count(moves, division, {"tile_id": np.r_[origin, destination]}, tiles, witnesses)


def complete(moves: pa.Table) -> pa.Table:
    """The moves that have both their times and both their tiles."""
    moves = moves.select(MOVE_COLUMNS)
    for name in MOVE_COLUMNS[1:]:
        if moves[name].null_count:
            moves = moves.filter(moves[name].is_valid())
    return moves


def tile_codes(moves: pa.Table) -> tuple[Ints, Ints, pa.Array]:
    """Origins and destinations as places in one sorted array of tile ids."""
    code, tiles = keys.ranks(_stacked(moves, "origin", "destination", pa.string()))
    return code[: len(moves)], code[len(moves) :], tiles


def _stacked(moves: pa.Table, first: str, second: str, kind: pa.DataType) -> pa.ChunkedArray:
    return pa.chunked_array([*moves[first].cast(kind).chunks, *moves[second].cast(kind).chunks], kind)


def _count(
    moves: pa.Table, division: TimeDivision, places: dict[str, Ints], tiles: pa.Array, witnesses: int
) -> pa.Table:
    """Each array in `places` has all departures, then all arrivals."""
    time = _stacked(moves, "departure_time", "arrival_time", keys.INSTANT)
    slot, slots = keys.ranks(division.slot_starts(time))
    category, categories = keys.ranks(division.labels(time))
    owner, objects = keys.ranks(moves["object_id"].cast(pa.string()))
    owner = np.tile(owner, 2)
    order = keys.order_by(slot, category, *places.values(), owner)
    owner, edges = owner[order], keys.bounds(*(key[order] for key in (slot, category, *places.values())))
    row, first, size = keys.run_numbers(edges), order[edges[:-1]], len(edges) - 1

    distinct = keys.bounds(row, owner)[:-1]
    distinct = distinct[owner[distinct] >= 0]
    count = np.bincount(row[distinct], minlength=size)
    listed = pa.nulls(size, pa.list_(pa.string()))
    if witnesses:
        position = np.arange(len(distinct)) - np.repeat(count.cumsum() - count, count)
        offsets = np.r_[0, np.minimum(count, witnesses).cumsum()].astype(np.int32)
        listed = pa.ListArray.from_arrays(offsets, objects.take(owner[distinct[position < witnesses]]))
    outflow = np.bincount(row[order < len(moves)], minlength=size)
    return pa.table(
        {
            "slot_start": keys.labels(slot[first], slots),
            "category": keys.labels(category[first], categories),
            **{name: tiles.take(code[first]) for name, code in places.items()},
            "outflow": outflow,
            "inflow": np.diff(edges) - outflow,
            "objects": count,
            "witnesses": listed,
        }
    )
