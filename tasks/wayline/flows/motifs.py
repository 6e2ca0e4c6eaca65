"""Motifs, after Santana and Silva's SENDAS: the shape of an object's moves in one slot, as a label.

Places are lettered by first appearance: A to Z, then A1 to Z1, A2 and so on. A label lists the ends of each move,
leaves out an origin that is the previous destination, and puts a colon before any other: `ABA`, `AB:CD`. Two labels
are equal exactly when renaming places turns one sequence of moves into the other.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wayline import keys
from wayline.flows.counts import complete, tile_codes
from wayline.flows.slots import TimeDivision
from wayline.geodesy import Ints
from wayline.machine.compiled import ZERO, compiled, compiled_lean

_A, _DIGIT_0, _COLON = b"A0:"


def motif_labels(moves: pa.Table, division: TimeDivision) -> pa.Table:
    """object_id, slot_start, label, moves, first_departure, last_departure. A move is in the slot of its departure."""
    moves = complete(moves)
    owner, objects = keys.ranks(moves["object_id"].cast(pa.string()))
    origin, destination, tiles = tile_codes(moves)
    departure = keys.integers(moves["departure_time"].cast(keys.INSTANT))
    if not keys.is_ordered(owner, departure, True):
        order = keys.order_by(owner, departure)
        if not keys.is_ordered(owner[order], departure[order], True):  # Only ties need the slower sort.
            arrival = keys.integers(moves["arrival_time"].cast(keys.INSTANT))
            order = keys.order_by(owner, departure, arrival, origin, destination)
        owner, departure, origin, destination = (key[order] for key in (owner, departure, origin, destination))
    slot = division.slot_starts(keys.instants(departure))
    edges = keys.bounds(owner, keys.integers(slot))
    width = 1 + len(str(min(2 * int(np.diff(edges).max(initial=0)), len(tiles)) // 26))
    offsets, text = _spell(edges, origin, destination, len(tiles), width)
    label = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    return pa.table(
        {
            "object_id": keys.labels(owner[edges[:-1]], objects),
            "slot_start": slot.take(edges[:-1]),
            "label": label.cast(pa.string()),
            "moves": np.diff(edges),
            "first_departure": keys.instants(departure[edges[:-1]]),
            "last_departure": keys.instants(departure[edges[1:] - 1]),
        }
    )


@compiled
def _spell(edges: Ints, origin: Ints, destination: Ints, tiles: int, width: int) -> tuple[Ints, NDArray[np.uint8]]:
    """The labels end to end, and where each starts. No place takes more than `width` characters."""
    text, offsets = np.empty(len(origin) * (2 * width + 1), np.uint8), np.zeros(len(edges), np.int64)
    seen_in, place = np.full(tiles, -1), np.zeros(tiles, np.int64)
    at = ZERO
    for motif in range(len(edges) - 1):
        places = 0
        for i in range(edges[motif], edges[motif + 1]):
            for tile in (origin[i], destination[i]):
                if seen_in[tile] != motif:
                    seen_in[tile], place[tile] = motif, places
                    places += 1
            if i == edges[motif]:
                at = _write(text, at, place[origin[i]])
            elif origin[i] != destination[i - 1]:
                text[at] = _COLON
                at = _write(text, at + 1, place[origin[i]])
            at = _write(text, at, place[destination[i]])
        offsets[motif + 1] = at
    return offsets, text[:at]


@compiled_lean
def _write(text: NDArray[np.uint8], at: int, place: int) -> int:
    text[at] = _A + place % 26
    if place < 26:
        return at + 1
    number, digits = place // 26, 0
    while 10**digits <= number:
        digits += 1
    for digit in range(digits):
        text[at + digits - digit] = _DIGIT_0 + number // 10**digit % 10
    return at + 1 + digits
