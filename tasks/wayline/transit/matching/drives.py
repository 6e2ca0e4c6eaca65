"""Cuts each vehicle's day into *drives*: stretches in which it made headway along one pattern.

A chain of sightings on a pattern scores the metres of the vehicle's way that it explains, so standing still scores
nothing, however many pings it takes. Beginning or ending a chain has a price, which is higher away from the pattern's
ends. Dynamic programming finds the sequence of chains with the best total. Which scheduled trip a drive was, if any,
is settled later and for all vehicles together, so each drive keeps all the patterns that fit it.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Flags, Floats, Ints, chord_m
from wayline.machine.compiled import ZERO, compiled, compiled_lean
from wayline.transit.matching.sightings import (
    SILENCE_S,
    STALE_AFTER_S,
    STEP_M,
    Hints,
    Service,
    Sightings,
    Waypoints,
    sightings_of,
)
from wayline.transit.reference.paths import ON_ROUTE_M, Paths

# What a metre scores on the pattern of the feed's trip id, of a stale one, on its route, and elsewhere.
# Where the feed says nothing it is 1.
NAMED, STALE, SAME_ROUTE, OTHER_ROUTE, OTHER_DIRECTION = 2.0, 1.1, 0.85, 0.6, 0.85
OFF_LINE = 0.3
"""What a metre loses at the edge of the route."""
UNSEEN, ASTRAY = 0.45, 0.2
"""Across waypoints off the pattern, a metre of headway keeps this share, and one without headway costs this."""
END_M, NAMED_END_M = 200.0, 40.0
"""The price of each end of a chain."""
MISSED, MOST_MISSED_M = 0.3, 2500.0
"""The price of each metre of the pattern that is left out at an end, while the vehicle was in sight."""
LOOK_BACK = 10
BACK_M = 300.0
"""No link goes further back along the pattern."""
FIX_AGE_S = 60.0
WINDING_MPS = 4.0
LONG_STAND_S, MOST_STOOD_M = 600.0, 1500.0
"""Each second of a longer stand costs a metre: a trip more likely ends there than goes on."""
LOST_S = 1200.0
"""After a silence that is this much longer than the timetable explains, the vehicle may be on another trip."""
ALTERNATIVE = 0.75
"""A pattern fits a drive if it explains this share of what the best one does."""
SAMPLES = 7
PART_M, PART_SHARE = 1000.0, 0.2
"""A drive is cut where the feed gives it another trip of the same pattern, if it keeps each for both of these."""
FIRST_PART_M = 300.0
"""The first of them needs only this, since its start can be held against the timetable."""
ANY_TRIP = ZERO - 2


class Fit(NamedTuple):
    """One pattern that fits one drive."""

    drive: int
    pattern: int
    explained_m: float
    from_m: float
    to_m: float
    missed_start_m: float
    missed_end_m: float
    """What it left out of the pattern, while in sight."""
    followed_m: float
    """The part from `from_m` to `to_m` in which it was never seen elsewhere."""
    came_s: float
    from_s: float
    """When it came to its first waypoint, and when it left."""
    second_s: float
    second_m: float
    penultimate_s: float
    penultimate_m: float
    to_s: float


_FIELDS = len(Fit._fields)


class Drives(NamedTuple):
    """In order of vehicle and time."""

    first: Ints
    last: Ints
    """Waypoints."""
    goes_on: Flags
    """Whether it is the drive before under another trip id."""
    fits: Floats
    """The fields of `Fit`, then `SAMPLES` times and as many distances along the pattern."""


@compiled
def find_drives(way: Waypoints, hints: Hints, service: Service, paths: Paths) -> Drives:
    spans, fits, n, m = np.empty((2 * len(way.points), 4), np.int64), np.empty((64, _FIELDS + 2 * SAMPLES)), ZERO, 0
    for v in range(len(way.edges) - 1):
        seen, first = sightings_of(v, way, hints, service, paths), n
        size = seen.start[-1]
        score, link, best = np.empty(size), np.empty(size, np.int64), np.full(len(service.path), -1)
        for end in _best_chains(way.edges[v], seen, way, hints, service, score, link):
            n = _add_parts(
                seen.waypoint[_head(link, end)], seen.waypoint[end], seen.pattern[end], way, hints, service, spans, n
            )
        for drive in range(first, n):
            low, high = seen.start[spans[drive, 0] - way.edges[v]], seen.start[spans[drive, 1] - way.edges[v] + 1]
            most_m = _best_of_each_pattern(low, high, seen, way, hints, service, score, link, best)
            for s in range(low, high):
                p = seen.pattern[s]
                if best[p] == s and (score[s] >= ALTERNATIVE * most_m > 0 or p == spans[drive, 2]):
                    fits = fits if m < len(fits) else np.concatenate((fits, fits))
                    _describe(drive, s, seen, way, service, score[s], link, fits[m])
                    m += 1
            for s in range(low, high):
                best[seen.pattern[s]] = -1
    return Drives(spans[:n, 0].copy(), spans[:n, 1].copy(), spans[:n, 3] > 0, fits[:m].copy())


@compiled_lean
def _add_parts(
    first: int, last: int, p: int, way: Waypoints, hints: Hints, service: Service, spans: Ints, n: int
) -> int:
    """List a chain as one drive, or as several if the vehicle was given another trip on the way. Returns the new n."""
    least_m, kept, since = max(PART_M, PART_SHARE * (service.last_m[p] - service.first_m[p])), -1, first
    spans[n, 0], spans[n, 2], spans[n, 3] = first, p, 0
    for k in range(first + 1, last + 1):
        since = since if hints.trip[k] == hints.trip[k - 1] else k
        kept_m = way.travelled_m[k] - way.travelled_m[since]
        if hints.pattern[k] == p and hints.trusted[k] and kept_m >= (FIRST_PART_M if kept < 0 else least_m):
            if 0 <= kept != hints.trip[k]:
                spans[n, 1], n = since - 1, n + 1
                spans[n, 0], spans[n, 2], spans[n, 3] = since - 1, p, 1
            kept = hints.trip[k]
    spans[n, 1] = last
    return n + 1


@compiled
def _best_chains(
    begin: int, seen: Sightings, way: Waypoints, hints: Hints, service: Service, score: Floats, link: Ints
) -> Ints:
    """The last sighting of each chain, in order. `link` is the sighting before, or -2 - the end of the chain before."""
    total, ended = 0.0, ZERO - 1
    for k in range(begin, begin + len(seen.start) - 1):
        low, high = seen.start[k - begin], seen.start[k - begin + 1]
        # A trip id on a lone ping between two long gaps is all that is known, and nothing speaks against it.
        is_lone = way.left_s[k] - way.arrived_s[k] < FIX_AGE_S and _is_apart(k, way) and _is_apart(k + 1, way)
        for s in range(low, high):
            p = seen.pattern[s]
            is_named = hints.pattern[k] == p and hints.trusted[k]
            weight, trip = _weight(k, p, hints, service), hints.trip[k] if is_named else -1
            score[s], link[s] = _continued(s, ZERO, weight, trip, seen, way, hints, service, score)
            if is_lone and is_named and score[s] < total and seen.along_m[s] > service.first_m[p] + STEP_M:
                score[s], link[s] = total + NAMED_END_M + 1, -2 - ended
        for s in range(low, high):
            p = seen.pattern[s]
            is_named = hints.pattern[k] == p or hints.pattern[max(k - 1, begin)] == p
            done = score[s] - _price(is_named, _missed_end_m(s, seen, way, service), p, service)
            if done > total:
                total, ended = done, s
        for s in range(low, high):
            p = seen.pattern[s]
            is_named = hints.next_pattern[k] == p or hints.pattern[min(k + 1, len(hints.pattern) - 1)] == p
            fresh = total - _price(is_named, _missed_start_m(s, seen, way, service), p, service)
            if fresh > score[s] and s != ended:
                score[s], link[s] = fresh, -2 - ended
    ends, n = np.empty(len(seen.start), np.int64), 0
    while ended >= 0:
        ends[n], n = ended, n + 1
        ended = -2 - link[_head(link, ended)]
    return ends[:n][::-1].copy()


@compiled_lean
def _best_of_each_pattern(
    low: int,
    high: int,
    seen: Sightings,
    way: Waypoints,
    hints: Hints,
    service: Service,
    score: Floats,
    link: Ints,
    best: Ints,
) -> float:
    """Fill `best` with the end of each pattern's best chain among these sightings, by the positions alone."""
    most_m = 0.0
    for s in range(low, high):
        score[s], link[s] = _continued(s, low, 1.0, ANY_TRIP, seen, way, hints, service, score)
        if score[s] <= 0:
            score[s], link[s] = 0.0, -1
        if best[seen.pattern[s]] < 0 or score[s] > score[best[seen.pattern[s]]]:
            best[seen.pattern[s]], most_m = s, max(most_m, score[s])
    return most_m


