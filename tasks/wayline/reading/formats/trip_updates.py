"""GTFS-Realtime TripUpdates, as protobuf or JSON: a row for each stop's update, or for a trip that has none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import json_format
from google.transit.gtfs_realtime_pb2 import FeedMessage

from wayline import keys
from wayline.errors import InputError
from wayline.reading.columns import match_columns
from wayline.reading.containers import Member
from wayline.reading.decoding import decoded
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats import realtime
from wayline.reading.formats.raw import Origin, RawRows
from wayline.reading.formats.realtime import without_zeros
from wayline.reading.formats.wire import Messages
from wayline.reading.values.arrays import only

USUAL_RELATIONSHIP = "SCHEDULED"


def recognises(head: bytes) -> bool:
    is_json = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b'"header"' in head[:100]
    return is_json or realtime.recognises(head)


def read(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    return (raw for raw, _ in read_together([member], fields, options))


def read_together(
    members: Sequence[Member], fields: Sequence[Field], options: ReadOptions
) -> Iterator[tuple[RawRows, list[Origin]]]:
    """The updates of all the messages as one piece, if there are any."""
    contents = [realtime.content_of(own) if realtime.recognises(own.head) else _from_json(own) for own in members]
    feeds = Messages.of(FeedMessage.DESCRIPTOR, contents)
    entities, feed = feeds.each("entity")
    stops, of_stop = entities.each("trip_update.stop_time_update")
    is_update = entities.has("trip_update") & ~keys.flags(entities.values("is_deleted"))
    calls = np.bincount(of_stop, minlength=entities.count)
    first = calls.cumsum() - calls
    stop, entity = keys.ranges(first, first + calls.clip(1) * is_update)
    rows = np.bincount(feed[entity], minlength=len(members))
    if len(mistaken := feed[entities.has("vehicle") & (rows[feed] == 0)]):
        label = members[mistaken[0]].label
        raise InputError(f"{label} has vehicle positions but no trip updates. Give the TripUpdates feed.")
    if not len(entity):
        return
    of_trips = _of_trips(entities, feeds.values("header.timestamp").take(feed))
    columns = {name: own.take(entity) for name, own in of_trips.items()}
    columns |= {name: own.take(pa.array(stop, mask=calls[entity] == 0)) for name, own in _of_stops(stops).items()}
    filled = np.flatnonzero(rows).tolist()
    matching = match_columns(list(columns), fields, replace(options, columns={}), members[filled[0]].label)
    needed = {at: columns[matching.names[at]] for at in matching.needed}
    raw = RawRows(matching, needed, realtime.numbers_within(feed[entity]), np.zeros(len(entity), bool))
    yield raw, [Origin(members[at], int(rows[at]), matching.names) for at in filled]


def _from_json(member: Member) -> bytes:
    try:
        feed = json_format.Parse(decoded(member.stream.read()), FeedMessage(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise InputError(f"{member.label} is not one GTFS-Realtime message: {str(error)[:200]}") from None
    return bytes(feed.SerializePartialToString())


def _of_trips(entities: Messages, sent_at: pa.Array) -> dict[str, pa.Array]:
    """Riders have a prediction from the time of its message."""

    def values(path: str) -> pa.Array:
        return entities.values(f"trip_update.{path}")

    return {
        "made_at": pc.coalesce(without_zeros(sent_at), without_zeros(values("timestamp"))),
        "direction_id": values("trip.direction_id"),
        "trip_delay_s": values("delay"),
        **{name: _filled(values(f"trip.{name}")) for name in ("trip_id", "route_id", "start_date", "start_time")},
        "vehicle_id": _filled(values("vehicle.id")),
        "trip_relationship": values("trip.schedule_relationship").fill_null(USUAL_RELATIONSHIP),
    }


def _of_stops(stops: Messages) -> dict[str, pa.Array]:
    return {
        "stop_id": _filled(stops.values("stop_id")),
        "stop_relationship": stops.values("schedule_relationship").fill_null(USUAL_RELATIONSHIP),
        "stop_sequence": stops.values("stop_sequence"),
        "arrival_time": without_zeros(stops.values("arrival.time")),
        "arrival_delay_s": stops.values("arrival.delay"),
        "departure_time": without_zeros(stops.values("departure.time")),
        "departure_delay_s": stops.values("departure.delay"),
    }


def _filled(text: pa.Array) -> pa.Array:
    return only(text, pc.not_equal(text, ""))
