"""The sections of a dataset file that say how space and time are divided. Every kind with flows has them."""

import datetime
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from wayline.datasets.settings import Dataset
from wayline.datasets.values import PATH_ALONE, Location, Section

type Unit = Literal["time", "hour", "weekday", "day", "month", "date"]
type Value = int | datetime.date | str

LABEL_SEPARATOR = "/"
MAX_MIN_OBJECTS = 1000
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_MONTHS = "january february march april may june july august september october november december"
_NAMES = {"weekday": "monday tuesday wednesday thursday friday saturday sunday", "month": _MONTHS}
_LIMITS = {"time": (0, 86_399), "hour": (0, 23), "weekday": (1, 7), "day": (1, 31), "month": (1, 12)}
_EXAMPLES = {
    "time": "a time of day such as '06:30'",
    "hour": "an hour from 0 to 23",
    "weekday": "a weekday such as mon, or 1 (Monday) to 7",
    "day": "a day of the month from 1 to 31",
    "month": "a month such as jan, or 1 to 12",
    "date": "a date such as 2024-12-25",
}


def seconds(duration: str) -> int:
    """The length of '15m', '1h30m', '1d' or '1w'. A leading minus makes it negative."""
    text = duration.replace(" ", "").lower()
    if not re.fullmatch(r"0|-?(\d+[wdhms])+", text):
        raise ValueError(f"{duration!r} is not a duration. Use a whole number and a unit, such as 15m, 1h, 1d or 1w")
    total = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+)(\D)", text))
    return -total if text.startswith("-") else total


class Tiles(Section):
    """H3 cells of one resolution, or the polygons of a map layer."""

    h3: Annotated[int, Field(ge=0, le=15)] | None = None
    path: Location | None = None
    id_column: str | None = None
    crs: str | None = None
    layer: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.h3 is None) == (self.path is None):
            raise ValueError("give either `h3` or `path`, as in {h3: 8} or {path: zones.zip, id_column: zone}")
        if self.path is None and (self.id_column or self.crs or self.layer):
            raise ValueError("`id_column`, `crs` and `layer` go with `path`, not with `h3`")
        if self.path is not None and not self.id_column:
            raise ValueError("set `tiles.id_column` to the column of the layer that holds the tile ids")
        return self


class Streets(Section):
    path: Location
    name_column: str | None = None
    crs: str | None = None
    layer: str | None = None


def streets_of(roads: str | None) -> Streets | None:
    """The streets of a file of roads, if its name shows what it is."""
    if roads is None:
        return None
    from wayline.reading.osm import is_osm  # osmium is too slow to import whenever a DAG is parsed.

    return Streets(path=roads) if is_osm(Path(roads)) else None


class TimeSlots(Section):
    window: str | None = "1d"
    offset: str = "0h"

    @field_validator("window")
    @classmethod
    def _positive_or_none(cls, window: str | None) -> str | None:
        if window is None or window.lower() == "none":
            return None
        if not 0 < seconds(window) <= 3660 * _SECONDS["d"]:
            raise ValueError("use a window above 0 and up to ten years, or `none` to leave time undivided")
        return window

    @field_validator("offset")
    @classmethod
    def _duration(cls, offset: str) -> str:
        seconds(offset)
        return offset

    @property
    def window_s(self) -> int | None:
        return None if self.window is None else seconds(self.window)

    @property
    def offset_s(self) -> int:
        return seconds(self.offset)


def _written(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime.time) else value


class Range(Section):
    """From the first value up to, but without, the second. It wraps around when the second is the smaller."""

    start: Annotated[Value, BeforeValidator(_written)] = Field(alias="from")
    end: Annotated[Value, BeforeValidator(_written)] = Field(alias="to")


