"""Google's location history: Timeline.json from Android or iOS, and a Takeout's Records.json and monthly files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from wayline.errors import InputError
from wayline.reading import takeout
from wayline.reading.containers import Member
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.json_records import BATCH_ROWS, json_values
from wayline.reading.formats.raw import RawRows
from wayline.reading.formats.stated import Place, Stated, Visit
from wayline.reading.formats.tracks import track_rows
from wayline.reading.path_ids import id_of_history

LONGEST_VISIT_S = 366 * 86_400
_YEAR_2100_S = 4_102_444_800

type Json = dict[str, Any]
type Written = tuple[str | None, str | None]
"""Latitude and longitude as text."""


class Row(NamedTuple):
    time: str | None
    lat: str | None
    lon: str | None
    accuracy: str | None = None
    invented: str | None = None
    device: str | None = None
    form_factor: str | None = None


def recognises(head: bytes) -> bool:
    return takeout.form_of(head) is not None


def read(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    form, owner, history, count = takeout.form_of(member.head), id_of_history(member), _History(), 0
    values = json_values(member, options.encoding, first_array=form != "timeline")
    try:
        found: Iterable[Row] = map(_record, values)
        if form != "records":
            for value in values:
                (history.add_month_item if form == "months" else history.add_timeline)(value)
            found = history.rows()
        for batch in batched(found, BATCH_ROWS):
            arrays = (pa.array(own, pa.string()) for own in zip(*batch, strict=True))
            columns, rows = dict(zip(Row._fields, arrays, strict=True)), np.arange(len(batch)) + count + 1
            raw = track_rows(member, fields, options, owner, columns, rows, np.zeros(len(batch), bool))
            yield raw if count else replace(raw, counts={"path_within_visit": history.within_visits})
            count += len(batch)
    except (AttributeError, TypeError, pa.ArrowException):
        raise InputError(
            f"{member.label} starts like Google's location history, but is not. Export it again."
        ) from None
    if not count and form != "months":  # A Takeout has a file even for a month without history.
        raise InputError(f"{member.label} has no positions. Check that Timeline was on, and export it again.")


def _record(record: Json) -> Row:
    return Row(
        record.get("timestamp") or record.get("timestampMs"),
        *_whole_place(record),
        record.get("accuracy") or record.get("accuracyMeters"),
        device=record.get("deviceTag"),
        form_factor=record.get("formFactor"),
    )


@dataclass
class _History:
    """Gathers a file's recorded fixes, and what it states."""

    as_written: list[Row] = field(default_factory=list)
    """The recorded fixes, and whatever cannot be read, for cleaning to reject."""
    stated: Stated = field(default_factory=Stated)
    within_visits: int = 0
    """The points of paths that `rows` has left out."""

    def rows(self) -> list[Row]:
        fixes = self.stated.fixes()
        self.within_visits = len(set(self.stated.path)) - sum(fix.invented == "path" for fix in fixes)
        return self.as_written + [
            Row(_written(fix.time), str(fix.place[0]), str(fix.place[1]), invented=fix.invented) for fix in fixes
        ]

    def add_timeline(self, value: Json) -> None:
        """Android's whole file, or one segment of that of iOS."""
        for position in filter(None, (signal.get("position") for signal in value.get("rawSignals", ()))):
            self.as_written.append(Row(position.get("timestamp"), *_place(position), position.get("accuracyMeters")))
        for segment in value.get("semanticSegments", [value]):
            start, end = _seconds(segment.get("startTime")), _seconds(segment.get("endTime"))
            for point in segment.get("timelinePath", ()):
                time, written = _time_of(point, start), _place(point.get("point"))
                if time is not None and (place := _degrees(written)):
                    self.stated.path.append((time, place))
                else:
                    self.as_written.append(Row(_written(time) or point.get("time"), *written, invented="path"))
            if visit := segment.get("visit"):
                written = _place(visit.get("topCandidate", {}).get("placeLocation"))
                self._add_visit(start, end, written, int(visit.get("hierarchyLevel", "0") != "0"))
            if activity := segment.get("activity"):
                self._add_ends((start, _place(activity.get("start"))), (end, _place(activity.get("end"))))

    def add_month_item(self, item: Json) -> None:
        """One of the `timelineObjects` of Semantic Location History."""
        if visit := item.get("placeVisit"):
            written = _whole_place(visit.get("location", {}))
            centre = _from_e7(visit.get("centerLatE7")), _from_e7(visit.get("centerLngE7"))
            self._add_visit(*_duration(visit), written if all(written) else centre, 0)
        if activity := item.get("activitySegment"):
            places = (_whole_place(activity.get(name, {})) for name in ("startLocation", "endLocation"))
            self._add_ends(*zip(_duration(activity), places, strict=True))
            self.as_written += map(_record, activity.get("simplifiedRawPath", {}).get("points", ()))

    def _add_visit(self, start: float | None, end: float | None, written: Written, level: int) -> None:
        place = _degrees(written)
        if place and start is not None and end is not None and 0 <= end - start < LONGEST_VISIT_S:
            self.stated.visits.append(Visit(start, end, place, level))
        else:
            self.as_written.append(Row(None if place else _written(start), *written, invented="visit"))

    def _add_ends(self, *ends: tuple[float | None, Written]) -> None:
        for time, written in ends:
            if time is not None and (place := _degrees(written)):
                self.stated.activity_ends.append((time, place))


def _duration(item: Json) -> tuple[float | None, float | None]:
    given = item.get("duration", {})
    start, end = (given.get(f"{end}Timestamp") or given.get(f"{end}TimestampMs") for end in ("start", "end"))
    return _seconds(start), _seconds(end)


def _time_of(point: Json, start: float | None) -> float | None:
    """iOS counts minutes from the start of the segment."""
    if "time" not in point and start is not None:
        with suppress(KeyError, ValueError):
            return _in_range(start + 60 * float(point["durationMinutesOffsetFromStartTime"]))
    return _seconds(point.get("time"))


def _seconds(text: Any) -> float | None:
    """From ISO 8601 with an offset, or from milliseconds since 1970."""
    with suppress(TypeError, ValueError, OverflowError):
        if re.fullmatch(r"\d+", text):
            return _in_range(int(text) / 1000)
        return _in_range(found.timestamp()) if (found := datetime.fromisoformat(text)).tzinfo else None
    return None


def _in_range(seconds: float) -> float | None:
    return seconds if 0 < seconds < _YEAR_2100_S else None


def _written(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _place(value: Any) -> Written:
    """From "52.1°, 5.1°" or "geo:52.1,5.1", by itself or in an object."""
    text = value.get("latLng") or value.get("LatLng") if isinstance(value, dict) else value
    lat, _, lon = (text or "").removeprefix("geo:").replace("°", "").partition(",")
    return lat or None, lon.strip() or None


def _whole_place(value: Json) -> Written:
    return _from_e7(value.get("latitudeE7", value.get("latE7"))), _from_e7(value.get("longitudeE7", value.get("lngE7")))


def _from_e7(text: Any) -> str | None:
    """Some exports wrote negative numbers as unsigned ones."""
    with suppress(TypeError, ValueError):
        return str((int(text) - (1 << 32) * (int(text) > 1_800_000_000)) / 1e7)
    return None


def _degrees(written: Written) -> Place | None:
    with suppress(ValueError):
        lat, lon = (float(text or "") for text in written)
        return (lat, lon) if abs(lat) <= 90 and abs(lon) <= 180 else None
    return None
