"""A vehicle's *guesses*: that it drives a run, that it waits to begin one, or that it is on none.

They are costed as in `matching.options`. Each metre of headway that a guess explains lowers its cost, and a new guess
starts from the cheapest that could have led to it.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Ints
from wayline.machine.compiled import ZERO, compiled_lean
from wayline.transit.matching import options
from wayline.transit.matching.drives import BACK_M, FIX_AGE_S, OFF_LINE, UNSEEN, WINDING_MPS
from wayline.transit.matching.phases import TERMINAL_AREA_M
from wayline.transit.matching.sightings import STALE_BEFORE_S, STEP_M
from wayline.transit.prediction.runs import Plan, Record, Records, due_s, layout
from wayline.transit.reference.paths import ON_ROUTE_M, Passes

NO_TRIP, WAITING, DRIVING, ASTRAY = (ZERO + state for state in range(4))
GUESSES, MARGIN = 20, 14.0
"""A vehicle keeps so many, unless they cost this much more than its best."""
POINT_M, MOST_M = 200.0, 1000.0
"""So much headway is worth a point, up to this much for one ping. It is worth half against the feed's word."""
NAMED, OUT_OF_TURN = -4.0, 3.0
"""Of the run that the feed names, and of beginning one that neither the feed nor the vehicle's block gives it."""
GIVING_UP, NEAR_END_M = 5.0, 500.0
"""Of leaving a trip before its end. Less, within this distance of it."""

GUESS = layout("run state named", "along_m farthest_m driven_m seen_s seen_m start_s cost timing total")
"""`seen_s` and `seen_m` are the clock and the odometer when it was last on the run. `cost` is without `timing`."""
STEP = layout("named stated_s route direction block done is_unseen", "now_s elapsed_s moved_m odometer_m")
"""What a ping adds to its vehicle's way, and what it says. `done` is the run that the vehicle last drove to the end."""


class Beam(NamedTuple):
    """A vehicle's `old` guesses, and `size[0]` `new` ones. The last row of `new` is a draft."""

    old: Records
    new: Records
    size: Ints


@compiled_lean
def offer_no_trip(beam: Beam, step: Record, plan: Plan) -> None:
    draft = _fresh(beam.new[-1], step, NO_TRIP - 1, NO_TRIP, 0.0)
    for guess in beam.old:
        draft["cost"] = min(draft["cost"], guess["cost"] + _leaving(guess, step, plan.runs)[0])
    _offer(beam, plan.runs)


@compiled_lean
def go_on(beam: Beam, n: int, step: Record, plan: Plan, passes: Passes, found: int) -> None:
    """Carry on old guess n, that the vehicle drives a run, whose path passes the ping `found` times."""
    beam.new[-1] = beam.old[n]
    guess, draft, run = beam.old[n], beam.new[-1], plan.runs[beam.old[n]["run"]]
    unseen_s, travelled_m = step["now_s"] - guess["seen_s"], step["odometer_m"] - guess["seen_m"]
    best, least, draft["state"] = -1, np.inf, ASTRAY
    for c in range(found):
        advance_m = passes.along_m[0, c] - guess["along_m"]
        misfit = abs(advance_m - travelled_m) + 2 * passes.offset_m[0, c]
        if -BACK_M <= advance_m <= STEP_M + run["top_mps"] * (unseen_s + FIX_AGE_S) and misfit < least:
            best, least = c, misfit
    if best >= 0:
        along_m = passes.along_m[0, best]
        advance_m = along_m - guess["along_m"]
        explained_m = min(advance_m, travelled_m, MOST_M) * (
            UNSEEN if guess["state"] == ASTRAY and advance_m > 0 else 1
        )
        skipped_m = advance_m - 1.5 * travelled_m - STEP_M - WINDING_MPS * unseen_s
        draft["cost"] -= explained_m * _worth(guess["run"], step, passes.distance_m[0, best], plan)
        draft["cost"] += min(max(skipped_m, 0.0), MOST_M) / POINT_M
        if advance_m > 0:  # Delay builds up along a trip, so its start tells more.
            share = advance_m / (advance_m + 2 * guess["driven_m"] + STEP_M)
            draft["timing"] += share * (_timing(run, step["now_s"] - due_s(plan, run, along_m)) - guess["timing"])
        draft["driven_m"] = max(guess["driven_m"] + advance_m, 0.0)
        draft["along_m"], draft["farthest_m"] = along_m, max(along_m, guess["farthest_m"])
        draft["seen_s"], draft["seen_m"] = step["now_s"], step["odometer_m"]
        draft["state"] = DRIVING if along_m > draft["farthest_m"] - STEP_M else ASTRAY
    is_over = run["last_m"] - draft["along_m"] < TERMINAL_AREA_M and draft["farthest_m"] == guess["farthest_m"]
    if is_over and 0 <= step["named"] != guess["run"]:  # It lays over short of the last stop, and has signed on anew.
        draft["cost"] += step["elapsed_s"] / FIX_AGE_S
    # A driver may sign on to the way back before the end of the way out.
    keeps_name = step["named"] < 0 or plan.runs[step["named"]]["pattern"] != run["pattern"] or is_over
    draft["named"] = (guess["named"] > 0 and keeps_name) or _is_named(guess["run"], step, plan)
    _offer(beam, plan.runs)


