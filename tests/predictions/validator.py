"""Those rules of MobilityData's GTFS-Realtime validator that apply to trip updates and vehicle positions.

They take what the protobuf library has parsed, and a GTFS as its files have it. Rules on alerts and on the GTFS alone
do not apply. W003 is held for each vehicle's first trip, since a next trip is in no position. W002 is not held
for what the agency calls off on a trip without a vehicle. W007, W008 and E050 are about the reader's clock, which a
recording does not keep.
"""

import re
import zipfile
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from google.transit.gtfs_realtime_pb2 import TripDescriptor, TripUpdate

STOP = TripUpdate.StopTimeUpdate
POSIX = range(1_104_537_600, 1_991_620_134)


class Gtfs:
    def __init__(self, path):
        with zipfile.ZipFile(path) as files:
            read = {
                name[:-4]: pd.read_csv(files.open(name), dtype=str, keep_default_na=False) for name in files.namelist()
            }
        self.trips, self.stops = read["trips"].set_index("trip_id"), read["stops"].set_index("stop_id")
        self.calls = dict(list(read["stop_times"].groupby("trip_id")))
        self.shapes, self.frequencies = read["shapes"], read.get("frequencies", pd.DataFrame(columns=["trip_id"]))

    def metres_off(self, trip_id, position):
        points = self.shapes[self.shapes["shape_id"] == self.trips.loc[trip_id, "shape_id"]]
        points = points.iloc[np.argsort(points["shape_pt_sequence"].astype(int))]
        east_north = points[["shape_pt_lon", "shape_pt_lat"]].to_numpy(float) - (position.longitude, position.latitude)
        metres = east_north * 111_195 * (np.cos(np.radians(position.latitude)), 1)
        return shapely.LineString(metres).distance(shapely.Point(0, 0))


def broken_rules(updates, positions, gtfs, earlier=None):
    """`earlier` is the message of trip updates that was fetched before."""
    rules = [*_header(updates), *_header(positions), *_pairing(updates, positions, gtfs)]
    for entity in updates.entity:
        rules += [*_common(entity.trip_update, updates, gtfs), *_stops(entity.trip_update, gtfs)]
    for entity in positions.entity:
        rules += [*_common(entity.vehicle, positions, gtfs), *_position(entity.vehicle, gtfs)]
    if earlier:
        rules.append(("E017", updates.header.timestamp != earlier.header.timestamp or updates == earlier))
        rules.append(("E018", updates.header.timestamp >= earlier.header.timestamp))
    return sorted({rule for rule, holds in rules if not holds})


def _seconds(clock):
    return np.dot([*map(int, clock.split(":"))], (3600, 60, 1))


def _header(message):
    yield "required fields", message.IsInitialized()
    yield "entity ids", len({entity.id for entity in message.entity}) == len(message.entity)
    yield "E038", message.header.gtfs_realtime_version == "2.0"
    yield "E048", message.header.timestamp in POSIX
    yield "E049", message.header.HasField("incrementality")
    yield "E039", not any(entity.HasField("is_deleted") for entity in message.entity)


def _common(own, message, gtfs):
    trip = own.trip
    yield "W001", own.timestamp in POSIX
    yield "E012", own.timestamp <= message.header.timestamp
    yield "W002", own.vehicle.id or all(stop.schedule_relationship == STOP.SKIPPED for stop in own.stop_time_update)
    if not own.HasField("trip"):
        return
    yield "E003", (is_known := trip.trip_id in gtfs.trips.index)
    yield "W009", trip.HasField("schedule_relationship")
    yield "E016", trip.schedule_relationship != TripDescriptor.ADDED
    yield "E021", re.fullmatch(r"20\d\d[01]\d[0-3]\d", trip.start_date)
    yield "E020", not trip.HasField("start_time") or re.fullmatch(r"\d?\d:[0-5]\d:[0-5]\d", trip.start_time)
    if is_known:
        listed, periods = gtfs.trips.loc[trip.trip_id], gtfs.frequencies[gtfs.frequencies["trip_id"] == trip.trip_id]
        yield "E004 and E035", trip.route_id == listed["route_id"]
        yield "E024", not trip.HasField("direction_id") or str(trip.direction_id) == listed["direction_id"]
        if not len(periods):
            yield "E023", trip.start_time in {"", gtfs.calls[trip.trip_id]["arrival_time"].iloc[0]}
        elif (periods["exact_times"] == "1").all():
            since_s = _seconds(trip.start_time or "0:00:01") - periods["start_time"].map(_seconds)
            yield "E019", ((since_s >= 0) & (since_s % periods["headway_secs"].astype(int) == 0)).any()
        else:
            yield "E006", trip.start_time and trip.start_date
            yield "E013", trip.schedule_relationship == TripDescriptor.UNSCHEDULED


def _stops(update, gtfs):
    stops, calls = update.stop_time_update, gtfs.calls.get(update.trip.trip_id)
    listed = {} if calls is None else dict(zip(calls["stop_sequence"].astype(int), calls["stop_id"], strict=True))
    yield "E041", stops or update.trip.schedule_relationship == TripDescriptor.CANCELED
    for stop in stops:
        events = [getattr(stop, name) for name in ("arrival", "departure") if stop.HasField(name)]
        yield "E009 and E040", stop.HasField("stop_sequence")
        yield "E011", stop.stop_id in gtfs.stops.index
        yield "E045 and E051", listed.get(stop.stop_sequence) == stop.stop_id
        yield "W009", stop.HasField("schedule_relationship")
        yield "E042", not (events and stop.schedule_relationship == STOP.NO_DATA)
        yield "E043", events or stop.schedule_relationship in {STOP.NO_DATA, STOP.SKIPPED}
        yield "E001 and E044", all(event.time in POSIX for event in events)
        yield "E025", not events or events[0].time <= events[-1].time
    for before, after in pairwise(stops):
        yield "E002 and E036", before.stop_sequence < after.stop_sequence
        yield "E037", before.stop_id != after.stop_id
    for before, after in pairwise(stop for stop in stops if stop.HasField("arrival")):
        yield "E022", max(before.arrival.time, before.departure.time) < after.arrival.time


def _position(vehicle, gtfs):
    yield "E026", abs(vehicle.position.latitude) <= 90 and abs(vehicle.position.longitude) <= 180
    yield "W004", 0 <= vehicle.position.speed <= 26
    yield "E011", not vehicle.HasField("stop_id") or vehicle.stop_id in gtfs.stops.index
    if vehicle.trip.trip_id in gtfs.trips.index:
        yield "E028 and E029", gtfs.metres_off(vehicle.trip.trip_id, vehicle.position) <= 200


def _pairing(updates, positions, gtfs):
    yield "E052", max(Counter(entity.vehicle.vehicle.id for entity in positions.entity).values(), default=0) <= 1
    trips = {}
    for entity in updates.entity:
        trips.setdefault(entity.trip_update.vehicle.id, []).append(entity.trip_update.trip)
    for vehicle in (entity.vehicle for entity in positions.entity if entity.vehicle.HasField("trip")):
        yield "W003 and E047", trips.get(vehicle.vehicle.id, [None])[0] == vehicle.trip
