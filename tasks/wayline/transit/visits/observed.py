"""Writes the service as it was run as a GTFS: one date as it was, or a range as a typical day of each day type."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from wayline.database.connection import Connection
from wayline.database.frames import frame_of
from wayline.database.selection import OF_ROUTES, Scope
from wayline.errors import InputError, WaylineError
from wayline.gtfs.files import find_files
from wayline.gtfs.route_types import ROUTE_TYPES
from wayline.transit.settings import Settings

DAY_S = 86_400
BUS = 3
STATION, ENTRANCE = 1, 2
NO_URL = "https://example.com"
"""GTFS demands an agency's address, and this one is reserved for such use."""
OWN = f"""dataset = %(dataset)s AND service_date = ANY(%(dates)s)
    AND {OF_ROUTES}"""
# GTFS counts from 12 hours before noon, which is not midnight on the days when the clocks change.
ORIGIN = "((service_date + time '12:00') AT TIME ZONE %(zone)s - interval '12 hours')"
CALLS = f"""
    SELECT service_date, trip_id_performed, trip_id_scheduled, v.route_id, v.direction_id, shape_id, route_type,
           trip_stop_sequence, stop_id, along_m, date_part('epoch', schedule_trip_start - {ORIGIN}) AS due_s,
           date_part('epoch', coalesce(actual_arrival_time, actual_departure_time) - {ORIGIN}) AS arrival_s,
           date_part('epoch', coalesce(actual_departure_time, actual_arrival_time) - {ORIGIN}) AS departure_s,
           schedule_relationship = 'Skipped' AS skipped, pickup_type, drop_off_type
    FROM (SELECT *, bool_or(counted) OVER (PARTITION BY service_date, trip_id_performed) AS speaks
          FROM stop_visits WHERE {OWN}) AS v
    JOIN (SELECT service_date, trip_id_performed, shape_id, route_type, schedule_trip_start FROM trips_performed
          WHERE {OWN} AND clock_offset_s IS NULL) AS t
        USING (service_date, trip_id_performed)
    WHERE counted OR (speaks AND pickup_type = 1 AND drop_off_type = 1)"""
AS_RUN = f"""
    SELECT trip_id_performed AS trip_id, route_id, direction_id, shape_id, route_type,
           trip_stop_sequence AS stop_sequence,
           stop_id, along_m, arrival_s, departure_s, pickup_type, drop_off_type, trip_id_scheduled
    FROM ({CALLS}) AS calls WHERE NOT skipped"""
# A trip is known on other dates by its route, start and path, since its id may change with the GTFS.
TYPICAL = f"""
    WITH timetables AS (
        SELECT service_date, md5(string_agg(own, ',' ORDER BY own)) AS timetable
        FROM (SELECT service_date, route_id || (schedule_trip_start - {ORIGIN}) AS own FROM scheduled_trips
              WHERE {OWN}) AS t
        GROUP BY 1
    ), usual AS (
        SELECT service_date FROM timetables
        WHERE timetable = (SELECT timetable FROM timetables GROUP BY 1
              ORDER BY count(*) DESC, max(service_date) DESC LIMIT 1)
    ), calls AS MATERIALIZED ({CALLS}
    ), kept AS (
        SELECT route_id, direction_id, date_part('epoch', schedule_trip_start - {ORIGIN}) AS due_s
        FROM scheduled_trips JOIN usual USING (service_date) WHERE {OWN} AND (in_coverage OR status = 'observed')
        GROUP BY 1, 2, 3 HAVING avg((status = 'observed')::int) >= 0.5
    ), latest AS (
        SELECT DISTINCT ON (trip_id_scheduled, due_s) trip_id_scheduled, due_s, route_id, direction_id, shape_id
        FROM calls JOIN usual USING (service_date) ORDER BY trip_id_scheduled, due_s, service_date DESC
    ), trips AS (
        SELECT min(trip_id_scheduled) || '@' || due_s AS trip_id, min(trip_id_scheduled) AS given_id, route_id,
               coalesce(l.direction_id, -1) AS way, due_s,
               shape_id
        FROM latest l JOIN kept k USING (route_id, due_s) WHERE l.direction_id IS NOT DISTINCT FROM k.direction_id
        GROUP BY route_id, l.direction_id, due_s, shape_id
    )
    SELECT trip_id, route_id, direction_id, shape_id, min(route_type) AS route_type,
           trip_stop_sequence AS stop_sequence,
           stop_id, min(along_m) AS along_m, percentile_cont(0.5) WITHIN GROUP (ORDER BY arrival_s) AS arrival_s,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY departure_s) AS departure_s,
           mode() WITHIN GROUP (ORDER BY pickup_type) AS pickup_type,
           mode() WITHIN GROUP (ORDER BY drop_off_type) AS drop_off_type, min(given_id) AS trip_id_scheduled
    FROM (SELECT *, coalesce(direction_id, -1) AS way FROM calls) AS c
    JOIN trips USING (route_id, way, due_s, shape_id)
    GROUP BY trip_id, route_id, direction_id, shape_id, trip_stop_sequence, stop_id
    HAVING avg(skipped::int) <= 0.5 AND bool_or(service_date IN (SELECT * FROM usual))
    UNION ALL
    SELECT trip_id_performed, route_id, direction_id, shape_id, route_type, trip_stop_sequence, stop_id, along_m,
           arrival_s, departure_s, pickup_type, drop_off_type, NULL
    FROM calls WHERE due_s IS NULL AND NOT skipped AND service_date = (
        SELECT service_date FROM calls WHERE due_s IS NULL GROUP BY 1 ORDER BY count(*), 1
        OFFSET (SELECT count(DISTINCT service_date) / 2 FROM calls WHERE due_s IS NULL) LIMIT 1)"""
