"""Follows each vehicle ping by ping, and says which run it is on and how far along, from what is known by then.

Matching a whole date can wait to see where a vehicle goes. Here it keeps a few `guesses` for each, and takes the best.
No vehicle's guesses depend on another's, so vehicles may be followed in any order and on any worker.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints, chord_m
from wayline.machine.compiled import ZERO, compiled, compiled_lean
from wayline.transit.matching import options
from wayline.transit.matching.phases import TERMINAL_AREA_M
from wayline.transit.matching.sightings import SILENCE_S, SILENT_INTERVALS, STALE_AFTER_S, STEP_M, list_nearby
from wayline.transit.prediction.guesses import (
    DRIVING,
    GUESS,
    GUESSES,
    NEAR_END_M,
    NO_TRIP,
    STEP,
    WAITING,
    Beam,
    begin,
    go_on,
    keep,
    offer_no_trip,
)
from wayline.transit.prediction.runs import LONGEST_WAIT_S, Plan, Record, Records, due_s, layout, metres_to, named_run
from wayline.transit.reference.paths import FARTHER_M, ON_ROUTE_M, Passes, Paths, find_passes, new_passes

LONGEST_SILENCE_S = 2400.0

VEHICLE = layout("guesses done", "time_s gap_s earlier_gap_s odometer_m searched_m")
FIX = layout(
    "state run following rival other_rival named repeats",
    "time_s along_m away_m start_s interval_s heard_for_s lead other_lead",
)
"""What a ping shows. `away_m` is from the first stop, while waiting. The rivals are the pattern's next likeliest runs,
which cost `lead` and `other_lead` more. The fix holds for `heard_for_s`, after which the vehicle is silent.
`repeats` says that it is exactly where the one before was. `start_s` is set for a run that has no timetable."""


class Index(NamedTuple):
    """Path p has the patterns `path_patterns[path_start[p]:path_start[p + 1]]`. Likewise a pattern has the runs that
    are `due`, by their start. Trip t has the date's own runs `trip_start[t]:trip_start[t + 1]`."""

    path_start: Ints
    path_patterns: Ints
    due_start: Ints
    due: Ints
    trip_start: Ints


class Vehicles(NamedTuple):
    state: Records
    places: Floats
    guesses: Records


@compiled
def follow(pings: Records, points: Floats, fleet: Vehicles, plan: Plan, paths: Paths, index: Index) -> Records:
    """A fix for each ping. One that is not its vehicle's newest gets no time.

    `pings` have the `vehicle`, `time_s`, fields of `Evidence`, and whether the trip is said to be `unscheduled`.
    """
    fixes, new, step = np.zeros(len(pings), FIX), np.zeros(GUESSES + 1, GUESS), np.zeros(1, STEP)
    passes, nearby, size = new_passes(ZERO + 1), np.empty(len(paths.start), np.int64), np.zeros(1, np.int64)
    for i in range(len(pings)):
        ping, v = pings[i], pings[i]["vehicle"]
        vehicle = fleet.state[v]
        if vehicle["guesses"] and ping["time_s"] <= vehicle["time_s"]:
            fixes[i]["time_s"] = np.nan
            continue
        is_new = not vehicle["guesses"] or ping["time_s"] - vehicle["time_s"] > STALE_AFTER_S
        if is_new:
            _forget(vehicle, fleet.guesses[v, 0], ping["time_s"])
        _note_step(
            step[0], ping, vehicle, 0.0 if is_new else chord_m(points, i, fleet.places, v), plan, index.trip_start
        )
        beam, size[0] = Beam(fleet.guesses[v, : vehicle["guesses"]], new, size), 0
        offer_no_trip(beam, step[0], plan)
        if not ping["unscheduled"]:
            _try_likely_runs(beam, step[0], points, i, plan, paths, passes)
            if step[0]["odometer_m"] - vehicle["searched_m"] >= STEP_M and not _is_settled(beam, step[0]):
                vehicle["searched_m"] = step[0]["odometer_m"]
                for path in nearby[: list_nearby(paths, points, i, nearby)]:
                    found = find_passes(paths, path, points, i, ON_ROUTE_M, FARTHER_M, passes, ZERO)
                    for p in index.path_patterns[index.path_start[path] : index.path_start[path + 1]]:
                        _try_runs(
                            beam, step[0], index.due[index.due_start[p] : index.due_start[p + 1]], plan, passes, found
                        )
        vehicle["guesses"] = keep(beam, fleet.guesses[v])
        _describe(vehicle, fleet.guesses[v, : vehicle["guesses"]], step[0], points[i], plan, fixes[i])
        for axis in range(3):
            fleet.places[v, axis] = points[i, axis]
    return fixes


@compiled_lean
def _forget(vehicle: Record, guess: Record, now_s: float) -> None:
    vehicle["guesses"], vehicle["done"], vehicle["time_s"] = 1, -1, now_s
    vehicle["gap_s"], vehicle["earlier_gap_s"], vehicle["odometer_m"], vehicle["searched_m"] = 0, 0, 0, -STEP_M
    guess["run"], guess["state"], guess["cost"], guess["timing"] = -1, NO_TRIP, 0, 0


