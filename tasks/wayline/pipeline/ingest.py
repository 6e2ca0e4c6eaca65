"""Ingest: parse the source's files, each once for its content, and work out the run's dates."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from wayline.database.connection import lock
from wayline.datasets.files import suggestion
from wayline.datasets.settings import fingerprint
from wayline.errors import InputError, SettingsError
from wayline.home import code_version
from wayline.pipeline import changes
from wayline.pipeline.area import Area
from wayline.pipeline.hashes import content_hashes
from wayline.pipeline.inputs import PARSED, RAW, SPANS, InputRow, RawPart, input_row
from wayline.pipeline.raw import Layout, parse_file, read_options
from wayline.reading.paths import period_in_name
from wayline.reading.source import SourceOrder
from wayline.runs.run import Run
from wayline.threads import MAX_THREADS, side_by_side

NEAR_DAYS = range(-2, 3)
"""Service dates overlap in time, so cleaning a date looks at the rows of these too."""


@dataclass(frozen=True)
class SourceFile:
    name: str
    path: Path
    sha256: str
    raw: str = ""
    """Its rows in the lake."""
    members: Sequence[dict[str, Any]] = ()
    error: str | None = None
    manifest: str = ""

    @property
    def dates(self) -> set[date]:
        return {date.fromisoformat(day) for member in self.members for day in member["days"]}


def ingest(
    run: Run[Any],
    layout: Layout,
    area: Area | None = None,
    expects_rows: Callable[[date], bool] = lambda day: True,
    found: Sequence[tuple[str, Path]] | None = None,
) -> str:
    """Add the run's dates, and note for each which files hold its rows.

    `expects_rows` says whether a date without rows is a failure. An InputError from it fails that date.
    `found` gives the names and paths of the files to read, where they are not those of `source.path`.
    """
    if found is None:
        found = run.dataset.inputs.source_files(run.dataset.source)
    order = SourceOrder(found, layout.fields, read_options(run.dataset))
    files = _parse_source(run, layout, found, order)
    inputs: dict[date, list[RawPart]] = defaultdict(list)
    faults: dict[date, str] = {}
    for file in files:
        if file.error:
            faults |= dict.fromkeys(_dates_of_broken(file), file.error)
        for member in file.members:
            misplaced = area and member["centre"] and area.misplaced(member["name"], *member["centre"])
            for text, (rows, *times) in member["days"].items():
                inputs[date.fromisoformat(text)].append(_raw_part(file, member, rows, times, layout))
                if misplaced:
                    faults[date.fromisoformat(text)] = misplaced
    days = dates_between(*run.period) if run.period else sorted(inputs.keys() | faults.keys())
    if not days:
        raise InputError(f"{run.dataset.source.path} has no rows")
    times = {day: [time for row in rows for time in row["times"]] for day, rows in inputs.items()}
    spans = {day: layout.looks_at(day, min(found), max(found)) for day, found in times.items() if found}
    lineage = {day: _lineage(day, spans.get(day), inputs) for day in {*days, *inputs, *faults}}
    sources = {day: fingerprint(faults.get(day), rows) for day, rows in lineage.items()}
    days = sorted({*days, *changes.reopened(run, sources)})
    run.add_days(days, [sources[day] for day in days])
    for day in days:
        try:
            if day in faults:
                raise InputError(faults[day])
            expected = expects_rows(day)
            if day in inputs:
                run.write("day_inputs", day, lineage[day])
            elif expected:
                held = f"; its rows are from {min(inputs)} to {max(inputs)}" if inputs else ""
                raise InputError(f"{run.dataset.source.path} has no rows on this date{held}")
            else:
                run.end_day(day, "no_service", "no service is scheduled, and there are no rows")
        except InputError as error:
            run.end_day(day, "failed", str(error))
    near = sorted({day + timedelta(shift) for day in days for shift in NEAR_DAYS} & inputs.keys())
    _restore(run, layout, [file for file in files if file.dates.intersection(near)], order)
    run.save(RAW, {day: inputs[day] for day in near})
    run.save(SPANS, {day: spans[day] for day in days if day in spans})
    run.save(PARSED, [path for file in files for path in (file.raw, file.manifest)])
    live = run.days()
    rows = sum(row["rows"] for day in live for row in inputs[day])
    dropped = sorted({name for file in files for m in file.members for name in m["notes"]["dropped_columns"] if name})
    summary = f"{rows:,} rows on {counted(len(live), 'date')}"
    summary += _doubts([member for file in files if file.dates.intersection(live) for member in file.members])
    return summary + (f"; columns not used: {', '.join(dropped)}" if dropped else "")


def _doubts(members: Sequence[dict[str, Any]]) -> str:
    """What reading had to decide or leave out, counted over whole files."""
    counts = sum((Counter(member["notes"]["counts"]) for member in members), Counter[str]())
    hours = [
        f"{counted(n, 'time')} in a {hour} hour" for hour in ("repeated", "skipped") if (n := counts[f"{hour}_hour"])
    ]
    unread = [f"{n:,} {key.replace(':', ' ')}" for key, n in sorted(counts.items()) if key.startswith("unreadable:")]
    return f"; in the files as a whole, {', '.join(hours + unread)}" if hours or unread else ""


def dates_between(first: date, last: date) -> list[date]:
    return [first + timedelta(days) for days in range((last - first).days + 1)]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _raw_part(file: SourceFile, member: dict[str, Any], rows: int, times: list[int], layout: Layout) -> RawPart:
    lineage = input_row("source", file.path, file.sha256, member["notes"])
    lineage.update({"source_file": member["name"], "source_file_id": member["id"], "rows": rows})
    if layout.alias:
        lineage["path"] = layout.alias(file.name)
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
    return own + [row for name, row in others.items() if all(name != mine["source_file"] for mine in own)]


def _dates_of_broken(file: SourceFile) -> list[date]:
    """A file that cannot be read stops the dates in its name. With none there, it could belong to any date."""
    period = period_in_name(file.name)
    if period is None:
        raise InputError(file.error)
    return dates_between(*period)


def _parse_source(
    run: Run[Any], layout: Layout, found: Sequence[tuple[str, Path]], order: SourceOrder
) -> list[SourceFile]:
    dataset = run.dataset
    known = [field.name for field in layout.fields]
    if unknown := [name for name in dataset.source.columns if name not in known]:
        raise SettingsError(f"source.columns.{unknown[0]} is not a field. {suggestion(unknown[0], known)}")
    hashes = content_hashes([path for _, path in found], f"{dataset.name}/source")
    files = [SourceFile(name, path, sha256) for (name, path), sha256 in zip(found, hashes, strict=True)]
    settings = fingerprint(dataset.source.model_dump(mode="json", exclude={"path"}), dataset.zone, dataset.kind)
    # Runs of several dates at once wait here for the first, and then find its work done.
    with run.database.transaction():
        lock(run.database, "ingest", dataset.name)
        return side_by_side(lambda file: _parsed(run, file, layout, settings, order), files, MAX_THREADS)


def _restore(run: Run[Any], layout: Layout, files: Sequence[SourceFile], order: SourceOrder) -> None:
    """Parse again the files whose rows have expired from the lake."""
    with run.database.transaction():
        lock(run.database, "ingest", run.dataset.name)
        for file in files:
            if not run.lake.exists(file.raw):
                parse_file(run.lake, file.raw, file.name, file.path, run.dataset, layout, order)


def _told(error: InputError, file: SourceFile, layout: Layout) -> str:
    if not layout.alias:
        return str(error)
    return (
        f"the source file whose SHA-256 starts with {file.sha256[:12]} cannot be read. Its name and the cause could "
        "show ids, so they are not stored. `wayline init` on the files tells both."
    )


def _parsed(run: Run[Any], file: SourceFile, layout: Layout, settings: str, order: SourceOrder) -> SourceFile:
    stem = f"_raw/{file.sha256[:24]}-{fingerprint(file.name, settings, code_version())[:12]}"

    def prepared_with(manifest: dict[str, Any]) -> str:
        days = {date.fromisoformat(day) for member in manifest["members"] for day in member["days"]}
        return fingerprint(layout.prepared_with(sorted(days)))

    manifest = run.lake.read_json(f"{stem}.json") if run.lake.exists(f"{stem}.json") else None
    if manifest is None or manifest["prepared_with"] != prepared_with(manifest):
        raw = f"{stem}-{run.id}.parquet"  # Another run may still be reading the earlier one.
        try:
            manifest = parse_file(run.lake, raw, file.name, file.path, run.dataset, layout, order)
        except InputError as error:
            return SourceFile(file.name, file.path, file.sha256, error=_told(error, file, layout))
        manifest |= {"raw": raw, "prepared_with": prepared_with(manifest)}
        run.lake.write_json(f"{stem}.json", manifest)
    return SourceFile(file.name, file.path, file.sha256, manifest["raw"], manifest["members"], manifest=f"{stem}.json")