LATEST = """
    JOIN (SELECT version, max(date) AS date FROM day_versions
          WHERE dataset = %(dataset)s AND layer = '{}' AND date = ANY(%(dates)s) GROUP BY 1) AS v USING (version)
    WHERE dataset = %(dataset)s"""
STOPS = f"""
    SELECT DISTINCT ON (stop_id) stop_id, coalesce(stop_name, stop_id) AS stop_name, lat AS stop_lat, lon AS stop_lon,
           location_type, parent_station, wheelchair_boarding
    FROM stops {LATEST.format("stops")} ORDER BY stop_id, date DESC"""
TRANSFERS = f"""
    SELECT DISTINCT ON (1, 2, 3, 4, 5, 6) from_stop_id, to_stop_id, from_route_id, to_route_id, from_trip_id,
           to_trip_id, transfer_type, min_transfer_time
    FROM transfers {LATEST.format("transfers")} ORDER BY 1, 2, 3, 4, 5, 6, date DESC"""
ROUTES = f"""
    SELECT DISTINCT ON (route_id) route_id, coalesce(route_name, route_id) AS route_short_name
    FROM route_shapes {LATEST.format("route_shapes")} AND route_id = ANY(%(ids)s) ORDER BY route_id, date DESC"""
SHAPES = f"""
    SELECT shape_id, round(ST_Y(p.geom)::numeric, 7) AS shape_pt_lat, round(ST_X(p.geom)::numeric, 7) AS shape_pt_lon,
           p.path[1] AS shape_pt_sequence
    FROM (SELECT DISTINCT ON (shape_id) shape_id, geom FROM route_shapes {LATEST.format("route_shapes")}
          AND shape_id = ANY(%(ids)s) AND NOT from_stops ORDER BY shape_id, date DESC) AS s, ST_DumpPoints(s.geom) AS p
    ORDER BY 1, 4"""


