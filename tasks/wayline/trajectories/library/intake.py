"""From the user's table or file to checked rows under our column names, in order of object and time."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import impossible
from wayline.errors import InputError, SettingsError
from wayline.flows.slots import check_zone
from wayline.machine.threads import side_by_side
from wayline.reading import values
from wayline.reading.fields import Field, Kind, ReadOptions, batch_schema
from wayline.reading.paths import find_files, naming_its_owner
from wayline.reading.source import SourceOrder, read_file
from wayline.trajectories.cleaning import invented
from wayline.trajectories.cleaning.devices import of_other_devices
from wayline.trajectories.ingest.layout import DEVICE, FIELDS
from wayline.trajectories.library import interchange
from wayline.trajectories.library.conversions import LON_LAT, TILE_ID, end_of, repeats
from wayline.trajectories.library.files import open_files
from wayline.trajectories.library.ordering import in_order
from wayline.trajectories.library.rows import InMemory, Rows
from wayline.trajectories.library.spaces import PointType

_USUAL_NAMES = {field.name: field.aliases for fields in FIELDS.values() for field in fields}
_OF_A_FIX = [field for field in FIELDS["points"] if not field.required]


class Options(TypedDict, total=False):
    columns: Mapping[str, str]
    """Our name of a column, and yours."""
    timezone: str
    """The zone of times without an offset, and of slots and categories."""
    drop_invalid: bool
    """Leave out rows that cannot be used, instead of raising an error."""
    partitions: int
    """On Spark, how many partitions to use. Giving it saves counting the rows."""
    spark: Any
    """With a path of Parquet files, the session whose workers are to read them."""


@dataclass(frozen=True)
class Layout:
    """One of the six kinds of table. Without a point type, positions are tiles. Only stays have `max_gap_us`."""

    times: tuple[str, ...]
    point_type: PointType | None
    ends: tuple[str, ...] = ()
    max_gap_us: float | None = None

    def places(self, place: tuple[str, ...]) -> list[tuple[str, ...]]:
        return [end_of(end, place) for end in self.ends] or [place]

    def fields(self) -> list[Field]:
        place, kind = (self.point_type.columns, Kind.NUMBER) if self.point_type else (TILE_ID, Kind.ID)
        kinds = {"object_id": Kind.ID} | dict.fromkeys(self.times, Kind.INSTANT)
        kinds |= {name: kind for names in self.places(place) for name in names}
        fields = [Field(name, kind, _USUAL_NAMES.get(name, ()), required=True) for name, kind in kinds.items()]
        optional = [Field("points", Kind.INTEGER), Field("linked", Kind.FLAG)]
        if self.point_type and self.times == ("time",):
            return fields + _OF_A_FIX
        return fields if self.max_gap_us is None else fields + optional


def take_in(data: Any, layout: Layout, options: Options) -> Rows:
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"unknown option {min(unknown)!r}. The options are: {', '.join(Options.__annotations__)}.")
    timezone, fields, columns = options.get("timezone"), layout.fields(), options.get("columns", {})
    if timezone is not None:
        check_zone(timezone)
    if unknown := set(columns) - {field.name for field in fields}:
        ours = ", ".join(field.name for field in fields)
        raise SettingsError(
            f"`columns` has the key {min(unknown)!r}. Its keys are our names ({ours}), its values yours."
        )
    if options.get("partitions", 1) < 1:
        raise SettingsError(f"`partitions` is {options['partitions']}. Use 1 or more.")

    rows: Rows
    if (spark := options.get("spark")) is not None:
        from wayline.trajectories.library.on_spark import from_files

        if not isinstance(data, str | os.PathLike):
            raise TypeError(f"`spark` goes with a path, not with a {type(data).__name__}. Leave it out.")
        source = open_files(os.fspath(data))
        rows = from_files(spark, source, _match(source.schema.names, fields, columns), options.get("partitions"))
    elif isinstance(data, str | os.PathLike):
        rows = InMemory(_read(os.fspath(data), fields, columns, timezone))
    elif _is_a(data, "pyspark.sql", "DataFrame"):
        from wayline.trajectories.library.on_spark import from_frame

        rows = from_frame(data, _match(data.columns, fields, columns), options.get("partitions"))
    elif _is_a(data, "pandas", "DataFrame"):
        if _is_a(data, "geopandas", "GeoDataFrame") and "lon" in {field.name for field in fields} - set(columns):
            data = interchange.with_coordinates(data)
        names = _match(list(data.columns), fields, columns)
        rows = InMemory(pa.table({ours: _from_pandas(data[theirs]) for ours, theirs in names.items()}))
    elif hasattr(data, "__arrow_c_stream__"):
        table = data if isinstance(data, pa.Table) else pa.table(data)
        names = _match(table.column_names, fields, columns)
        rows = InMemory(pa.table({ours: table[theirs] for ours, theirs in names.items()}))
    else:
        raise TypeError(f"expected a path, or a Spark, pandas or Arrow table, but got {type(data).__name__}.")
    return rows.by_object(_Check(layout, timezone, options.get("drop_invalid", False)))


def _is_a(data: object, module: str, name: str) -> bool:
    """Without importing the module: whoever has such an object has done that."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def _from_pandas(column: Any) -> keys.Column:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Values of several types.
        return pa.array(column.astype("string"), from_pandas=True)


