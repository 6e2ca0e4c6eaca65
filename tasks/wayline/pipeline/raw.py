"""Turns one input file into one Parquet file of dated rows, with a manifest of what it holds."""

import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wayline import keys
from wayline.cleaning import impossible
from wayline.datasets.settings import Dataset, fingerprint
from wayline.errors import InputError
from wayline.geodesy import Flags, Ints
from wayline.lake.files import Lake
from wayline.pipeline.stray_dates import RECORDING, real_beyond, real_dates
from wayline.pipeline.units import not_degrees
from wayline.reading import takeout
from wayline.reading.clutter import kind_of
from wayline.reading.fields import TIME_FORMAT_HINT, Field, Polyline, ReadOptions
from wayline.reading.path_ids import id_of_lone_history
from wayline.reading.paths import dates_beside, period_in_name
from wayline.reading.row_filter import FILTERED
from wayline.reading.source import Chunk, SourceOrder, read_file

EPOCH = date(1970, 1, 1)
UNDATED = np.iinfo(np.int32).min
ROW_GROUP = 1 << 18


@dataclass(frozen=True)
class LeftOut:
    """The people whose rows are not read."""

    has_id: Callable[[str, bool], bool]
    """Of an id as it is read, and whether that is the path of a track."""
    has_file: Callable[[str], bool]
    """Whether a file is named after one of them. That decides only where its rows cannot be read."""


@dataclass(frozen=True)
class Layout:
    """How one kind of dataset reads its source."""

    fields: Sequence[Field]
    time: str = "time"
    position: tuple[str, str] | None = ("lon", "lat")
    check_columns: Callable[[str, Mapping[str, str]], None] = lambda file, found: None
    """Raises an InputError if the fields found in a file, each of them optional, are not enough together."""
    prepare: Callable[[pa.Table], pa.Table] = lambda rows: rows
    """Standardises a batch. It may add the column `date`; otherwise that is the local date of `time`."""
    prepared_with: Callable[[Sequence[date]], Any] = lambda days: None
    """What `prepare` depends on for rows of these dates, as JSON. The file is parsed again when it changes."""
    looks_at: Callable[[date, int, int], tuple[int, int]] = lambda day, first, last: (first, last)
    """From the first and last microsecond of a date's own rows, the span in which its neighbours' rows matter to it."""
    alias: Callable[[str], str] | None = None
    """What is stored for a file's name. Where that is another text, no value from the file is quoted either."""
    left_out: LeftOut | None = None


@dataclass
class _Member:
    """A file, or one file in an archive."""

    name: str
    id: int
    period: tuple[date, date] | None
    rows: Counter[tuple[int, bool]] = field(default_factory=Counter)
    """By day number, and by whether the row lies within `period`."""
    times: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """Some of each day's different times."""
    notes: dict[str, Any] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    centre: list[float] | None = None
    not_degrees: str | None = None
    is_track: bool = False
    has_left_out: bool = False
    has_others: bool = False


def parse_file(
    lake: Lake, target: str, name: str, path: Path, dataset: Dataset, layout: Layout, among: SourceOrder | None = None
) -> dict[str, Any]:
    """Write `target`, unless no row is left for it, and return its manifest."""
    parse = partial(_parse, lake, target, name, path, dataset, layout, among)
    try:
        return parse(None)
    except InputError:
        if not layout.left_out:
            raise
    nothing: dict[str, Any] = {"members": [], "skipped": []}
    return (nothing if layout.left_out.has_file(name) else parse(layout.left_out.has_file)) | {"has_left_out": True}