@compiled_lean
def _continued(
    s: int,
    low: int,
    weight: float,
    trip: int,
    seen: Sightings,
    way: Waypoints,
    hints: Hints,
    service: Service,
    score: Floats,
) -> tuple[float, int]:
    """The best score of a chain that goes on to sighting s, and the sighting that it comes from.

    Unless the feed names the same `trip` at both ends of a long stand or silence, that counts against going on.
    """
    k, p, best, source, looked = seen.waypoint[s], seen.pattern[s], -np.inf, -1, 0
    weight *= 1 - OFF_LINE * min(seen.distance_m[s] / ON_ROUTE_M, 1.0)
    other = seen.earlier[s]
    while other >= low and looked < LOOK_BACK:
        j, advance_m, before = seen.waypoint[other], seen.along_m[s] - seen.along_m[other], other
        other, looked = seen.earlier[other], looked + 1
        elapsed_s = way.arrived_s[k] - way.arrived_s[j]
        if j == k or advance_m < -BACK_M or advance_m > STEP_M + service.top_mps[p] * (elapsed_s + FIX_AGE_S):
            continue
        if trip != ANY_TRIP and _has_moved_on(j, k, p, seen.along_m[before], way, hints, service):
            continue
        if score[before] + weight * max(advance_m, 0.0) <= best:
            continue
        travelled_m = way.travelled_m[k] - way.travelled_m[j]
        headway_m = min(advance_m, travelled_m if j == k - 1 else chord_m(way.points, k, way.points, j))
        gain = headway_m * (weight if j == k - 1 or headway_m < 0 else UNSEEN * weight)
        gain -= ASTRAY * max(travelled_m - advance_m - ON_ROUTE_M / 2, 0.0)
        gain -= ASTRAY * max(advance_m - travelled_m - WINDING_MPS * (way.arrived_s[k] - way.left_s[j]), 0.0)
        due_s = 1.5 * max(advance_m, 0.0) / service.pace_mps[p]
        is_sure = trip == ANY_TRIP or (trip >= 0 and hints.trip[j] == trip)
        if not is_sure:
            gain -= min(max(elapsed_s - due_s - LONG_STAND_S, 0.0), MOST_STOOD_M)
        is_lost = way.silent_s[k] - way.silent_s[j] > due_s + LOST_S * (3 if is_sure else 1)
        if score[before] + gain > best and not is_lost and elapsed_s <= due_s + STALE_AFTER_S:
            best, source = score[before] + gain, before
    return best, source