@compiled_lean
def begin(beam: Beam, step: Record, number: int, state: int, along_m: float, distance_m: float, plan: Plan) -> None:
    """Offer the guess that the vehicle waits for this run, or has just been found on it."""
    run = plan.runs[number]
    advance_m, length_m = along_m - run["first_m"], run["last_m"] - run["first_m"]
    late_s, is_named = step["now_s"] - due_s(plan, run, along_m), _is_named(number, step, plan)
    # At the last stop, only the feed's word shows which trip has just ended, and so which comes next.
    may_be_over = is_named and run["has_times"] and late_s > (run["start_s"] - run["end_s"]) / 4
    if state == DRIVING and not run["terminal_m"] < advance_m < (
        np.inf if may_be_over else length_m - run["terminal_m"]
    ):
        return
    if run["has_times"] and (number == step["done"] or (state == DRIVING and late_s < -STALE_BEFORE_S)):
        return
    draft = _fresh(beam.new[-1], step, number, state, along_m)
    draft["named"], draft["timing"] = is_named, _timing(run, late_s) if state == DRIVING or late_s > 0 else 0.0
    if not run["has_times"]:
        is_stated = is_named and step["stated_s"] >= 0
        draft["start_s"] = step["stated_s"] if is_stated else max(round(run["start_s"] + late_s), 0)
    against = options.UNNAMED * (step["named"] >= 0) + options.OTHER_ROUTE * (0 <= step["route"] != run["route"])
    against += options.UNNAMED * (step["direction"] + run["direction"] == 1)
    for guess in beam.old:
        cost, spare_s = _leaving(guess, step, plan.runs)
        is_waiting = guess["state"] == WAITING and guess["run"] == number
        is_next = guess["state"] >= DRIVING and plan.runs[guess["run"]]["following"] == number
        if not (is_named or is_waiting or is_next or 0 <= step["block"] == run["block"]):
            cost += OUT_OF_TURN + against
        missed_m = advance_m - STEP_M - 1.5 * run["pace_mps"] * spare_s
        if missed_m <= 0:
            cost -= min(advance_m, step["moved_m"], MOST_M) * _worth(number, step, distance_m, plan)
        elif not (step["is_unseen"] and guess["state"] == NO_TRIP):
            cost += options.MISSED_START * missed_m / length_m + min(missed_m / (2 * options.MANOEUVRE_M), 1.0)
        draft["cost"] = min(draft["cost"], guess["cost"] + cost)
    _offer(beam, plan.runs)


