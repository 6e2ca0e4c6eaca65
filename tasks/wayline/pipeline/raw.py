"""Turns input files into one Parquet file of dated rows, with an account of what each holds."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import compress, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wayline import keys
from wayline.datasets.settings import Dataset, fingerprint
from wayline.errors import InputError
from wayline.geodesy import Flags, Ints
from wayline.lake.files import Lake
from wayline.pipeline import dating, units
from wayline.pipeline.area import centres
from wayline.pipeline.dating import UNDATED, Tally, Verdict
from wayline.reading import takeout
from wayline.reading.clutter import kind_of
from wayline.reading.conversion import Notes
from wayline.reading.fields import TIME_FORMAT_HINT, Field, Polyline, ReadOptions
from wayline.reading.path_ids import id_of_lone_history
from wayline.reading.paths import dates_beside, period_in_name
from wayline.reading.row_filter import FILTERED
from wayline.reading.source import SourceOrder
from wayline.reading.together import Failure, Part, Place, Reader, Rows

ROW_GROUP = 1 << 18

type Account = dict[str, Any]
"""What a file holds, as JSON: its `members`, the clutter `skipped` in it, and whether it `has_left_out` anybody."""


class InputFile(NamedTuple):
    name: str
    path: Path
    sha256: str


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
    """Standardises each row of a batch. It may add the column `date`; otherwise that is the local date of `time`."""
    prepared_with: Callable[[Sequence[date]], Any] = lambda days: None
    """What `prepare` depends on for rows of these dates, as JSON. The file is parsed again when it changes."""
    looks_at: Callable[[date, int, int], tuple[int, int]] = lambda day, first, last: (first, last)
    """From the first and last microsecond of a date's own rows, the span in which its neighbours' rows matter to it."""
    alias: Callable[[str], str] | None = None
    """What is stored for a file's name. Where that is another text, no value from the file is quoted either."""
    left_out: LeftOut | None = None


@dataclass(slots=True)
class _Member:
    """A file, or one file in an archive."""

    place: Place
    name: str
    id: int
    tally: Tally
    is_track: bool
    notes: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    centre: list[float] | None = None
    not_degrees: str | None = None
    has_left_out: bool = False
    has_others: bool = False
    verdict: Verdict | None = None
    """Without one, none of its rows is stored."""


def parse_file(
    lake: Lake, target: str, file: InputFile, dataset: Dataset, layout: Layout, among: SourceOrder | None = None
) -> Account:
    """Write `target`, unless no row is left for it."""
    among = among or SourceOrder([(file.name, file.path)], layout.fields, read_options(dataset))

    def parse(without: Callable[[str], bool] | None) -> Account:
        [found] = _Parsing([file], dataset, layout, among).write(lake, target, without)
        if isinstance(found, InputError):
            raise found
        return found

    if not layout.left_out:
        return parse(None)
    with suppress(InputError):
        return parse(None)
    nothing: Account = {"members": [], "skipped": []}
    found = nothing if layout.left_out.has_file(file.name) else parse(layout.left_out.has_file)
    return found | {"has_left_out": True}


def parse_files(
    lake: Lake, target: str, files: Sequence[InputFile], dataset: Dataset, layout: Layout, among: SourceOrder
) -> list[Account | None]:
    """Like `parse_file`. A file that cannot be read as it is has no account, and no rows in `target`."""
    found = _Parsing(files, dataset, layout, among).write(lake, target, None)
    return [None if isinstance(own, InputError) else own for own in found]


