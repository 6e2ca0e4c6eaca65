"""GPX and GeoLife's .plt: one object's fixes a file, in UTC, with the object named only by the path."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import InputError
from wayline.reading import limits
from wayline.reading.columns import match_columns
from wayline.reading.containers import Member
from wayline.reading.decoding import SOURCE_ADVICE
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.lines import byte_blocks, head_text, line_blocks
from wayline.reading.formats.raw import RawRows
from wayline.reading.formats.records import Dialect, split_records
from wayline.reading.path_ids import id_field, id_in_path, id_of_track

BATCH_ROWS = 1 << 16
_GPX_VALUES = ("time", "ele", "speed", "course", "hdop", "sat", "accuracy", "name")
_PLT_HEADER_LINES = 6
_PLT_CELLS = 7


def recognises_gpx(head: bytes) -> bool:
    text = head_text(head)
    return text.startswith("<") and re.search(r"<(\w+:)?gpx[\s>]", text[:2000]) is not None


def recognises_plt(head: bytes) -> bool:
    return re.match(r"(?i)(geolife trajectory|oziexplorer track point file)", head_text(head[:400])) is not None


def read_gpx(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    count = 0
    for points in batched(_track_points(member, options.encoding), BATCH_ROWS):
        columns = {name: pa.array([point.get(name) for point in points], pa.string()) for name in points[0]}
        columns["time_utc"] = columns.pop("time")
        rows = np.arange(count + 1, count + 1 + len(points))
        yield track_rows(
            member, fields, options, id_of_track(member, options), columns, rows, np.zeros(len(rows), bool)
        )
        count += len(points)
    if not count:
        raise InputError(f"{member.label} has no track points. Export a recorded track, not a route or waypoints.")


def _track_points(member: Member, encoding: str | None) -> Iterator[dict[str, str | None]]:
    """The parser gets the bytes, since XML states its own encoding."""
    parser, found = expat.ParserCreate(encoding and codecs.lookup(encoding).name, " "), _TrackPoints(member.label)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = found.start, found.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = found.text, found.refuse_entity
    blocks = byte_blocks(member)
    try:
        for block in chain([next(blocks, b"").lstrip()], blocks):
            parser.Parse(block)
            yield from found.take()
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(
            f"{member.label} is truncated or not valid GPX ({error}). Export it again, or {SOURCE_ADVICE}."
        ) from None
    yield from found.take()


class _TrackPoints:
    """Gathers the values of each `trkpt` as the parser meets them, and keeps nothing else of the document."""

    def __init__(self, label: str) -> None:
        self._label, self._depth = label, 0
        self._points: list[dict[str, str | None]] = []
        self._point: dict[str, str | None] | None = None
        self._value: str | None = None

    def take(self) -> list[dict[str, str | None]]:
        points, self._points = self._points, []
        return points

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.XML_DEPTH:
            raise InputError(f"{self._label} is nested over {limits.XML_DEPTH} levels deep, which GPX is not.")
        tag, self._value = name.rpartition(" ")[2], None
        if tag == "trkpt":
            self._point = {"lat": attributes.get("lat"), "lon": attributes.get("lon")} | dict.fromkeys(_GPX_VALUES)
        elif self._point and tag in _GPX_VALUES:
            self._point[tag], self._value = None, tag

    def text(self, text: str) -> None:
        if self._point and self._value:
            self._point[self._value] = (self._point[self._value] or "") + text

    def end(self, name: str) -> None:
        self._depth, self._value = self._depth - 1, None
        if self._point and name.rpartition(" ")[2] == "trkpt":
            self._points.append(self._point)
            self._point = None

    def refuse_entity(self, name: str, *_: object) -> None:
        raise InputError(f"{self._label} declares the XML entity {name!r}, which GPX does not. Export it again.")


def read_plt(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    *header, data = b"".join(line_blocks(member, options.encoding)).split(b"\n", _PLT_HEADER_LINES)
    if len(header) < _PLT_HEADER_LINES or not data.strip():
        raise InputError(f"{member.label} has a header but no rows. Export it again, or leave it out of source.path.")
    records = split_records(data, Dialect(",", _PLT_CELLS), [0, 1, 3, 5, 6], last=True)
    lat, lon, altitude, day, clock = records.columns.values()
    columns = {
        "lat": lat,
        "lon": lon,
        "time_utc": pc.binary_join_element_wise(day, clock, " "),
        "altitude_ft": altitude,
    }
    is_geolife = re.search(r"(?i)[^/]/trajectory/[^/]+$", f"{member.file}/{member.name}".rstrip("/"))
    owner = id_in_path(member, "folder") if is_geolife else id_of_track(member, options)
    yield track_rows(member, fields, options, owner, columns, records.line + _PLT_HEADER_LINES + 1, records.malformed)


def track_rows(
    member: Member,
    fields: Sequence[Field],
    options: ReadOptions,
    owner: str,
    columns: dict[str, pa.Array],
    source_row: np.ndarray,
    malformed: np.ndarray,
) -> RawRows:
    if field := id_field(fields):
        columns = columns | {field.name: pa.repeat(owner, len(source_row))}
    # The layout is fixed, so `columns` is for the tables that may lie beside these files.
    matching = match_columns(list(columns), fields, replace(options, columns={}, polyline=None), member.label)
    arrays = dict(enumerate(columns.values()))
    # Values that the format allows but this file never sets are not worth reporting as ignored.
    names = [
        name if at in matching.needed or arrays[at].null_count < len(source_row) else ""
        for at, name in enumerate(columns)
    ]
    return RawRows(replace(matching, names=tuple(names)), arrays, source_row, malformed, is_track=True)
