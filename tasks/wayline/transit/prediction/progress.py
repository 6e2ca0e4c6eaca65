"""What a vehicle's fixes show of its progress: when it came to each stop, and when it left."""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.compiled import NO, YES, ZERO, compiled_lean
from wayline.transit.cleaning.reporting import CAUGHT_UP_SHARE, FROZEN_S, OF_ALL_MOVES
from wayline.transit.matching.drives import BACK_M, FIX_AGE_S
from wayline.transit.matching.phases import STAND_M
from wayline.transit.matching.sightings import SILENCE_S, STEP_M
from wayline.transit.prediction.following import FIX
from wayline.transit.prediction.guesses import ASTRAY, DRIVING, NO_TRIP, WAITING
from wayline.transit.prediction.model import Call, Model, call_of, note_hold, note_start, note_time, usual_s
from wayline.transit.prediction.runs import Record, Records, layout
from wayline.transit.prediction.usual import DWELL, EARLY_S, RUNNING
from wayline.transit.reference.modes import MODES
from wayline.transit.visits.motion import running_s
from wayline.transit.visits.stop_profiles import ZONE

MOVE_M = 30.0
OWN_PACE_S = 700.0
"""The time in which it is forgotten that a vehicle was quick or slow."""
FAR_APART_S = 400.0
"""A time from fixes this far apart counts half."""
DETOUR_S = 120.0
"""A vehicle that was seen off its route more than once, and was away for longer, has skipped the stops on the way."""
SKIPPED = -np.inf

PROGRESS = np.dtype(
    [
        ("fix", FIX),
        *layout("run call astray", "seen_s along_m share moved_s moved_m arrived_s departed_s").descr,
        *layout(real="ready_s lost_s taken_s").descr,
    ]
)
"""`run` is -1, or the one on which the vehicle was last seen, at `seen_s`. It had then reached stop number `call`, and
had `share` of the time to the next behind it. While that is 0, it is at the stop. It has waited for the run since
`ready_s`, and has lately lost `lost_s` in `taken_s`. `astray` counts the fixes off its route since it was seen."""
FREEZES = layout("moves repeats catch_ups is_frozen")
"""Whether the feed repeats old fixes under new times, from counts like those of `cleaning.reporting`."""


class Place(NamedTuple):
    run: int
    call: int
    share: float


@compiled_lean
def advance(own: Record, fix: Record, passed_s: Floats, freezes: Record, model: Model) -> tuple[int, int]:
    """Take a vehicle's next fix. Returns the range of stops that it has newly reached, whose `passed_s` are now set."""
    now_s, run, along_m = fix["time_s"], fix["run"], fix["along_m"]
    if fix["state"] in (NO_TRIP, ASTRAY):
        own["run"], own["astray"] = own["run"] if fix["state"] == ASTRAY else -1, own["astray"] + 1
        return 0, 0
    if fix["state"] == WAITING or not _goes_on(own, fix, model.plan.runs):
        is_waiting_on = fix["state"] == WAITING and own["run"] == run and own["call"] == 0
        own["ready_s"] = own["ready_s"] if is_waiting_on else now_s if fix["state"] == WAITING else np.inf
        place = _place(model, run, along_m, ZERO) if fix["state"] == DRIVING else Place(run, ZERO, 0.0)
        own["along_m"], own["moved_m"], own["moved_s"] = along_m, along_m, now_s
        own["arrived_s"], own["departed_s"], passed_s[:] = np.nan, np.nan, np.nan
        _put(own, place, now_s)
        return 0, 0
    _count_freezes(own, fix, freezes, model)
    if freezes["is_frozen"]:
        if fix["repeats"] and now_s - own["moved_s"] < FROZEN_S:
            return 0, 0
        now_s = max(now_s - fix["interval_s"] / 2, own["seen_s"] + 1)
    own["along_m"], first = max(along_m, own["along_m"]), own["call"] + 1
    place = _place(model, run, own["along_m"], own["call"])
    if place.call > own["call"] or place.share > own["share"]:
        now_s = _time_stops(own, place, now_s, passed_s, freezes["is_frozen"], model)
    if along_m > own["moved_m"] + MOVE_M:
        own["moved_s"], own["moved_m"] = now_s, along_m
    _put(own, place, now_s)
    return first, place.call + 1


@compiled_lean
def _goes_on(own: Record, fix: Record, runs: Records) -> bool:
    """Whether the vehicle has driven here along the pattern since it was last seen. Otherwise no stop can be timed."""
    run, elapsed_s, advance_m = runs[fix["run"]], fix["time_s"] - own["seen_s"], fix["along_m"] - own["along_m"]
    if own["run"] < 0 or runs[own["run"]]["pattern"] != run["pattern"] or own["fix"]["away_m"] > STAND_M:
        return False
    is_within_reach = -BACK_M < advance_m <= STEP_M + run["top_mps"] * (elapsed_s + FIX_AGE_S)
    return bool(is_within_reach and (own["run"] == fix["run"] or elapsed_s < SILENCE_S))


@compiled_lean
def _put(own: Record, place: Place, now_s: float) -> None:
    own["run"], own["call"], own["share"] = place
    own["seen_s"], own["astray"] = now_s, 0


@compiled_lean
def _count_freezes(own: Record, fix: Record, freezes: Record, model: Model) -> None:
    if not fix["repeats"]:
        mode, before = MODES[model.plan.runs[fix["run"]]["mode"]], own["fix"]
        needed_s = running_s(max(fix["along_m"] - own["along_m"], 0.0), 2 * mode.cruise_mps, YES, NO, mode)
        freezes["moves"] += 1
        freezes["repeats"] += before["repeats"]
        freezes["catch_ups"] += before["repeats"] and needed_s > fix["time_s"] - before["time_s"]


