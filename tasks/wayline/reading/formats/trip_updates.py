"""GTFS-Realtime TripUpdates, as protobuf or JSON: a row for each stop's update, or for a trip that has none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf import json_format
from google.transit.gtfs_realtime_pb2 import FeedMessage, TripDescriptor, TripUpdate

from wayline.errors import InputError
from wayline.reading.columns import match_columns
from wayline.reading.containers import Member
from wayline.reading.decoding import decoded
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats import realtime
from wayline.reading.formats.raw import RawRows

TEXT, WHOLE = pa.string(), pa.int64()
OF_TRIPS = pa.schema(
    {"made_at": pa.uint64(), "direction_id": WHOLE, "trip_delay_s": WHOLE}
    | dict.fromkeys(("trip_id", "route_id", "start_date", "start_time", "vehicle_id", "trip_relationship"), TEXT)
)
OF_STOPS = pa.schema(
    {"stop_id": TEXT, "stop_relationship": TEXT}
    | dict.fromkeys(("stop_sequence", "arrival_time", "arrival_delay_s", "departure_time", "departure_delay_s"), WHOLE)
)
STOP_WORDS = {number: name for name, number in TripUpdate.StopTimeUpdate.ScheduleRelationship.items()}


def recognises(head: bytes) -> bool:
    is_json = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b'"header"' in head[:100]
    return is_json or realtime.recognises(head)


def read(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    feed = realtime.message_of(member) if realtime.recognises(member.head) else _from_json(member)
    updates = [entity.trip_update for entity in feed.entity if entity.HasField("trip_update") and not entity.is_deleted]
    if not updates:
        if any(entity.HasField("vehicle") for entity in feed.entity):
            raise InputError(f"{member.label} has vehicle positions but no trip updates. Give the TripUpdates feed.")
        return
    stops, none = list[tuple[Any, ...]](), (None,) * len(OF_STOPS)
    for update in updates:
        stops += map(_of_stop, update.stop_time_update) if update.stop_time_update else [none]
    of_trip = np.repeat(np.arange(len(updates)), [len(update.stop_time_update) or 1 for update in updates])
    trips = pa.table(list(zip(*(_of_trip(update, feed) for update in updates), strict=True)), schema=OF_TRIPS)
    columns = [*trips.take(of_trip).columns, *pa.table(list(zip(*stops, strict=True)), schema=OF_STOPS).columns]
    matching = match_columns([*OF_TRIPS.names, *OF_STOPS.names], fields, replace(options, columns={}), member.label)
    needed = {at: columns[at].combine_chunks() for at in matching.needed}
    yield RawRows(matching, needed, np.arange(1, len(stops) + 1), np.zeros(len(stops), bool))


def _from_json(member: Member) -> FeedMessage:
    try:
        return json_format.Parse(decoded(member.stream.read()), FeedMessage(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise InputError(f"{member.label} is not one GTFS-Realtime message: {str(error)[:200]}") from None


def _of_trip(update: TripUpdate, feed: FeedMessage) -> tuple[Any, ...]:
    """Riders have a prediction from the time of its message."""
    trip = update.trip
    return (
        feed.header.timestamp or update.timestamp or None,
        trip.direction_id if trip.HasField("direction_id") else None,
        update.delay if update.HasField("delay") else None,
        *map(_text, (trip.trip_id, trip.route_id, trip.start_date, trip.start_time, update.vehicle.id)),
        TripDescriptor.ScheduleRelationship.Name(trip.schedule_relationship),
    )


def _of_stop(stop: TripUpdate.StopTimeUpdate) -> tuple[Any, ...]:
    arrival, departure = stop.arrival, stop.departure
    return (
        _text(stop.stop_id),
        STOP_WORDS[stop.schedule_relationship],
        stop.stop_sequence if stop.HasField("stop_sequence") else None,
        arrival.time or None,
        arrival.delay if arrival.HasField("delay") else None,
        departure.time or None,
        departure.delay if departure.HasField("delay") else None,
    )


def _text(value: str | bytes) -> str | None:
    """Protobuf hands over bytes where a string is not valid UTF-8."""
    return (decoded(value) if isinstance(value, bytes) else value) or None