def _parse(
    lake: Lake,
    target: str,
    name: str,
    path: Path,
    dataset: Dataset,
    layout: Layout,
    among: SourceOrder | None,
    without: Callable[[str], bool] | None,
) -> dict[str, Any]:
    """Which dates are stray is known only at the end of the file, so the rows wait in a temporary file until then."""
    members: dict[str, _Member] = {}
    order: list[_Member] = []
    skipped: list[str] = []
    options = read_options(dataset)
    with tempfile.TemporaryFile() as spool:
        writer = None
        for chunk in read_file(path, layout.fields, options, name=name, among=among, skipped=skipped, without=without):
            if chunk.member not in members:
                members[chunk.member] = _new_member(name, chunk, target, dataset)
                layout.check_columns(members[chunk.member].name, chunk.notes.columns)
            member = members[chunk.member]
            if not len(rows := _dated(chunk, member, dataset, layout)):
                continue
            writer = writer or pa.ipc.new_stream(spool, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4"))
            for batch in rows.combine_chunks().to_batches():
                writer.write_batch(batch)
                order.append(member)
        spans: dict[tuple[int, int], list[int]] = {}
        has_left_out = any(member.has_left_out for member in members.values())
        # In a file of their own, the lines that cannot be read are theirs too.
        members = {key: member for key, member in members.items() if member.has_others or not member.has_left_out}
        if writer and any(map(_has_rows, members.values())):
            writer.close()
            spool.seek(0)
            periods = {member.period for member in members.values() if member.period}
            beside = among.dates_beside(name) if among else []
            verdicts = {
                member.id: _verdict(member, dataset, layout.time, [*beside, *dates_beside(member.period, periods)])
                for member in members.values()
                if _has_rows(member)
            }
            batches = (own for own in zip(order, pa.ipc.open_stream(spool), strict=True) if own[0].id in verdicts)
            settled = (_settled(batch, member, *verdicts[member.id], layout, spans) for member, batch in batches)
            write_parsed(lake, target, settled)
    days: dict[int, dict[str, list[int]]] = defaultdict(dict)
    for (member_id, day), span in sorted(spans.items()):
        days[member_id][str(EPOCH + timedelta(day))] = span
    return {
        "members": [
            {
                "name": layout.alias(m.name) if layout.alias else m.name,
                "id": m.id,
                "centre": m.centre,
                "not_degrees": m.not_degrees,
                "is_track": m.is_track,
                "notes": m.notes | {"counts": m.counts},
                "days": days[m.id],
            }
            for m in members.values()
        ],
        "skipped": list(map(kind_of, skipped)) if layout.alias else skipped,
        "has_left_out": has_left_out,
    }


def _has_rows(member: _Member) -> bool:
    """A file with no dated row that the filter wants has no date on which to count its rows. Its notes count them."""
    return any(day != UNDATED or not member.counts[FILTERED] for day, _ in member.rows)


def read_options(dataset: Dataset) -> ReadOptions:
    names = set(ReadOptions.__dataclass_fields__) - {"timezone"}
    only_file = paths[0].partition("?")[0].rpartition("/")[2] if len(paths := dataset.source.paths) == 1 else None
    settings = dataset.source.model_dump(include=names)
    if settings.get("polyline"):
        settings["polyline"] = Polyline(**settings["polyline"])
    return ReadOptions(dataset.zone, only_file=only_file, **settings)


def _new_member(file: str, chunk: Chunk, target: str, dataset: Dataset) -> _Member:
    name, stated = f"{file}/{chunk.member}" if chunk.member else file, dataset.source.period
    named = None if chunk.notes.is_track else period_in_name(chunk.member) or period_in_name(file)
    period = (stated.first, stated.last) if stated else named
    # 48 bits, so that the id is exact as a floating-point number too.
    return _Member(
        name, int(fingerprint(target.partition("-")[0], name)[:12], 16), period, is_track=chunk.notes.is_track
    )


def are_somebodys(rows: pa.Table, time: str) -> Flags:
    """Whether each row is whole enough to show whose it is. A line that is cut short may end within the id."""
    return keys.flags(rows["object_id"].is_valid()) & keys.flags(rows[time].is_valid()) & ~keys.flags(rows["malformed"])


def _of_others(chunk: Chunk, member: _Member, layout: Layout) -> pa.Table:
    rows = pa.table(chunk.batch)
    if layout.left_out:
        ids = pc.unique(rows["object_id"]).drop_null().to_pylist()
        # Somebody may have been erased under the id that a file of their Takeout has by its path alone.
        paths = (member.name, member.name.partition("/")[2]) if takeout.owner_of(member.name) else ()
        is_theirs = any(layout.left_out.has_id(id_of_lone_history(path), False) for path in paths)
        if gone := [name for name in ids if is_theirs or layout.left_out.has_id(name, chunk.notes.is_track)]:
            rows, member.has_left_out = rows.filter(pc.invert(pc.is_in(rows["object_id"], pa.array(gone)))), True
        member.has_others |= bool(are_somebodys(rows, layout.time).any())
    return rows


def _dated(chunk: Chunk, member: _Member, dataset: Dataset, layout: Layout) -> pa.Table:
    rows = layout.prepare(with_extra(_of_others(chunk, member, layout), dataset.source.keep_columns))
    if "date" not in rows.column_names:
        rows = rows.append_column("date", keys.local_dates(rows[layout.time], dataset.zone))
    day = keys.integers(rows["date"], UNDATED)
    inside = day != UNDATED
    if member.period:
        inside = _within(day, member.period)
        if not dataset.source.period and not inside.all():
            # A name may give calendar dates, local or in UTC, where the rows have service dates.
            for zone in [dataset.zone, "UTC"] if chunk.notes.absolute_times else [dataset.zone]:
                inside |= _within(keys.integers(keys.local_dates(rows[layout.time], zone), UNDATED), member.period)
    time, codes = keys.integers(rows[layout.time], 0), day * 2 + inside
    if FILTERED in rows.column_names:  # Those rows make no date. On one that has no others, they count as stray.
        wanted = ~keys.flags(rows[FILTERED])
        day, time, codes = day[wanted], time[wanted], codes[wanted]
    for code in pc.value_counts(pa.array(codes)).to_pylist():
        member.rows[own := code["values"] // 2, bool(code["values"] % 2)] += code["counts"]
        if len(member.times[own]) < RECORDING:
            member.times[own].update(pc.unique(time[day == own])[:RECORDING].to_pylist())
    unreadable = chunk.notes.unreadable | member.notes.get("unreadable", {})
    member.notes = {"columns": chunk.notes.columns, "dropped_columns": list(chunk.notes.ignored_columns)}
    if unreadable and not member.has_left_out and (not layout.alias or layout.alias(member.name) == member.name):
        member.notes["unreadable"] = unreadable
    member.counts.update(chunk.notes.counts)
    if layout.position and member.centre is None and not member.not_degrees:
        member.centre = _centre(*map(keys.floats, rows.select(layout.position).drop_null()[:10_000].columns))
        if not dataset.source.crs and not member.is_track:
            member.not_degrees = not_degrees(rows, layout.position, layout.time, dataset.zone)
    return rows.append_column("inside", pa.array(inside))


def _centre(lon: Any, lat: Any) -> list[float] | None:
    """Where the file is, as it claims: a swap of the two columns must still show."""
    given = np.isfinite(lon + lat) & ~impossible(lon / 2, lat / 2)
    return [float(np.median(lon[given])), float(np.median(lat[given]))] if given.any() else None


def _within(day: Ints, period: tuple[date, date]) -> Flags:
    return (day >= (period[0] - EPOCH).days) & (day <= (period[1] - EPOCH).days)


def with_extra(rows: pa.Table, names: Sequence[str]) -> pa.Table:
    """Fold the user's own columns into one of JSON, so that their names are never identifiers."""
    if not names:
        return rows.append_column("extra", pa.nulls(len(rows), pa.string()))
    pieces: list[Any] = []
    for i, name in enumerate(names):
        rank, values = keys.ranks(rows[f"keep_{i}"])
        text = pc.binary_join_element_wise('"', values, '"', "")
        special = pc.match_substring_regex(values, r'["\\\x00-\x1f]')
        escaped = [json.dumps(value.replace("\0", "")) for value in values.filter(special).to_pylist()]
        text = pc.replace_with_mask(text, special, pa.array(escaped, pa.string()))
        pieces += ["," * bool(i) + json.dumps(name) + ":", keys.labels(rank, text).fill_null("null")]
    kept = [f"keep_{i}" for i in range(len(names))]
    return rows.drop_columns(kept).append_column("extra", pc.binary_join_element_wise("{", *pieces, "}", ""))


def _verdict(member: _Member, dataset: Dataset, time: str, claimed: Collection[date]) -> tuple[Ints, Ints, int]:
    """The file's real dates, within its period and beyond it, and the date against which its other rows are counted.

    `claimed` are the dates beside its period that other files are named for.
    """
    rows, others = Counter[date](), Counter[date]()
    for (day, within), count in member.rows.items():
        if day != UNDATED:
            (rows if within else others)[EPOCH + timedelta(day)] += count
    times = {EPOCH + timedelta(day): len(own) for day, own in member.times.items() if day != UNDATED}
    if dataset.source.period:
        real, beyond = set(rows), set[date]()
    elif member.period and rows.total() >= others.total():
        real, beyond = set(rows), real_beyond(rows, others, times, claimed)
    else:  # A date in the name that most rows contradict is something else, such as the day of an export.
        real = beyond = real_dates(rows := rows + others, times)
    if real:
        home = max(sorted(real), key=lambda day: rows[day])
    elif member.period:
        home = member.period[0]
    else:
        examples = "; ".join(member.notes.get("unreadable", {}).values())
        column = f" in column {name!r}" if (name := member.notes["columns"].get(time)) else ""
        raise InputError(
            f"{member.name}: no row has a readable time{column}{examples and f' (see {examples})'}. "
            f"Name the right column in source.columns, or give source.time_format: {TIME_FORMAT_HINT}."
        )
    return _day_numbers(real), _day_numbers(beyond), (home - EPOCH).days


def _day_numbers(days: Collection[date]) -> Ints:
    return np.array([(day - EPOCH).days for day in days], np.int64)


def _settled(
    batch: pa.RecordBatch,
    member: _Member,
    real: Ints,
    beyond: Ints,
    home: int,
    layout: Layout,
    spans: dict[tuple[int, int], list[int]],
) -> pa.Table:
    """Give stray and undated rows the home date, and add [rows, first time, last time] of each date to `spans`."""
    day = keys.integers(batch["date"], UNDATED)
    stray = ~((np.isin(day, real) & keys.flags(batch["inside"])) | np.isin(day, beyond))
    day = np.where(stray, home, day)
    time = pc.if_else(pa.array(stray), None, batch[layout.time].cast(pa.int64()))
    found = pa.table({"day": day, "time": time}).group_by("day", use_threads=False)
    for row in found.aggregate([([], "count_all"), ("time", "min"), ("time", "max")]).to_pylist():
        count, *times = spans.get((member.id, row["day"]), [0])
        times += [value for value in (row["time_min"], row["time_max"]) if value is not None]
        spans[member.id, row["day"]] = [count + row["count_all"], *([min(times), max(times)] if times else [])]
    rows = pa.table(batch).drop_columns(["date", "inside"])
    rows = rows.append_column("source_file_id", pa.repeat(pa.scalar(member.id, pa.int64()), len(rows)))
    return rows.append_column("stray", pa.array(stray)).append_column(
        "date", pa.array(day.astype(np.int32), pa.date32())
    )


def write_parsed(lake: Lake, target: str, tables: Iterator[pa.Table]) -> None:
    """Rows are sorted by date within a few million, so that reading one date skips most row groups."""
    first = next(tables)
    text = [column.name for column in first.schema if pa.types.is_string(column.type)]
    options = {"use_dictionary": [*text, "date", "source_file_id"], "write_statistics": ["date"]}
    with lake.creating(target) as stream, pq.ParquetWriter(stream, first.schema, **options) as writer:

        def flush(waiting: list[pa.Table]) -> None:
            rows = pa.concat_tables(waiting)
            writer.write_table(rows if len(pc.unique(rows["date"])) == 1 else rows.sort_by("date"), ROW_GROUP)

        waiting, count = [first], len(first)
        for table in tables:
            if count >= 8 * ROW_GROUP:
                flush(waiting)
                waiting, count = [], 0
            waiting.append(table)
            count += len(table)
        flush(waiting)