@compiled_lean
def judge_freezes(freezes: Record) -> None:
    usual = max(CAUGHT_UP_SHARE * freezes["repeats"], OF_ALL_MOVES * freezes["moves"], 4.0)
    freezes["is_frozen"] = freezes["catch_ups"] > usual


@compiled_lean
def _place(model: Model, run: int, along_m: float, call: int) -> Place:
    """It is not before `call`."""
    own = model.plan.runs[run]
    stops, mode = model.plan.calls[own["first_call"] : own["first_call"] + own["stops"]], MODES[own["mode"]]
    zone_m, behind_m = ZONE * mode.stand_spread_m, along_m - stops[call]["along_m"]
    while call + 1 < len(stops) and stops[call + 1]["along_m"] - along_m <= min(zone_m, behind_m):
        call, behind_m = call + 1, along_m - stops[call + 1]["along_m"]
    if call + 1 == len(stops) or behind_m <= zone_m:
        return Place(run, call, 0.0)
    length_m = stops[call + 1]["along_m"] - stops[call]["along_m"]
    leg_s = usual_s(model, call_of(model, run, call + 1, 0.0), RUNNING)[0]
    rate = length_m / max(leg_s, 1.0) ** 2 / 2
    pulling, braking = min(rate / mode.pulling_mps2, 0.15), min(rate / mode.braking_mps2, 0.15)
    return Place(run, call, pulling + (1 - pulling - braking) * behind_m / length_m)


@compiled_lean
def _piece(model: Model, own: Record, place: Place, index: int, part: int, elapsed_s: float) -> tuple[float, float]:
    """The mean and variance of the time between two fixes that went into the way to a stop, or the stand at it."""
    seconds = usual_s(model, call_of(model, place.run, index, own["seen_s"]), part)[0]
    if part == RUNNING:
        begun, ended = own["share"] * (index == own["call"] + 1), place.share if index > place.call else 1.0
        seconds *= max(ended - begun, 0.0) * (index > own["call"])
        return seconds, 4 * seconds + (0.1 * seconds) ** 2
    if index > place.call or (index == own["call"] and own["share"] > 0):
        return 0.0, 0.0
    if index == 0:  # A layover takes whatever time is left.
        return elapsed_s / 8, 10 * elapsed_s**2
    if index == own["call"] or (index == place.call and place.share == 0):
        seconds = min(seconds, elapsed_s) / 2
        return seconds, 2 * (seconds + 5) ** 2
    return seconds, seconds**2


@compiled_lean
def _time_stops(own: Record, place: Place, now_s: float, passed_s: Floats, is_frozen: int, model: Model) -> float:
    """Share out the time between two fixes, as `visits.motion` does. Returns when the second was probably taken."""
    elapsed_s, total_s, variance = now_s - own["seen_s"], 1e-9, 1e-9
    for index in range(own["call"], place.call + (place.share > 0) + 1):
        for part in (RUNNING, DWELL):
            seconds, spread = _piece(model, own, place, index, part, elapsed_s)
            total_s, variance = total_s + seconds, variance + spread
    age_s = is_frozen * min(max(elapsed_s - total_s, 0.0) / 2, 3 * FIX_AGE_S)
    surprise_s, clock_s = elapsed_s - total_s - age_s, own["seen_s"]
    weight = 0.0 if own["astray"] > 1 and elapsed_s > DETOUR_S else 1 / (1 + (elapsed_s / FAR_APART_S) ** 2)
    for index in range(own["call"], place.call + 1):
        at, has_left = call_of(model, place.run, index, clock_s), index < place.call or place.share > 0
        for part in (RUNNING, DWELL):
            seconds, spread = _piece(model, own, place, index, part, elapsed_s)
            clock_s += seconds + surprise_s * (spread / variance if surprise_s > 0 else seconds / total_s)
            if part == RUNNING and index > own["call"]:
                passed_s[index] = SKIPPED if has_left and not weight else clock_s
                _arrive(own, at, clock_s, weight, now_s, model)
            elif part == DWELL and has_left and (index > own["call"] or own["share"] == 0):
                passed_s[index] = passed_s[index] if index else clock_s
                _depart(own, at, index, clock_s if weight else np.nan, weight, now_s, model)
    return float(now_s - age_s)


@compiled_lean
def _arrive(own: Record, at: Call, arrived_s: float, weight: float, now_s: float, model: Model) -> None:
    own["arrived_s"], taken_s = arrived_s, arrived_s - own["departed_s"]
    if weight and not np.isnan(taken_s):
        fade = np.exp(-taken_s / OWN_PACE_S)
        own["lost_s"] = fade * own["lost_s"] + note_time(model, at, RUNNING, taken_s, weight, now_s)
        own["taken_s"] = fade * own["taken_s"] + taken_s


@compiled_lean
def _depart(own: Record, at: Call, index: int, departed_s: float, weight: float, now_s: float, model: Model) -> None:
    own["departed_s"], stood_s = departed_s, departed_s - own["arrived_s"]
    if weight and index == 0 and own["ready_s"] < at.due_out_s - 60:
        note_start(model, at, departed_s, weight)
    elif index and not np.isnan(stood_s):
        free_s = usual_s(model, at, DWELL)[0]
        early_s = at.due_out_s - own["arrived_s"] - free_s
        if early_s > EARLY_S:
            note_hold(model, at, early_s, stood_s - free_s, weight)
        if early_s <= EARLY_S or stood_s < free_s + early_s / 2:
            own["lost_s"] += note_time(model, at, DWELL, stood_s, weight, now_s)
            own["taken_s"] += stood_s