class CategorySettings(Section):
    """Labels for one part of the local time. The first span that matches wins."""

    of: Unit
    spans: Annotated[dict[str, list[Value] | Range | Literal["default"]], Field(min_length=1)]

    @field_validator("spans", mode="before")
    @classmethod
    def _known_forms(cls, spans: Any) -> Any:
        for label, span in spans.items() if isinstance(spans, dict) else ():
            is_range = isinstance(span, Range) or (isinstance(span, dict) and set(span) == {"from", "to"})
            if not (is_range or span == "default" or (isinstance(span, list | tuple) and span)):
                raise ValueError(f"{label!r} is {span!r}. Use a list of values, {{from: ..., to: ...}} or default")
        return spans

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if list(self.spans.values()).count("default") > 1:
            raise ValueError("only one span can be the default")
        for label in self.spans:
            if not label or LABEL_SEPARATOR in label:
                raise ValueError(f"the label {label!r} is empty or contains {LABEL_SEPARATOR!r}. Rename it")
        self.intervals()
        return self

    @property
    def default(self) -> str | None:
        return next((label for label, span in self.spans.items() if span == "default"), None)

    def intervals(self) -> list[tuple[str, int, int]]:
        """(label, from, to) in order: seconds of the day, days since 1970, or an hour, weekday, day or month."""
        found = []
        for label, span in self.spans.items():
            if isinstance(span, Range):
                start, end = _number(self.of, span.start), _number(self.of, span.end, is_end=True)
                if start == end or (self.of == "date" and start > end):
                    raise ValueError(f"{label!r} is empty: a range stops just before its `to`")
                found.append((label, start, end))
            elif isinstance(span, list):
                numbers = [_number(self.of, value) for value in span]
                found += [(label, number, number + 1) for number in numbers]
        return found


def _number(unit: Unit, value: Value, *, is_end: bool = False) -> int:
    text = str(value).strip().lower()
    try:
        if unit == "date":
            return (datetime.date.fromisoformat(text) - datetime.date(1970, 1, 1)).days
        names = enumerate(_NAMES.get(unit, "").split(), 1)
        named = next((number for number, name in names if len(text) >= 3 and name.startswith(text)), None)
        number = _second_of_day(text) if unit == "time" else named or int(text)
        if _LIMITS[unit][0] <= number <= _LIMITS[unit][1] + is_end:
            return number
    except ValueError:
        pass
    raise ValueError(f"{str(value)!r} is not {_EXAMPLES[unit]}")


def _second_of_day(text: str) -> int:
    """A small number is an hour. YAML reads an unquoted 22:00 as 1320, and 22:00:00 as 79200."""
    if text.isdigit():
        number = int(text)
        return number * (3600 if number < 60 else 60 if number < 3600 else 1)
    if not (clock := re.fullmatch(r"(\d\d?):([0-5]\d)(?::([0-5]\d))?", text)):
        raise ValueError(text)
    return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)


class Tiled(Dataset):
    """A dataset that goes on to tiles, flows and motifs."""

    tiles: Tiles = Tiles(h3=8)
    streets: Annotated[Streets | None, PATH_ALONE] = None
    time_slots: TimeSlots = TimeSlots()
    motifs: TimeSlots | None = None
    """By default the time slots, or days where those are shorter."""
    categories: dict[str, CategorySettings] = {}
    min_objects: Annotated[int, Field(ge=1, le=MAX_MIN_OBJECTS)] = 1

    def shared_settings(self) -> dict[str, Any]:
        """Polygons are compared by their content, when they have been loaded."""
        slots = {"time_slots": self.time_slots, "motifs": self.motif_slots}
        categories = {name: [own.of, own.intervals(), own.default] for name, own in self.categories.items()}
        shared = super().shared_settings() | {"tiles": self.tiles.h3, "categories": categories}
        return shared | {name: [own.window_s, own.offset_s] for name, own in slots.items()}

    def settings_hash(self) -> str:
        """`min_objects` decides what is shown of the results, and not the results."""
        return Dataset.settings_hash(self.model_copy(update={"min_objects": 1}))

    @property
    def map_streets(self) -> Streets | None:
        """Those that `load_tiles` loads, for the maps of reports."""
        return self.streets

    @property
    def moves_come_from_stays(self) -> bool:
        """If so, consecutive stays in one tile merge. A move that is given counts even within one tile."""
        return True

    @property
    def slack_m(self) -> float:
        """How much of a move's length can take no time. A move that is too fast even so is impossible."""
        return math.inf

    @property
    def motif_slots(self) -> TimeSlots:
        is_short = (self.time_slots.window_s or math.inf) < _SECONDS["d"]
        return self.motifs or (TimeSlots() if is_short else self.time_slots)
