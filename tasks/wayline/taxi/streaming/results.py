"""The live tables: what a batch writes, what a new job remembers from them, and what taxis and riders are told."""

import struct
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import numpy as np
from psycopg.types.json import set_json_loads
from pydantic_core import from_json, to_json

from wayline.database.connection import Connection
from wayline.errors import InputError
from wayline.geodesy import Floats
from wayline.taxi.dispatch import Plan, Request
from wayline.taxi.streaming.itineraries import itinerary, plan_of, request_key, rider_id
from wayline.taxi.streaming.live_dispatcher import Round
from wayline.taxi.streaming.merging import REQUESTS

PLANS_IN_AN_ANSWER, PLANS_IN_A_STATEMENT = 1000, 250
WKB_HEAD = struct.Struct("<BII")
WKB_LINE, WKB_MEASURED_LINE = 2, 2002

_ADD_REQUESTS = """
INSERT INTO live_requests (dataset, request_id, part, status, reason, passengers, request_time,
                           pickup_lon, pickup_lat, dropoff_lon, dropoff_lat, direct_s)
SELECT %s, id, part, status, reason, passengers, to_timestamp(time_s), a, b, c, d, direct_s
FROM unnest(%b::text[], %b::int[], %b::text[], %b::text[], %b::int[], %b::float8[],
            %b::float8[], %b::float8[], %b::float8[], %b::float8[], %b::float8[])
     AS new(id, part, status, reason, passengers, time_s, a, b, c, d, direct_s)"""
_END_REQUEST = "UPDATE live_requests SET status = %s, reason = %s WHERE dataset = %s AND request_id = %s AND part = %s"
_ADD_ASSIGNMENTS = """
INSERT INTO live_assignments
SELECT %s, id, part, taxi, to_timestamp(a), to_timestamp(b), to_timestamp(c), ST_GeomFromWKB(line, 4326)
FROM unnest(%b::text[], %b::int[], %b::text[], %b::float8[], %b::float8[], %b::float8[], %b::bytea[])
     AS new(id, part, taxi, a, b, c, line)"""
_SET_PLANS = """
INSERT INTO live_plans (dataset, taxi_id, passengers, end_time, stops, geom)
SELECT %s, taxi, passengers, to_timestamp(end_s), stops::json, ST_GeomFromWKB(track, 4326)
FROM unnest(%b::text[], %b::int[], %b::float8[], %b::text[], %b::bytea[]) AS new(taxi, passengers, end_s, stops, track)
ON CONFLICT (dataset, taxi_id) DO UPDATE SET (revision, passengers, end_time, stops, geom)
    = (excluded.revision, excluded.passengers, excluded.end_time, excluded.stops, excluded.geom)"""
_PLANS = "SELECT taxi_id, revision, passengers, stops, ST_AsBinary(geom, 'NDR') FROM live_plans WHERE dataset = %s"


