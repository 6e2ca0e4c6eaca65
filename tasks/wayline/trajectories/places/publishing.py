"""Keeps the tables behind the views that span dates: places and their measures, tracked time, trips and daily motifs.

An object's rows are found again from all of its published stays and trips whenever those change.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql

from wayline import keys
from wayline.database.catalog import describe
from wayline.database.connection import Connection
from wayline.database.loading import copy_in
from wayline.database.own_tables import OF_OBJECTS, named
from wayline.flows.spark_jobs import SILENCES
from wayline.geodesy import Ints
from wayline.trajectories.places import visits as measuring
from wayline.trajectories.places.daily_motifs import daily_motifs
from wayline.trajectories.places.diary import TRIPS, keep_diary, tracked_parts, trip_parts
from wayline.trajectories.places.weights import drop_unused_weights, load_weights
from wayline.trajectories.settings import Settings

STAYS = pa.schema(
    [
        *dict.fromkeys(("object_id", "run_id", "tile_id"), pa.string()).items(),
        *{"date": pa.date32(), "start_time": keys.INSTANT, "end_time": keys.INSTANT}.items(),
        *{"lon": pa.float64(), "lat": pa.float64(), "points": pa.int64(), "linked": pa.bool_()}.items(),
        *SILENCES,
    ]
)
PAIRS_AT_ONCE, FEWEST_STAYS = 40_000_000, 200
"""Grouping may look at each pair of an object's stays. Fewer stays than these count as that many."""
OUTDATED = """
    SELECT object_id, coalesce(s.stays, 0)
    FROM (SELECT object_id, sum(stays) AS stays, bool_or(is_new) AS is_new
          FROM (SELECT object_id, 1, run_id = %(run)s FROM stays WHERE dataset = %(dataset)s
                UNION ALL SELECT object_id, 0, true FROM trips WHERE (dataset, run_id) = (%(dataset)s, %(run)s)
                -- An earlier release found places for objects that are not in found_objects.
                UNION ALL SELECT object_id, 0, false FROM wayline_internal.found_measures WHERE dataset = %(dataset)s
               ) AS own (object_id, stays, is_new) GROUP BY 1) AS s
    FULL JOIN (SELECT * FROM wayline_internal.found_objects WHERE dataset = %(dataset)s) AS o USING (object_id)
    WHERE is_new OR s.stays IS DISTINCT FROM o.stays OR o.place_radius_m <> %(radius)s"""


def refresh_places(database: Connection, dataset: Settings, run_id: str, is_mending: bool = False) -> None:
    """Within the transaction that has changed the stays. Mending keeps the weights that were published."""
    name, radius_m = dataset.name, dataset.places.radius_m
    outdated = database.execute(OUTDATED, {"dataset": name, "run": run_id, "radius": radius_m}).fetchall()
    for objects in _batches(outdated):
        for table in OF_OBJECTS:
            delete = sql.SQL("DELETE FROM {} WHERE dataset = %s AND object_id = ANY(%s)").format(named(table))
            database.execute(delete, [name, objects])
        if len(stays := _read(database, "stays", STAYS, name, objects)):
            for table, found in _tables(stays, _read(database, "trips", TRIPS, name, objects), dataset).items():
                described, constants = describe(database, table), {"dataset": name, "place_radius_m": radius_m}
                copy_in(database, described, found.to_batches(), constants, named(table))
    (drop_unused_weights if is_mending else load_weights)(database, dataset)


def _batches(objects: Sequence[tuple[str, int]]) -> Iterator[list[str]]:
    batch, pairs = [], 0
    for name, stays in objects:
        batch.append(name)
        if (pairs := pairs + stays * max(stays, FEWEST_STAYS)) >= PAIRS_AT_ONCE:
            yield batch
            batch, pairs = [], 0
    yield from [batch] if batch else []


def _read(database: Connection, table: str, schema: pa.Schema, dataset: str, objects: list[str]) -> pa.Table:
    query = f"""SELECT {", ".join(schema.names)} FROM {table} WHERE dataset = %s AND object_id = ANY(%s)
                ORDER BY object_id COLLATE "C", start_time, end_time"""
    rows = database.execute(query, [dataset, objects], binary=True).fetchall()
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=schema) if rows else schema.empty_table()


def _tables(stays: pa.Table, trips: pa.Table, dataset: Settings) -> dict[str, pa.Table]:
    has_position, zone = keys.flags(stays["lon"].is_valid()), dataset.zone
    located = stays.filter(has_position)
    places, row = measuring.find_places(located, dataset.places.radius_m, zone)
    place = np.full(len(stays), -1)
    place[has_position] = row
    role = places["role"].take(pa.array(place, mask=~has_position))
    # A stay that was given as a tile has that tile for its place.
    tiles = stays.select(["object_id", "tile_id"]).filter(~has_position).to_pandas()
    place[~has_position] = len(places) + tiles.groupby(["object_id", "tile_id"], dropna=False).ngroup()
    diary = keep_diary(stays, place, trips, zone, 2 * dataset.stays.radius_m * (dataset.source.view == "points"))
    found = _of_places(located, places, row, zone) | {
        "objects": _objects(stays, role),
        "tracking": tracked_parts(diary),
        "trips": trip_parts(diary, stays["tile_id"], role),
        "motifs": daily_motifs(diary),
    }
    latest = stays.group_by("object_id").aggregate([("run_id", "max")])
    for name in found.keys() - {"visits"}:
        whose = pc.index_in(found[name]["object_id"], latest["object_id"].combine_chunks())
        found[name] = keys.with_columns(found[name], run_id=latest["run_id_max"].take(whose))
    return {f"wayline_internal.found_{name}": rows for name, rows in found.items()}


def _of_places(stays: pa.Table, places: pa.Table, row: Ints, zone: str) -> dict[str, pa.Table]:
    visits = measuring.visits_to(stays, places, row)
    tours, frequency = measuring.find_tours(visits), measuring.visit_frequency(visits)
    frequency = frequency.sort_by([("object_id", "ascending"), ("place", "ascending")])
    return {
        "places": keys.with_columns(places, frequency=frequency["frequency"], rank=frequency["rank"]),
        "visits": keys.with_columns(visits, date=stays["date"], run_id=stays["run_id"]),
        "measures": measuring.mobility_measures(visits, k=2),
        "tours": keys.with_columns(tours, date=keys.local_dates(tours["start_time"], zone)),
    }


def _objects(stays: pa.Table, role: keys.Column) -> pa.Table:
    """A home on a border has the tile of most of its stays."""
    rows = stays.select(["object_id", "tile_id"]).to_pandas()
    at_home = rows[keys.flags(pc.equal(role, "home"))].groupby(["object_id", "tile_id"], as_index=False).size()
    home = at_home.sort_values("size", kind="stable").groupby("object_id")["tile_id"].last()
    count = rows.groupby("object_id").size()
    names = pa.array(count.index, pa.string())
    return pa.table({"object_id": names, "stays": count.to_numpy(), "home": pa.array(home.reindex(count.index), "str")})
