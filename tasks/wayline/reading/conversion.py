"""Converts the columns of a piece of a file to their fields' types, and notes what could not be read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.errors import InputError
from wayline.reading import polylines, projection, row_filter, values
from wayline.reading.columns import Binding
from wayline.reading.containers import Member
from wayline.reading.fields import ARROW_TYPES, ID_FIELDS, Field, Kind, ReadOptions, batch_schema
from wayline.reading.formats.raw import Origin, RawRows
from wayline.reading.path_ids import id_in_path
from wayline.reading.values.arrays import matches, on_distinct, only
from wayline.reading.values.day_order import DayOrder, DayOrderError
from wayline.reading.values.text import has_nul

_UNSET_TIME = r"0(?:[.,]0*)?|-1|(?:1970-01-01|1969-12-31).*"
_NAMED_UTC = re.compile(r"(?:(?<![A-Za-z])(?i:utc|gmt)|(?<=[a-z])(?:Utc|UTC|Gmt|GMT))(?![A-Za-z]| ?[-+]\d)")
PAIR = (
    r"(?i)^\s*(?:geo:|(?P<wkt>point))?\s*[(\[]?\s*(?P<first>[-+]?\d+\.\d*)°?\s*[,; ]\s*(?P<second>[-+]?\d+\.?\d*)°?"
    r"\s*[)\]]?\s*$"
)
_MAYBE_THOUSANDS = r"[,\x{ff0c}]\pN{3}(?:\PN|$)|[.\x{ff0e}]\pN{3}[,\x{ff0c}]"
_MAYBE_ROUNDED_EPOCH = r"\d[.,]?[eE]\+?\d"
"""How such numbers are read depends on the other values of their column."""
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


class InseparableError(Exception):
    """The members of a joined piece could come out otherwise than each would alone."""


def convert(member: Member, raw: RawRows, fields: Sequence[Field], options: ReadOptions, order: DayOrder) -> Chunk:
    conversion = _Conversion(raw, options, order, [Origin(member, len(raw.source_row), raw.matching.names)])
    return Chunk(member.name, conversion.batch(fields), conversion.notes()[0], conversion.later)


def convert_joined(
    origins: Sequence[Origin], raw: RawRows, fields: Sequence[Field], options: ReadOptions, order: DayOrder
) -> tuple[pa.RecordBatch, list[Notes]]:
    """The rows of several whole members, and the notes on each. Their `split_times` must be the same."""
    conversion = _Conversion(raw, options, order, origins)
    return conversion.batch(fields), conversion.notes()


def split_times(raw: RawRows) -> tuple[str, ...]:
    """The fields whose date is in one column and whose time of day is in another."""
    return tuple(name for name, binding in raw.matching.bindings.items() if _date_part(raw, binding) is not None)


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


def _depends_on_others(column: pa.Array, kind: Kind, options: ReadOptions) -> bool:
    if kind is Kind.INSTANT:
        pattern = _MAYBE_THOUSANDS if options.time_format == "spreadsheet" else _MAYBE_ROUNDED_EPOCH
    elif kind in (Kind.NUMBER, Kind.INTEGER) and not options.decimal:
        pattern = _MAYBE_THOUSANDS
    else:
        return False
    is_text = not pa.types.is_primitive(column.type)
    return is_text and bool(pc.match_substring_regex(values.as_text(column), pattern).true_count)


class _Conversion:
    """Converts one piece, and gathers the notes on each of the members that its rows are from."""

    def __init__(self, raw: RawRows, options: ReadOptions, order: DayOrder, origins: Sequence[Origin]) -> None:
        self._raw, self._options, self._order, self._origins = raw, options, order, origins
        self._edges = np.cumsum([0, *(origin.rows for origin in origins)])
        self._label, self._is_joined = origins[0].member.label, len(origins) > 1
        self._counts = defaultdict[int, Counter[str]](Counter, {0: Counter(raw.counts)})
        self._unreadable = defaultdict[int, dict[str, str]](dict)
        self._columns: dict[str, str] = {}
        self._used = {*raw.matching.kept, *raw.matching.tested}
        self._polyline = None if raw.is_track else options.polyline
        self._absolute = self._local = False
        self._malformed = pa.array(raw.malformed, pa.bool_())
        self.later: dict[str, np.ndarray] = {}

    def batch(self, fields: Sequence[Field]) -> pa.RecordBatch:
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
            batch, self.later = polylines.as_points(batch, lines, self._polyline), {}
        if (crs := self._options.crs) and not raw.is_track:
            parts = [batch[start:stop] for start, stop in pairwise(self._edges)] if self._is_joined else [batch]
            batch = pa.concat_batches([projection.in_degrees(part, crs, self._label) for part in parts])
        return batch

    def notes(self) -> list[Notes]:
        @cache
        def usual(names: tuple[str, ...]) -> Notes:
            ignored = tuple(name for at, name in enumerate(names) if name and at not in self._used)
            return Notes(self._columns, ignored, {}, self._absolute, self._raw.is_track, {})

        notes = [usual(origin.names) for origin in self._origins]
        for at, counts in self._counts.items():
            notes[at] = replace(notes[at], counts=dict(sorted((+counts).items())), unreadable=self._unreadable[at])
        return notes

    def _count(self, what: str, chosen: pa.Array) -> dict[int, int]:
        """Count rows against their origins. Returns the first of them in each."""
        rows = np.flatnonzero(keys.flags(chosen))
        edges = np.searchsorted(rows, self._edges)
        counts = np.diff(edges)
        for at in (found := np.flatnonzero(counts).tolist()):
            self._counts[at][what] += int(counts[at])
        return dict(zip(found, rows[edges[found]].tolist(), strict=True))

    def _filtered(self) -> pa.Array:
        """A malformed row has no values to be judged by."""
        wanted = pa.repeat(True, len(self._malformed))
        for at, allowed in zip(self._raw.matching.tested, self._options.where.values(), strict=True):
            wanted = pc.and_(wanted, row_filter.has_one_of(self._raw.columns[at], allowed))
        filtered = pc.invert(pc.or_(wanted, pa.array(self._raw.malformed, pa.bool_())))
        self._count("filtered", filtered)
        return filtered

    def _field(self, field: Field) -> pa.Array:
        raw, names = self._raw, self._raw.matching.names
        if field.name in ID_FIELDS and (rule := self._options.id_from_path):
            self._columns[field.name] = "(path)"
            return keys.labels(keys.run_numbers(self._edges), [id_in_path(own.member, rule) for own in self._origins])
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
                    f"{self._label}: the columns {names[binding.column]!r} and {names[twin]!r} could both be "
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
                self._count(f"fallback:{field.name}", spare.is_valid())
                result = pc.coalesce(result, spare)
        for origin, at in self._count(f"unreadable:{field.name}", pc.and_(unreadable, result.is_null())).items():
            value = values.as_text(column[at : at + 1])[0].as_py()
            self._unreadable[origin][field.name] = (
                f"row {raw.source_row[at]}, column {self._columns[field.name]!r}: {value[:60]!r}"
            )
        return result

    def _convert(self, column: pa.Array, field: Field) -> pa.Array:
        options = self._options
        if self._is_joined and _depends_on_others(column, field.kind, options):
            raise InseparableError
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
            place = f"{self._label}, column {self._columns[field.name]!r}"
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
        self._absolute |= instants.absolute or named_utc
        self._local |= instants.local and not named_utc
        if self._is_joined and (instants.repeated_hour or instants.skipped_hour or (self._absolute and self._local)):
            raise InseparableError
        self._counts[0].update(repeated_hour=instants.repeated_hour, skipped_hour=instants.skipped_hour)
        if instants.later is not None:
            self.later[field.name] = np.maximum(instants.later, self.later.get(field.name, 0))
        return instants.times
