"""Turns what a Timeline states, which is visits, activities and paths, into fixes that do not contradict each other.

Times are in seconds since 1970.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from wayline.geodesy import distance_m
from wayline.reading.formats.path_times import even_times

VISIT_EVERY_S = 3600.0
ROUNDING_S = 30.0
SILENCE_S = 300.0
"""Speed is not evened out across a longer gap, which may hide a stop."""
STEP_S = 0.001
"""An object has one fix for each time, so fixes are at least this far apart."""

type Place = tuple[float, float]
"""Latitude and longitude."""


@dataclass(frozen=True)
class Visit:
    start: float
    end: float
    place: Place
    level: int = 0
    """Above 0 for a visit within another, such as to a shop in a mall."""


@dataclass(frozen=True, slots=True)
class Fix:
    """The true time is up to `before` earlier or `after` later."""

    time: float
    place: Place
    invented: str
    before: float = 0.0
    after: float = 0.0


@dataclass
class Stated:
    visits: list[Visit] = field(default_factory=list)
    activity_ends: list[tuple[float, Place]] = field(default_factory=list)
    path: list[tuple[float, Place]] = field(default_factory=list)

    def fixes(self) -> list[Fix]:
        """In order of time. Nothing else lies within a visit."""
        visits = _in_sequence(self.visits)
        path = list(_path_fixes(sorted(self.path, key=lambda point: point[0]), visits))
        times = [fix.time for fix in path]
        ends = [
            Fix(time, place, "activity")
            for time, place in dict(self.activity_ends).items()
            # So near to a point of the path, it is not known which of the two came first.
            if bisect_left(times, time - 2 * ROUNDING_S) == bisect_right(times, time + 2 * ROUNDING_S)
            and _outside(visits, time, time)
        ]
        fixes = [*(fix for visit in visits for fix in _visit_fixes(visit)), *ends, *path]
        return _evened(sorted(fixes, key=lambda fix: fix.time))


def _in_sequence(visits: Sequence[Visit]) -> list[Visit]:
    """Of two that overlap or touch, the later starts when the earlier has ended. One within another adds nothing."""
    found: list[Visit] = []
    for visit in sorted((own for own in visits if not own.level), key=lambda own: (own.start, -own.end)):
        start = max(visit.start, found[-1].end + STEP_S) if found else visit.start
        if start <= visit.end:
            found.append(replace(visit, start=start))
    for visit in (own for own in visits if own.level):
        if _outside(found, visit.start, visit.end) == (visit.start, visit.end):
            insort(found, visit, key=lambda own: own.start)
    return found


def _visit_fixes(visit: Visit) -> list[Fix]:
    times = [*np.arange(visit.start, visit.end - STEP_S / 2, VISIT_EVERY_S).tolist(), visit.end]
    return [Fix(time, visit.place, "visit") for time in times]


def _outside(visits: Sequence[Visit], first: float, last: float) -> tuple[float, float] | None:
    """The first stretch of a span of time that lies in no visit."""
    at = bisect_left(visits, first, key=lambda visit: visit.end)
    while at < len(visits) and visits[at].start <= first + STEP_S / 2:
        first, at = visits[at].end + STEP_S, at + 1
    last = min(last, visits[at].start - STEP_S) if at < len(visits) else last
    return (first, last) if first <= last else None


def _path_fixes(path: Sequence[tuple[float, Place]], visits: Sequence[Visit]) -> Iterator[Fix]:
    """The points of one minute are spread over it, in the order in which they are listed."""
    for time, points in groupby(path, lambda point: point[0]):
        rounding = ROUNDING_S if time % 60 == 0 else 0.0
        if window := _outside(visits, time - rounding, time + rounding):
            (first, last), places = window, list(dict.fromkeys(place for _, place in points))
            for number, place in enumerate(places, 1):
                own = first + (last - first) * number / (len(places) + 1)
                yield Fix(own, place, "path", own - first, last - own)


def _evened(fixes: Sequence[Fix]) -> list[Fix]:
    if not fixes:
        return []
    time, before, after, lat, lon = np.array([(fix.time, fix.before, fix.after, *fix.place) for fix in fixes]).T
    silent = np.r_[True, np.diff(time) >= SILENCE_S, True]
    is_free = ~(silent[:-1] | silent[1:])
    # A metre more for each step keeps two points at one place apart in time.
    along_m = np.r_[0, np.cumsum(distance_m(lon[:-1], lat[:-1], lon[1:], lat[1:]) + 1)]
    times = even_times(along_m.tolist(), (time - before * is_free).tolist(), (time + after * is_free).tolist())
    return [Fix(own, fix.place, fix.invented) for own, fix in zip(times, fixes, strict=True)]
