"""Parses the files of trip updates, each once for its content, and notes which hold the rows of each date."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from wayline.errors import InputError
from wayline.gtfs.schedule import Schedule
from wayline.gtfs.service_day import assign_service_dates
from wayline.pipeline.ingest import dates_of_broken, raw_part
from wayline.pipeline.inputs import PARSED, RawPart
from wayline.pipeline.losses import ADVICE
from wayline.pipeline.raw import Layout, read_options
from wayline.pipeline.source_files import SourceFile, lake_files, parse_expired, parse_source
from wayline.reading.source import SourceOrder
from wayline.runs.run import Note, Run
from wayline.transit.ingest.layout import with_gtfs_trip_ids
from wayline.transit.ingest.service_dates import dated_with
from wayline.transit.settings import Settings
from wayline.transit.trip_updates.layout import FIELDS, as_source, check_columns, in_own_words
from wayline.transit.trip_updates.store import current_files
from wayline.wording import counted

ROLE = "trip_updates"
UPDATES = Note(ROLE, TypeAdapter(dict[date, list[RawPart]]))


@dataclass(frozen=True)
class Parsed:
    """The files of trip updates. They are parsed before the positions, since a late one adds its dates to the run."""

    run: Run[Settings]
    files: Sequence[SourceFile]
    broken: Mapping[date, str]
    """Why a file of the date cannot be read."""
    layout: Layout
    order: SourceOrder

    def versions(self) -> dict[date, set[str]]:
        """The hashes of each date's files. One that has been archived still counts, so that its dates stay as they are.

        Collected updates have none: they do not come late, and a trip stuck in the feed must not rerun its date.
        """
        found = defaultdict(set)
        if not as_source(self.run.dataset).source.live:
            for file in self.files:
                for day in file.dates:
                    found[day].add(file.sha256)
            for day, _, sha256 in self._archived():
                found[day].add(sha256)
        return dict(found)

    def ingest(self) -> str:
        """Notes the files of the run's dates. Returns what to add to the step's summary."""
        run = self.run
        for day in self.broken.keys() & run.days():
            run.end_day(day, "failed", self.broken[day])
        parts = _by_date(run, self.files, self.layout)
        used = [file for file in self.files if file.dates & parts.keys()]
        parse_expired(replace(run, dataset=as_source(run.dataset)), self.layout, used, self.order)
        gone = {} if run.is_forced else {day: name for day, name, _ in reversed(self._archived(run.days()))}
        for day, name in gone.items():
            run.end_day(day, "blocked", f"it would lose the agency's trip updates: {name} is gone. {ADVICE}")
        parts = {day: parts[day] for day in run.days() if day in parts}
        for day, own in parts.items():
            run.write("day_inputs", day, [part["lineage"] | {"role": ROLE} for part in own], part=3)
        run.save(UPDATES, parts)
        run.save(PARSED, [*run.load(PARSED), *lake_files(self.files)])
        notes = [member["notes"] for file in used if file.dates & parts.keys() for member in file.members]
        summary = f"; {counted(sum(part['rows'] for own in parts.values() for part in own), 'trip update')}"
        if unused := sorted({name for own in notes for name in own["dropped_columns"] if name}):
            summary += f", without their columns {', '.join(unused)}"
        unreadable = {text for own in notes for text in own.get("unreadable", {}).values()}
        return summary + (f", with unreadable values such as {min(unreadable)}" if unreadable else "")

    def _archived(self, days: list[date] | None = None) -> list[tuple[date, str, str]]:
        """The date, name and hash of the files that published dates were made with, and that are gone."""
        names = {member["name"] for file in self.files for member in file.members}
        hashes = {file.sha256 for file in self.files}
        query = """SELECT date, source_file, sha256 FROM day_inputs
                   WHERE dataset = %s AND role = %s AND coalesce(date = ANY(%s), true)"""
        published = self.run.database.execute(query, [self.run.dataset.name, ROLE, days])
        return [(day, name, sha256) for day, name, sha256 in published if name not in names and sha256 not in hashes]


@contextmanager
def parsed(run: Run[Settings], schedule: Schedule) -> Iterator[Parsed]:
    versions_near = partial(dated_with, schedule, True)
    reading, prepare = replace(run, dataset=as_source(run.dataset)), partial(with_dates, run.dataset, schedule)
    layout, source = Layout(FIELDS, "made_at", None, check_columns, prepare, versions_near), reading.dataset.source
    with current_files(run.dataset, run.database) if source.live else nullcontext() as collected:
        try:
            found = run.dataset.inputs.source_files(source) if collected is None else collected
            order = SourceOrder(found, FIELDS, read_options(reading.dataset))
            files = parse_source(reading, layout, found, order, ROLE)
            broken = {day: in_own_words(file.error) for file in files if file.error for day in dates_of_broken(file)}
        except InputError as error:
            raise InputError(in_own_words(str(error))) from None
        yield Parsed(run, files, broken, layout, order)


def with_dates(dataset: Settings, schedule: Schedule, rows: pa.Table) -> pa.Table:
    """A row is dated by its time, like a ping. One that has none may call off a trip days ahead, and says which."""
    rows = with_gtfs_trip_ids(rows.combine_chunks(), dataset.source.trip_id_pattern)
    due = pc.coalesce(rows["arrival_time"], rows["departure_time"])
    columns = rows["trip_id"], rows["start_date"], pc.coalesce(due, rows["made_at"])
    by_time = assign_service_dates(schedule, dataset.zone, *(column.combine_chunks() for column in columns))
    has_delay = pc.coalesce(rows["arrival_delay_s"], rows["departure_delay_s"], rows["trip_delay_s"]).is_valid()
    days = pc.if_else(pc.or_(due.is_valid(), has_delay), by_time, pc.coalesce(rows["start_date"], by_time))
    return rows.append_column("date", pc.if_else(rows["made_at"].is_valid(), days, None))


def _by_date(run: Run[Settings], files: Sequence[SourceFile], layout: Layout) -> dict[date, list[RawPart]]:
    parts, days = defaultdict(list), set(run.days())
    for file in files:
        for member in file.members:
            for text, (rows, *times) in member["days"].items():
                if (day := date.fromisoformat(text)) in days:
                    parts[day].append(raw_part(file, member, rows, times, layout))
    return dict(parts)