def _match(present: list[str], fields: list[Field], columns: Mapping[str, str]) -> dict[str, str]:
    spelled = {str(name).lower(): name for name in present} | {name: name for name in present}
    names: dict[str, str] = {}
    for field in fields:
        wanted = [columns[field.name]] if field.name in columns else [field.name, *field.aliases]
        found = [spelled[name] for name in wanted if name in spelled]
        if field in DEVICE and field.name not in columns:  # Where a device is the object, it has no others.
            found = [name for name in found if name not in names.values()]
        if found:
            names[field.name] = found[0]
        elif field.required or field.name in columns:
            raise InputError(
                f"the table has no column {wanted[0]!r}. "
                f"Pass columns={{{field.name!r}: ...}} with one of: {', '.join(map(str, present))}."
            )
    return names


def _read(pattern: str, fields: list[Field], columns: Mapping[str, str], timezone: str | None) -> pa.Table:
    options, batches = ReadOptions(timezone or "UTC", columns, only_file=Path(pattern).name), []
    files = find_files(pattern, Path.cwd())
    order = SourceOrder(files, fields, options)
    for name, path in files:
        for chunk in read_file(path, fields, options, name=naming_its_owner(name, path), among=order):
            if timezone is None and len(chunk.batch) and not chunk.notes.absolute_times:
                raise _needs_zone(f"{path} has")
            batches.append(chunk.batch)
    rows = pa.Table.from_batches(batches, batch_schema(fields))
    optional = (field.name for field in _OF_A_FIX if field in fields)
    return rows.drop_columns([name for name in optional if rows[name].null_count == len(rows)])


def _within(limited: tuple[keys.Column, float]) -> keys.Column:
    degrees, limit = limited
    return pc.and_(pc.greater_equal(degrees, -limit), pc.less_equal(degrees, limit))


def _needs_zone(subject: str) -> InputError:
    return InputError(
        f"{subject} times without an offset. Pass their zone, as in timezone='Europe/Amsterdam' or 'UTC'."
    )