def write(database: Connection, dataset: str, now_s: float, done: Round) -> None:
    """Within the batch's transaction. The database works on each statement while the rows of the next are made."""
    ended = {r.id: (r, "assigned", None) for r in done.assigned} | {
        r.id: (r, "unserved", "no_taxi") for r in done.given_up
    }
    added = []
    for r in done.admitted:
        _, *how = ended.pop(r.id, (r, "waiting", None))
        added.append((*request_key(r), *how, r.passengers, r.time_s, *r.pickup, *r.dropoff, r.direct_s))
    refused = done.refused[["id", "reason", "passengers", "time_s", "lon", "lat", "dropoff_lon", "dropoff_lat"]]
    for name, reason, party, *values in refused.astype(object).where(refused.notna(), None).itertuples(index=False):
        added.append((name, 1, "unserved", reason, None if party is None else int(party), *values, None))
    with database.pipeline(), database.cursor() as cursor:

        def insert(statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
            if rows:
                cursor.execute(statement, [dataset, *map(list, zip(*rows, strict=True))])

        insert(_ADD_REQUESTS, added)
        cursor.executemany(_END_REQUEST, [(*how, dataset, *request_key(r)) for r, *how in ended.values()])
        insert(_ADD_ASSIGNMENTS, [_assignment(r, taxi, done.plans[taxi], now_s) for r, taxi in done.assigned.items()])
        for plans in batched(done.plans.items(), PLANS_IN_A_STATEMENT):
            insert(_SET_PLANS, [_stored(taxi, plan) for taxi, plan in plans])


def _assignment(request: Request, taxi: str, plan: Plan, now_s: float) -> tuple[Any, ...]:
    times_s = [stop.leg.end_s for stop in plan.stops if stop.request is request]
    line = _wkb(WKB_LINE, np.array([plan.origin, request.pickup, request.dropoff]))
    return *request_key(request), taxi, now_s, *times_s, line


def _stored(taxi: str, plan: Plan) -> tuple[Any, ...]:
    stops, track = itinerary(plan)
    end_s = plan.stops[-1].leave_s if plan.stops else plan.ready_s
    return taxi, plan.on_board, float(end_s), to_json(stops).decode(), _wkb(WKB_MEASURED_LINE, track)


def known_requests(database: Connection, dataset: str, ids: list[str]) -> list[str]:
    # One look-up for each id: the statistics of a table that grows this fast would mislead the planner.
    query = """SELECT id FROM unnest(%s::text[]) id, LATERAL (
               SELECT FROM live_requests WHERE dataset = %s AND request_id = id LIMIT 1) known"""
    return [name for (name,) in database.execute(query, [ids, dataset], prepare=False)]


def open_plans(database: Connection, dataset: str) -> dict[str, Plan]:
    found = database.execute(f"{_PLANS} AND end_time > now() ORDER BY revision", [dataset], binary=True)
    return {taxi: plan_of(passengers, stops, _track(wkb)) for taxi, _, passengers, stops, wkb in found}


def waiting_requests(database: Connection, dataset: str) -> list[Request]:
    found = database.execute(
        """SELECT request_id, part, date_part('epoch', request_time), ARRAY[pickup_lon, pickup_lat],
                  ARRAY[dropoff_lon, dropoff_lat], passengers, direct_s
           FROM live_requests WHERE dataset = %s AND status = 'waiting' ORDER BY request_time""",
        [dataset],
    )
    return [
        Request(rider_id(name, part), time_s, tuple(pickup), tuple(dropoff), passengers, direct_s)
        for name, part, time_s, pickup, dropoff, passengers, direct_s in found
    ]


def tell_taxis(dataset: str, database: Connection, asked: Mapping[str, str]) -> dict[str, Any]:
    """The plans newer than the revision `after`, of the taxi `taxi_id` or of all."""
    _check_names(asked, "after", "taxi_id")
    after = asked.get("after", "0")
    if not (after.isdecimal() and len(after) < 19):
        raise InputError("after must be 0, or the revision of the latest plan that you have")
    one = [asked["taxi_id"]] if "taxi_id" in asked else []
    query = f"{_PLANS} {'AND taxi_id = %s' if one else ''} AND revision > %s ORDER BY revision LIMIT %s"
    set_json_loads(from_json, cursor := database.cursor())
    found = cursor.execute(query, [dataset, *one, int(after), PLANS_IN_AN_ANSWER], binary=True)
    plans = [
        {"taxi_id": taxi, "revision": revision, "passengers": passengers, "stops": stops, "route": _track(wkb).tolist()}
        for taxi, revision, passengers, stops, wkb in found
    ]
    return {"plans": plans, "more": len(plans) == PLANS_IN_AN_ANSWER}


def tell_riders(dataset: str, database: Connection, asked: Mapping[str, str]) -> dict[str, Any]:
    """What became of the request `request_id`. Without one, how much is still to be decided."""
    _check_names(asked, "request_id")
    if "request_id" not in asked:
        [(queued, waiting)] = database.execute(
            """SELECT (SELECT coalesce(sum(rows), 0) FROM wayline_internal.dispatch_messages
                       WHERE dataset = %(dataset)s AND stream = %(stream)s),
                      (SELECT count(*) FROM live_requests WHERE dataset = %(dataset)s AND status = 'waiting')""",
            {"dataset": dataset, "stream": REQUESTS},
        )
        return {"queued_records": queued, "waiting": waiting}
    found = database.execute(
        """SELECT to_json(told) FROM (
               SELECT part, status, reason, passengers, taxi_id, pickup_time, dropoff_time
               FROM live_requests LEFT JOIN live_assignments USING (dataset, request_id, part)
               WHERE dataset = %s AND request_id = %s ORDER BY part) told""",
        [dataset, asked["request_id"]],
    )
    return {"request_id": asked["request_id"], "parts": [part for (part,) in found]}


def _check_names(asked: Mapping[str, str], *names: str) -> None:
    if unknown := set(asked) - set(names):
        raise InputError(f"{min(unknown)!r} is not a parameter. Use {' or '.join(names)}.")
    if any("\0" in value for value in asked.values()):
        raise InputError("a parameter cannot hold a NUL character")


def _wkb(kind: int, points: Floats) -> bytes:
    return WKB_HEAD.pack(1, kind, len(points)) + points.astype("<f8").tobytes()


def _track(wkb: bytes) -> Floats:
    return np.frombuffer(wkb, "<f8", offset=WKB_HEAD.size).reshape(-1, 3).copy()
