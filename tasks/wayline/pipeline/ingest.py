"""Ingest: work out the run's dates, and which of the source's files hold the rows of each."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, timedelta
from operator import itemgetter
from pathlib import Path
from typing import Any

from wayline.datasets.settings import Dataset, fingerprint
from wayline.errors import InputError
from wayline.pipeline import changes, losses, mixing, units
from wayline.pipeline.area import SWAPPED, Area, misplaced_in_zone
from wayline.pipeline.inputs import DATES, PARSED, RAW, SPANS, InputRow, RawPart
from wayline.pipeline.raw import Layout, read_options
from wayline.pipeline.skipped import skipped_in_folders, skipped_note
from wayline.pipeline.source_files import SourceFile, lake_files, parse_expired, parse_source
from wayline.reading.paths import period_in_name
from wayline.reading.source import SourceOrder
from wayline.runs.run import QUIET, Run
from wayline.wording import counted

NEAR_DAYS = range(-2, 3)
"""Service dates overlap in time, so cleaning a date looks at the rows of these too."""


def ingest(
    run: Run[Any],
    layout: Layout,
    area: Area | None = None,
    expects_rows: Callable[[date], bool] | None = None,
    found: Sequence[tuple[str, Path]] | None = None,
    beside: Mapping[date, Collection[str]] | None = None,
) -> str:
    """Add the run's dates, and note for each which files hold its rows.

    `expects_rows` says whether a timetable has service on a date, which then fails without rows. An InputError from it
    fails that date. Without it, a date that has no rows is quiet if it lies between two that have some.
    `found` gives the names and paths of the files to read, where they are not those of `source.path`.
    `beside` gives the hashes of each date's other files of rows, which reopen it as its source files do.
    """
    if found is None:
        found = run.dataset.inputs.source_files(run.dataset.source)
    order = SourceOrder(found, layout.fields, read_options(run.dataset))
    files = parse_source(run, layout, found, order)
    inputs, faults = _by_date(files, layout, area, run.dataset)
    present = _present(files, layout)
    run.save(losses.PRESENT, present)
    asked = {*dates_between(*run.period), *changes.missed(run)} if run.period else inputs.keys() | faults.keys()
    published = losses.published_inputs(run, {*asked, *inputs, *faults}, present.dates)
    emptied = {day for day in published.keys() - inputs.keys() if present.cut(published[day], day)}
    if not (asked := asked if run.period else asked | emptied):
        wanted = " that source.where selects" * bool(read_options(run.dataset).where)
        raise InputError(f"{run.dataset.source.path} has no rows{wanted}")
    times = {day: [time for row in rows for time in row["times"]] for day, rows in inputs.items()}
    spans = {day: layout.looks_at(day, min(found), max(found)) for day, found in times.items() if found}
    lineage = {day: _lineage(day, spans.get(day), inputs) for day in {*asked, *inputs, *faults, *emptied}}
    sources = {
        day: _sources_hash(faults.get(day), rows, published.get(day, ()), present, (beside or {}).get(day, ()))
        for day, rows in lineage.items()
    }
    asked |= set(changes.reopened(run, sources))
    run.save(mixing.CONVERSION, conversion := mixing.plan(run, asked, inputs, present, layout.time))
    days = sorted(
        asked - set(conversion.vacated) if conversion else asked | changes.trading_rows(asked, published, lineage)
    )
    run.add_days(days, [sources[day] for day in days])
    is_forced, moved = run.is_forced, conversion.days if conversion and conversion.moves_rows else []
    for day in days:
        try:
            if day in faults:
                raise InputError(faults[day])
            is_compared = day in published and day not in moved
            if is_compared and (end := losses.held_back(day, published[day], lineage[day], present, is_forced)):
                run.end_day(day, *end)
                continue
            expected = expects_rows(day) if expects_rows else True
            is_between = bool(inputs) and min(inputs) < day < max(inputs)
            if day in inputs:
                run.write("day_inputs", day, lineage[day])
            elif is_between and not expects_rows and day not in published:
                run.end_day(day, "no_service", QUIET)
            elif expected:
                held = f"; its rows are from {min(inputs)} to {max(inputs)}" if inputs else ""
                if is_between:
                    held = ", though it had some before" if day in published else ", though the timetable has service"
                raise InputError(f"{run.dataset.source.path} has no rows on this date{held}")
            else:
                run.end_day(day, "no_service", "no service is scheduled, and there are no rows")
        except InputError as error:
            run.end_day(day, "failed", str(error))
    near = sorted({day + timedelta(shift) for day in days for shift in NEAR_DAYS} & inputs.keys())
    parse_expired(run, layout, [file for file in files if file.dates.intersection(near)], order)
    run.save(RAW, {day: inputs[day] for day in near})
    run.save(DATES, sorted(inputs))
    run.save(SPANS, {day: spans[day] for day in days if day in spans})
    run.save(PARSED, lake_files(files))
    live = run.days()
    rows = sum(row["rows"] for day in live for row in inputs[day])
    dropped = sorted({name for file in files for m in file.members for name in m["notes"]["dropped_columns"] if name})
    summary = f"{rows:,} rows on {counted(len(live), 'date')}"
    summary += _doubts([member for file in files if file.dates.intersection(live) for member in file.members])
    if unwanted := sum(
        m["notes"]["counts"].get("filtered", 0) for file in files for m in file.members if not m["days"]
    ):
        summary += f"; {counted(unwanted, 'row')} in files of which source.where selects nothing"
    summary += f"; columns not used: {', '.join(dropped)}" if dropped else ""
    skipped = [name for file in files for name in file.skipped] + skipped_in_folders(run.dataset)
    return summary + skipped_note(skipped, discreet=bool(layout.alias))


def _by_date(
    files: Sequence[SourceFile], layout: Layout, area: Area | None, dataset: Dataset
) -> tuple[dict[date, list[RawPart]], dict[date, str]]:
    """Each date's rows in the files, and what stops a date."""
    inputs: dict[date, list[RawPart]] = defaultdict(list)
    faults: dict[date, str] = {}
    for file in files:
        if file.error:
            faults |= dict.fromkeys(dates_of_broken(file), file.error)
        for member in file.members:
            misplaced = _misplaced(member, area, dataset)
            for text, (rows, *times) in member["days"].items():
                inputs[date.fromisoformat(text)].append(raw_part(file, member, rows, times, layout))
                if misplaced:
                    faults[date.fromisoformat(text)] = misplaced
    return inputs, faults


