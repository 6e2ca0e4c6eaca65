"""Times every stop of many trips: first those where a ping shows the vehicle standing, then the ways between pings."""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints, chord_m
from wayline.machine.compiled import NO, YES, compiled
from wayline.transit.reference.modes import BUS, MODES, TRAIN, Mode
from wayline.transit.reference.network import Patterns
from wayline.transit.reference.paths import ON_ROUTE_M
from wayline.transit.reference.shapes import ON_SHAPE_M
from wayline.transit.visits.motion import Stretch, new_stretch, running_s, time_stretch
from wayline.transit.visits.progress import STILL_MPS, Fixes, Progress
from wayline.transit.visits.stop_profiles import SCATTER, ZONE, StopProfiles, learn, signals_until
from wayline.transit.visits.track import BASELINE_S, Track, age_fixes, track_of, usual_speeds

OBSERVED, INFERRED, IMPOSSIBLE, GAP, DETOUR, UNSEEN, MISPLACED = range(7)
DETOUR_S = 20.0
"""A vehicle seen off its route for this long has left it."""
SIGN_ODDS = 6.0
"""The odds that a lone ping at the sign shows the vehicle standing, if it had the time to."""
LONG_STAND_S = 40.0
"""The first stand near a stop is three times as likely to serve it if it lasts this long."""
STAND_LENGTH_M = 8.0
"""How far a vehicle may edge forwards within one stand, beyond what its position wanders."""
HELD = 0.2
"""The probability that a ping shows a vehicle standing in traffic, when nothing tells."""
BLUR_S_PER_M = 0.15
"""What the receiver's noise adds to the mean error of a time."""
WINDING_S = 600.0
LAYOVER_S = 300.0
"""The mean wait at a terminal."""


class Times(NamedTuple):
    """One row for each stop of each trip, from `start[k]`. A time is NaN where the pings do not give it."""

    start: Ints
    status: Ints
    arrival: Floats
    departure: Floats
    arrival_spread: Floats
    departure_spread: Floats
    first_ping: Ints
    last_ping: Ints
    """The rows of the track at which the vehicle stands at the stop, or -1."""


class Feed(NamedTuple):
    interval_s: float
    max_gap_s: tuple[float, float, float]
    """For each mode."""
    freezes: bool
    modes: tuple[Mode, Mode, Mode] = MODES


class _Trip(NamedTuple):
    """The stops that one trip can be timed at."""

    begin: int
    end: int
    """Its rows of the track."""
    mode: int
    row: Ints
    """Each stop's row of the times."""
    call: Ints
    stand_m: Floats
    spread_m: Floats
    served: Floats
    dwell_s: Floats


def estimate(progress: Progress, pattern: Ints, patterns: Patterns, feed: Feed) -> tuple[Times, Track]:
    """`pattern` is -1 for a trip without a schedule."""
    start = np.r_[0, np.append(np.diff(patterns.start), 0)[pattern].cumsum()]
    size = start[-1]
    times = Times(start, np.full(size, UNSEEN), *np.full((4, size), np.nan), *np.full((2, size), -1))
    track = track_of(progress, pattern, patterns, feed.interval_s * feed.freezes, feed.modes)
    order = np.argsort(pattern, kind="stable")
    starts = np.searchsorted(pattern[order], np.arange(len(patterns.start)))
    speeds = np.empty((len(patterns.mode), 2))
    for p in np.flatnonzero(np.diff(starts)):
        trips = order[starts[p] : starts[p + 1]]
        speeds[p] = usual_speeds(track, trips, BASELINE_S * feed.freezes, feed.modes[patterns.mode[p]])
    way = new_stretch(np.diff(patterns.start).max(initial=0))
    _estimate(progress, track, order, starts, speeds, patterns, feed, way, times)
    return times, track


