"""The cheapest place for a request in each taxi's plan, and what a request costs where it is, estimated on a matrix.

A detour is the matrix's time through the new stop less its time without, which cancels most of the error at the two
ends. It is added to the plan's exact times.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import compiled, compiled_inline
from wayline.taxi.dispatch.spots import ENTRY, EXIT, FROM_ENTRY_S, SPOT, TO_EXIT_S, Seconds, between_s

NEXT_S, LEAVE_S, SLACK_S, ON_BOARD, DROPS_AFTER, DROPPED_AT, ASKED_S, DIRECT_S = range(SPOT, SPOT + 8)
"""Columns of a schedule, after the spot. Row 0 is the taxi as it is now, and each further row a promised stop.
`NEXT_S` is the matrix's time to the next row, and `SLACK_S` how much later all further stops may be. The last three
are for a pickup: the row of its drop-off, and the time and the direct time of its request."""
COLUMNS = DIRECT_S + 1
BOUND_FOR = ASKED_S
"""In row 0, the anchor of the urgent shortage that an idle taxi is on its way to, or else -1."""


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
    errand_weight: float = 0.0
    """For each second by which a ride leaves a taxi away from the shortage that it was sent to."""
    margin: float = np.inf
    """A taxi that costs this much more than the best is no candidate."""


@compiled_inline
def cost(rules: Rules, wait_s: float, delay_s: float, driving_s: float) -> float:
    """Of the waiting, the delay and the driving that are added, each over all riders."""
    return rules.wait_weight * wait_s + delay_s + rules.driving_weight * driving_s


@compiled
def cheapest(
    schedules: Floats, stops: Ints, taxis: Ints, both: tuple[Seconds, Seconds], wanted: Wanted, rules: Rules, keep: int
) -> tuple[Floats, Ints]:
    """For each request its `keep` lowest costs, and with each the taxi and the positions of pickup and drop-off.

    `taxis` are those to try: a row for each request, or one row for all. Only those within reach are estimated.
    The matrix comes by destination and by origin, so that all that is read for a request lies together.
    """
    costs = np.full((len(wanted.pickup), keep), np.inf)
    choices = np.zeros((len(wanted.pickup), keep, 3), np.int64)
    seconds_to, seconds_from, pickups = both[0], both[1].T, wanted.pickup
    exits, at_exit_s = np.empty(len(schedules), np.int32), np.empty(len(schedules))
    for taxi in range(len(schedules)):
        free = 0  # The first row with a free seat.
        while schedules[taxi, free, ON_BOARD] >= rules.capacity and free < stops[taxi]:
            free += 1
        exits[taxi] = schedules[taxi, free, EXIT]
        at_exit_s[taxi] = schedules[taxi, free, LEAVE_S] + schedules[taxi, free, TO_EXIT_S] * rules.factor
    near = np.empty(taxis.shape[1] + 1, np.int64)
    for row in range(len(costs)):
        most, asked_s, holder, count = wanted.most[row], wanted.time_s[row], wanted.holder[row], 0
        reach_s = min(rules.max_wait_s, most / cost(rules, 1.0, 1.0, 0.0))
        latest_s, to_entry_s = (
            asked_s + reach_s - pickups[row, FROM_ENTRY_S] * rules.factor,
            seconds_to[int(pickups[row, ENTRY])],
        )
        for taxi in taxis[row % len(taxis)]:
            near[count] = taxi
            is_in_time = at_exit_s[taxi] + to_entry_s[exits[taxi]] * rules.factor <= latest_s
            count += (is_in_time | (exits[taxi] == pickups[row, EXIT])) & (taxi != holder)
        for taxi in near[:count]:
            plan = schedules[taxi, : stops[taxi] + 1]
            found, pickup_at, dropoff_at = _insert(plan, seconds_to, seconds_from, wanted, row, rules, most)
            found += errand_cost(plan[0, BOUND_FOR], seconds_from, wanted, row, rules)
            if found < most:
                rank = keep - 1
                while rank and found < costs[row, rank - 1]:
                    costs[row, rank] = costs[row, rank - 1]
                    for column in range(3):
                        choices[row, rank, column] = choices[row, rank - 1, column]
                    rank -= 1
                costs[row, rank], most = (
                    found,
                    min(most, costs[row, -1] if rank < keep - 1 else found, found + rules.margin),
                )
                choices[row, rank, 0], choices[row, rank, 1], choices[row, rank, 2] = taxi, pickup_at, dropoff_at
    return costs, choices


@compiled_inline
def errand_cost(bound_for: float, seconds: Seconds, wanted: Wanted, row: int, rules: Rules) -> float:
    """Without this, taxis on their way to a shortage are all taken by riders who could have shared another."""
    if bound_for < 0:
        return 0.0
    goal = int(bound_for)
    away_s = min(seconds[goal, int(wanted.pickup[row, EXIT])], seconds[goal, int(wanted.dropoff[row, EXIT])])
    return rules.errand_weight * min(away_s * rules.factor, 2 * rules.max_wait_s)


@compiled
def errand_costs(bound_for: Floats, seconds_to: Seconds, wanted: Wanted, rows: Ints, rules: Rules) -> Floats:
    costs = np.empty(len(rows))
    for at, row in enumerate(rows):
        costs[at] = errand_cost(bound_for[at], seconds_to, wanted, row, rules)
    return costs


@compiled_inline
def _insert(
    plan: Floats, seconds_to: Seconds, seconds_from: Seconds, wanted: Wanted, row: int, rules: Rules, most: float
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
        shift_s = _detour_s(plan, i, boarded_s, pickups, row, seconds_from, rules.factor)
        if (
            shift_s > plan[i, SLACK_S]
            or cost(rules, wait_s, wait_s + shift_s * plan[i, DROPS_AFTER], shift_s) >= best[0]
        ):
            continue
        for j in range(i, last + 1):
            if j == i:
                out_s = boarded_s + direct_s
            elif plan[j, ON_BOARD] > room:
                break
            else:
                out_s = shift_s + between_s(seconds_to, plan, j, dropoffs, row) * rules.factor
            delay_s = max(plan[j, LEAVE_S] + out_s - wanted.time_s[row] - direct_s, wait_s)
            if delay_s > rules.max_delay_s:
                continue
            added_s = _detour_s(plan, j, out_s, dropoffs, row, seconds_from, rules.factor)
            if added_s > plan[j, SLACK_S]:
                continue
            drops = plan[i, DROPS_AFTER] - plan[j, DROPS_AFTER]
            others_s = shift_s * drops + added_s * plan[j, DROPS_AFTER]
            others_wait_s = shift_s * (j - i - drops) + added_s * (last - j - plan[j, DROPS_AFTER])
            found = cost(rules, wait_s + others_wait_s, delay_s + others_s, added_s)
            if found < best[0]:
                best = (found, i, j)
    return best


@compiled_inline
def _detour_s(plan: Floats, at: int, out_s: float, via: Floats, row: int, seconds: Seconds, factor: float) -> float:
    """How much later the plan goes on, if the taxi leaves `via[row]` that long after it would have left stop `at`."""
    if at == len(plan) - 1:
        return out_s
    longer_s = between_s(seconds, via, row, plan, at + 1) - plan[at, NEXT_S]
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
                stand_s = rules.boarding_s * (plan[at, DROPPED_AT] > 0)
                sooner_s += max(plan[at, LEAVE_S] - plan[kept, LEAVE_S] - drive_s - stand_s, 0.0)
            delay_s += sooner_s * (plan[at, DROPPED_AT] == 0)
            wait_s += sooner_s * (plan[at, DROPPED_AT] > 0)
            kept = at
        costs[n] = cost(rules, wait_s, delay_s, plan[-1, LEAVE_S] - plan[kept, LEAVE_S] + sooner_s)
    return costs