def write_gtfs(database: Connection, dataset: Settings, scope: Scope, stream: BinaryIO) -> str:
    dates = scope.dates(database)
    # The planner takes the calls for a handful of rows, and would compare every one with every trip.
    database.execute("SET LOCAL enable_nestloop = off")
    known = {
        "dataset": dataset.name,
        "zone": dataset.zone,
        "routes": scope.route_ids(database) or None,
        "namesakes": scope.namesakes(database),
        "dates": list(dates),
    }

    def read(query: str, **more: Any) -> pd.DataFrame:
        return frame_of(database.execute(query, known | more))

    services = {name: [day for day in dates if dates[day] == name] for name in dates.values()}
    parts = [
        read(TYPICAL if days[1:] else AS_RUN, dates=days).assign(service_id=name) for name, days in services.items()
    ]
    calls = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    if len(services) > 1:
        calls["trip_id"] = calls["service_id"] + "/" + calls["trip_id"]
    if (calls := _timed(calls)).empty:
        raise InputError(
            f"no trip of {dataset.name} was timed at two stops by a sound clock on these dates,"
            " so there is no GTFS to write"
        )
    trips = calls.drop_duplicates("trip_id").astype({"direction_id": "Int64"})
    shapes = read(SHAPES, ids=list(trips["shape_id"].dropna().unique()))
    trips["shape_id"] = trips["shape_id"].where(trips["shape_id"].isin(shapes["shape_id"]))
    types = trips.groupby("route_id")["route_type"].first().map({words: code for code, words in ROUTE_TYPES.items()})
    routes = read(ROUTES, ids=list(types.index)).assign(agency_id=dataset.name)
    routes["route_type"] = routes["route_id"].map(types).fillna(BUS).astype(int)
    agency = {"agency_id": dataset.name, "agency_name": f"{dataset.name}, as observed", "agency_timezone": dataset.zone}
    stops = _with_stations(read(STOPS), calls["stop_id"])
    calls = calls.astype(dict.fromkeys(rules := ["pickup_type", "drop_off_type"], "Int64"))
    files = {
        "agency": pd.DataFrame([agency | {"agency_url": _agency_url(dataset)}]),
        "stops": stops,
        "routes": routes,
        "trips": trips[["route_id", "service_id", "trip_id", "direction_id", "shape_id"]],
        "stop_times": calls[
            ["trip_id", "arrival_time", "departure_time", "stop_id", "stop_sequence", "timepoint", *rules]
        ],
        "calendar_dates": pd.DataFrame(_calendar(services, set(trips["service_id"]))),
        "shapes": shapes,
        "transfers": _transfers(read(TRANSFERS), stops, trips),
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, table in files.items():
            if len(table):
                archive.writestr(f"{name}.txt", table.to_csv(index=False, lineterminator="\n"))
    stream.write(packed.getvalue())
    filled = (calls["timepoint"] == 0).sum()
    text = f"Wrote {len(trips):,} trips with {len(calls):,} stop times, {filled:,} of them interpolated across a gap."
    off = read(f"SELECT count(clock_offset_s) FROM trips_performed WHERE {OWN}").iloc[0, 0]
    return text + f" Left out {off:,} trips whose clock disagrees with the timetable." * bool(off)


def _timed(calls: pd.DataFrame) -> pd.DataFrame:
    """Each trip from its first timed stop to its last, with times between them filled in by distance."""
    calls = calls.astype(dict.fromkeys(["along_m", "arrival_s", "departure_s"], float))
    calls = calls.sort_values(["trip_id", "stop_sequence"]).drop_duplicates(["trip_id", "stop_sequence"])
    calls["timepoint"] = calls["arrival_s"].notna().astype(int)
    known = calls[["arrival_s", "departure_s", "along_m"]].where(calls["timepoint"] == 1).groupby(calls["trip_id"])
    last, following = known.ffill(), known.bfill()
    share = ((calls["along_m"] - last["along_m"]) / (following["along_m"] - last["along_m"])).fillna(0).clip(0, 1)
    between = last["departure_s"] + share * (following["arrival_s"] - last["departure_s"])
    calls = calls.fillna({"arrival_s": between, "departure_s": between}).dropna(subset="arrival_s")
    calls = calls[calls.groupby("trip_id")["timepoint"].transform("sum") >= 2].copy()

    # Medians from different days could run backwards.
    events = pd.Series(calls[["arrival_s", "departure_s"]].to_numpy().round().ravel(), dtype=float)
    seconds = events.groupby(calls["trip_id"].repeat(2).to_numpy()).cummax().to_numpy(np.int64).reshape(-1, 2)
    # GTFS has no time before the start of a date, so a trip that left so early goes with the date before.
    is_early = pd.Series(seconds[:, 0], calls.index).groupby(calls["trip_id"]).transform("min").to_numpy() < 0
    calls["service_id"] = calls["service_id"].where(~is_early, "eve of " + calls["service_id"])
    for name, own in zip(("arrival_time", "departure_time"), seconds.T + DAY_S * is_early, strict=True):
        calls[name] = [f"{time // 3600:02}:{time // 60 % 60:02}:{time % 60:02}" for time in own.tolist()]
    return calls


def _with_stations(stops: pd.DataFrame, served: pd.Series) -> pd.DataFrame:
    """The stops that are served, their stations, and the entrances of those."""
    is_served = stops["stop_id"].isin(served)
    is_station = stops["stop_id"].isin(stops["parent_station"][is_served]) & (stops["location_type"] == STATION)
    has_station = stops["parent_station"].isin(stops["stop_id"][is_station])
    stops = stops.assign(parent_station=stops["parent_station"].where(has_station))
    stops = stops[is_served | is_station | (has_station & (stops["location_type"] == ENTRANCE))]
    return stops.astype(dict.fromkeys(["location_type", "wheelchair_boarding"], "Int64"))


def _transfers(rules: pd.DataFrame, stops: pd.DataFrame, trips: pd.DataFrame) -> pd.DataFrame:
    """Those whose stops, routes and trips are all in the feed, where trips have other ids."""
    for end in ("from", "to"):
        for name, known in (("stop_id", stops), ("route_id", trips)):
            rules = rules[rules[f"{end}_{name}"].isna() | rules[f"{end}_{name}"].isin(known[name])]
        ids = trips.dropna(subset="trip_id_scheduled").groupby("trip_id_scheduled")["trip_id"].agg(list)
        rules = rules[rules[column := f"{end}_trip_id"].isna() | rules[column].isin(ids.index)]
        rules = rules.assign(**{column: rules[column].map(ids)}).explode(column)
    return rules.astype({"min_transfer_time": "Int64"})


def _calendar(services: dict[str, list[date]], used: set[str]) -> Iterator[dict[str, Any]]:
    for name, days in services.items():
        for service, shift in ((name, 0), (f"eve of {name}", -1)):
            for day in days if service in used else ():
                yield {"service_id": service, "date": f"{day + timedelta(shift):%Y%m%d}", "exception_type": 1}


def _agency_url(dataset: Settings) -> str:
    """The tables do not have it, and they are exported whether or not the schedule is still there."""
    with suppress(WaylineError, LookupError, ValueError):
        files = find_files(dataset.resolve(dataset.gtfs[0]), dataset.gtfs_encoding)
        agencies = pd.read_csv(io.BytesIO(files.read("agency.txt")), dtype=str)
        return str(agencies["agency_url"].dropna().iloc[0])
    return NO_URL
