"""Reads one input file as typed batches, whatever its format, packing and spelling."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import InputError
from wayline.reading import polylines, projection, row_filter, values
from wayline.reading.columns import Binding
from wayline.reading.containers import Member, members
from wayline.reading.fields import ARROW_TYPES, ID_FIELDS, Field, Kind, ReadOptions, batch_schema
from wayline.reading.formats import read_member
from wayline.reading.formats.raw import RawRows
from wayline.reading.path_ids import id_in_path
from wayline.reading.paths import dates_beside, period_in_name
from wayline.reading.repeated_hour import RepeatedHour
from wayline.reading.values.arrays import matches, on_distinct, only
from wayline.reading.values.day_order import DayOrder, DayOrderError, orders_shown
from wayline.reading.values.text import has_nul

_UNSET_TIME = r"0(?:[.,]0*)?|-1|(?:1970-01-01|1969-12-31).*"
_NAMED_UTC = re.compile(r"(?:(?<![A-Za-z])(?i:utc|gmt)|(?<=[a-z])(?:Utc|UTC|Gmt|GMT))(?![A-Za-z]| ?[-+]\d)")
PAIR = (
    r"(?i)^\s*(?:geo:|(?P<wkt>point))?\s*[(\[]?\s*(?P<first>[-+]?\d+\.\d*)°?\s*[,; ]\s*(?P<second>[-+]?\d+\.?\d*)°?"
    r"\s*[)\]]?\s*$"
)
_TIME_OF_DAY = r"\s*\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AaPp][Mm]|Z|[-+][\d:]+)?\s*"


@dataclass(frozen=True)
class Notes:
    """What was done to one chunk.

    `columns` maps each field found to its column. `counts` has only what occurred: `unreadable:<field>`,
    `fallback:<field>`, `repeated_hour`, `skipped_hour`, `path_within_visit`, `filtered`.
    `absolute_times` is whether any time was an epoch or was known to be in UTC or at an offset from it.
    `unreadable` gives each field's first such value and its row.
    """

    columns: dict[str, str]
    ignored_columns: tuple[str, ...]
    counts: dict[str, int]
    absolute_times: bool
    is_track: bool
    unreadable: dict[str, str]


@dataclass(frozen=True)
class Chunk:
    """Rows of one file. `member` is its path inside a zip or tar, and '' otherwise.

    `later` has, for the fields with a time in a repeated hour, what each row would add for the second pass.
    """

    member: str
    batch: pa.RecordBatch
    notes: Notes
    later: dict[str, np.ndarray]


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
        self._periods = set(filter(None, (period_in_name(name) for name, _ in files)))

    def dates_beside(self, name: str) -> list[date]:
        """Of the dates just before and after those in a file's name, the ones that other files are named for."""
        return dates_beside(period_in_name(name), self._periods)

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
    without: Callable[[str], bool] | None = None,
) -> Iterator[Chunk]:
    """Yield the rows of a file, or of its bytes, in the form of `batch_schema`. Errors call the file `name`.

    Damage shows only when it is reached, so use no chunk as final until the iterator has ended.
    Rows in an hour that the clocks repeat come last in their file. A live feed's `arrival_s` helps to place them.
    The paths of the clutter in an archive are added to `skipped`. `without` tells by its path a member to pass over.
    """
    name = name or (str(path) if isinstance(path, Path) else "the data")
    order = DayOrder(options.day_first, (among or SourceOrder([(name, path)], fields, options)).proofs)
    for _, pieces in groupby(raw_rows(path, name, fields, options, skipped, without), lambda piece: piece[0].name):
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
    without: Callable[[str], bool] | None = None,
) -> Generator[tuple[Member, RawRows]]:
    """The file's values as they are written."""
    if options.id_from_path:
        fields = [field for field in fields if field.name not in ID_FIELDS]
    if options.crs:
        fields = projection.with_axes(fields, first=projection.is_projected(options.crs))
    for member in members(path, name, skipped):
        if without and without(f"{name}/{member.name}"):
            continue
        for raw in read_member(member, fields, options):
            yield member, raw


def convert(member: Member, raw: RawRows, fields: Sequence[Field], options: ReadOptions, order: DayOrder) -> Chunk:
    return _Conversion(raw, options, order, member).chunk(fields)