@compiled_lean
def _leaving(guess: Record, step: Record, runs: Records) -> tuple[float, float]:
    """What it costs to go on from a guess to another run, and the time that was then left for that one."""
    if guess["state"] < DRIVING:
        return 0.0, step["elapsed_s"]
    run, unseen_s = runs[guess["run"]], step["now_s"] - guess["seen_s"]
    left_m, pace_mps = max(run["last_m"] - guess["along_m"], 0.0), 1.5 * run["pace_mps"]
    short_m = max(left_m - run["terminal_m"] - pace_mps * unseen_s, 0.0)
    cost = GIVING_UP * min(short_m / NEAR_END_M, 1.0)
    cost += options.MISSED_END * short_m / max(run["last_m"] - run["first_m"], 1.0)
    return cost + guess["timing"], max(min(unseen_s - left_m / pace_mps, step["elapsed_s"]), 0.0)


@compiled_lean
def _is_named(number: int, step: Record, plan: Plan) -> bool:
    """Without a start that is one of the timetable's, the id of a frequency-based trip names all of its runs."""
    named, runs = step["named"], plan.runs
    if named < 0 or runs[number]["trip"] != runs[named]["trip"] or number // plan.own != named // plan.own:
        return False
    return bool(number == named or runs[named % plan.own]["start_s"] != step["stated_s"])


@compiled_lean
def _worth(number: int, step: Record, distance_m: float, plan: Plan) -> float:
    """The points for a metre of headway."""
    worth = (1 - OFF_LINE * min(distance_m / ON_ROUTE_M, 1.0)) / POINT_M
    return worth if step["named"] < 0 or _is_named(number, step, plan) else worth / 2


@compiled_lean
def _timing(run: Record, delay_s: float) -> float:
    width = np.sqrt(min(max((run["end_s"] - run["start_s"]) / options.USUAL_TRIP_S, 1.0), 4.0))
    scale_s = width * (options.EARLY_S if delay_s < 0 else options.LATE_S)
    return float(1.5 * np.log1p((delay_s / scale_s) ** 2) * run["has_times"])


@compiled_lean
def _fresh(draft: Record, step: Record, run: int, state: int, along_m: float) -> Record:
    draft["run"], draft["state"], draft["named"], draft["start_s"] = run, state, 0, np.nan
    draft["along_m"], draft["farthest_m"], draft["driven_m"] = along_m, along_m, 0.0
    draft["seen_s"], draft["seen_m"], draft["cost"], draft["timing"] = step["now_s"], step["odometer_m"], np.inf, 0.0
    return draft


@compiled_lean
def _offer(beam: Beam, runs: Records) -> None:
    """Put the draft among the new guesses, in place of a dearer one that says the same, or else of the dearest.

    The first, that the vehicle is on no trip, always stays.
    """
    draft, size = beam.new[-1], beam.size[0]
    draft["total"] = draft["cost"] + draft["timing"] + NAMED * draft["named"] + options.NO_TRIP * (draft["run"] < 0)
    place = size if size < GUESSES else 1
    for n in range(1, size):
        other = beam.new[n]
        is_same = other["run"] == draft["run"] or (
            not runs[draft["run"]]["has_times"] and runs[other["run"]]["trip"] == runs[draft["run"]]["trip"]
        )
        is_same &= (other["state"] == WAITING) == (draft["state"] == WAITING)
        if is_same and abs(other["along_m"] - draft["along_m"]) < STEP_M:
            place = n
            break
        if size == GUESSES and other["total"] > beam.new[place]["total"]:
            place = n
    if place == size or draft["total"] < beam.new[place]["total"]:
        beam.new[place], beam.size[0] = beam.new[-1], max(size, place + 1)


@compiled_lean
def keep(beam: Beam, kept: Records) -> int:
    """Sort the new guesses into `kept`, with costs that count from the best. Returns their number."""
    least, size = np.inf, 0
    for guess in beam.new[: beam.size[0]]:
        least = min(least, guess["total"])
    for n in range(beam.size[0]):
        guess, place = beam.new[n], size
        guess["cost"], guess["total"] = guess["cost"] - least, guess["total"] - least
        if guess["total"] <= MARGIN or guess["run"] < 0:
            while place and kept[place - 1]["total"] > guess["total"]:
                kept[place], place = kept[place - 1], place - 1
            kept[place], size = beam.new[n], size + 1
    return size