@compiled_lean
def _has_moved_on(j: int, k: int, p: int, along_m: float, way: Waypoints, hints: Hints, service: Service) -> bool:
    """Whether a vehicle that named a trip of p at waypoint j has ended it unheard, and is on its next one at k.

    It may well be on p again: a lap further, or at a layover spot that lies before the terminal.
    """
    if not (hints.pattern[j] == p and hints.trusted[j] and hints.trusted[k]) or hints.trip[j] == hints.trip[k]:
        return False
    left_s, gap_s = (service.last_m[p] - along_m) / service.pace_mps[p], 0.0
    for i in range(j, k):
        gap_s = max(gap_s, way.arrived_s[i + 1] - way.left_s[i])
    return bool(gap_s >= SILENCE_S and (hints.pattern[k] == p or gap_s >= left_s))


@compiled_lean
def _is_apart(k: int, way: Waypoints) -> bool:
    """Whether a long time went by unheard before the waypoint, however usual that is for the feed."""
    return bool(way.unseen_before[k] or way.arrived_s[k] - way.left_s[k - 1] >= SILENCE_S)


@compiled_lean
def _weight(k: int, p: int, hints: Hints, service: Service) -> float:
    if hints.pattern[k] == p:
        return NAMED if hints.trusted[k] else STALE
    if hints.pattern[k] >= 0 and not hints.trusted[k]:
        return 1.0
    weight = 1.0 if hints.pattern[k] < 0 else SAME_ROUTE
    weight = OTHER_ROUTE if 0 <= hints.route[k] != service.route[p] else weight
    return weight * (OTHER_DIRECTION if hints.direction[k] + service.direction[p] == 1 else 1.0)


