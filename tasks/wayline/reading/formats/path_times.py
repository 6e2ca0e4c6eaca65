"""Times for the points of a path that were rounded to the minute.

Taken as they are, they make a steady ride seem to stand and sprint by turns. Each may move within its rounding. Of
all such timings, the one with the most even speed is a string pulled taut through the points' windows of time.
"""

import math
from collections.abc import Sequence


def even_times(along_m: Sequence[float], earliest: Sequence[float], latest: Sequence[float]) -> list[float]:
    """A time in each window. `along_m` rises strictly, and the first and last window have no width."""
    times, start = list(earliest), 0
    while start < len(times) - 1:
        bend, time = _next_bend(along_m, earliest, latest, start, times[start])
        pace = (time - times[start]) / (along_m[bend] - along_m[start])
        for at in range(start + 1, bend):
            times[at] = times[start] + pace * (along_m[at] - along_m[start])
        times[bend], start = time, bend
    return times


def _next_bend(
    along_m: Sequence[float], earliest: Sequence[float], latest: Sequence[float], start: int, time: float
) -> tuple[int, float]:
    """The point up to which one pace will do, and its time. It is the one that limits the pace when none is left."""
    least, most, least_at, most_at = -math.inf, math.inf, start, start
    for at in range(start + 1, len(along_m)):
        low, high = ((limit[at] - time) / (along_m[at] - along_m[start]) for limit in (earliest, latest))
        if low > most:
            return most_at, latest[most_at]
        if high < least:
            return least_at, earliest[least_at]
        if earliest[at] == latest[at]:
            return at, earliest[at]
        if low >= least:
            least, least_at = low, at
        if high <= most:
            most, most_at = high, at
    raise ValueError("the last window has a width")
