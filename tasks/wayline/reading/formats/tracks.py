"""GPX and GeoLife's .plt: one object's fixes a file, in UTC, with the object named only by the path."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import InputError
from wayline.reading.columns import match_columns
from wayline.reading.containers import Member
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.lines import head_text, line_blocks, text_blocks
from wayline.reading.formats.raw import RawRows
from wayline.reading.formats.records import Dialect, split_records
from wayline.reading.path_ids import id_field, id_in_path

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
        yield track_rows(member, fields, options, "file", columns, rows, np.zeros(len(rows), bool))
        count += len(points)
    if not count:
        raise InputError(f"{member.label} has no track points. Export a recorded track, not a route or waypoints.")


def _track_points(member: Member, encoding: str | None) -> Iterator[dict[str, str | None]]:
    parser: Any = ElementTree.XMLPullParser(["start", "end"])
    blocks, open_elements = map(bytes.decode, text_blocks(member, encoding)), []
    try:
        for text in chain([next(blocks, "").lstrip()], blocks):
            parser.feed(text)
            for event, element in parser.read_events():
                if event == "start":
                    open_elements.append(element)
                elif _tag(open_elements.pop()) == "trkpt":
                    inside = {_tag(inner): inner.text for inner in element.iter()}
                    yield {"lat": element.get("lat"), "lon": element.get("lon")} | {
                        n: inside.get(n) for n in _GPX_VALUES
                    }
                    open_elements[-1].clear()
        parser.close()
    except ElementTree.ParseError as error:
        raise InputError(f"{member.label} is truncated or not valid GPX ({error}). Export it again.") from None


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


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
    rule = "folder" if re.search(r"(?i)[^/]/trajectory/[^/]+$", f"{member.file}/{member.name}".rstrip("/")) else "file"
    yield track_rows(member, fields, options, rule, columns, records.line + _PLT_HEADER_LINES + 1, records.malformed)


def track_rows(
    member: Member,
    fields: Sequence[Field],
    options: ReadOptions,
    rule: str,
    columns: dict[str, pa.Array],
    source_row: np.ndarray,
    malformed: np.ndarray,
) -> RawRows:
    if field := id_field(fields):
        columns = columns | {field.name: pa.repeat(id_in_path(member, rule), len(source_row))}
    # The layout is fixed, so `columns` is for the tables that may lie beside these files.
    matching = match_columns(list(columns), fields, replace(options, columns={}), member.label)
    arrays = dict(enumerate(columns.values()))
    # Values that the format allows but this file never sets are not worth reporting as ignored.
    names = [
        name if at in matching.needed or arrays[at].null_count < len(source_row) else ""
        for at, name in enumerate(columns)
    ]
    return RawRows(replace(matching, names=tuple(names)), arrays, source_row, malformed, is_track=True)
