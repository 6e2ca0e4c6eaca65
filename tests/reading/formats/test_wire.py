"""The columns are what the protobuf library reads, however a message is written."""

import math
from contextlib import suppress

from google.protobuf.message import DecodeError
from google.transit.gtfs_realtime_pb2 import FeedEntity
from hypothesis import given, settings
from hypothesis import strategies as st

from wayline.reading.decoding import decoded
from wayline.reading.formats.wire import Messages

PATHS = (
    *("id", "is_deleted", "vehicle.timestamp", "vehicle.current_status", "vehicle.vehicle.id"),
    *("vehicle.position.latitude", "vehicle.position.odometer", "vehicle.trip.direction_id", "trip_update.delay"),
)
STOPS = "trip_update.stop_time_update"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def written(kind, depth=3):
    """Fields in any order: repeated, unknown, in groups, and written as another type."""

    def field(number):
        def tagged(way):
            return lambda content: varint(number << 3 | way) + content

        def sized(content):
            return tagged(2)(varint(len(content)) + content)

        known = kind.fields_by_number.get(number)
        if known and known.message_type and depth:
            return written(known.message_type, depth - 1).map(sized)
        return st.one_of(
            st.one_of(st.integers(0, 4), st.integers(0, 2**64 - 1)).map(varint).map(tagged(0)),
            st.binary(min_size=4, max_size=4).map(tagged(5)),
            st.binary(min_size=8, max_size=8).map(tagged(1)),
            st.one_of(st.text(max_size=3).map(str.encode), st.binary(max_size=3)).map(sized),
            st.just(tagged(3)(b"\x0a\x01x") + tagged(4)(b"")),
        )

    return st.lists(st.one_of([field(number) for number in (1, 2, 3, 4, 5, 8, 1000)]), max_size=6).map(b"".join)


def by_library(message, path):
    *parents, name = path.split(".")
    for parent in parents:
        message = getattr(message, parent)
    if not message.HasField(name):
        return None
    value, names = getattr(message, name), message.DESCRIPTOR.fields_by_name[name].enum_type
    return names.values_by_number[value].name if names else decoded(value) if isinstance(value, bytes) else value


def comparable(values):
    return ["NaN" if isinstance(value, float) and math.isnan(value) else value for value in values]


@settings(deadline=None, max_examples=300)
@given(st.lists(written(FeedEntity.DESCRIPTOR), max_size=5))
def test_columns_are_what_the_library_reads(contents):
    sound = {}
    for content in contents:
        with suppress(DecodeError):
            sound[content] = FeedEntity.FromString(content)
    messages, entities = Messages.of(FeedEntity.DESCRIPTOR, list(sound)), list(sound.values())
    for path in PATHS:
        expected = [by_library(entity, path) for entity in entities]
        assert comparable(messages.values(path).to_pylist()) == comparable(expected)
        assert messages.has(path).tolist() == [value is not None for value in expected]
    stops, owners = messages.each(STOPS)
    expected = [(at, stop) for at, entity in enumerate(entities) for stop in entity.trip_update.stop_time_update]
    assert owners.tolist() == [at for at, _ in expected]
    assert stops.values("arrival.time").to_pylist() == [by_library(stop, "arrival.time") for _, stop in expected]