def date_columns(raw: RawRows, fields: Sequence[Field]) -> Iterator[pa.Array]:
    """The columns in which dates may be written out."""
    dated = [field.name for field in fields if field.kind in (Kind.INSTANT, Kind.DATE)]
    for binding in filter(None, map(raw.matching.bindings.get, dated)):
        date = _date_part(raw, binding)
        for at in (binding.column if date is None else date, *binding.fallbacks):
            if pa.types.is_string(raw.columns[at].type):
                yield raw.columns[at]


def _date_part(raw: RawRows, binding: Binding) -> int | None:
    """The column of dates to go with a column that holds only times of day."""
    if binding.date is None:
        return None
    sample = values.as_text(raw.columns[binding.column].drop_null()[:100])
    return binding.date if matches(sample, _TIME_OF_DAY).true_count else None


def _coordinate(pairs: pa.Array, wanted: str, column_name: str) -> pa.Array:
    """The latitude comes first, except in WKT or where the column's name says otherwise.

    Other text is put in brackets, so that a lone number is not taken for both.
    """
    text = values.as_text(pairs)
    parts = pc.extract_regex(text, PAIR)
    is_turned = pc.or_(pc.not_equal(parts.field("wkt"), ""), re.match(r"(?i)\W*(lon|lng)", column_name) is not None)
    first, second = ("first", "second") if wanted == "lat" else ("second", "first")
    found = pc.if_else(is_turned, parts.field(second), parts.field(first))
    return pc.if_else(parts.is_valid(), found, pc.replace_substring_regex(text, r"^.*\d.*$", r"(\0)"))


def _is_unset(column: pa.Array, kind: Kind) -> pa.Array:
    """Whether each value says nothing, as opposed to something that cannot be read."""
    if kind in (Kind.ID, Kind.TEXT):
        return values.parse_text(column).is_null()
    return values.is_missing(column)


