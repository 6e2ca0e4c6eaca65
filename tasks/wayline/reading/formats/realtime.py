"""GTFS-Realtime VehiclePositions: one FeedMessage, flattened to the usual dotted column names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message
from google.transit.gtfs_realtime_pb2 import FeedEntity, FeedMessage, VehiclePosition

from wayline.errors import InputError
from wayline.reading.columns import match_columns
from wayline.reading.containers import Member
from wayline.reading.decoding import decoded
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.raw import RawRows

_HEADER_TIME = "header.timestamp"


def recognises(head: bytes) -> bool:
    # Field 1 (the header) and its length, then the header's field 1 (the version) and its short length.
    return re.match(rb"\n[\x80-\xff]?[\x00-\x7f]\n[\x00-\x08]", head) is not None


def read(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    feed = message_of(member)
    live = [(number, entity) for number, entity in enumerate(feed.entity, 1) if not entity.is_deleted]
    vehicles = {number: entity for number, entity in live if entity.HasField("vehicle")}
    if not vehicles:
        if any(entity.HasField("trip_update") for _, entity in live):
            raise no_positions(member)
        return

    entities = list(vehicles.values())
    union = FeedEntity()
    for entity in entities:
        union.MergeFrom(entity)
    in_use = {_HEADER_TIME, *_set_columns(union)}

    def column(name: str) -> pa.Array:
        if name not in in_use:
            return pa.nulls(len(entities), pa.string())
        if name == _HEADER_TIME:
            return pa.repeat(pa.scalar(feed.header.timestamp or None, pa.uint64()), len(entities))
        return _values(entities, name)

    matching = match_columns([*_columns(), _HEADER_TIME], fields, options, member.label)
    columns = {}
    for at in matching.needed:
        name = matching.names[at]
        columns[at] = column(name)
        if name == "vehicle.vehicle.id" and columns[at].null_count:
            columns[at] = pc.coalesce(columns[at], column("id"), column("vehicle.vehicle.label"))
        if name == "vehicle.timestamp" and columns[at].null_count:
            columns[at] = pc.coalesce(columns[at].cast(pa.uint64()), column(_HEADER_TIME))
    # Columns that the standard allows but this feed never sets are not worth reporting as ignored.
    names = tuple(name if name in in_use or at in columns else "" for at, name in enumerate(matching.names))
    yield RawRows(replace(matching, names=names), columns, np.array(list(vehicles)), np.zeros(len(entities), bool))


def message_of(member: Member) -> FeedMessage:
    try:
        return FeedMessage.FromString(member.stream.read())
    except DecodeError:
        raise InputError(f"{member.label} is a truncated or damaged GTFS-Realtime message. Fetch it again.") from None


def no_positions(member: Member) -> InputError:
    return InputError(
        f"{member.label} has trip updates but no vehicle positions. Point source.path at the VehiclePositions feed."
    )


@cache
def _columns() -> dict[str, FieldDescriptor]:
    def walk(message: Descriptor, prefix: str) -> Iterator[tuple[str, FieldDescriptor]]:
        for field in message.fields:
            if field.is_repeated:
                continue
            if field.message_type:
                yield from walk(field.message_type, f"{prefix}{field.name}.")
            else:
                yield prefix + field.name, field

    return {"id": FeedEntity.DESCRIPTOR.fields_by_name["id"], **dict(walk(VehiclePosition.DESCRIPTOR, "vehicle."))}


def _set_columns(message: Message, prefix: str = "") -> Iterator[str]:
    for field, value in message.ListFields():
        if isinstance(value, Message):
            yield from _set_columns(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def _values(entities: list[FeedEntity], name: str) -> pa.Array:
    field = _columns()[name]
    path, _, leaf = name.rpartition(".")
    parents = map(attrgetter(path), entities) if path else entities
    values = [getattr(parent, leaf) if parent.HasField(leaf) else None for parent in parents]
    if field.enum_type:
        words = {value.number: value.name for value in field.enum_type.values}
        return pa.array(map(words.get, values), pa.string())
    if field.type == field.TYPE_STRING:
        # Protobuf hands over bytes where a string is not valid UTF-8.
        texts = (decoded(value) if isinstance(value, bytes) else value for value in values)
        return pa.array([(text if text and text.strip() else None) for text in texts], pa.string())
    if field.type == field.TYPE_UINT64:
        return pa.array([value or None for value in values], pa.uint64())
    return pa.array(values)
