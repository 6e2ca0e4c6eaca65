"""The cheapest place for a request in each taxi's plan, estimated on a travel-time matrix.

A detour is the matrix's time through the new stop less its time without, which cancels most of the error at the two
ends. It is added to the plan's exact times.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayline.compiled import compiled, compiled_lean
from wayline.geodesy import Floats, Ints

WAIT_WEIGHT = 0.5
"""A second of waiting costs this much on top of the second of delay that it is."""
DRIVING_WEIGHT = 1.0

ANCHOR, LEAVE_S, SLACK_S, ON_BOARD, DROPS = range(5)
"""Columns of a schedule. Row 0 is the taxi as it is now, and each further row a promised stop."""


class Wanted(NamedTuple):
    """Requests, by column."""

    pickup: Ints
    dropoff: Ints
    passengers: Ints
    time_s: Floats
    direct_s: Floats


class Rules(NamedTuple):
    capacity: int
    max_wait_s: float
    max_delay_s: float
    boarding_s: float
    factor: float


@compiled
def cost(wait_s: float, delay_s: float, driving_s: float) -> float:
    """Of the new rider's wait, the delay added over all riders, and the driving added."""
    return WAIT_WEIGHT * wait_s + delay_s + DRIVING_WEIGHT * driving_s


@compiled
def cheapest(
    schedules: Floats,
    stops: Ints,
    taxis: Ints,
    seconds_to: NDArray[np.float32],
    wanted: Wanted,
    rules: Rules,
    keep: int,
) -> tuple[Floats, Ints]:
    """For each request its `keep` lowest costs, and with each the taxi and the positions of pickup and drop-off.

    `taxis` are those to try: a row for each request, or one row for all.
    """
    costs = np.full((len(wanted.pickup), keep), np.inf)
    choices = np.zeros((len(wanted.pickup), keep, 3), np.int64)
    anchors, ready_s = schedules[:, 0, ANCHOR].astype(np.int64), schedules[:, 0, LEAVE_S].copy()
    for row in range(len(costs)):
        to_pickup = seconds_to[wanted.pickup[row]]
        for taxi in taxis[row % len(taxis)]:
            wait_s = ready_s[taxi] + to_pickup[anchors[taxi]] * rules.factor - wanted.time_s[row]
            if wait_s > rules.max_wait_s or cost(wait_s, wait_s, 0.0) >= costs[row, -1]:
                continue
            found, pickup_at, dropoff_at = _insert(schedules[taxi, : stops[taxi] + 1], seconds_to, wanted, row, rules)
            if found < costs[row, -1]:
                rank = keep - 1
                while rank and found < costs[row, rank - 1]:
                    costs[row, rank] = costs[row, rank - 1]
                    for column in range(3):
                        choices[row, rank, column] = choices[row, rank - 1, column]
                    rank -= 1
                costs[row, rank] = found
                choices[row, rank, 0], choices[row, rank, 1], choices[row, rank, 2] = taxi, pickup_at, dropoff_at
    return costs, choices


@compiled_lean
def _insert(
    plan: Floats, seconds_to: NDArray[np.float32], wanted: Wanted, row: int, rules: Rules
) -> tuple[float, int, int]:
    pickup, dropoff, direct_s = wanted.pickup[row], wanted.dropoff[row], wanted.direct_s[row]
    room, last = rules.capacity - wanted.passengers[row], len(plan) - 1
    best = (np.inf, 0, 0)
    for i in range(last + 1):
        if plan[i, ON_BOARD] > room:
            continue
        approach_s = seconds_to[pickup, int(plan[i, ANCHOR])] * rules.factor
        wait_s = plan[i, LEAVE_S] + approach_s - wanted.time_s[row]
        if wait_s > rules.max_wait_s:
            continue
        boarded_s = approach_s + rules.boarding_s
        shift_s = _detour_s(plan, i, boarded_s, pickup, seconds_to, rules.factor)
        others_s = 0.0
        for j in range(i, last + 1):
            if j == i:
                out_s = boarded_s + direct_s
            elif plan[j, ON_BOARD] > room or shift_s > plan[j, SLACK_S]:
                break
            else:
                others_s += shift_s * plan[j, DROPS]
                out_s = shift_s + seconds_to[dropoff, int(plan[j, ANCHOR])] * rules.factor
            delay_s = max(plan[j, LEAVE_S] + out_s - wanted.time_s[row] - direct_s, wait_s)
            if delay_s > rules.max_delay_s:
                continue
            added_s = _detour_s(plan, j, out_s, dropoff, seconds_to, rules.factor)
            later_s = 0.0
            for k in range(j + 1, last + 1):
                later_s += added_s * plan[k, DROPS] if added_s <= plan[k, SLACK_S] else np.inf
            found = cost(wait_s, delay_s + others_s + later_s, added_s)
            if found < best[0]:
                best = (found, i, j)
    return best


@compiled_lean
def _detour_s(plan: Floats, at: int, out_s: float, via: int, seconds_to: NDArray[np.float32], factor: float) -> float:
    """How much later the plan goes on, if the taxi leaves `via` that long after it would have left stop `at`."""
    if at == len(plan) - 1:
        return out_s
    here, following = int(plan[at, ANCHOR]), int(plan[at + 1, ANCHOR])
    detour_s = out_s + (seconds_to[following, via] - seconds_to[following, here]) * factor
    return max(detour_s, 0.0) if np.isfinite(detour_s) else np.inf