@compiled
def _estimate(
    progress: Progress,
    track: Track,
    order: Ints,
    starts: Ints,
    speeds: Floats,
    patterns: Patterns,
    feed: Feed,
    way: Stretch,
    times: Times,
) -> None:
    """Pattern p has the trips `order[starts[p]:starts[p + 1]]`, and `speeds[p]` are their usual speeds."""
    for p in range(len(speeds)):
        trips = order[starts[p] : starts[p + 1]]
        if not len(trips):
            continue
        stops_m, mode = patterns.along_m[patterns.start[p] : patterns.start[p + 1]], feed.modes[patterns.mode[p]]
        # Between its stops a town bus is much like any other. Trains and trams differ from line to line.
        mode = Mode(mode.cruise_mps if patterns.mode[p] == BUS else speeds[p, 0], speeds[p, 1], *mode[2:])
        for k in trips[: len(trips) * feed.freezes]:
            age_fixes(track, k, stops_m, mode)
        profiles = learn(track, progress.fixes, trips, stops_m, feed.interval_s, mode)
        _learn_stands(track, progress, trips, patterns, p, profiles, mode, times)
        for k in trips:
            trip = _stops_of(k, track, progress.ends_m[k], patterns, p, profiles, times)
            if trip.end > trip.begin:
                _find_stands(track, trip, profiles.wander_m, mode, times)
                _time_stretches(track, progress.fixes, trip, patterns, profiles, feed, mode, way, times)
                for row in trip.row:
                    times.arrival_spread[row] += BLUR_S_PER_M * profiles.noise_m
                    times.departure_spread[row] += BLUR_S_PER_M * profiles.noise_m
                _close_ends(track, trip, times)