@compiled_lean
def _price(is_named: bool, missed_m: float, p: int, service: Service) -> float:
    if is_named:
        return NAMED_END_M
    return min(END_M, 0.1 * (service.last_m[p] - service.first_m[p]) + NAMED_END_M) + MISSED * min(
        missed_m, MOST_MISSED_M
    )


@compiled_lean
def _missed_start_m(s: int, seen: Sightings, way: Waypoints, service: Service) -> float:
    """A start may hide in the step from the waypoint before, and in any silence."""
    k = seen.waypoint[s]
    if way.unseen_before[k] and way.left_s[k] - way.arrived_s[k] < LONG_STAND_S:
        return 0.0
    hidden_m = 0.0 if way.unseen_before[k] else _hidden_m(k, seen.pattern[s], way, service)
    return max(seen.along_m[s] - service.first_m[seen.pattern[s]] - hidden_m, 0.0)


@compiled_lean
def _missed_end_m(s: int, seen: Sightings, way: Waypoints, service: Service) -> float:
    k = seen.waypoint[s]
    if way.unseen_before[k + 1] and way.left_s[k] - way.arrived_s[k] < LONG_STAND_S:
        return 0.0
    hidden_m = 0.0 if way.unseen_before[k + 1] else _hidden_m(k + 1, seen.pattern[s], way, service)
    return max(service.last_m[seen.pattern[s]] - seen.along_m[s] - hidden_m, 0.0)


@compiled_lean
def _hidden_m(k: int, p: int, way: Waypoints, service: Service) -> float:
    return STEP_M + 1.5 * service.pace_mps[p] * (way.arrived_s[k] - way.left_s[k - 1])


@compiled_lean
def _head(link: Ints, s: int) -> int:
    while link[s] >= 0:
        s = link[s]
    return s


@compiled_lean
def _describe(
    drive: int, end: int, seen: Sightings, way: Waypoints, service: Service, explained_m: float, link: Ints, out: Floats
) -> None:
    """The samples lie evenly along the chain and, where it has enough sightings, away from the waits at its ends."""
    head, s = _head(link, end), end
    from_m, to_m = seen.along_m[head], seen.along_m[end]
    out[0], out[1], out[2], out[3], out[4] = drive, seen.pattern[end], explained_m, from_m, to_m
    out[5], out[6] = _missed_start_m(head, seen, way, service), _missed_end_m(end, seen, way, service)
    out[7], second, penultimate = 0.0, end, link[end] if link[end] >= 0 else end
    while link[s] >= 0:
        out[7] += (seen.along_m[s] - seen.along_m[link[s]]) * (seen.waypoint[s] - seen.waypoint[link[s]] <= 2)
        second, s = s, link[s]
    out[8], out[9] = way.arrived_s[seen.waypoint[head]], way.left_s[seen.waypoint[head]]
    out[10], out[11] = way.arrived_s[seen.waypoint[second]], seen.along_m[second]
    out[12], out[13] = way.left_s[seen.waypoint[penultimate]], seen.along_m[penultimate]
    out[14] = way.arrived_s[seen.waypoint[end]]
    s = end
    for i in range(SAMPLES - 1, -1, -1):
        wanted_m = from_m + (to_m - from_m) * (i + 0.5) / SAMPLES
        while link[s] >= 0 and link[s] != head and seen.along_m[link[s]] >= wanted_m:
            s = link[s]
        out[_FIELDS + i], out[_FIELDS + SAMPLES + i] = way.arrived_s[seen.waypoint[s]], seen.along_m[s]