class _Parsing:
    def __init__(self, files: Sequence[InputFile], dataset: Dataset, layout: Layout, among: SourceOrder) -> None:
        self._files, self._dataset, self._layout, self._among = files, dataset, layout, among
        self._members: list[dict[str, _Member]] = [{} for _ in files]
        self._failures = defaultdict[int, list[Failure]](list)

    def write(self, lake: Lake, target: str, without: Callable[[str], bool] | None) -> list[Account | InputError]:
        """Which dates are stray is known only at the end of a file, so the rows wait in a temporary file until then."""
        reader = Reader(self._layout.fields, read_options(self._dataset), self._among, without)
        skipped, owners = [list[str]() for _ in self._files], list[list[_Member]]()
        with tempfile.TemporaryFile() as spool:
            writer, options = None, pa.ipc.IpcWriteOptions(compression="lz4")
            for read in reader.read([(file.name, file.path) for file in self._files], skipped, self._failures):
                if isinstance(read, Failure):
                    self._failures[read.place.file].append(read)
                elif len(rows := self._dated(read, members := [self._member(part) for part in read.parts])):
                    writer = writer or pa.ipc.new_stream(spool, rows.schema, options=options)
                    for batch in rows.combine_chunks().to_batches():
                        writer.write_batch(batch)
                        owners.append(members)
            kept = [self._judged(at) for at in range(len(self._files))]
            if writer and any(member.verdict for members in kept for member in members):
                writer.close()
                spool.seek(0)
                batches = zip(pa.ipc.open_stream(spool), owners, strict=True)
                write_parsed(lake, target, filter(len, (self._settled(pa.table(own), of) for own, of in batches)))
        return [self._outcome(at, *own) for at, own in enumerate(zip(kept, skipped, strict=True))]

    def _member(self, part: Part) -> _Member:
        place, stated = part.place, self._dataset.source.period
        if member := self._members[place.file].get(place.member):
            return member
        file = self._files[place.file]
        name = f"{file.name}/{place.member}" if place.member else file.name
        if stated or part.notes.is_track:
            period = (stated.first, stated.last) if stated else None
        else:
            period = (period_in_name(place.member) if place.member else None) or self._among.period(file.name)
        # 48 bits, so that the id is exact as a floating-point number too.
        number = int(fingerprint(f"_raw/{file.sha256[:24]}", name)[:12], 16)
        member = self._members[place.file][place.member] = _Member(
            place, name, number, Tally(period), part.notes.is_track
        )
        try:
            self._layout.check_columns(name, part.notes.columns)
        except InputError as error:
            self._failures[place.file].append(Failure(place, error))
        return member

    def _dated(self, read: Rows, members: Sequence[_Member]) -> pa.Table:
        """With the columns `date`, `inside` (its file's period) and `owner` (its place among `members`)."""
        dataset, layout = self._dataset, self._layout
        rows, edges = pa.table(read.batch), np.cumsum([0, *(part.rows for part in read.parts)])
        if layout.left_out:
            spans = zip(pairwise(edges), members, strict=True)
            left = [_of_others(rows[start:stop], member, layout) for (start, stop), member in spans]
            rows, edges = pa.concat_tables(left).combine_chunks(), np.cumsum([0, *map(len, left)])
        rows, owner = layout.prepare(with_extra(rows, dataset.source.keep_columns)), keys.run_numbers(edges)
        if "date" not in rows.column_names:
            rows = rows.append_column("date", keys.local_dates(rows[layout.time], dataset.zone))
        zones = [] if dataset.source.period else [dataset.zone, *["UTC"] * read.parts[0].notes.absolute_times]
        tallies = [member.tally for member in members]
        inside = dating.within_periods(rows, owner, tallies, layout.time, zones)
        dating.count(rows, owner, inside, tallies, layout.time)
        for member, part in zip(members, read.parts, strict=True):
            _note(member, part.notes, layout)
        if layout.position:
            self._locate(rows, edges, members, layout.position)
        return keys.with_columns(rows, inside=inside, owner=owner)

    def _locate(self, rows: pa.Table, edges: Ints, members: Sequence[_Member], position: tuple[str, str]) -> None:
        """The first rows of a file that have positions show where it is, and whether those are degrees."""
        if not (new := [at for at, own in enumerate(members) if own.centre is None and not own.not_degrees]):
            return
        (lon, lat), owner = map(keys.floats, rows.select(position).columns), keys.run_numbers(edges)
        middles, doubtful = centres(lon, lat, owner), units.in_doubt(lon, lat, owner, len(members))
        for at in new:
            members[at].centre = middles.get(at)
            if doubtful[at] and not self._dataset.source.crs and not members[at].is_track:
                own = rows[edges[at] : edges[at + 1]]
                members[at].not_degrees = units.not_degrees(own, position, self._layout.time, self._dataset.zone)

    def _judged(self, file: int) -> list[_Member]:
        """The members of a file that count, with their verdicts. There are none if the file has failed."""
        if file in self._failures:
            return []
        # In a file of their own, the lines that cannot be read are theirs too.
        members = [own for own in self._members[file].values() if own.has_others or not own.has_left_out]
        members.sort(key=lambda member: member.place)
        beside, periods = self._among.dates_beside(self._files[file].name), {own.tally.period for own in members}
        claimed = {period: [*beside, *dates_beside(period, list(filter(None, periods)))] for period in periods}
        dated, is_stated = list(filter(_has_rows, members)), bool(self._dataset.source.period)
        verdicts = [member.tally.verdict(is_stated, claimed[member.tally.period]) for member in dated]
        if None in verdicts:
            member = dated[verdicts.index(None)]
            self._failures[file].append(Failure(member.place, _no_time(member, self._layout.time)))
            return []
        for member, verdict in zip(dated, verdicts, strict=True):
            member.verdict = verdict
        return members

    def _settled(self, rows: pa.Table, members: Sequence[_Member]) -> pa.Table:
        is_kept, owner = np.array([bool(member.verdict) for member in members]), keys.integers(rows["owner"])
        if not is_kept.all():
            rows, owner = rows.filter(is_kept[owner]), (is_kept.cumsum() - 1)[owner[is_kept[owner]]]
            members = list(compress(members, is_kept))
        if not len(rows):
            return rows
        tallies, verdicts = [own.tally for own in members], [own.verdict for own in members if own.verdict]
        day, stray = dating.settle(rows, owner, keys.flags(rows["inside"]), tallies, verdicts, self._layout.time)
        return keys.with_columns(
            rows.drop_columns(["date", "inside", "owner"]),
            source_file_id=np.array([member.id for member in members], np.int64)[owner],
            stray=stray,
            date=pa.array(day.astype(np.int32), pa.date32()),
        )

    def _outcome(self, file: int, members: Sequence[_Member], skipped: list[str]) -> Account | InputError:
        if file in self._failures:
            return min(self._failures[file], key=lambda failure: failure.place).error
        alias = self._layout.alias
        return {
            "members": [
                {
                    "name": alias(member.name) if alias else member.name,
                    "id": member.id,
                    "centre": member.centre,
                    "not_degrees": member.not_degrees,
                    "is_track": member.is_track,
                    "notes": member.notes | {"counts": member.counts},
                    "days": member.tally.days(),
                }
                for member in members
            ],
            "skipped": list(map(kind_of, skipped)) if alias else skipped,
            "has_left_out": any(member.has_left_out for member in self._members[file].values()),
        }


