"""Times every stop of many trips: first the stops where a ping shows the bus standing, then the ways between pings."""

from typing import NamedTuple

import numpy as np

from wayline.compiled import compiled
from wayline.geodesy import Floats, Ints
from wayline.transit.network import Patterns
from wayline.transit.visits.habits import Habits, learn, signals_until
from wayline.transit.visits.motion import MAX_STOPS, Bus, Stretch, draw, new_stretch, running_s, summarise
from wayline.transit.visits.progress import TERMINAL_M, Progress

OBSERVED, INFERRED, GAP, DETOUR, UNSEEN = range(5)
DETOUR_S = 20.0
"""A bus seen off its route for this long has left it."""
STILL_MPS = 0.5
SIGN_ODDS = 1.5
"""The odds that a lone ping at the sign shows the bus standing, if it had the time to."""
HELD = 0.2
"""The probability that a ping shows a bus standing in traffic, when nothing tells."""


class Times(NamedTuple):
    """One row for each stop of each trip, from `start[k]`. Times are NaN unless OBSERVED or INFERRED."""

    start: Ints
    status: Ints
    arrival: Floats
    departure: Floats
    arrival_spread: Floats
    departure_spread: Floats
    first_ping: Ints
    last_ping: Ints
    """The rows of the progress at which the bus stands at the stop, or -1."""


def estimate(progress: Progress, pattern: Ints, patterns: Patterns, max_gap_s: float, bus: Bus) -> Times:
    """`pattern` is -1 for a trip without a schedule."""
    start = np.r_[0, np.append(np.diff(patterns.start), 0)[pattern].cumsum()]
    size = start[-1]
    times = Times(start, np.full(size, UNSEEN), *np.full((4, size), np.nan), *np.full((2, size), -1))
    _estimate(progress, pattern, np.argsort(pattern, kind="stable"), patterns, float(max_gap_s), bus, times)
    return times


@compiled
def _estimate(
    progress: Progress, pattern: Ints, order: Ints, patterns: Patterns, max_gap_s: float, bus: Bus, times: Times
) -> None:
    way, first = new_stretch(), 0
    while first < len(order):
        end, p = first, pattern[order[first]]
        while end < len(order) and pattern[order[end]] == p:
            end += 1
        if p >= 0:
            habits = learn(progress, order[first:end], patterns.along_m[patterns.start[p] : patterns.start[p + 1]], bus)
            for k in order[first:end]:
                if progress.edges[k + 1] > progress.edges[k]:
                    _find_stands(progress, k, habits, bus, times)
                    _time_stretches(progress, k, habits, max_gap_s, bus, way, times)
        first = end


@compiled
def _find_stands(progress: Progress, k: int, habits: Habits, bus: Bus, times: Times) -> None:
    """For each stop, the run of pings at one spot that most likely shows the bus serving it, if any does."""
    along, seconds, speed = progress.along_m, progress.seconds, progress.speed_mps
    begin, end, stops = progress.edges[k], progress.edges[k + 1], len(habits.stand_m)
    free = begin
    for stop in range(stops):
        row, sign_m, best = times.start[k] + stop, habits.stand_m[stop], 0.0
        is_terminal = stop == 0 or stop == stops - 1
        reach_m = TERMINAL_M if is_terminal else 3 * bus.stand_spread_m
        nearer_next = (sign_m + habits.stand_m[stop + 1]) / 2 if stop + 1 < stops else np.inf
        while free < end and along[free] < sign_m - reach_m:
            free += 1
        i = free
        while i < end and along[i] <= min(sign_m + reach_m, nearer_next):
            j = i
            while j + 1 < end and along[j + 1] - along[i] <= habits.wander_m:
                j += 1
            away = ((along[i] + along[j]) / 2 - sign_m) / bus.stand_spread_m
            before = _spare_s(progress, i - 1, True, bus) if i > begin else bus.dwell_s
            after = _spare_s(progress, j, False, bus) if j + 1 < end else bus.dwell_s
            stood_s = seconds[j] - seconds[i] + min(before, bus.dwell_s) / 2 + min(after, bus.dwell_s) / 2
            # The odds that this is the stand with open doors. Of two, the later is more often a wait at the lights.
            odds = SIGN_ODDS * min(max(stood_s, 0.0) / bus.doors_s, 1.0) ** 2 * np.exp(-0.5 * away * away)
            if j > i or speed[i] < STILL_MPS:
                odds *= 2
            elif speed[i] > 4 * STILL_MPS:
                odds = 0.0
            if is_terminal and (i == begin or j == end - 1):
                odds = max(odds, 1.001 + 1 / (1 + away * away))
            if odds > max(2 * best, 1.0):
                best, times.first_ping[row], times.last_ping[row] = odds, i, j
            i = j + 1
        if best:
            free = times.last_ping[row] + 1
            times.status[row] = OBSERVED
            times.arrival[row], times.departure[row] = seconds[times.first_ping[row]], seconds[times.last_ping[row]]
            times.arrival_spread[row] = times.departure_spread[row] = 0.0
            if stop == 0:
                _extend_layover(progress, begin, end, min(sign_m + reach_m, nearer_next), habits, times, row)
                free = times.last_ping[row] + 1


