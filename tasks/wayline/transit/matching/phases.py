"""Which pings go with each drive, and what a vehicle is doing when it is on no trip."""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Flags, Floats, Ints, chord_m
from wayline.machine.compiled import NO, YES, ZERO, compiled, compiled_lean
from wayline.transit.matching.sightings import Waypoints

PHASES = ("in_trip", "layover", "dead_run", "depot", "unknown")
IN_TRIP, LAYOVER, DEAD_RUN, DEPOT, UNKNOWN = range(len(PHASES))
LEAD_S = 300.0
"""A drive is given the pings of this long beyond its outermost waypoints, in which its terminals may lie."""
ALIGHTING_S = 120.0
STAND_M = 150.0
TERMINAL_AREA_M = 1000.0
LONGEST_LAYOVER_S = 5400.0
WAITING_S, PARKED_S = 180.0, 900.0
BACK, AHEAD = ZERO - 1, ZERO + 1


class Windows(NamedTuple):
    """The rows `low[d]:high[d]` can tell about drive d. Those of two drives may overlap, but a row has one owner."""

    low: Ints
    high: Ints
    owner: Ints
    """For each row, its drive or -1."""


@compiled
def windows(first: Ints, last: Ints, goes_on: Flags, way: Waypoints, seconds: Floats) -> Windows:
    """`first` and `last` are each drive's waypoints. One that `goes_on` shares a single ping with the one before."""
    low, high, owner = way.first[first], way.first[last] + 1, np.full(len(seconds), -1)
    vehicle = np.searchsorted(way.edges, first, side="right") - 1
    for d in range(len(first)):
        earliest, latest = _unbroken(first[d], BACK, way), _unbroken(last[d] + 1, AHEAD, way)
        while low[d] > earliest and seconds[low[d]] >= way.arrived_s[first[d]] - LEAD_S:
            low[d] -= 1
        while high[d] < latest and seconds[high[d] - 1] <= way.arrived_s[last[d]] + LEAD_S:
            high[d] += 1
        handed_s = -np.inf
        if goes_on[d]:
            high[d - 1], low[d], handed_s = way.first[first[d] + 1], way.first[first[d] + 1] - 1, way.left_s[first[d]]
        elif d and vehicle[d - 1] == vehicle[d]:
            arrived_s = way.arrived_s[last[d - 1]]
            handed_s = min(arrived_s + ALIGHTING_S, (arrived_s + way.left_s[first[d]]) / 2)
        for i in range(low[d], high[d]):
            if seconds[i] > handed_s:
                owner[i] = d
    return Windows(low, high, owner)


@compiled_lean
def _unbroken(k: int, step: int, way: Waypoints) -> int:
    """The first ping of the waypoint that is a few steps that way, or of a nearer one that follows a silence."""
    for _ in range(3):
        k += step * (not way.unseen_before[k])
    return way.first[k]


@compiled
def idle_phases(vehicles: Ints, leaves: Ints, arrives: Ints, at_origin: Flags, points: Floats, seconds: Floats) -> Ints:
    """The phase that each ping has if it is in no trip.

    `leaves` and `arrives` are the rows between which each drive moves. `at_origin` marks pings that are at the first
    stop of the trip that they name.
    """
    phase, d = np.full(len(seconds), DEAD_RUN), 0
    for v in range(len(vehicles) - 1):
        begin, end = vehicles[v], vehicles[v + 1]
        stood_s = _stands(begin, end, points, seconds)
        for i in range(begin, end):
            if at_origin[i] and stood_s[i - begin] < LONGEST_LAYOVER_S:
                phase[i] = LAYOVER
            elif stood_s[i - begin] >= PARKED_S:
                phase[i] = DEPOT
        while d < len(leaves) and leaves[d] < end:
            before = arrives[d - 1] if d and arrives[d - 1] >= begin else -1
            _mark_layover(leaves[d], max(before, begin - 1), before >= 0, stood_s, begin, points, seconds, phase)
            if d + 1 == len(leaves) or leaves[d + 1] >= end:
                _mark_layover(arrives[d], end, NO, stood_s, begin, points, seconds, phase)
            else:
                _mark_layover(arrives[d], leaves[d + 1], YES, stood_s, begin, points, seconds, phase)
            d += 1
    return phase


@compiled
def _stands(begin: int, end: int, points: Floats, seconds: Floats) -> Floats:
    """For each of a vehicle's pings, how long it stood there. To switch on or off during a wait is to be parked."""
    stood_s, i = np.zeros(end - begin), begin
    while i < end:
        j = i + 1
        while j < end and chord_m(points, j, points, i) <= STAND_M:
            j += 1
        lasted_s = seconds[j - 1] - seconds[i]
        is_edge = i == begin or j == end or max(seconds[i] - seconds[i - 1], seconds[j] - seconds[j - 1]) > 4 * PARKED_S
        stood_s[i - begin : j - begin] = max(lasted_s, PARKED_S) if is_edge and lasted_s >= WAITING_S else lasted_s
        i = j
    return stood_s


@compiled
def _mark_layover(
    terminal: int,
    limit: int,
    meets_drive: bool,
    stood_s: Floats,
    begin: int,
    points: Floats,
    seconds: Floats,
    phase: Ints,
) -> None:
    """Walk from a drive's end towards `limit`, while the vehicle stays about the terminal and is not put away.

    All of that is a layover if it leads to another drive. Otherwise only the part up to its last wait is.
    """
    step, i, waited = 1 if limit > terminal else -1, terminal, terminal
    while i != limit and chord_m(points, i, points, terminal) <= TERMINAL_AREA_M:
        if max(stood_s[i - begin], abs(seconds[i] - seconds[terminal])) > LONGEST_LAYOVER_S:
            break
        is_waiting = stood_s[i - begin] >= WAITING_S or chord_m(points, i, points, terminal) <= STAND_M
        i += step
        waited = i if is_waiting else waited
    for row in range(terminal, i if meets_drive and i == limit else waited, step):
        phase[row] = LAYOVER