def _has_rows(member: _Member) -> bool:
    """A file with no dated row that the filter wants has no date on which to count its rows. Its notes count them."""
    return any(day != UNDATED or FILTERED not in member.counts for day, _ in member.tally.rows)


def read_options(dataset: Dataset) -> ReadOptions:
    names = set(ReadOptions.__dataclass_fields__) - {"timezone"}
    only_file = paths[0].partition("?")[0].rpartition("/")[2] if len(paths := dataset.source.paths) == 1 else None
    settings = dataset.source.model_dump(include=names)
    if settings.get("polyline"):
        settings["polyline"] = Polyline(**settings["polyline"])
    return ReadOptions(dataset.zone, only_file=only_file, **settings)


def are_somebodys(rows: pa.Table, time: str) -> Flags:
    """Whether each row is whole enough to show whose it is. A line that is cut short may end within the id."""
    return keys.flags(rows["object_id"].is_valid()) & keys.flags(rows[time].is_valid()) & ~keys.flags(rows["malformed"])


def _of_others(rows: pa.Table, member: _Member, layout: Layout) -> pa.Table:
    assert layout.left_out
    ids = pc.unique(rows["object_id"]).drop_null().to_pylist()
    # Somebody may have been erased under the id that a file of their Takeout has by its path alone.
    paths = (member.name, member.name.partition("/")[2]) if takeout.owner_of(member.name) else ()
    is_theirs = any(layout.left_out.has_id(id_of_lone_history(path), False) for path in paths)
    if gone := [name for name in ids if is_theirs or layout.left_out.has_id(name, member.is_track)]:
        rows, member.has_left_out = rows.filter(pc.invert(pc.is_in(rows["object_id"], pa.array(gone)))), True
    member.has_others |= bool(are_somebodys(rows, layout.time).any())
    return rows


def _note(member: _Member, notes: Notes, layout: Layout) -> None:
    unreadable = notes.unreadable | member.notes.get("unreadable", {})
    member.notes = {"columns": notes.columns, "dropped_columns": list(notes.ignored_columns)}
    if unreadable and not member.has_left_out and (not layout.alias or layout.alias(member.name) == member.name):
        member.notes["unreadable"] = unreadable
    for what, rows in notes.counts.items():
        member.counts[what] = member.counts.get(what, 0) + rows


def _no_time(member: _Member, time: str) -> InputError:
    examples = "; ".join(member.notes.get("unreadable", {}).values())
    column = f" in column {name!r}" if (name := member.notes["columns"].get(time)) else ""
    return InputError(
        f"{member.name}: no row has a readable time{column}{examples and f' (see {examples})'}. "
        f"Name the right column in source.columns, or give source.time_format: {TIME_FORMAT_HINT}."
    )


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
