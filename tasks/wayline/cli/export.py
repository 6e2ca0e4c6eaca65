"""`export`: a published table as a file."""

import enum
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from wayline import addresses
from wayline.cli import options
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.database.selection import select
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.services import stack


class Format(enum.StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    GEOJSON = "geojson"
    TIDES = "tides"


def export(
    file: options.DatasetFile,
    table: options.TableName,
    day: options.Day = None,
    first: options.First = None,
    last: options.Last = None,
    form: Annotated[Format | None, typer.Option("--format", help="By default the ending of FILE, or csv.")] = None,
    output: options.Output = None,
) -> None:
    """Write a published table, to standard output unless -o names a file. Times are in the dataset's zone."""
    from wayline.database import exports

    period, dataset = options.period(day, first, last), load_dataset(file)
    form = form or {".parquet": Format.PARQUET, ".geojson": Format.GEOJSON}.get(
        output.suffix if output else "", Format.CSV
    )
    if form == Format.PARQUET and output is None and sys.stdout.isatty():
        raise SettingsError("Parquet is not text. Name a file with -o.")
    if form == Format.TIDES and table not in exports.TIDES_TABLES:
        raise SettingsError(f"TIDES has no table {table!r}. Use one of: {', '.join(exports.TIDES_TABLES)}.")
    write = {
        Format.CSV: exports.write_csv,
        Format.TIDES: exports.write_tides,
        Format.PARQUET: exports.write_parquet,
        Format.GEOJSON: exports.write_geojson,
    }
    with stack.using(stack.Need.DATABASE) as env, connect(env[addresses.DATABASE]) as database:
        migrate(database)
        database.execute("SELECT set_config('timezone', %s, false)", [dataset.zone])
        selection = select(database, dataset, table, period)
        with destination(output) as stream:
            write[form](database, selection, stream)


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that replaces `path` only once it is complete."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    is_plain = path.is_file() or not path.exists()
    draft = path.resolve().with_name(f".{path.name}.part") if is_plain else path
    try:
        stream = draft.open("wb")
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror}") from None
    try:
        with stream:
            yield stream
        if is_plain:
            draft.replace(path.resolve())
    finally:
        if is_plain:
            draft.unlink(missing_ok=True)
