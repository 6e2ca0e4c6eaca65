"""Dates that were made under settings that cannot be mixed never stand together.

When such a setting has changed, a run must cover every date that was made otherwise. It is then a *conversion*, which
publishes all of those dates in one transaction, or none. Any other run is refused.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from pydantic import TypeAdapter

from wayline.datasets.files import parse_stored
from wayline.datasets.source import Source
from wayline.errors import SettingsError
from wayline.pipeline.inputs import InputRow, RawPart
from wayline.pipeline.losses import LEAST_KEPT, Present, held_back, published_inputs
from wayline.reading.fields import ID_FIELDS
from wayline.runs.run import Note, Run

READING = ("ignore_offset", "time_format", "day_first", "id_from_path")
"""These, the columns of times and ids and a polyline's seconds say how a file is read.

They matter only to dates whose files are present.
"""


@dataclass(frozen=True)
class Conversion:
    settings: list[str]
    """Those that have changed."""
    days: list[date]
    """The dates that must be published together."""
    vacated: list[date]
    """Published dates whose rows all belong to other dates now."""

    @property
    def moves_rows(self) -> bool:
        return _moves_rows(self.settings)


CONVERSION: Note[Conversion | None] = Note("conversion", TypeAdapter(Conversion | None))
SHARED_LAYERS = Note("shared_layers", TypeAdapter(dict[str, tuple[str, str]]))
"""By setting, a layer that all dates must share, and its version."""


def conversion_of(run: Run[Any]) -> Conversion | None:
    return run.load(CONVERSION) if run.has(CONVERSION) else None


def plan(
    run: Run[Any], days: Collection[date], inputs: Mapping[date, Sequence[RawPart]], present: Present, time: str
) -> Conversion | None:
    """For a run of `days`. `inputs` are those of every date in the source, and `time` is the field that dates a row."""
    changed = _outdated(run)
    for day, settings in _read_otherwise(run, [name for name, dates in present.dates.items() if dates], time).items():
        changed[day] |= settings
    if not changed:
        return None
    names, published = sorted(set().union(*changed.values())), published_inputs(run, changed)
    short = _short_files(published, inputs, present)
    if _moves_rows(names):
        vacated = {day for day in changed if day not in inputs and not short.keys() & _names(published[day])}
        stuck = {
            day for day in changed if short.keys() & _names(published[day]) and not (run.is_forced and day in inputs)
        }
        # A new time zone moves rows to the next date. Other settings may move them to any.
        near = {day + timedelta(shift) for day in changed for shift in (-1, 1)} if names == ["timezone"] else inputs
        files = {name for rows in published.values() for name in _names(rows)}
        gaining = {day for day in near if files & _names(part["lineage"] for part in inputs.get(day, ()))}
    else:
        now = {day: [part["lineage"] for part in inputs.get(day, ())] for day in changed}
        stuck = {day for day in changed if held_back(day, published[day], now[day], present, run.is_forced)}
        vacated, gaining = set(), set()
    if stuck:
        causes = [row for day in stuck for row in present.changed(published[day])]
        cause = present.told([row for row in causes if row["source_file"] in short] or causes)
        raise SettingsError(
            f"{_changed(names)}, but {_listed(stuck)} cannot be made again: {cause or 'there are no rows'}. "
            "Put the files or the setting back, `wayline remove` those dates, or give the dataset a new name."
        )
    if left_out := (changed.keys() - vacated | gaining) - set(days):
        raise SettingsError(
            f"{_changed(names)}, and the run leaves out {_listed(left_out)}. Run the dataset without dates, or put "
            "the setting back."
        )
    needed = changed.keys() - vacated | (set() if run.is_forced else gaining)
    return Conversion(names, sorted(needed), sorted(vacated))


def require_unmixed(run: Run[Any]) -> None:
    """Raise unless all dates share their settings once the run has published. A run that only mends changes none."""
    if not run.has(CONVERSION):
        return
    conversion, changed = run.load(CONVERSION), _outdated(run)
    if conversion:
        query = """SELECT date FROM run_days WHERE run_id = %s AND NOT neighbour
                   AND (state IN ('running', 'published') OR task = 'skip_unchanged')"""
        ready = {day for (day,) in run.database.execute(query, [run.id])}
        if stopped := {*conversion.days, *changed} - ready - set(conversion.vacated):
            raise SettingsError(
                f"{_changed(conversion.settings)}, and {_listed(stopped)} could not be made again, so no date is "
                "published. Mend that, `wayline remove` those dates, or put the setting back."
            )
    elif changed:
        names = ", ".join(sorted(set().union(*changed.values())))
        raise SettingsError(f"another run has published dates with another value of {names}. Start a new run.")


def _moves_rows(settings: Iterable[str]) -> bool:
    return any(name == "timezone" or name.startswith("source.") for name in settings)


def _outdated(run: Run[Any]) -> defaultdict[date, set[str]]:
    """The published dates that differ from the run in a shared setting, with the names of those."""
    found, (own, others) = defaultdict[date, set[str]](set), _other_settings(run)
    shared = run.dataset.shared_settings()
    for settings, days in others:
        if settings["kind"] != own["kind"]:
            raise SettingsError(
                f"{run.dataset.name} is the name of a {settings['kind']} dataset. Give this one another name."
            )
        known = {key: value for key, value in settings.items() if key in own}
        theirs = parse_stored(own | known, run.dataset.file).shared_settings()
        for name in (name for name in shared if json.dumps(shared[name]) != json.dumps(theirs[name])):
            for day in days:
                found[day].add(name)
    query = "SELECT date FROM day_versions WHERE dataset = %s AND layer = %s AND version <> %s"
    for name, layer in (run.load(SHARED_LAYERS) if run.has(SHARED_LAYERS) else {}).items():
        for (day,) in run.database.execute(query, [run.dataset.name, *layer]):
            found[day].add(name)
    return found


def _read_otherwise(run: Run[Any], files: Sequence[str], time: str) -> dict[date, set[str]]:
    """The published dates for which one of `files` was read with other settings. A collector reads each row once."""

    def reading(source: Mapping[str, Any]) -> dict[str, Any]:
        named = {f"columns.{field}": source.get("columns", {}).get(field) for field in (time, *ID_FIELDS)}
        named["polyline.every_s"] = (source.get("polyline") or {}).get("every_s")
        return named | {key: source.get(key, Source.model_fields[key].default) for key in READING}

    found: dict[date, set[str]] = {}
    own, others = _other_settings(run)
    query = """SELECT DISTINCT date FROM day_inputs WHERE dataset = %s AND date = ANY(%s) AND role = 'source'
               AND source_file IN (SELECT unnest(%s::text[]))"""
    for settings, days in [] if own["source"]["live"] else others:
        if names := {
            f"source.{key}" for key, _ in reading(own["source"]).items() - reading(settings["source"]).items()
        }:
            found |= {day: names for (day,) in run.database.execute(query, [run.dataset.name, days, files])}
    return found


def _other_settings(run: Run[Any]) -> tuple[dict[str, Any], list[tuple[dict[str, Any], list[date]]]]:
    """The run's stored settings, and any others under which dates were read or published, with those dates."""
    [(own, own_hash)] = run.database.execute("SELECT settings, settings_hash FROM runs WHERE run_id = %s", [run.id])
    query = """
        SELECT min(settings::text)::json, array_agg(DISTINCT date)
        FROM (SELECT date, run_id FROM published_days WHERE dataset = %(dataset)s
              UNION SELECT date, run_id FROM day_tables WHERE dataset = %(dataset)s AND table_name = 'day_inputs') AS d
        JOIN runs USING (run_id) WHERE settings_hash <> %(hash)s GROUP BY settings_hash"""
    return own, run.database.execute(query, {"dataset": run.dataset.name, "hash": own_hash}).fetchall()


def _short_files(
    published: Mapping[date, Sequence[InputRow]], inputs: Mapping[date, Sequence[RawPart]], present: Present
) -> Counter[str]:
    """Where rows change their dates, only a file's total can be compared."""
    lacking = Counter[str]()
    for file in (file for rows in published.values() for file in present.changed(rows)):
        lacking[file["source_file"]] += round(LEAST_KEPT * (file["rows"] or 0))
    for part in (part for parts in inputs.values() for part in parts):
        lacking[part["lineage"]["source_file"]] -= part["rows"]
    return +lacking


def _names(files: Iterable[InputRow]) -> set[str]:
    return {file["source_file"] for file in files if file["role"] == "source"}


def _changed(settings: Sequence[str]) -> str:
    return f"published dates have another value of {' and '.join(settings)}. Old and new cannot stand together"


def _listed(days: Collection[date]) -> str:
    return (
        ", ".join(map(str, sorted(days))) if len(days) < 4 else f"{len(days):,} dates from {min(days)} to {max(days)}"
    )
