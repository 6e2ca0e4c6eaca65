"""Reads the matrix's expansion weights, and keeps them in the database, so that mending needs no file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.database.catalog import describe
from wayline.database.connection import Connection
from wayline.database.loading import copy_in
from wayline.database.own_tables import named
from wayline.errors import InputError
from wayline.reading.fields import Field, Kind
from wayline.reading.small_tables import read_table, refuse_faults
from wayline.trajectories.ingest.layout import OBJECT
from wayline.trajectories.ingest.pseudonyms import checked_key, with_pseudonyms
from wayline.trajectories.settings import Settings

WEIGHTS, POPULATIONS = "wayline_internal.given_weights", "wayline_internal.given_populations"
FIELDS = {
    "weights": (OBJECT, Field("weight", Kind.NUMBER, ("expansion_factor",), required=True)),
    "population": (
        Field("tile_id", Kind.ID, ("tile", "h3", "zone_id", "zone", "id"), required=True),
        Field("population", Kind.NUMBER, ("residents", "inhabitants"), required=True),
    ),
}


def load_weights(database: Connection, dataset: Settings) -> None:
    """Within the transaction that publishes, after the objects have been found."""
    found = {}
    if dataset.matrix.weights:
        found[WEIGHTS] = _of_objects(database, dataset, read_weights(dataset, "weights"))
    if dataset.matrix.population:
        found[POPULATIONS] = _of_zones(database, dataset, read_weights(dataset, "population"))
    for table in (WEIGHTS, POPULATIONS):
        database.execute(f"DELETE FROM {table} WHERE dataset = %s", [dataset.name])
    for table, rows in found.items():
        copy_in(database, describe(database, table), rows.to_batches(), {"dataset": dataset.name}, named(table))


def drop_unused_weights(database: Connection, dataset: Settings) -> None:
    """Those of people who were erased, or whose dates were removed."""
    statement = f"""DELETE FROM {WEIGHTS} WHERE dataset = %(dataset)s AND object_id IN (
                        SELECT object_id FROM {WEIGHTS} WHERE dataset = %(dataset)s EXCEPT {_objects(dataset)})"""
    database.execute(statement, {"dataset": dataset.name})


def read_weights(dataset: Settings, setting: str) -> pa.Table:
    """The id and the number of each row. Messages quote no id, since the dataset may have pseudonyms."""
    fields, path = FIELDS[setting], dataset.resolve(getattr(dataset.matrix, setting))
    key, number = (field.name for field in fields)
    if not path.is_file():
        raise InputError(f"matrix.{setting} is {path}, which is not a file. Name one with {key} and {number}.")
    try:
        rows = read_table(path, fields, dataset.zone)
    except InputError as error:
        cause = "" if dataset.privacy.pseudonyms else " " + str(error).partition(". ")[0].rstrip(".") + "."
        raise InputError(f"matrix.{setting} must be a table with the columns {key} and {number}.{cause}") from None
    values = keys.floats(rows[number])
    faults = {
        f"has no {key}": keys.flags(rows[key].is_null()),
        f"has a {number} that is not a number of 0 or more": ~(np.isfinite(values) & (values >= 0)),
        f"repeats an earlier row's {key}": rows[key].to_pandas().duplicated().to_numpy(),
    }
    refuse_faults(f"matrix.{setting}", path, rows, faults)
    if not values.any():
        raise InputError(f"matrix.{setting}: {path.name} has no {number} above 0.")
    return rows.select([key, number])


def _objects(dataset: Settings) -> str:
    table = "wayline_internal.found_objects" if dataset.moves_come_from_stays else "moves"
    return f"SELECT DISTINCT object_id FROM {table} WHERE dataset = %(dataset)s"


def _of_objects(database: Connection, dataset: Settings, weights: pa.Table) -> pa.Table:
    """Only of those in the data, so that the file does not bring back the id of somebody who was erased."""
    if dataset.privacy.pseudonyms:
        weights = with_pseudonyms(checked_key(), weights)
    objects = [name for (name,) in database.execute(_objects(dataset), {"dataset": dataset.name})]
    if missing := set(objects) - set(weights["object_id"].to_pylist()):
        raise InputError(
            f"matrix.weights has no row for {len(missing):,} of the {len(objects):,} objects, such as {min(missing)}. "
            "Give each the id that the source has, and the weight 0 to leave it out of the matrix."
        )
    return weights.filter(pc.is_in(weights["object_id"], pa.array(objects, pa.string())))


def _of_zones(database: Connection, dataset: Settings, zones: pa.Table) -> pa.Table:
    query = "SELECT DISTINCT home FROM wayline_internal.found_objects WHERE dataset = %s AND home IS NOT NULL"
    homes = {tile for (tile,) in database.execute(query, [dataset.name])}
    if homes and homes.isdisjoint(zones["tile_id"].to_pylist()):
        raise InputError(
            f"matrix.population has none of the tiles in which people live, such as {min(homes)}. "
            "Its tile_id must be that of the dataset's tiles."
        )
    return zones