class _Conversion:
    """Converts one piece of a file, and gathers the notes on it."""

    def __init__(self, raw: RawRows, options: ReadOptions, order: DayOrder, member: Member) -> None:
        self._raw, self._options, self._order, self._member = raw, options, order, member
        self._counts: Counter[str] = Counter(raw.counts)
        self._columns: dict[str, str] = {}
        self._unreadable: dict[str, str] = {}
        self._used = {*raw.matching.kept, *raw.matching.tested}
        self._polyline = None if raw.is_track else options.polyline
        self._absolute = False
        self._later: dict[str, np.ndarray] = {}
        self._malformed = pa.array(raw.malformed, pa.bool_())

    def chunk(self, fields: Sequence[Field]) -> Chunk:
        raw = self._raw
        arrays = [
            *(self._field(field) for field in fields),
            pa.array(raw.source_row, pa.int64()),
            self._malformed,
            *(values.as_text(raw.columns[at]) for at in raw.matching.kept),
        ]
        batch = pa.RecordBatch.from_arrays(arrays, schema=batch_schema(fields, self._options.keep_columns))
        if self._options.where:
            batch = row_filter.blanked(batch, self._filtered())
        if self._polyline:
            lines = values.as_text(raw.columns[raw.matching.bindings["lon"].column])
            if self._options.where:
                lines = only(lines, pc.invert(batch[row_filter.FILTERED]))
            batch, self._later = polylines.as_points(batch, lines, self._polyline), {}
        if self._options.crs and not raw.is_track:
            batch = projection.in_degrees(batch, self._options.crs, self._member.label)
        ignored = tuple(name for at, name in enumerate(raw.matching.names) if name and at not in self._used)
        notes = Notes(self._columns, ignored, dict(+self._counts), self._absolute, raw.is_track, self._unreadable)
        return Chunk(self._member.name, batch, notes, self._later)

    def _filtered(self) -> pa.Array:
        """A malformed row has no values to be judged by."""
        wanted = pa.repeat(True, len(self._malformed))
        for at, allowed in zip(self._raw.matching.tested, self._options.where.values(), strict=True):
            wanted = pc.and_(wanted, row_filter.has_one_of(self._raw.columns[at], allowed))
        filtered = pc.invert(pc.or_(wanted, pa.array(self._raw.malformed, pa.bool_())))
        self._counts["filtered"] += filtered.true_count
        return filtered

    def _field(self, field: Field) -> pa.Array:
        raw, names = self._raw, self._raw.matching.names
        if field.name in ID_FIELDS and (rule := self._options.id_from_path):
            self._columns[field.name] = "(path)"
            return pa.repeat(id_in_path(self._member, rule), len(raw.source_row))
        binding = raw.matching.bindings.get(field.name)
        if binding is None:
            return pa.nulls(len(raw.source_row), ARROW_TYPES[field.kind])
        column = raw.columns[binding.column]
        self._columns[field.name] = names[binding.column]
        self._used.update((binding.column, *binding.fallbacks))
        if self._polyline and field.name in {"lat", "lon"}:
            return pa.nulls(len(column), pa.float64())
        for twin in binding.twins:
            if not values.parse_ids(column).equals(values.parse_ids(raw.columns[twin])):
                raise InputError(
                    f"{self._member.label}: the columns {names[binding.column]!r} and {names[twin]!r} could both be "
                    f"{field.name}, and they differ. Choose one with source.columns.{field.name}, or rename one."
                )
        if field.name in {"lat", "lon"} and raw.matching.bindings.get("lat") == raw.matching.bindings.get("lon"):
            column = _coordinate(column, field.name, names[binding.column])
        if (date := _date_part(raw, binding)) is not None:
            self._used.add(date)
            self._columns[field.name] = f"{names[date]} + {names[binding.column]}"
            days = pc.replace_substring_regex(values.parse_ids(raw.columns[date]), r"[ T]00:00:00(\.0+)?$", "")
            column = pc.binary_join_element_wise(days, values.parse_text(column), " ")

        result = self._convert(column, field)
        if not result.null_count:
            return result
        if field.kind is Kind.ID:
            self._malformed = pc.or_(self._malformed, has_nul(only(column, result.is_null())))
        unreadable = pc.invert(_is_unset(only(column, result.is_null()), field.kind))
        for at in binding.fallbacks:
            vacant = pc.and_not(result.is_null(), unreadable)
            if field.kind is Kind.INSTANT:
                suspects = values.as_text(only(column, result.is_null()))
                vacant = pc.or_(vacant, on_distinct(suspects, lambda text: matches(text, _UNSET_TIME)).fill_null(False))
            if vacant.true_count:
                spare = self._convert(raw.columns[at].take(only(pa.arange(0, len(vacant)), vacant)), field)
                self._counts[f"fallback:{field.name}"] += len(spare) - spare.null_count
                result = pc.coalesce(result, spare)
        if (unread := pc.and_(unreadable, result.is_null())).true_count:
            self._counts[f"unreadable:{field.name}"] += unread.true_count
            at = pc.index(unread, True).as_py()
            value = values.as_text(column[at : at + 1])[0].as_py()
            self._unreadable[field.name] = (
                f"row {raw.source_row[at]}, column {self._columns[field.name]!r}: {value[:60]!r}"
            )
        return result

    def _convert(self, column: pa.Array, field: Field) -> pa.Array:
        options = self._options
        try:
            match field.kind:
                case Kind.ID:
                    return values.parse_ids(column)
                case Kind.TEXT:
                    return values.parse_text(column)
                case Kind.NUMBER:
                    return values.parse_numbers(column, options.decimal, comma_likely=self._raw.comma_likely)
                case Kind.INTEGER:
                    return values.parse_integers(column, options.decimal)
                case Kind.DATE:
                    return values.parse_dates(column, self._order)
                case Kind.CLOCK:
                    return values.parse_clocks(column)
                case Kind.FLAG:
                    return values.parse_flags(column)
                case Kind.INSTANT:
                    return self._instants(column, field)
        except DayOrderError as error:
            place = f"{self._member.label}, column {self._columns[field.name]!r}"
            raise DayOrderError(f"{place}: {error.problem}", error.advice) from None

    def _instants(self, column: pa.Array, field: Field) -> pa.Array:
        options, name = self._options, self._columns[field.name]
        named_utc = not options.ignore_offset and _NAMED_UTC.search(name) is not None
        instants = values.parse_instants(
            column,
            "UTC" if named_utc else options.timezone,
            ignore_offset=options.ignore_offset,
            time_format=options.time_format,
            day_first=self._order,
        )
        self._counts.update(repeated_hour=instants.repeated_hour, skipped_hour=instants.skipped_hour)
        self._absolute |= instants.absolute or named_utc
        if instants.later is not None:
            self._later[field.name] = np.maximum(instants.later, self._later.get(field.name, 0))
        return instants.times
