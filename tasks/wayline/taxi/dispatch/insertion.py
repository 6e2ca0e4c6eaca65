"""The cheapest place for a request in each taxi's plan, and what a request costs where it is, estimated on a matrix.

A detour is the matrix's time through the new stop less its time without, which cancels most of the error at the two
ends. It is added to the plan's exact times.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import compiled, compiled_lean
from wayline.taxi.dispatch.spots import SPOT, Seconds, between_s

LEAVE_S, SLACK_S, ON_BOARD, DROPS, DROPPED_AT, ASKED_S, DIRECT_S = range(SPOT, SPOT + 7)
"""Columns of a schedule, after the spot. Row 0 is the taxi as it is now, and each further row a promised stop.
The last three are for a pickup: the row of its drop-off, and the time and the direct time of its request."""
COLUMNS = DIRECT_S + 1


class Wanted(NamedTuple):
    """Requests, by column."""

    pickup: Floats
    dropoff: Floats
    passengers: Ints
    time_s: Floats
    direct_s: Floats
    holder: Ints
    """The taxi that has the request already, or -1."""
    most: Floats
    """Only a lower cost is of interest."""


class Rules(NamedTuple):
    capacity: int
    max_wait_s: float
    max_delay_s: float
    boarding_s: float
    factor: float
    wait_weight: float
    """A second of waiting costs this much on top of the second of delay that it is."""
    driving_weight: float


@compiled
def cost(rules: Rules, wait_s: float, delay_s: float, driving_s: float) -> float:
    """Of the waiting, the delay and the driving that are added, each over all riders."""
    return rules.wait_weight * wait_s + delay_s + rules.driving_weight * driving_s


@compiled
def cheapest(
    schedules: Floats, stops: Ints, taxis: Ints, seconds_to: Seconds, wanted: Wanted, rules: Rules, keep: int
) -> tuple[Floats, Ints]:
    """For each request its `keep` lowest costs, and with each the taxi and the positions of pickup and drop-off.

    `taxis` are those to try: a row for each request, or one row for all.
    """
    costs = np.full((len(wanted.pickup), keep), np.inf)
    choices = np.zeros((len(wanted.pickup), keep, 3), np.int64)
    now, pickups = schedules[:, 0, : LEAVE_S + 1].copy(), wanted.pickup
    for row in range(len(costs)):
        most, asked_s, holder = wanted.most[row], wanted.time_s[row], wanted.holder[row]
        for taxi in taxis[row % len(taxis)]:
            wait_s = now[taxi, LEAVE_S] + between_s(seconds_to, now, taxi, pickups, row) * rules.factor - asked_s
            if wait_s > rules.max_wait_s or cost(rules, wait_s, wait_s, 0.0) >= most or taxi == holder:
                continue
            plan = schedules[taxi, : stops[taxi] + 1]
            found, pickup_at, dropoff_at = _insert(plan, seconds_to, wanted, row, rules, most)
            if found < most:
                rank = keep - 1
                while rank and found < costs[row, rank - 1]:
                    costs[row, rank] = costs[row, rank - 1]
                    for column in range(3):
                        choices[row, rank, column] = choices[row, rank - 1, column]
                    rank -= 1
                costs[row, rank], most = found, min(most, found if keep == rank + 1 else costs[row, -1])
                choices[row, rank, 0], choices[row, rank, 1], choices[row, rank, 2] = taxi, pickup_at, dropoff_at
    return costs, choices


@compiled_lean
def _insert(
    plan: Floats, seconds_to: Seconds, wanted: Wanted, row: int, rules: Rules, most: float
) -> tuple[float, int, int]:
    pickups, dropoffs, direct_s = wanted.pickup, wanted.dropoff, wanted.direct_s[row]
    room, last = rules.capacity - wanted.passengers[row], len(plan) - 1
    best = (most, 0, 0)
    for i in range(last + 1):
        if plan[i, ON_BOARD] > room:
            continue
        approach_s = between_s(seconds_to, plan, i, pickups, row) * rules.factor
        wait_s = plan[i, LEAVE_S] + approach_s - wanted.time_s[row]
        if wait_s > rules.max_wait_s or cost(rules, wait_s, wait_s, 0.0) >= best[0]:
            break  # By way of more stops it comes no sooner.
        boarded_s = approach_s + rules.boarding_s
        shift_s = _detour_s(plan, i, boarded_s, pickups, row, seconds_to, rules.factor)
        others_s = others_wait_s = 0.0
        for j in range(i, last + 1):
            if j == i:
                out_s = boarded_s + direct_s
            elif plan[j, ON_BOARD] > room or shift_s > plan[j, SLACK_S]:
                break
            else:
                others_s += shift_s * plan[j, DROPS]
                others_wait_s += shift_s * (1 - plan[j, DROPS])
                out_s = shift_s + between_s(seconds_to, plan, j, dropoffs, row) * rules.factor
            delay_s = max(plan[j, LEAVE_S] + out_s - wanted.time_s[row] - direct_s, wait_s)
            if delay_s > rules.max_delay_s:
                continue
            added_s = _detour_s(plan, j, out_s, dropoffs, row, seconds_to, rules.factor)
            later_s = later_wait_s = 0.0
            for k in range(j + 1, last + 1):
                later_s += added_s * plan[k, DROPS] if added_s <= plan[k, SLACK_S] else np.inf
                later_wait_s += added_s * (1 - plan[k, DROPS])
            found = cost(rules, wait_s + others_wait_s + later_wait_s, delay_s + others_s + later_s, added_s)
            if found < best[0]:
                best = (found, i, j)
    return best


@compiled_lean
def _detour_s(plan: Floats, at: int, out_s: float, via: Floats, row: int, seconds_to: Seconds, factor: float) -> float:
    """How much later the plan goes on, if the taxi leaves `via[row]` that long after it would have left stop `at`."""
    if at == len(plan) - 1:
        return out_s
    longer_s = between_s(seconds_to, via, row, plan, at + 1) - between_s(seconds_to, plan, at, plan, at + 1)
    return max(out_s + longer_s * factor, 0.0) if np.isfinite(longer_s) else np.inf


@compiled
def present_costs(schedules: Floats, stops: Ints, taxis: Ints, rows: Ints, seconds_to: Seconds, rules: Rules) -> Floats:
    """What each taxi would save without the request whose pickup is that row of its schedule."""
    costs = np.empty(len(taxis))
    for n in range(len(taxis)):
        plan, pickup = schedules[taxis[n], : stops[taxis[n]] + 1], rows[n]
        dropoff, asked_s = int(plan[pickup, DROPPED_AT]), plan[pickup, ASKED_S]
        wait_s = plan[pickup, LEAVE_S] - rules.boarding_s - asked_s
        delay_s = plan[dropoff, LEAVE_S] - asked_s - plan[pickup, DIRECT_S]
        kept, sooner_s = pickup - 1, 0.0
        for at in range(pickup + 1, len(plan)):
            if at == dropoff:
                continue
            if kept != at - 1:
                drive_s = between_s(seconds_to, plan, kept, plan, at) * rules.factor
                stand_s = rules.boarding_s * (1 - plan[at, DROPS])
                sooner_s += max(plan[at, LEAVE_S] - plan[kept, LEAVE_S] - drive_s - stand_s, 0.0)
            delay_s += sooner_s * plan[at, DROPS]
            wait_s += sooner_s * (1 - plan[at, DROPS])
            kept = at
        costs[n] = cost(rules, wait_s, delay_s, plan[-1, LEAVE_S] - plan[kept, LEAVE_S] + sooner_s)
    return costs
