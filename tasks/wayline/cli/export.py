"""`export`: a published table as a file."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, BinaryIO, cast

import typer

from wayline.cli import options
from wayline.cli.published import for_reading, open_database
from wayline.cli.terminal import say, shown
from wayline.database.formats import Format, writer
from wayline.database.selection import Scope, select, snapshot
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.upkeep.whole_file import whole_file

WITHOUT_ENDING = {Format.TIDES, Format.GTFS, Format.SQUARE}
ENDINGS = {f".{form}": form for form in Format if form not in WITHOUT_ENDING} | {".zip": Format.GTFS}
TEXT = {Format.CSV, Format.TIDES, Format.GEOJSON, Format.SQUARE}
MATRICES = {Format.OMX, Format.SQUARE}


def export(
    file: options.DatasetFile,
    table: options.TableName,
    day: options.Day = None,
    first: options.First = None,
    last: options.Last = None,
    form: Annotated[Format | None, typer.Option("--format", help="By default the ending of FILE, or csv.")] = None,
    output: options.Output = None,
    routes: options.Routes = None,
    day_types: options.DayTypes = None,
    columns: Annotated[
        list[str] | None, typer.Option("--columns", metavar="A,B", help="Only these columns, in this order.")
    ] = None,
    periods: Annotated[
        list[str] | None, typer.Option("--period", metavar="PERIOD", help="Only this period, such as am_peak.")
    ] = None,
    purposes: Annotated[
        list[str] | None, typer.Option("--purpose", metavar="PURPOSE", help="Only this purpose, such as home_work.")
    ] = None,
    modes: Annotated[
        list[str] | None, typer.Option("--mode", metavar="MODE", help="Only this mode, such as walk.")
    ] = None,
) -> None:
    """Write a published table, to standard output unless -o names a file. Times are in the dataset's zone."""
    from wayline.database import exports, matrices

    period, dataset = options.period(day, first, last), load_dataset(file)
    form, write_gtfs = form or _format_of(output), kind_named(dataset.kind).write_gtfs
    if form not in TEXT and output is None and sys.stdout.isatty():
        raise SettingsError(f"{form} is not text. Name a file with -o.")
    if form == Format.TIDES and table not in exports.TIDES_TABLES:
        raise SettingsError(f"TIDES has no table {table!r}. Use one of: {', '.join(exports.TIDES_TABLES)}.")
    if form == Format.GTFS and not (write_gtfs and table == "stop_visits"):
        raise SettingsError("a .zip is a GTFS, which only the table stop_visits of a transit dataset gives")
    if form == Format.GTFS and (periods or purposes or modes):
        raise SettingsError("--period, --purpose and --mode do not apply to a GTFS")
    if form in MATRICES and table != matrices.TABLE:
        raise SettingsError(f"only {matrices.TABLE} can be written in the format {form}")
    if form in {Format.TIDES, Format.GTFS, *MATRICES} and columns:
        raise SettingsError(f"{form.upper()} has columns of its own, so --columns does not apply to it")
    with open_database() as database:
        dataset = for_reading(database, dataset)
        scope = Scope(dataset.name, period, day_types or (), routes or (), dataset)
        with snapshot(database, scope):
            selection = select(database, table, scope, dataset.source.keep_columns)
            for column, asked in (("period", periods), ("purpose", purposes), ("mode", modes)):
                selection = selection.only(database, column, asked) if asked else selection
            if columns:
                is_map = form in {Format.GEOJSON, Format.GPKG} and "geom" in selection.columns
                selection = selection.narrowed(columns + ["geom"] * is_map)
            if write_gtfs and form == Format.GTFS:
                with destination(output) as stream:
                    written = write_gtfs(database, dataset, scope, stream)
                say(written, file=sys.stderr)
            else:
                with destination(output) as stream:
                    writer(form)(database, selection, stream)


def _format_of(output: Path | None) -> Format:
    ending = output.suffix.lower() if output else ""
    if ending and ending not in ENDINGS:
        raise SettingsError(f"no format ends in {ending}. Use one of {', '.join(ENDINGS)}, or give --format.")
    return ENDINGS.get(ending, Format.CSV)


@contextmanager
def destination(path: Path | None, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Standard output, or a file that replaces `path` only once it is complete."""
    if path is None and not sys.stdout.isatty() and isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, a write that fills the disk would store a part and raise nothing.
        with open(sys.stdout.fileno(), "wb", closefd=False) as buffered:
            yield buffered
        return
    if path is None:
        yield cast(BinaryIO, _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer
        sys.stdout.flush()
        return
    if path.is_file() or not path.exists():
        with whole_file(path.resolve(), mode) as stream:
            yield stream
        return
    try:
        device = path.open("wb")
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror}") from None
    with device:
        yield device


class _Terminal(io.RawIOBase):
    """Takes whole rows of text."""

    def write(self, data: Any) -> int:
        sys.stdout.write(shown(bytes(data).decode()))
        return len(data)
