"""Brings forward what earlier releases stored in a dataset's lake, as sql/ does for the database."""

import pyarrow as pa

from wayline import keys
from wayline.database.connection import Connection, lock
from wayline.lake.files import Lake
from wayline.runs.erasures import KEY_RECORD, Erased, Mark, hide_file_names

CARRY_IS_WIDE = "_carry_is_wide.json"
ADDED_TO_CARRY = ("since", "end", "until", "seen", "weight")


def migrate_lake(database: Connection, lake: Lake) -> None:
    """Called before a run reads its source, and before the dataset is changed. It may be cut short and repeated."""
    with database.transaction():
        lock(database, "ingest", lake.dataset)
        _move_erasures(lake)
        _widen_carries(lake)


def _move_erasures(lake: Lake) -> None:
    """Format 2 listed the erased in the record of the key, with letters for the digits."""
    if lake.exists(KEY_RECORD) and (digests := (record := lake.read_json(KEY_RECORD)).pop("erased", None)):
        digits = str.maketrans("ghjkmnpqrs", "0123456789")
        marks = {Mark(record["salt"], digest.translate(digits), True) for digest in digests}
        (erased := Erased(Erased.of(lake).marks | marks)).save(lake)
        hide_file_names(lake, erased)
        lake.write_json(KEY_RECORD, record)


def _widen_carries(lake: Lake) -> None:
    """Format 1 found no trips and had no robust method, so its state of an object was shorter."""
    if lake.exists(CARRY_IS_WIDE) or not (files := lake.listing("carry", recursive=True)):
        return
    for path in (own.path.removeprefix(lake.locate("")) for own in files if own.is_file and own.base_name[0] != "."):
        if ADDED_TO_CARRY[0] not in lake.schema(path).names:
            blank = pa.nulls(len(rows := lake.read(path)), pa.float64())
            lake.write(path, keys.with_columns(rows, **dict.fromkeys(ADDED_TO_CARRY, blank)))
    lake.write_json(CARRY_IS_WIDE, True)