def _misplaced(member: dict[str, Any], area: Area | None, dataset: Dataset) -> str | None:
    """What is wrong with a file's positions. A track's format leaves no doubt about them."""
    if member["not_degrees"]:
        return f"{member['name']}: {member['not_degrees']}. {units.ADVICE}."
    if not member["centre"] or (not area and (dataset.source.crs or member["is_track"])):
        return None
    lon, lat = member["centre"]
    found = (
        area.misplaced(member["name"], lon, lat) if area else misplaced_in_zone(member["name"], lon, lat, dataset.zone)
    )
    if found and read_options(dataset).polyline:
        return found.replace(SWAPPED, "latitude and longitude are swapped. Change source.polyline.lat_first")
    return found


def _present(files: Sequence[SourceFile], layout: Layout) -> losses.Present:
    dates: dict[str, list[date]] = {layout.alias(file.name) if layout.alias else file.name: [] for file in files}
    for member in (member for file in files for member in file.members):
        days = sorted(map(date.fromisoformat, member["days"]))
        dates[member["name"]] = days[:1] + days[-1:]
    return losses.Present({file.sha256 for file in files if not file.error}, dates)


def _sources_hash(
    fault: str | None,
    lineage: Sequence[InputRow],
    published: Sequence[InputRow],
    present: losses.Present,
    beside: Collection[str],
) -> str:
    """A neighbour's file that has been archived still counts, since the date is better as it was made with it."""
    archived = [row for row in published if row["role"] == "neighbour" and row["source_file"] not in present.dates]
    others = sorted([*(row for row in lineage if row["role"] == "neighbour"), *archived], key=itemgetter("source_file"))
    return fingerprint(fault, [row for row in lineage if row["role"] == "source"] + others, *sorted(beside))


def _doubts(members: Sequence[dict[str, Any]]) -> str:
    """What reading had to decide or leave out, counted over whole files."""
    counts = Counter[str]()
    for member in members:
        counts.update(member["notes"]["counts"])
    hours = [
        f"{counted(n, 'time')} in a {hour} hour" for hour in ("repeated", "skipped") if (n := counts[f"{hour}_hour"])
    ]
    unread = [f"{n:,} {key.replace(':', ' ')}" for key, n in sorted(counts.items()) if key.startswith("unreadable:")]
    if counts["path_within_visit"]:
        unread.append(f"{counted(counts['path_within_visit'], 'path point')} left out within visits")
    return f"; in the files as a whole, {', '.join(hours + unread)}" if hours or unread else ""


def dates_between(first: date, last: date) -> list[date]:
    return [first + timedelta(days) for days in range((last - first).days + 1)]


def raw_part(file: SourceFile, member: dict[str, Any], rows: int, times: list[int], layout: Layout) -> RawPart:
    lineage = InputRow(
        role="source",
        source_file=member["name"],
        path=layout.alias(file.origin) if layout.alias else file.origin,
        sha256=file.sha256,
        source_file_id=member["id"],
        rows=rows,
        notes=json.dumps(member["notes"]),
    )
    return RawPart(path=file.raw, rows=rows, times=times, lineage=lineage)


def _lineage(day: date, span: tuple[int, int] | None, inputs: Mapping[date, list[RawPart]]) -> list[InputRow]:
    """The date's own files, and those whose rows of other dates fall within its span of time."""
    own = [part["lineage"] for part in inputs.get(day, ())]
    others: dict[str, InputRow] = {}
    for part in (part for shift in NEAR_DAYS if shift for part in inputs.get(day + timedelta(shift), ())):
        if span and part["times"] and part["times"][0] <= span[1] and span[0] <= part["times"][1]:
            others[part["lineage"]["source_file"]] = part["lineage"] | {
                "role": "neighbour",
                "source_file_id": None,
                "rows": None,
                "notes": None,
            }
    names = {row["source_file"] for row in own}
    return own + [row for name, row in others.items() if name not in names]


def dates_of_broken(file: SourceFile) -> list[date]:
    """A file that cannot be read stops the dates in its name. With none there, it could belong to any date."""
    period = period_in_name(file.name)
    if period is None:
        raise InputError(file.error)
    return dates_between(*period)