@dataclass(frozen=True)
class _Check:
    layout: Layout
    timezone: str | None
    drop_invalid: bool

    def __call__(self, given: pa.Table) -> pa.Table:
        layout, (start, *later) = self.layout, self.layout.times
        rows = self._converted(given)
        problems = {f"no usable {name}": rows[name].is_null() for name in ("object_id", *layout.times)}
        if "malformed" in given.column_names:
            problems = {"a wrong number of fields, or a NUL in an id": given["malformed"]} | problems
        for lon, lat in layout.places(LON_LAT) if layout.point_type else ():
            on_earth = pc.and_(*side_by_side(_within, [(rows[lon], 180.0), (rows[lat], 90.0)]))
            problems[f"a {lon} or {lat} that is missing or not on the Earth"] = pc.invert(on_earth.fill_null(False))
        for end in later:
            problems[f"{end} before {start}"] = pc.less(rows[end], rows[start])
        rows = self._without(rows, problems, given)
        rows = in_order(rows, start) if later else self._one_trace(rows)
        return rows if layout.max_gap_us is None else self._linked(rows, layout.max_gap_us)

    def _one_trace(self, fixes: pa.Table) -> pa.Table:
        """One fix for each object and time, in order: of the carried device, and recorded rather than invented."""
        names = [name for name in fixes.column_names if name not in {field.name for field in DEVICE}]
        if not len(fixes) or not {"device", "invented"} & set(fixes.column_names):
            return in_order(fixes.select(names), "time", distinct=True)
        dated = fixes.append_column("date", keys.local_dates(fixes["time"], self.timezone or "UTC"))
        kept, rank = np.ones(len(fixes), bool), invented.ranks(fixes)
        sound = ~impossible(keys.floats(fixes["lon"]), keys.floats(fixes["lat"]))
        kept[of_other_devices(dated, np.flatnonzero(sound))] = False
        kept[invented.superseded(dated, rank, np.flatnonzero(kept & sound))] = False
        ranked = fixes.select(names).add_column(2, "rank", pa.array(rank))  # Ties go by the columns, in their order.
        return in_order(ranked.filter(kept), "time", distinct=True).drop_columns("rank")

    def _converted(self, given: pa.Table) -> pa.Table:
        layout, point_type = self.layout, self.layout.point_type
        ids = given["object_id"]
        columns = {"object_id": ids if ids.type == pa.string() else values.as_text(ids)}
        columns |= {name: self._instants(given[name], name) for name in layout.times}
        if point_type is None:
            columns |= {name: values.parse_ids(given[name]) for (name,) in layout.places(TILE_ID)}
        else:
            for ours, theirs in zip(layout.places(LON_LAT), layout.places(point_type.columns), strict=True):
                if type(point_type) is PointType and all(given[name].type == pa.float64() for name in theirs):
                    columns |= {name: given[name] for name in ours}
                    continue
                degrees = point_type.to_lon_lat(*(keys.floats(values.parse_numbers(given[name])) for name in theirs))
                columns |= {name: pa.array(axis, pa.float64()) for name, axis in zip(ours, degrees, strict=True)}
        if "accuracy_m" in given.column_names:
            columns["accuracy_m"] = values.parse_numbers(given["accuracy_m"])
        if "invented" in given.column_names:
            columns["invented"] = invented.known_values(values.parse_text(given["invented"]))
        columns |= {own.name: values.parse_ids(given[own.name]) for own in DEVICE if own.name in given.column_names}
        if layout.max_gap_us is not None:
            optional = (("points", values.parse_integers, pa.int64()), ("linked", values.parse_flags, pa.bool_()))
            for name, parse, kind in optional:
                columns[name] = parse(given[name]) if name in given.column_names else pa.nulls(len(given), kind)
        return pa.table(columns)

    def _instants(self, column: keys.Column, name: str) -> keys.Column:
        typed = pa.types.is_timestamp(column.type)
        if typed and column.type.tz:
            return column.cast(keys.INSTANT, safe=False)
        times = values.parse_instants(column, self.timezone or "UTC").times
        if self.timezone is None and (typed or not times.equals(values.parse_instants(column, "Etc/GMT-1").times)):
            raise _needs_zone(f"the column for {name} has")
        return times

    def _linked(self, stays: pa.Table, max_gap_us: float) -> pa.Table:
        while True:
            follows, start = repeats(stays, "object_id"), keys.integers(stays["start_time"])
            gap_us = start - np.roll(keys.integers(stays["end_time"]), 1)
            if not (overlaps := follows & (gap_us < 0)).any():
                break
            stays = self._without(stays, {"a start before the end of the previous stay": pa.array(overlaps)}, stays)
        linked = pc.and_(pc.coalesce(stays["linked"], pa.array(gap_us <= max_gap_us)), pa.array(follows))
        return stays.drop_columns("linked").append_column("linked", linked)

    def _without(self, rows: pa.Table, problems: dict[str, keys.Column], shown: pa.Table) -> pa.Table:
        found = {problem: keys.flags(flags) for problem, flags in problems.items() if pc.any(flags).as_py()}
        if found and not self.drop_invalid:
            problem, flags = next(iter(found.items()))
            row = shown.slice(int(flags.argmax()), 1).to_pylist()[0]
            example = ", ".join(f"{name}={value}" for name, value in row.items() if name != "malformed")
            raise InputError(
                f"{flags.sum()} of {len(rows)} rows have {problem}, such as: {example}. "
                "Correct them, or pass drop_invalid=True."
            )
        return rows.filter(~np.logical_or.reduce(list(found.values()))) if found else rows