@compiled_lean
def _note_step(step: Record, ping: Record, vehicle: Record, moved_m: float, plan: Plan, trip_start: Ints) -> None:
    trip, now_s = ping["trip"], ping["time_s"]
    named = named_run(plan, trip_start[trip], trip_start[trip + 1], ping["start_s"], now_s) if trip >= 0 else -1
    is_left_on = named >= 0 and named == vehicle["done"] and plan.runs[named]["has_times"]
    step["named"], step["direction"] = (-1, -1) if is_left_on else (named, ping["direction"])
    step["stated_s"], step["route"], step["block"] = ping["start_s"], ping["route"], ping["block"]
    step["now_s"], step["elapsed_s"], step["done"] = now_s, now_s - vehicle["time_s"], vehicle["done"]
    step["moved_m"], step["odometer_m"] = moved_m, vehicle["odometer_m"] + moved_m
    step["is_unseen"] = step["elapsed_s"] == 0 or step["elapsed_s"] > SILENCE_S


@compiled_lean
def _try_likely_runs(
    beam: Beam, step: Record, points: Floats, i: int, plan: Plan, paths: Paths, passes: Passes
) -> None:
    """Those that the vehicle drives or waits for, the next of their blocks, and the one that the feed names."""
    for n in range(len(beam.old) + 1):
        number = beam.old[n]["run"] if n < len(beam.old) else step["named"]
        if n < len(beam.old) and beam.old[n]["state"] >= DRIVING:
            run = plan.runs[number]
            left_m = run["last_m"] - beam.old[n]["along_m"]
            if left_m > run["terminal_m"] / 2 and step["now_s"] <= run["end_s"] + STALE_AFTER_S:
                found = find_passes(paths, run["path"], points, i, ON_ROUTE_M, FARTHER_M, passes, ZERO)
                go_on(beam, n, step, plan, passes, found)
            number = run["following"] if left_m < TERMINAL_AREA_M + 1.5 * run["pace_mps"] * step["elapsed_s"] else -1
        if number >= 0 and (n == len(beam.old) or number != step["named"]):
            run = plan.runs[number]
            if run["has_times"] and -LONGEST_WAIT_S <= step["now_s"] - run["start_s"] <= options.LATEST_S:
                begin(beam, step, number, WAITING, run["first_m"], 0.0, plan)
            for c in range(find_passes(paths, run["path"], points, i, ON_ROUTE_M, FARTHER_M, passes, ZERO)):
                begin(beam, step, number, DRIVING, passes.along_m[0, c], passes.distance_m[0, c], plan)


@compiled_lean
def _try_runs(beam: Beam, step: Record, due: Ints, plan: Plan, passes: Passes, found: int) -> None:
    """Of the runs of a pattern that passes here, the last three that were due, and the next."""
    for c in range(found):
        along_m, low, high = passes.along_m[0, c], 0, len(due)
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high) if step["now_s"] > due_s(plan, plan.runs[due[middle]], along_m) else (low, middle)
            )
        for number in due[max(low - 3, 0) : low + 1]:
            if -options.EARLIEST_S <= step["now_s"] - due_s(plan, plan.runs[number], along_m) <= options.LATEST_S:
                begin(beam, step, number, DRIVING, along_m, passes.distance_m[0, c], plan)


@compiled_lean
def _is_settled(beam: Beam, step: Record) -> bool:
    """Whether the best guess is a run that the vehicle is on, and has been named for or has followed for a while."""
    best = beam.new[0]
    for guess in beam.new[: beam.size[0]]:
        best = guess if guess["total"] < best["total"] else best
    return bool(best["state"] == DRIVING and (best["run"] == step["named"] or best["driven_m"] > options.MANOEUVRE_M))


@compiled_lean
def _describe(vehicle: Record, guesses: Records, step: Record, point: Floats, plan: Plan, fix: Record) -> None:
    best, number, named = guesses[0], guesses[0]["run"], step["named"]
    gaps_s = step["elapsed_s"], vehicle["gap_s"], vehicle["earlier_gap_s"] or step["elapsed_s"]
    usual_s = gaps_s[0] + gaps_s[1] + gaps_s[2] - min(gaps_s) - max(gaps_s)
    vehicle["gap_s"], vehicle["earlier_gap_s"] = gaps_s[0], gaps_s[1]
    vehicle["time_s"], vehicle["odometer_m"] = step["now_s"], step["odometer_m"]
    fix["time_s"], fix["interval_s"], fix["repeats"] = step["now_s"], usual_s, step["moved_m"] == 0 < step["elapsed_s"]
    fix["heard_for_s"] = min(max(SILENCE_S, SILENT_INTERVALS * usual_s), LONGEST_SILENCE_S)
    fix["state"], fix["run"], fix["named"], fix["along_m"] = best["state"], number, best["named"], best["along_m"]
    fix["following"], fix["rival"], fix["other_rival"], fix["start_s"] = -1, -1, -1, best["start_s"]
    if number < 0:
        return
    run = plan.runs[number]
    if best["state"] == WAITING:
        fix["away_m"] = metres_to(plan.calls[run["first_call"]], point[0], point[1], point[2])
    elif run["last_m"] - best["along_m"] < max(min(NEAR_END_M, best["driven_m"] / 4), run["terminal_m"]):
        vehicle["done"] = number
    has_signed_on = named >= 0 and best["named"] and plan.runs[named]["start_s"] > run["start_s"]
    is_another = has_signed_on and plan.runs[named]["has_times"] and plan.runs[named]["trip"] != run["trip"]
    fix["following"] = named if is_another else run["following"]
    for guess in guesses[1:]:
        other = guess["run"]
        is_alike = guess["state"] == best["state"] and plan.runs[other]["pattern"] == run["pattern"]
        if is_alike and other != number and fix["rival"] < 0:
            fix["rival"], fix["lead"] = other, guess["total"]
        elif is_alike and other != number and other != fix["rival"] and fix["other_rival"] < 0:
            fix["other_rival"], fix["other_lead"] = other, guess["total"]
