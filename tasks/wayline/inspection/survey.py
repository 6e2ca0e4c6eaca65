"""The steps of `init`, from the given files to a draft."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wayline.datasets.registry import registered
from wayline.datasets.urls import public
from wayline.errors import InputError, SettingsError
from wayline.inspection import intervals, places, schedules, times
from wayline.inspection.columns import (
    POINTS,
    POSITIONS,
    SHAPES,
    TRIPS,
    Columns,
    Shape,
    bound_columns,
    choose_shape,
    find_columns,
    id_is_in_path,
    line_column,
)
from wayline.inspection.draft import Basis, Draft
from wayline.inspection.fleet import set_scenarios
from wayline.inspection.roles import Given, Role, Sorted
from wayline.inspection.sample import Files, as_table, first_rows, take_sample
from wayline.inspection.vehicles import set_fleet
from wayline.pipeline.area import Area
from wayline.reading import takeout, values
from wayline.reading.containers import Member
from wayline.reading.fields import Kind, Polyline, ReadOptions
from wayline.reading.layers import outlines
from wayline.reading.path_ids import id_field
from wayline.reading.paths import with_folder

_SAYS_NOTHING = re.compile(
    r"(?i)(vehicle.?)?positions?|points?|trips?|data|input|export|download|trajectory|raw|[\W\d_]*"
)
_NO_IDS = pa.array([], pa.string())


@dataclass(frozen=True)
class Choices:
    """What the user has settled on the command line."""

    name: str
    kind: str | None = None
    timezone: str | None = None
    encoding: str | None = None


def name_for(arguments: Sequence[str], output: Path | None) -> str:
    """That of the dataset file. Otherwise that of the first argument, or of its folder if that says more."""
    path = Path(re.sub(r"(?i)^https?://[^/]*|#[0-9a-f]+$", "", public(arguments[0]))).resolve()
    is_one_of_many = sum(Path(argument).suffix == path.suffix for argument in arguments) > 2
    stems = (part.partition(".")[0] for part in reversed(path.parts[1 : -1 if is_one_of_many else None]))
    telling = (name for stem in stems if "*" not in stem and not _SAYS_NOTHING.fullmatch(name := _as_name(stem)))
    return (_as_name(output.stem) if output else "") or next(telling, "dataset")


def _as_name(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"\W+", "-", plain).strip("-_")[:63]


def survey(given: Sorted, choices: Choices, draft: Draft) -> None:
    tables, feeds, osm = (given.by_role[role] for role in (Role.TABLE, Role.GTFS, Role.OSM))
    root = Path(commonpath([table.path.absolute().parent for table in tables] or [Path("/")]))
    files = [(_name(table.path, root), table.path) for table in tables]
    if not files:
        raise SettingsError("none of these files has positions, points or trips. Give those too.")
    plain = ReadOptions("UTC", encoding=choices.encoding)
    if (first := first_rows(files, [field for shape in SHAPES.values() for field in shape.fields], plain)) is None:
        raise InputError(f"{files[0][0]} has no rows, nor has any other of these files.")
    shape, why = choose_shape(first[1], choices.kind, bool(feeds), bool(osm))
    draft.set("name", choices.name)
    for other in registered():
        if other.name == choices.name and other.file != draft.file:
            text = f"{other.file} has this name too, and a run would replace its dates. Choose another to keep both"
            draft.note("name", text, Basis.WARNING)
    if choices.kind:
        draft.set("kind", shape.kind)
    else:
        draft.guess("kind", shape.kind, why)
    source = [draft.location(location) for location in given.source]
    draft.set("source.path", source[0] if len(source) == 1 else source)
    if choices.encoding:
        draft.set("source.encoding", choices.encoding)
    if shape.kind == POINTS.kind and shape is not POINTS:
        draft.set("source.view", shape.rows)

    layers = [(layer, outline) for layer in given.by_role[Role.LAYER] for outline in outlines(layer.path)]
    polygons = [layer for layer in layers if layer[1].kind == "Polygon"]
    lines = [layer for layer in layers if layer[1].kind == "LineString"]
    schedule = schedules.read_schedules(feeds, draft) if feeds and shape is POSITIONS else None
    box = polygons[0][1].box if polygons else None
    reference = schedule.area if schedule else Area("polygons", *box) if box else None
    zone = choices.timezone or (schedule.zone if schedule else None)
    if zone:
        draft.set("timezone", zone, "" if choices.timezone else "That of the GTFS agency.")
        draft.note("timezone", zone)

    rows = None
    if shape is POINTS:
        intervals.set_usual_stays(draft)
    if options := _settle_columns(shape, *first, files, schedule, draft):
        rows = _read_rows(files, shape, replace(options, encoding=plain.encoding), zone, reference, schedule, draft)
    elif not zone:
        times.guess_zone(None, None, draft)
    zone_ids = _zone_ids(rows, shape)
    if shape is TRIPS and len(zone_ids) and not polygons:
        draft.ask("zones.path", f"the polygons of the zone ids that the trips give, such as {zone_ids[0]}")
        draft.set("zones.id_column", "LocationID", "The column of those polygons that has the ids.")
    places.set_tiles(polygons, zone_ids, draft)
    _set_own_settings(shape, rows, osm, lines, draft)
    if osm and shape is POINTS:
        named = bound_columns(shape, first[1]) | (dict(options.columns) if options else {})
        set_fleet(named.get("object_id", ""), draft)
    places.note_unused([] if schedule else feeds, draft)


def _name(path: Path, root: Path) -> str:
    """With the folders that may tell whose file it is."""
    for folder in path.absolute().parents:
        if takeout.is_folder(folder.name) and root.is_relative_to(folder) and path.suffix == ".json":
            root = folder.parent
    return max(path.absolute().relative_to(root).as_posix(), with_folder(path), key=len)


def _settle_columns(
    shape: Shape, member: Member, columns: Columns, files: Files, schedule: schedules.Schedules | None, draft: Draft
) -> ReadOptions | None:
    """How to read the source, or None if the user has to name a column."""
    if 2 * values.parse_numbers(pa.array(list(columns), pa.string())).null_count <= len(columns):
        raise InputError(
            f"{member.label} starts with values ({', '.join(columns)[:80]}) and not with column names. "
            "Add a first line such as id,time,lat,lon."
        )
    guessed, unfound = find_columns(shape, columns, schedule, draft)
    bound = bound_columns(shape, columns)
    taken, options, complete = [*bound.values(), *guessed.values()], ReadOptions("UTC", guessed), True
    if (lines := line_column(columns)) and bound.get("lat") == lines:
        draft.guess("source.polyline.column", lines, "it holds a line of points in each row, longitude first")
        draft.ask("source.polyline.every_s", "the seconds from one point of a line to the next")
        options = replace(options, polyline=Polyline(lines, 1))
    for field in unfound:
        if id_is_in_path(field, columns, taken):
            names = [path.name for _, path in files]
            options = replace(options, id_from_path="file" if len(set(names)) == len(names) else "folder")
            why = f"no column looks like an id, so each {options.id_from_path} is taken to be one person or vehicle"
            draft.guess("source.id_from_path", options.id_from_path, why)
        else:
            left = ", ".join(name for name in columns if name not in taken) or "(the file has no other)"
            unit = ", in degrees or in source.crs" * (field.kind is Kind.NUMBER)
            draft.ask(f"source.columns.{field.name}", f"its column{unit}: one of {left}")
            complete = False
    return options if complete else None


def _read_rows(
    files: Files,
    shape: Shape,
    options: ReadOptions,
    zone: str | None,
    reference: Area | None,
    schedule: schedules.Schedules | None,
    draft: Draft,
) -> pa.Table:
    """Describe a sample of the rows, and return it."""
    sample = take_sample(files, shape.fields, options)
    count = sum(len(raw.source_row) for _, raw in sample.pieces)
    extent = "" if sample.whole else ", from which the figures below are taken; there are more"
    draft.note("source", f"{len(files):,} file{'s' * (len(files) > 1)}; read {count:,} {shape.rows}{extent}")
    chunks, timed = times.settle_format(sample, shape, replace(options, timezone=zone or "UTC"), draft)
    notes, rows = chunks[0].notes, as_table(chunks)
    draft.note(
        "columns", ", ".join(name if name == found else f"{name} from {found}" for name, found in notes.columns.items())
    )
    if shape is POSITIONS and notes.columns.get("vehicle_id", "") == notes.columns.get("trip_id"):
        text = "no column names the vehicle, so each trip is taken as one. source.columns.vehicle_id names a column"
        draft.note("vehicle ids", text, Basis.GUESSED)
    if notes.is_track:
        draft.note("ids", "they come from the paths of the files. source.id_from_path changes how", Basis.GUESSED)
        draft.offer("source.id_from_path", "folder", "If each folder holds the tracks of one person or vehicle.")
    if notes.ignored_columns:
        draft.offer("source.keep_columns", list(notes.ignored_columns[:12]), "Columns that are dropped unless listed.")
    if not notes.is_track and places.ask_for_crs(rows, shape, zone, draft):
        centre, is_placed = reference.centre if reference else None, False
    else:
        centre, is_placed = places.note_area(rows, shape, reference, zone, notes.is_track, draft), True
    if shape is POINTS:  # Whichever of day and month comes first, most reports follow one of the same day.
        intervals.suit_stays(rows, is_placed, draft)
    if schedule:
        schedules.check_trip_ids(schedule, rows["trip_id"], draft)
    guessed = None if zone else times.guess_zone(centre, pc.max(rows[shape.time]).as_py(), draft)
    if not timed:
        return rows
    if guessed:
        zone, rows = guessed, as_table(sample.chunks(replace(options, timezone=guessed)))
    # A phone's fixes follow no daily rhythm.
    if zone and shape.kind != POINTS.kind:
        rows = times.check_offsets(sample, shape, replace(options, timezone=zone), rows, draft)
    days = times.note_dates(rows[shape.time], zone, files, draft)
    if shape in (POINTS, POSITIONS) and not options.polyline and (field := id_field(shape.fields)):
        times.note_interval(rows[field.name], rows[shape.time], draft)
    if schedule:
        schedules.check_dates(schedule, days, draft)
    return rows


def _zone_ids(rows: pa.Table | None, shape: Shape) -> pa.Array:
    lon, _, zone = shape.places[0]
    if rows is None or zone is None:
        return _NO_IDS
    return pc.unique(rows[zone].filter(rows[lon].is_null()).drop_null())


def _set_own_settings(
    shape: Shape, rows: pa.Table | None, osm: list[Given], lines: places.Layers, draft: Draft
) -> None:
    unused = [*osm, *(given for given, _ in lines)]
    if osm:
        key = "roads" if shape in (POINTS, TRIPS) else "streets"
        draft.set(key, draft.location(unused.pop(0).location))
        draft.note(key, f"{osm[0].path.name}, from OpenStreetMap")
    elif lines and shape is POSITIONS:
        places.set_layer("streets", lines, draft)
        unused = []
    elif shape is POSITIONS:
        draft.offer("streets", "city.osm.pbf", "Gives each ping its street and intersection.")
    elif shape is POINTS:
        draft.offer("roads", "city.osm.pbf", "Matches travel to the streets, and gives their speeds.")
    places.note_unused(unused, draft)
    if shape is POSITIONS:
        draft.offer("gtfs", "gtfs.zip", "Needed for stops, stop times and delays.")
    elif shape is TRIPS and osm:
        set_scenarios(rows, draft)
    elif shape is TRIPS:
        draft.note("roads", "without an OpenStreetMap file there are flows, and no dispatch scenarios", Basis.WARNING)
        draft.offer("roads", "city.osm.pbf", "Needed for scenarios.")
        draft.offer("scenarios", [{"name": "pooled", "policy": "optimal", "taxis": 100}], "")
    draft.set(
        "time_slots", {"window": "1d" if shape.kind == POINTS.kind else "1h"}, "Flows are counted for each window."
    )