@compiled
def _learn_stands(
    track: Track,
    progress: Progress,
    trips: Ints,
    patterns: Patterns,
    p: int,
    profiles: StopProfiles,
    mode: Mode,
    times: Times,
) -> None:
    """Vehicles stand at much the same spot each time, which need not be the stop's own position. Update `profiles`."""
    stood_m = np.full((len(profiles.stand_m), len(trips)), np.nan)
    for n, k in enumerate(trips):
        trip = _stops_of(k, track, progress.ends_m[k], patterns, p, profiles, times)
        _find_stands(track, trip, profiles.wander_m, mode, times)
        for row in trip.row:
            if times.first_ping[row] >= 0:
                stood_m[row - times.start[k], n] = track.along_m[(times.first_ping[row] + times.last_ping[row]) // 2]
            times.first_ping[row] = times.last_ping[row] = -1
            times.arrival[row] = times.departure[row] = np.nan
    for stop in range(1, len(stood_m) - 1):
        seen = stood_m[stop][~np.isnan(stood_m[stop])]
        if len(seen):
            scatter_m2 = (SCATTER * mode.stand_spread_m) ** 2 + profiles.noise_m**2
            weight = len(seen) / (len(seen) + scatter_m2 / mode.stand_spread_m**2)
            profiles.stand_m[stop] += weight * (np.median(seen) - profiles.stand_m[stop])
            profiles.spread_m[stop] = np.sqrt(scatter_m2 + (1 - weight) * mode.stand_spread_m**2)
        profiles.stand_m[stop] = min(max(profiles.stand_m[stop], profiles.stand_m[stop - 1]), profiles.stand_m[-1])


@compiled
def _stops_of(
    k: int, track: Track, ends_m: Floats, patterns: Patterns, p: int, profiles: StopProfiles, times: Times
) -> _Trip:
    """A layover spot stands in for the terminal, and the stops between the two get no times."""
    stand_m, served, dwell_s = profiles.stand_m.copy(), profiles.served.copy(), profiles.dwell_s.copy()
    usable = patterns.placed[patterns.start[p] : patterns.start[p + 1]].copy()
    for stop in range(len(usable)):
        times.status[times.start[k] + stop] = UNSEEN if usable[stop] else MISPLACED
        usable[stop] &= not (0 < stop < len(usable) - 1 and (stand_m[stop] <= ends_m[0] or stand_m[stop] >= ends_m[1]))
    for side, stop in enumerate((0, len(usable) - 1)):
        stand_m[stop] = stand_m[stop] if np.isnan(ends_m[side]) else ends_m[side]
        served[stop], dwell_s[stop] = 0.8, LAYOVER_S
    own = np.flatnonzero(usable)
    rows, calls = times.start[k] + own, patterns.start[p] + own
    return _Trip(
        track.edges[k],
        track.edges[k + 1],
        patterns.mode[p],
        rows,
        calls,
        stand_m[own],
        profiles.spread_m[own],
        served[own],
        dwell_s[own],
    )


@compiled
def _find_stands(track: Track, trip: _Trip, wander_m: float, mode: Mode, times: Times) -> None:
    """For each stop, the run of pings at one spot that most likely shows the vehicle serving it, if any does."""
    along, seconds, speed = track.along_m, track.seconds, track.speed_mps
    begin, end, stops = trip.begin, trip.end, len(trip.row)
    free = begin
    for stop in range(stops):
        row, sign_m, best = trip.row[stop], trip.stand_m[stop], 0.0
        is_terminal = stop == 0 or stop == stops - 1
        reach_m = mode.terminal_m if is_terminal else ZONE * mode.stand_spread_m
        nearer_next = (sign_m + trip.stand_m[stop + 1]) / 2 if stop + 1 < stops else np.inf
        while free < end and along[free] < sign_m - reach_m:
            free += 1
        i = free
        while i < end and along[i] <= min(sign_m + reach_m, nearer_next):
            j = i
            while (
                j + 1 < end
                and along[j + 1] - along[j] <= wander_m
                and along[j + 1] - along[i] <= STAND_LENGTH_M + wander_m
            ):
                j += 1
            away = ((along[i] + along[j]) / 2 - sign_m) / trip.spread_m[stop]
            before = _spare_s(track, i - 1, YES, mode) if i > begin else mode.dwell_s
            after = _spare_s(track, j, NO, mode) if j + 1 < end else mode.dwell_s
            stood_s = seconds[j] - seconds[i] + min(before, mode.dwell_s) / 2 + min(after, mode.dwell_s) / 2
            # The odds that this is the stand with open doors. Of two, the later is more often a wait at the lights.
            odds = SIGN_ODDS * min(max(stood_s, 0.0) / mode.doors_s, 1.0) ** 2 / (1 + away * away / 4) ** 2.5
            odds *= 1 + 2 * min((seconds[j] - seconds[i]) / LONG_STAND_S, 1.0) * (best == 0)
            if j > i or speed[i] < STILL_MPS:
                odds *= 2
            elif speed[i] > 4 * STILL_MPS:
                odds = 0.0
            if is_terminal and (i == begin or j == end - 1 or seconds[j] - seconds[i] >= mode.dwell_s):
                odds = max(odds, 1.001 + 1 / (1 + away * away))
            if odds > max(2 * best, 1.0):
                best, times.first_ping[row], times.last_ping[row] = odds, i, j
            i = j + 1
        if best:
            if stop == 0:
                _extend_layover(track, trip, min(sign_m + reach_m, nearer_next), wander_m, mode, times)
            free = times.last_ping[row] + 1
            times.status[row] = OBSERVED
            times.arrival[row], times.departure[row] = seconds[times.first_ping[row]], seconds[times.last_ping[row]]
            times.arrival_spread[row] = times.departure_spread[row] = 0.0


@compiled
def _extend_layover(track: Track, trip: _Trip, limit_m: float, wander_m: float, mode: Mode, times: Times) -> None:
    """A waiting vehicle may shift about the terminal. It arrives when first seen, and leaves from its last stand."""
    along, row = track.along_m, trip.row[0]
    i = times.last_ping[row]
    while i + 1 < trip.end and along[i + 1] <= limit_m:
        i += 1
        if along[i] - along[i - 1] <= max(wander_m, STILL_MPS / 2 * (track.seconds[i] - track.seconds[i - 1])):
            times.last_ping[row] = i
    while times.first_ping[row] > trip.begin and along[times.first_ping[row] - 1] >= limit_m - 2 * mode.terminal_m:
        times.first_ping[row] -= 1


@compiled
def _spare_s(track: Track, i: int, brakes: bool, mode: Mode) -> float:
    """The time from ping i to the next that is left after driving, if the vehicle stands at one of the two."""
    distance_m, elapsed_s = track.along_m[i + 1] - track.along_m[i], track.seconds[i + 1] - track.seconds[i]
    return elapsed_s - running_s(distance_m, 2 * mode.cruise_mps, not brakes, brakes, mode)


@compiled
def _time_stretches(
    track: Track,
    fixes: Fixes,
    trip: _Trip,
    patterns: Patterns,
    profiles: StopProfiles,
    feed: Feed,
    mode: Mode,
    way: Stretch,
    times: Times,
) -> None:
    along, seconds, rows, stops = track.along_m, track.seconds, trip.row, len(trip.row)
    stop, max_gap_s, is_train = 0, feed.max_gap_s[trip.mode], trip.mode == TRAIN
    while stop < stops and times.status[rows[stop]] == UNSEEN and trip.stand_m[stop] < along[trip.begin]:
        stop += 1
    for i in range(trip.begin, trip.end - 1):
        if stop < stops and times.first_ping[rows[stop]] <= i < times.last_ping[rows[stop]]:
            continue
        leaves = stop if stop < stops and times.last_ping[rows[stop]] == i else -1
        stop += leaves >= 0
        inner = stop
        while stop < stops and times.status[rows[stop]] == UNSEEN and _lies_by(times, trip, stop, i + 1, along):
            stop += 1
        reaches = stop if stop < stops and times.first_ping[rows[stop]] == i + 1 else -1
        count, elapsed_s = stop - inner, seconds[i + 1] - seconds[i]
        if leaves < 0 and reaches < 0 and count == 0:
            continue
        is_silent = _longest_silence_s(fixes, track.row[i], track.row[i + 1]) > max_gap_s
        has_strayed = _strayed_s(fixes, track.row[i], track.row[i + 1]) >= DETOUR_S
        is_lost = elapsed_s > max_gap_s
        if not is_lost:
            for node, ping, at in ((0, i, leaves), (count + 1, i + 1, reaches)):
                way.along_m[node] = along[ping]
                way.stands[node] = 1.0 if at >= 0 else _held(track, ping, trip, profiles.wander_m)
                way.wait_s[node] = trip.dwell_s[at] if at >= 0 else mode.signal_wait_s
            for node in range(1, count + 1):
                way.along_m[node] = min(max(trip.stand_m[inner + node - 1], along[i]), along[i + 1])
                way.stands[node], way.wait_s[node] = trip.served[inner + node - 1], trip.dwell_s[inner + node - 1]
            for node in range(count + 1):
                way.signals[node] = signals_until(profiles, way.along_m[node + 1]) - signals_until(
                    profiles, way.along_m[node]
                )
            time_stretch(way, count + 2, elapsed_s, mode)

        if leaves >= 0 and not is_lost:
            times.departure[rows[leaves]], times.departure_spread[rows[leaves]] = (
                seconds[i] + way.result[0, 2],
                way.result[0, 3],
            )
        elif leaves == 0:  # A layover can be of any length.
            times.departure[rows[leaves]] = np.nan
        elif leaves > 0:
            times.departure_spread[rows[leaves]] = trip.dwell_s[leaves] + mode.doors_s
        if reaches >= 0 and not is_lost:
            times.arrival[rows[reaches]], times.arrival_spread[rows[reaches]] = (
                seconds[i] + way.result[count + 1, 0],
                way.result[count + 1, 1],
            )
        elif reaches == stops - 1:
            times.status[rows[reaches]], times.arrival[rows[reaches]] = GAP, np.nan
        elif reaches >= 0:
            times.arrival_spread[rows[reaches]] = trip.dwell_s[reaches] + mode.doors_s
        for node in range(1, count + 1):
            row = rows[inner + node - 1]
            call = trip.call[inner + node - 1]
            if not is_silent and _stays_away(fixes, track.row[i], track.row[i + 1], patterns, call, has_strayed, mode):
                # A train cannot go round a station. Nor can anything go round a stop without leaving its route.
                times.status[row] = DETOUR if has_strayed and not is_train else MISPLACED
            elif is_lost:
                times.status[row] = GAP
            else:
                times.status[row] = INFERRED
                times.arrival[row], times.arrival_spread[row] = seconds[i] + way.result[node, 0], way.result[node, 1]
                times.departure[row], times.departure_spread[row] = (
                    seconds[i] + way.result[node, 2],
                    way.result[node, 3],
                )


@compiled
def _close_ends(track: Track, trip: _Trip, times: Times) -> None:
    """The end of a trace is no departure, nor its start an arrival. A trip ends when it arrives at its last stop."""
    for stop, row in enumerate(trip.row):
        if stop == len(trip.row) - 1:
            times.departure[row], times.departure_spread[row] = times.arrival[row], 0.0
        elif times.last_ping[row] == trip.end - 1:
            times.departure[row] = np.nan
        elif stop == 0:
            times.arrival_spread[row] = 0.0
            if times.status[row] == INFERRED and times.status[trip.row[1]] == GAP:
                times.status[row], times.arrival[row], times.departure[row] = GAP, np.nan, np.nan
        elif times.first_ping[row] == trip.begin:
            times.arrival[row] = np.nan


@compiled
def _longest_silence_s(fixes: Fixes, first: int, last: int) -> float:
    longest_s = 0.0
    for i in range(first, last):
        longest_s = max(longest_s, fixes.seconds[i + 1] - fixes.seconds[i])
    return longest_s


@compiled
def _strayed_s(fixes: Fixes, first: int, last: int) -> float:
    """How long the vehicle was seen off its route between two fixes."""
    strayed_s = 0.0
    for i in range(first + 1, last):
        strayed_s += (fixes.seconds[i + 1] - fixes.seconds[i]) * np.isnan(fixes.along_m[i])
    return strayed_s


@compiled
def _stays_away(
    fixes: Fixes, first: int, last: int, patterns: Patterns, call: int, has_strayed: bool, mode: Mode
) -> bool:
    """Whether the way through these fixes misses the stop.

    Between two fixes it may turn a corner, and more the longer that takes. Unless it `has_strayed`, only a lack
    of time tells.
    """
    for i in range(first, last):
        via_m = chord_m(fixes.points, i, patterns.points, call) + chord_m(fixes.points, i + 1, patterns.points, call)
        step_s = fixes.seconds[i + 1] - fixes.seconds[i]
        way_m = chord_m(fixes.points, i, fixes.points, i + 1) * (np.sqrt(2) + (step_s / WINDING_S) ** 2)
        if via_m <= max(ON_ROUTE_M, 3 * mode.stand_spread_m) + (
            way_m if has_strayed else max(way_m, mode.top_mps * step_s) + ON_SHAPE_M
        ):
            return False
    return True


@compiled
def _lies_by(times: Times, trip: _Trip, stop: int, ping: int, along: Floats) -> bool:
    """Whether the vehicle has reached a stop by this ping: by position, or because it stands at one that follows."""
    for later in range(stop + 1, min(stop + 4, len(trip.row))):
        if times.first_ping[trip.row[later]] == ping:
            return True
    return trip.stand_m[stop] <= along[ping]


@compiled
def _held(track: Track, i: int, trip: _Trip, wander_m: float) -> float:
    """The probability that the vehicle stands at a ping away from any stop."""
    if not np.isnan(track.speed_mps[i]):
        return 1.0 if track.speed_mps[i] < STILL_MPS else 0.0
    along = track.along_m
    is_still = (i > trip.begin and along[i] - along[i - 1] <= wander_m) or (
        i + 1 < trip.end and along[i + 1] - along[i] <= wander_m
    )
    return 1.0 if is_still else HELD
