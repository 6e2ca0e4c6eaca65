"""Keeps the tables behind the views places, visits, visit_frequency, mobility_measures and tours.

They span dates, so an object's rows are found again from all of its published stays whenever those change.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql

from wayline import keys
from wayline.database.catalog import describe
from wayline.database.connection import Connection
from wayline.database.loading import copy_in
from wayline.database.own_tables import OVER_DATES, named
from wayline.trajectories.places import visits as measuring
from wayline.trajectories.settings import Settings

STAYS = {
    "object_id": "string",
    "run_id": "string",
    "date": "date32",
    "start_time": keys.INSTANT,
    "end_time": keys.INSTANT,
}
STAYS |= {"lon": "float64", "lat": "float64", "linked": "bool"}
PAIRS_AT_ONCE, FEWEST_STAYS = 40_000_000, 200
"""Grouping may look at each pair of an object's stays. Fewer stays than these count as that many."""
OUTDATED = """
    SELECT object_id, coalesce(s.stays, 0)
    FROM (SELECT object_id, count(*) AS stays, bool_or(run_id = %(run)s) AS is_new
          FROM stays WHERE dataset = %(dataset)s AND lon IS NOT NULL GROUP BY 1) AS s
    FULL JOIN (SELECT * FROM wayline_internal.found_measures WHERE dataset = %(dataset)s) AS m USING (object_id)
    WHERE is_new OR s.stays IS DISTINCT FROM m.visits OR m.place_radius_m <> %(radius)s"""


def refresh_places(database: Connection, dataset: Settings, run_id: str) -> None:
    """Within the transaction that has changed the stays."""
    name, radius_m = dataset.name, dataset.places.radius_m
    query = f"""SELECT {", ".join(STAYS)} FROM stays WHERE dataset = %s AND object_id = ANY(%s) AND lon IS NOT NULL
                ORDER BY object_id COLLATE "C", start_time, end_time"""
    outdated = database.execute(OUTDATED, {"dataset": name, "run": run_id, "radius": radius_m}).fetchall()
    for objects in _batches(outdated):
        for table in OVER_DATES:
            delete = sql.SQL("DELETE FROM {} WHERE dataset = %s AND object_id = ANY(%s)").format(named(table))
            database.execute(delete, [name, objects])
        if rows := database.execute(query, [name, objects], binary=True).fetchall():
            stays = pa.table(list(map(list, zip(*rows, strict=True))), schema=pa.schema(STAYS))
            for table, found in _tables(stays, radius_m, dataset.zone).items():
                described, constants = describe(database, table), {"dataset": name, "place_radius_m": radius_m}
                copy_in(database, described, found.to_batches(), constants, named(table))


def _batches(objects: Sequence[tuple[str, int]]) -> Iterator[list[str]]:
    batch, pairs = [], 0
    for name, stays in objects:
        batch.append(name)
        if (pairs := pairs + stays * max(stays, FEWEST_STAYS)) >= PAIRS_AT_ONCE:
            yield batch
            batch, pairs = [], 0
    yield from [batch] if batch else []


def _tables(stays: pa.Table, radius_m: float, zone: str) -> dict[str, pa.Table]:
    places, row = measuring.find_places(stays, radius_m, zone)
    visits = measuring.visits_to(stays, places, row)
    tours, frequency = measuring.find_tours(visits), measuring.visit_frequency(visits)
    frequency = frequency.sort_by([("object_id", "ascending"), ("place", "ascending")])
    latest = stays.group_by("object_id").aggregate([("run_id", "max")])

    def of_object(rows: pa.Table, **columns: object) -> pa.Table:
        run_id = latest["run_id_max"].take(pc.index_in(rows["object_id"], latest["object_id"].combine_chunks()))
        return keys.with_columns(rows, run_id=run_id, **columns)

    found = {
        "places": of_object(places, frequency=frequency["frequency"], rank=frequency["rank"]),
        "visits": keys.with_columns(visits, date=stays["date"], run_id=stays["run_id"]),
        "measures": of_object(measuring.mobility_measures(visits, k=2)),
        "tours": of_object(tours, date=keys.local_dates(tours["start_time"], zone)),
    }
    return {f"wayline_internal.found_{name}": rows for name, rows in found.items()}
