"""Writes rows of od_matrix as OMX, or as a square table. Call these within a transaction."""

import csv
import io
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from psycopg import sql

from wayline.database.connection import Connection
from wayline.database.exports import FORMULA, batches
from wayline.database.selection import Selection
from wayline.errors import InputError, SettingsError

TABLE = "od_matrix"
SEGMENT = ("day_type", "period", "purpose", "mode")
OMX_VERSION = b"0.2"

type Cells = dict[str, dict[str, float]]
"""Trips by origin and destination."""


def write_omx(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    """A matrix for each day type, period, purpose and mode that has trips. They are disjoint, and so add up."""
    import h5py

    segments = _segments(connection, selection, SEGMENT)
    zones = _zones(connection, selection, list(segments.values()))
    shape, number = (len(zones), len(zones)), {zone: at for at, zone in enumerate(zones)}
    with tempfile.TemporaryFile() as file:
        with h5py.File(file, "w") as omx:
            omx.attrs["OMX_VERSION"], omx.attrs["SHAPE"] = np.bytes_(OMX_VERSION), np.array(shape, np.int32)
            data, lookup = omx.create_group("data"), omx.create_group("lookup")
            for segment, cells in segments.items():
                name = re.sub(r"\W", "_", "_".join(segment))
                while name in data:
                    name += "_"
                # Each origin is a chunk, so that those without trips take no room.
                matrix = data.create_dataset(name, shape, float, chunks=(1, len(zones)), compression=1, shuffle=True)
                matrix.attrs.update({key: np.bytes_(own.encode()) for key, own in zip(SEGMENT, segment, strict=True)})
                for origin, trips in cells.items():
                    row = np.zeros(len(zones))
                    row[[number[zone] for zone in trips]] = list(trips.values())
                    matrix[number[origin]] = row
            # Most models take only whole numbers for zones.
            numbers = list(map(int, zones)) if all(map(_is_number, zones)) else range(1, len(zones) + 1)
            lookup["zone"], lookup["tile_id"] = np.array(numbers, np.int32), np.array([own.encode() for own in zones])
        file.seek(0)
        shutil.copyfileobj(file, stream)


def write_square(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    """CSV with a row for each origin and a column for each destination, summed over periods, purposes and modes."""
    by_day_type = _segments(connection, selection, ["day_type"])
    if len(by_day_type) > 1:
        known = ", ".join(day_type for (day_type,) in by_day_type)
        raise SettingsError(f"a square table is of one mean day. Choose one with --day-type: {known}.")
    [cells] = by_day_type.values()
    zones = _zones(connection, selection, [cells])
    names = [re.sub(FORMULA, r"\g<0>'", zone) for zone in zones]

    def write(row: Sequence[object]) -> None:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerow(row)
        stream.write(text.getvalue().encode())

    write(["origin", *names])
    for name, origin in zip(names, zones, strict=True):
        trips = cells.get(origin, {})
        write([name, *(f"{trips[zone]:.12g}" if zone in trips else 0 for zone in zones)])


def _segments(connection: Connection, selection: Selection, key: Sequence[str]) -> dict[tuple[str, ...], Cells]:
    query = selection.query({name: sql.Identifier(name) for name in (*key, "origin", "destination", "trips")})
    found: dict[tuple[str, ...], Cells] = defaultdict(lambda: defaultdict(lambda: defaultdict(float)))
    for rows in batches(connection, query):
        for *segment, origin, destination, trips in rows:
            found[tuple(segment)][origin][destination] += trips
    if not found:
        raise InputError(f"{TABLE} has no such rows: no trips were counted, or min_objects pools or withholds them.")
    return found


def _zones(connection: Connection, selection: Selection, segments: Sequence[Cells]) -> list[str]:
    """All of the user's polygons, since a model has a fixed set of zones, and whatever else the rows name."""
    query = "SELECT DISTINCT tile_id FROM tile_polygons WHERE dataset = %s"
    zones = {tile for (tile,) in connection.execute(query, [selection.dataset])}
    zones.update(zone for cells in segments for origin, trips in cells.items() for zone in (origin, *trips))
    return sorted(zones, key=lambda zone: (0, int(zone), "") if _is_number(zone) else (1, 0, zone))


def _is_number(zone: str) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,8}", zone))
