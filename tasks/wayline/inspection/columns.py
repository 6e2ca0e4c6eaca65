"""Works out the kind of a table from its column names, and finds the columns whose names say too little."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import SettingsError
from wayline.inspection.draft import Draft
from wayline.inspection.schedules import Schedules
from wayline.kinds import kind_named, kind_names
from wayline.reading import values
from wayline.reading.conversion import PAIR
from wayline.reading.fields import ID_FIELDS, Field, Kind
from wayline.reading.polylines import LINE
from wayline.reading.shapes import Shape

type Columns = Mapping[str, pa.Array]

_MOSTLY = 0.9
_HINTS = {
    "lat": r"lat|breite|northing|(^|[^a-z])y($|[^a-z])",
    "lon": r"lon|lng|l(ä|ae)nge|easting|(^|[^a-z])x($|[^a-z])",
    "id": r"id($|[^a-z])|user|person|name|device|tracker|tag|vehic|bus|coach|cab|taxi|truck|unit|plate|imei|fahrzeug",
    "pickup|origin|departure|start": r"pick|orig|start|from|dep|begin|^pu",
    "dropoff|destination|arrival|end": r"drop|dest|end|^to|arr|stop|^do",
}
_OF_TRANSIT = r"(?i)(^|[^a-z])(routes?|line|linie|bus|tram|headsign|block|stop)([^a-z]|$|id|no|num|name|ref|seq)"
_OF_THE_FIX = r"(?i)vehic|gps|posit|fix|record|report|event"
_WISHED = {
    "trip_id": r"(?i)(trip|journey|fahrt|course)(?!.*(headsign|name|type))",
    "vehicle_id": r"(?i)(vehic|bus|coach|train|tram|unit|plate|imei|device|fahrzeug|wagen)(?!.*(stat|type|speed))",
}


SHAPES = {(shape.kind, shape.rows): shape for name in kind_names() for shape in kind_named(name).shapes()}
POSITIONS, TRIPS = SHAPES["transit", "positions"], SHAPES["taxi", "trips"]
POINTS, STAYS, MOVES = (SHAPES["trajectories", rows] for rows in ("points", "stays", "moves"))


def choose_shape(columns: Columns, kind: str | None, has_gtfs: bool, has_roads: bool) -> tuple[Shape, str]:
    """The likeliest shape of the kind, if one is given, and the reason for it."""
    by_taxi = any(re.search(r"(?i)pick.?up|^trip_start", name) for name in columns)
    two_places = sum(bool(re.search(_HINTS["lat"], name.lower())) for name in columns) > 1

    def fits(shape: Shape) -> bool:
        return not shape.lacking(shape.bound(columns, axes=True))

    def is_filled(name: str) -> bool:
        return values.is_missing(columns[name]).false_count > 0

    named = POSITIONS.bound(columns)
    of_vehicles = "vehicle_id" in named or any(re.search(_WISHED["vehicle_id"], name) for name in columns)
    of_transit = [name for name in columns if re.search(_OF_TRANSIT, name) or name == named.get("route_id")]
    sign = next(filter(is_filled, of_transit), None)
    rules = [
        (POSITIONS, has_gtfs, "there is a GTFS schedule"),
        (POINTS, not two_places and line_column(columns) is not None, "each row has a line of points"),
        (TRIPS, by_taxi and (fits(TRIPS) or two_places), "each row has a pickup and a drop-off"),
        (TRIPS, has_roads and two_places and not fits(POINTS), "each row has two places, and there are roads"),
        (MOVES, fits(MOVES) or (two_places and not fits(POINTS) and not fits(POSITIONS)), "each row has two places"),
        (STAYS, fits(STAYS) and "route_id" not in named, "each row has a place, a start and an end"),
        (POSITIONS, of_vehicles and sign is not None, f"the rows are of vehicles, and have the column {sign}"),
        (STAYS, fits(STAYS), "each row has a place, a start and an end"),
        (POINTS, True, "each row has one place and time"),
        *((shape, True, "") for shape in SHAPES.values()),
    ]
    for shape, holds, why in rules:
        if holds and kind in {None, shape.kind}:
            return shape, why
    raise SettingsError(f"the kind {kind} lists no shapes, so `init` cannot draft its dataset file")


def line_column(columns: Columns) -> str | None:
    """The first that mostly holds polylines."""
    starts = {name: values.as_text(column[:100]) for name, column in columns.items()}
    lines = (name for name, text in starts.items() if 2 * pc.match_substring_regex(text, LINE).true_count > len(text))
    return next(lines, None)


def bound_columns(shape: Shape, columns: Columns) -> dict[str, str]:
    """By their names. One that is named like a pair of coordinates must also hold pairs."""
    bound = shape.bound(columns)
    pair = bound.get("lat") if bound.get("lat") == bound.get("lon") else None
    if pair and not pc.match_substring_regex(values.as_text(columns[pair]), PAIR).true_count:
        del bound["lat"], bound["lon"]
    if "object_id" not in bound:  # Then a device is the likeliest object.
        bound.pop("device", None)
    if shape is POINTS and not {"lat", "lon"} & bound.keys() and (lines := line_column(columns)):
        bound |= {"lat": lines, "lon": lines}
    return bound


def find_columns(
    shape: Shape, columns: Columns, schedule: Schedules | None, draft: Draft
) -> tuple[dict[str, str], list[Field]]:
    """Guess by values and by parts of names. Returns the columns guessed, and the fields still without one."""
    bound, guessed, unfound = bound_columns(shape, columns), dict[str, str](), []
    lacking, named, axes = shape.lacking(bound), shape.bound(columns), shape.bound(columns, axes=True)
    wished = []  # A feed can do without either of its ids, but is better with both.
    if shape is POSITIONS and "trip_id" not in bound:
        wished = [Field("trip_id", Kind.ID)]
    elif shape is POSITIONS and bound["vehicle_id"] == bound["trip_id"]:
        wished = [Field("vehicle_id", Kind.ID)]
    # An id can look like anything, so it chooses from what the others leave.
    for field in sorted([*lacking, *wished], key=lambda field: field.kind is Kind.ID):
        free = [name for name in columns if name not in {*bound.values(), *guessed.values()}]
        fitting = [name for name in free if _fits(field, columns[name])]
        axis = axes.get(field.name, "")
        if field.kind is Kind.NUMBER and axis in free and axis not in named.values():  # Its unit is judged later.
            fitting = [axis] if values.parse_numbers(columns[axis]).null_count < len(columns[axis]) else fitting
        if not fitting and field.kind is Kind.INSTANT:  # Reading joins times of day to a column of dates.
            fitting = [name for name in free if _fits(replace(field, kind=Kind.CLOCK), columns[name])]
        is_hinted = re.compile(_WISHED[field.name]).search if field in wished else partial(_is_hinted, field)
        hinted = list(filter(is_hinted, fitting))
        if field.kind is Kind.INSTANT:
            hinted = [name for name in fitting if re.search(_OF_THE_FIX, name)] * (shape is POSITIONS) or hinted
        elif schedule and field.name in {"lat", "lon", "trip_id"}:
            agreeing = [name for name in fitting if _agrees(field.name, columns[name], schedule)]
            # Trip ids may be those of another version, but positions cannot be those of another town.
            hinted = [name for name in agreeing if name in hinted] or agreeing or hinted * (field in wished)
        if len(candidates := hinted or (fitting if field.kind is Kind.INSTANT else [])) == 1:
            guessed[field.name] = candidates[0]
            example = values.as_text(columns[candidates[0]]).drop_null()[0].as_py()
            draft.guess(f"source.columns.{field.name}", candidates[0], f"it has values such as {example[:40]!r}")
        elif field not in wished or candidates:
            unfound.append(field)
    return guessed, unfound


def id_is_in_path(field: Field, columns: Columns, taken: Sequence[str]) -> bool:
    """Whether no column could be the id, since every other one holds measurements."""
    others = (column for name, column in columns.items() if name not in taken)
    return (
        field.name in ID_FIELDS
        and field.required
        and not any(
            _fits(field, column) and values.parse_numbers(column).null_count > column.null_count for column in others
        )
        and not any(_is_hinted(field, name) for name in columns if name not in taken)
    )


def _is_hinted(field: Field, name: str) -> bool:
    hints = [hint for words, hint in _HINTS.items() if re.search(f"(^|_)({words})(_|$)", field.name)]
    return all(
        re.search(hint, name.lower()) for hint in hints or [r"time|date|zeit|tijd|fecha|hora|when|stamp|(^|_)ts$"]
    )


def _fits(field: Field, column: pa.Array) -> bool:
    given = column.filter(pc.invert(values.is_missing(column)))[:2000]
    if not len(given):
        return False
    if field.kind is Kind.ID:
        return not pc.any(pc.match_substring_regex(values.parse_ids(given), r"^-?\d+[.,]\d+$")).as_py()
    if field.kind is Kind.NUMBER:
        good = pc.less_equal(pc.abs(values.parse_numbers(given)), 90 if field.name.endswith("lat") else 180).true_count
    elif field.kind is Kind.CLOCK:
        good = len(given) - values.parse_clocks(given).null_count
    else:
        readings = (values.parse_instants(given, "UTC", day_first=order).times for order in (True, False))
        good = len(given) - min(times.null_count for times in readings)
    return bool(good >= _MOSTLY * len(given))


def _agrees(field: str, column: pa.Array, schedule: Schedules) -> bool:
    """Whether most of the values are the schedule's trip ids, or coordinates in its area."""
    if field == "trip_id":
        ids = pc.unique(values.parse_ids(column).drop_null()).to_pylist()
        return len(ids) > 2 and _MOSTLY * len(ids) <= len(schedule.trip_ids.intersection(ids))
    degrees, (lon, lat) = values.parse_numbers(column).drop_null().to_numpy(), schedule.area.centre
    middle = float(np.median(degrees[degrees != 0])) if (degrees % 1).any() else np.nan
    return schedule.area.is_near(*((lon, middle) if field == "lat" else (middle, lat)))
