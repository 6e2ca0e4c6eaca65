"""Reads one input file as typed batches, whatever its format, packing and spelling."""

import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from wayline.errors import InputError
from wayline.reading import projection
from wayline.reading.containers import Member, members
from wayline.reading.conversion import Chunk, convert, date_columns
from wayline.reading.fields import ID_FIELDS, Field, ReadOptions
from wayline.reading.formats import read_member
from wayline.reading.formats.raw import RawRows
from wayline.reading.paths import dates_beside, period_in_name
from wayline.reading.repeated_hour import RepeatedHour
from wayline.reading.values.day_order import DayOrder, orders_shown


class SourceOrder:
    """What the files of one source tell about each other: the dates in their names, and the order of day and month.

    For the latter they are searched once, if at all.
    """

    def __init__(
        self, files: Sequence[tuple[str, Path | bytes]], fields: Sequence[Field], options: ReadOptions
    ) -> None:
        self._files, self._fields, self._options = files, fields, options
        self._lock = threading.Lock()
        self._proofs: dict[bool, str] | None = None
        self._periods = {name: period_in_name(name) for name, _ in files}
        self._beside = cache(partial(dates_beside, others=set(filter(None, self._periods.values()))))

    def period(self, name: str) -> tuple[date, date] | None:
        """The dates in a file's name."""
        return self._periods[name] if name in self._periods else period_in_name(name)

    def dates_beside(self, name: str) -> list[date]:
        """Of the dates just before and after those in a file's name, the ones that other files are named for."""
        return self._beside(self.period(name))

    def proofs(self) -> dict[bool, str]:
        with self._lock:
            if self._proofs is None:
                self._proofs = {}
                for name, path in self._files:
                    # A broken file is reported when its turn comes to be read.
                    with suppress(InputError), closing(raw_rows(path, name, self._fields, self._options)) as pieces:
                        columns = (column for _, raw in pieces for column in date_columns(raw, self._fields))
                        for order, text in next(filter(None, map(orders_shown, columns)), {}).items():
                            self._proofs.setdefault(order, f"{text} in {name}")
            return self._proofs


def read_file(
    path: Path | bytes,
    fields: Sequence[Field],
    options: ReadOptions,
    *,
    name: str | None = None,
    among: SourceOrder | None = None,
    skipped: list[str] | None = None,
    arrival_s: float | None = None,
) -> Iterator[Chunk]:
    """Yield the rows of a file, or of its bytes, in the form of `batch_schema`. Errors call the file `name`.

    Damage shows only when it is reached, so use no chunk as final until the iterator has ended.
    Rows in an hour that the clocks repeat come last in their file. A live feed's `arrival_s` helps to place them.
    The paths of the clutter in an archive are added to `skipped`.
    """
    name = name or (str(path) if isinstance(path, Path) else "the data")
    order = DayOrder(options.day_first, (among or SourceOrder([(name, path)], fields, options)).proofs)
    for _, pieces in groupby(raw_rows(path, name, fields, options, skipped), lambda piece: piece[0].name):
        yield from chunks_of(pieces, fields, options, order, arrival_s)


def chunks_of(
    pieces: Iterable[tuple[Member, RawRows]],
    fields: Sequence[Field],
    options: ReadOptions,
    order: DayOrder,
    arrival_s: float | None = None,
) -> Iterator[Chunk]:
    """From the pieces of one member."""
    repeated, count = RepeatedHour(fields, arrival_s), 0
    for member, raw in pieces:
        chunk = convert(member, raw, fields, options, order)
        batch = _numbered(chunk.batch, count) if options.polyline and not raw.is_track else chunk.batch
        count += len(batch)
        yield replace(chunk, batch=repeated.hold(batch, chunk.later), later={})
    if (rows := repeated.settled()) is not None:
        yield Chunk(chunk.member, rows, replace(chunk.notes, counts={}), {})


def _numbered(points: pa.RecordBatch, before: int) -> pa.RecordBatch:
    """The points of polylines are numbered through their file, as a track's are, so that each has its own row."""
    numbers = pa.arange(before + 1, before + 1 + len(points))
    return points.set_column(points.schema.get_field_index("source_row"), "source_row", numbers)


def raw_rows(
    path: Path | bytes,
    name: str,
    fields: Sequence[Field],
    options: ReadOptions,
    skipped: list[str] | None = None,
) -> Generator[tuple[Member, RawRows]]:
    """The file's values as they are written."""
    fields = fields_in_columns(fields, options)
    for member in members(path, name, skipped):
        for raw in read_member(member, fields, options):
            yield member, raw


def fields_in_columns(fields: Sequence[Field], options: ReadOptions) -> Sequence[Field]:
    """The fields that a format is to look for."""
    if options.id_from_path:
        fields = [field for field in fields if field.name not in ID_FIELDS]
    if options.crs:
        fields = projection.with_axes(fields, first=projection.is_projected(options.crs))
    return fields
