"""GTFS-Realtime VehiclePositions: one FeedMessage a file, flattened to the usual dotted column names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from google.transit.gtfs_realtime_pb2 import FeedMessage, VehiclePosition

from wayline import keys
from wayline.errors import InputError
from wayline.geodesy import Ints
from wayline.reading.columns import match_columns
from wayline.reading.containers import Member
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.raw import Origin, RawRows
from wayline.reading.formats.wire import Messages
from wayline.reading.values.arrays import only

_HEADER_TIME = "header.timestamp"
# Field 1 (the header) and its length, then the header's field 1 (the version) and its short length.
_START = re.compile(rb"\n[\x80-\xff]?[\x00-\x7f]\n[\x00-\x08]")


def recognises(head: bytes) -> bool:
    return _START.match(head) is not None


def read(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    return (raw for raw, _ in read_together([member], fields, options))


def read_together(
    members: Sequence[Member], fields: Sequence[Field], options: ReadOptions
) -> Iterator[tuple[RawRows, list[Origin]]]:
    """The vehicles of all the messages as one piece, if there are any."""
    feeds = Messages.of(FeedMessage.DESCRIPTOR, [content_of(member) for member in members])
    entities, feed = feeds.each("entity")
    is_live = ~keys.flags(entities.values("is_deleted"))
    vehicles = np.flatnonzero(is_live & entities.has("vehicle"))
    rows = np.bincount(feed[vehicles], minlength=len(members))
    if len(mistaken := feed[is_live & entities.has("trip_update") & (rows[feed] == 0)]):
        raise no_positions(members[mistaken[0]])
    if not len(vehicles):
        return

    def column(name: str) -> pa.Array:
        values = (
            feeds.values(name).take(feed[vehicles]) if name == _HEADER_TIME else entities.values(name).take(vehicles)
        )
        if pa.types.is_string(values.type):
            return only(values, pc.not_equal(pc.utf8_trim_whitespace(values), ""))
        return without_zeros(values) if pa.types.is_uint64(values.type) else values

    filled = np.flatnonzero(rows).tolist()
    matching = match_columns([*_columns(), _HEADER_TIME], fields, options, members[filled[0]].label)
    columns = {}
    for at in matching.needed:
        name = matching.names[at]
        columns[at] = column(name)
        if name == "vehicle.vehicle.id" and columns[at].null_count:
            columns[at] = pc.coalesce(columns[at], column("id"), column("vehicle.vehicle.label"))
        if name == "vehicle.timestamp" and columns[at].null_count:
            columns[at] = pc.coalesce(columns[at], column(_HEADER_TIME))
    # Columns that the standard allows but a message never sets are not worth reporting as ignored.
    shown = np.ones((len(filled), len(matching.names)), bool)
    for at, name in enumerate(_columns()):
        if at not in columns:
            shown[:, at] = np.logical_or.reduceat(entities.has(name)[vehicles], (rows.cumsum() - rows)[filled])

    @cache
    def names(are_shown: bytes) -> tuple[str, ...]:
        return tuple(name * is_shown for name, is_shown in zip(matching.names, are_shown, strict=True))

    origins = [Origin(members[at], int(rows[at]), names(own.tobytes())) for at, own in zip(filled, shown, strict=True)]
    matching = replace(matching, names=origins[0].names)
    yield RawRows(matching, columns, numbers_within(feed)[vehicles], np.zeros(len(vehicles), bool)), origins


def content_of(member: Member) -> bytes:
    """The bytes of one sound message."""
    try:
        FeedMessage.FromString(content := member.stream.read())
    except DecodeError:
        raise InputError(f"{member.label} is a truncated or damaged GTFS-Realtime message. Fetch it again.") from None
    return content


def no_positions(member: Member) -> InputError:
    return InputError(
        f"{member.label} has trip updates but no vehicle positions. Point source.path at the VehiclePositions feed."
    )


def without_zeros(times: pa.Array) -> pa.Array:
    """Feeds write 0 for a time that they do not know."""
    return only(times, pc.not_equal(times, pa.scalar(0, times.type)))


def numbers_within(feed: Ints) -> Ints:
    """Each row's number in its own message, from 1."""
    edges = keys.bounds(feed)
    return np.arange(len(feed)) - np.repeat(edges[:-1], np.diff(edges)) + 1


@cache
def _columns() -> list[str]:
    def walk(message: Descriptor, prefix: str) -> Iterator[str]:
        for field in message.fields:
            if field.is_repeated:
                continue
            if field.message_type:
                yield from walk(field.message_type, f"{prefix}{field.name}.")
            else:
                yield prefix + field.name

    return ["id", *walk(VehiclePosition.DESCRIPTOR, "vehicle.")]