@compiled
def _extend_layover(
    progress: Progress, begin: int, end: int, limit_m: float, habits: Habits, times: Times, row: int
) -> None:
    """A waiting bus may shift about the terminal. It has arrived when first seen, and leaves from its last stand."""
    along, i = progress.along_m, times.last_ping[row]
    while i + 1 < end and along[i + 1] <= limit_m:
        i += 1
        if along[i] - along[i - 1] <= habits.wander_m:
            times.last_ping[row], times.departure[row] = i, progress.seconds[i]
    while times.first_ping[row] > begin and along[times.first_ping[row] - 1] >= limit_m - 2 * TERMINAL_M:
        times.first_ping[row] -= 1
        times.arrival[row] = progress.seconds[times.first_ping[row]]


@compiled
def _spare_s(progress: Progress, i: int, brakes: bool, bus: Bus) -> float:
    """The time from ping i to the next that is left after driving, if the bus stands at one of the two."""
    distance_m, elapsed_s = progress.along_m[i + 1] - progress.along_m[i], progress.seconds[i + 1] - progress.seconds[i]
    return elapsed_s - running_s(distance_m, 1.2 * bus.cruise_mps, not brakes, brakes, bus)


@compiled
def _time_stretches(
    progress: Progress, k: int, habits: Habits, max_gap_s: float, bus: Bus, way: Stretch, times: Times
) -> None:
    along, seconds, base = progress.along_m, progress.seconds, times.start[k]
    begin, end, stops = progress.edges[k], progress.edges[k + 1], len(habits.stand_m)
    stop = 0
    while stop < stops and times.status[base + stop] == UNSEEN and habits.stand_m[stop] < along[begin]:
        stop += 1
    for i in range(begin, end - 1):
        if stop < stops and times.first_ping[base + stop] <= i < times.last_ping[base + stop]:
            continue
        leaves = stop if stop < stops and times.last_ping[base + stop] == i else -1
        stop += leaves >= 0
        inner = stop
        while (
            stop < stops
            and times.status[base + stop] == UNSEEN
            and _lies_by(times, base, stop, stops, i + 1, habits, along)
        ):
            stop += 1
        reaches = stop if stop < stops and times.first_ping[base + stop] == i + 1 else -1
        count, elapsed_s = stop - inner, seconds[i + 1] - seconds[i]
        if leaves < 0 and reaches < 0 and count == 0:
            continue
        if elapsed_s > max_gap_s or count > MAX_STOPS or progress.strayed_s[i + 1] >= DETOUR_S:
            times.status[base + inner : base + stop] = DETOUR if progress.strayed_s[i + 1] >= DETOUR_S else GAP
            if leaves >= 0:
                times.departure_spread[base + leaves] = bus.dwell_s
            if reaches >= 0:
                times.arrival_spread[base + reaches] = bus.dwell_s
            continue

        for node, ping, at in ((0, i, leaves), (count + 1, i + 1, reaches)):
            way.along_m[node] = along[ping]
            way.stands[node] = 1.0 if at >= 0 else _held(progress, ping, begin, end, habits.wander_m)
            way.wait_s[node] = habits.dwell_s[at] if at >= 0 else bus.signal_wait_s
        for node in range(1, count + 1):
            way.along_m[node] = min(max(habits.stand_m[inner + node - 1], along[i]), along[i + 1])
            way.stands[node], way.wait_s[node] = habits.served[inner + node - 1], habits.dwell_s[inner + node - 1]
        for node in range(count + 1):
            way.signals[node] = signals_until(habits, way.along_m[node + 1]) - signals_until(habits, way.along_m[node])
        draws = 32 if elapsed_s <= 10 else 128 if elapsed_s <= 40 else 256
        draw(way, count + 2, elapsed_s, draws, bus)
        for node in range(count + 2):
            row = base + (leaves if node == 0 else inner + node - 1)
            if node > 0 and (node <= count or reaches >= 0):
                after_s, times.arrival_spread[row] = summarise(way.arrival[node], way.weight, draws)
                times.arrival[row] = seconds[i] + after_s
            if node <= count and (node > 0 or leaves >= 0):
                after_s, times.departure_spread[row] = summarise(way.departure[node], way.weight, draws)
                times.departure[row] = seconds[i] + after_s
            if 0 < node <= count:
                times.status[row] = INFERRED


@compiled
def _lies_by(times: Times, base: int, stop: int, stops: int, ping: int, habits: Habits, along: Floats) -> bool:
    """Whether the bus has reached a stop by this ping: by position, or because it stands at one that follows."""
    if habits.stand_m[stop] <= along[ping]:
        return True
    return (times.first_ping[base + stop + 1 : base + min(stop + 4, stops)] == ping).any()


@compiled
def _held(progress: Progress, i: int, begin: int, end: int, wander_m: float) -> float:
    """The probability that the bus stands at a ping away from any stop."""
    if not np.isnan(progress.speed_mps[i]):
        return 1.0 if progress.speed_mps[i] < STILL_MPS else 0.0
    along = progress.along_m
    is_still = (i > begin and along[i] - along[i - 1] <= wander_m) or (
        i + 1 < end and along[i + 1] - along[i] <= wander_m
    )
    return 1.0 if is_still else HELD
