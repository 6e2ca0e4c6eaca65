"""Takes the fixes of a whole fleet in order of time, and predicts every vehicle's stops as of given moments.

Predicting changes nothing that a later prediction depends on, so it does not matter how often it is done.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from wayline.geodesy import Flags, Floats, Ints
from wayline.machine.compiled import ZERO, compiled, compiled_lean
from wayline.transit.matching.drives import LONG_STAND_S
from wayline.transit.matching.phases import TERMINAL_AREA_M
from wayline.transit.matching.sightings import SILENCE_S
from wayline.transit.prediction.ahead import STOP, times_ahead
from wayline.transit.prediction.errors import (
    HORIZONS_S,
    Errors,
    error_at,
    horizon_of,
    judge_trials,
    level_of,
    note_trials,
    revise,
)
from wayline.transit.prediction.guesses import ASTRAY, NO_TRIP, WAITING
from wayline.transit.prediction.model import TODAY_S, Model, call_of
from wayline.transit.prediction.progress import advance, judge_freezes
from wayline.transit.prediction.runs import Record, Records

TRIAL_EVERY_S = 60.0
OFF_ROUTE_S = 90.0
"""A vehicle keeps its predictions for this long, since a stray position is no detour."""
NEAR_RIVAL = 6.0
GONE = 0.95
"""A stop is left out once the vehicle has passed it this probably."""
BETWEEN_PINGS, MOST_UNSEEN_S = 0.3, 40.0
"""The day's errors leave out what happens between two pings. So much of the time between them widens the interval."""
LEAN, MOST_LEAN_S = 4.0, 120.0
"""The time that riders see is earlier than the median by so many times the root of the seconds ahead."""

PREDICTION = np.dtype(
    [(name, "i4") for name in ("made_s", "vehicle", "run", "index", "start_s")]
    + [(name, "i4") for name in ("earliest_s", "predicted_s", "expected_s", "latest_s", "dwell_s")]
)
"""In seconds of the date. `start_s` is the run's."""


class State(NamedTuple):
    """The first five are by vehicle."""

    progress: Records
    passed_s: Floats
    trials: Records
    runs: Ints
    """The run that it has as of the latest moment, and the one after it. Either may be -1."""
    ranks: Ints
    """Of its id, which settles a tie."""
    errors: Errors
    last_passed_s: Floats
    """For each call of the patterns, when a vehicle last reached it."""
    freezes: Records
    tried_s: Floats
    """One number: when trials were last noted."""


@compiled
def forecast(
    vehicle: Ints, fixes: Records, moments_s: Floats, horizon_s: float, state: State, model: Model, out: Records
) -> tuple[int, int, int]:
    """Take the fixes up to each moment in turn and predict, while `out` has room. Then take the rest.

    Returns the numbers of fixes taken, of moments done, and of predictions.
    """
    stops, taken = np.zeros(2 * state.passed_s.shape[1], STOP), np.zeros(len(model.plan.runs) + 1, np.bool_)
    i, n = 0, ZERO
    for m in range(len(moments_s) + 1):
        while i < len(fixes) and (m == len(moments_s) or fixes[i]["time_s"] <= moments_s[m]):
            trial_s = (np.ceil(fixes[i]["time_s"] / TRIAL_EVERY_S) - 1) * TRIAL_EVERY_S
            if trial_s > state.tried_s[0]:
                _take_stock(trial_s, state, model, stops)
            own, passed_s = state.progress[vehicle[i]], state.passed_s[vehicle[i]]
            own["run"] = own["run"] if own["fix"]["heard_for_s"] else -1
            first, end = advance(own, fixes[i], passed_s, state.freezes[0], model)
            judge_trials(state.trials[vehicle[i]], own["run"], first, end, passed_s, state.errors)
            for index in range(first, end):
                call = model.plan.runs[own["run"]]["first_call"] + index
                state.last_passed_s[call] = max(state.last_passed_s[call], passed_s[index])
            own["fix"], i = fixes[i], i + 1
        if m < len(moments_s):
            if n + len(stops) * _share_out_runs(moments_s[m], state, model, taken) > len(out):
                return i, m, n
            for v in range(len(state.progress)):
                if state.runs[v, 0] >= 0:
                    n = _predict(v, moments_s[m], horizon_s, state, model, stops, out, n)
    return i, len(moments_s), n


@compiled_lean
def _is_predictable(own: Record, now_s: float, model: Model) -> bool:
    """Not if the vehicle is silent, on no trip, off its route, or has stood for long without waiting for its time."""
    fix = own["fix"]
    if fix["state"] == NO_TRIP or now_s >= fix["time_s"] + fix["heard_for_s"] or own["run"] != fix["run"]:
        return False
    due_out_s = call_of(model, own["run"], own["call"], now_s).due_out_s
    if fix["state"] == WAITING:
        return bool(fix["away_m"] <= TERMINAL_AREA_M or now_s < due_out_s + SILENCE_S)
    is_stalled = fix["time_s"] - max(own["moved_s"], due_out_s if own["share"] == 0 else -np.inf) > LONG_STAND_S
    return not is_stalled and (fix["state"] != ASTRAY or now_s - own["seen_s"] <= OFF_ROUTE_S)


@compiled_lean
def _take_stock(now_s: float, state: State, model: Model, stops: Records) -> None:
    """What holds for the whole fleet changes only here, so the order of the fixes of one instant does not matter."""
    revise(state.errors, np.exp(max(state.tried_s[0] - now_s, -86400.0) / TODAY_S))
    judge_freezes(state.freezes[0])
    state.tried_s[0] = now_s
    for v in range(len(state.progress)):
        own = state.progress[v]
        if _is_predictable(own, now_s, model):
            n = times_ahead(own, own["run"], own["fix"]["following"], own["seen_s"] + HORIZONS_S[-1], model, stops)
            note_trials(state.trials[v], stops[:n], own["seen_s"])


@compiled
def _share_out_runs(now_s: float, state: State, model: Model, taken: Flags) -> int:
    """A run has one vehicle. Returns the number of vehicles that may have one.

    First come those that the feed names, then those that are under way, and then those without a near rival.
    Of coupled units, or a vehicle and its relief, the one that moved last has the run.
    """
    runs, claims, chosen = model.plan.runs, [(0.0, 0, 0) for _ in range(0)], state.runs
    for v in range(len(chosen)):
        own, fix, chosen[v, 0], chosen[v, 1] = state.progress[v], state.progress[v]["fix"], -1, -1
        if _is_predictable(own, now_s, model):
            lead = fix["lead"] if fix["rival"] >= 0 and not fix["named"] else 20.0
            claim = -100 * fix["named"] + 30 * (fix["state"] == WAITING) - lead
            heappush(claims, (claim - own["moved_s"] * 1e-6, state.ranks[v], v))
    order = [heappop(claims)[2] for _ in range(len(claims))]
    for v in order:
        fix = state.progress[v]["fix"]
        if not (taken[fix["run"]] and runs[fix["run"]]["has_times"]):
            chosen[v, 0] = fix["run"]
        for run, lead in ((fix["rival"], fix["lead"]), (fix["other_rival"], fix["other_lead"])):
            if chosen[v, 0] < 0 <= run and lead < NEAR_RIVAL and not (fix["named"] or taken[run]):
                chosen[v, 0] = run
        taken[chosen[v, 0]] = True
    for v in order:
        fix, run = state.progress[v]["fix"], chosen[v, 0]
        following = fix["following"] if run == fix["run"] else runs[run]["following"]
        if run >= 0 and following >= 0 and not taken[following]:
            chosen[v, 1], taken[following] = following, True
    for v in order:
        taken[chosen[v, 0]] = taken[chosen[v, 1]] = False
    return len(order)


@compiled_lean
def _predict(
    v: int, now_s: float, horizon_s: float, state: State, model: Model, stops: Records, out: Records, n: int
) -> int:
    """Add the vehicle's stops to `out`: the next one, and all that it should reach within the horizon.

    A rider at a stop knows that it has not come yet, so the times are those of the arrivals that are still possible.
    """
    own, runs, errors, first = state.progress[v], model.plan.runs, state.errors, n
    earliest_s = predicted_s = expected_s = latest_s = int(now_s) - 1
    unseen_s = min(BETWEEN_PINGS * own["fix"]["interval_s"], MOST_UNSEEN_S)
    for stop in stops[: times_ahead(own, state.runs[v, 0], state.runs[v, 1], now_s + 2 * horizon_s, model, stops)]:
        kind, arrival_s, spread_s, run = stop["kind"], stop["arrival_s"], stop["spread_s"], stop["run"]
        horizon, share = horizon_of(arrival_s - own["seen_s"])
        gone = level_of(errors, kind, horizon, share, (now_s - arrival_s) / spread_s)
        is_placed = model.plan.calls[runs[run]["first_call"] + stop["index"]]["placed"]
        if run >= model.plan.own or not is_placed or (gone > GONE and n == first):
            continue
        gone, start_s = min(gone, GONE), runs[run]["start_s"] if runs[run]["has_times"] else own["fix"]["start_s"]
        low_s = arrival_s + spread_s * error_at(errors, kind, horizon, share, gone + 0.1 * (1 - gone))
        middle_s = arrival_s + spread_s * error_at(errors, kind, horizon, share, gone + 0.5 * (1 - gone))
        high_s = arrival_s + spread_s * error_at(errors, kind, horizon, share, gone + 0.9 * (1 - gone))
        low_s, high_s = (
            middle_s - np.hypot(middle_s - low_s, unseen_s),
            middle_s + np.hypot(high_s - middle_s, unseen_s),
        )
        leaning_s = middle_s - min(LEAN * np.sqrt(max(middle_s - now_s, 0.0)), MOST_LEAN_S)
        if stop["index"] == 0:
            leaning_s = max(leaning_s, min(start_s, middle_s))
        elif n > first:  # After a departure that does not lean, the next stops catch up by degrees.
            leaning_s = max(leaning_s, predicted_s + (middle_s - expected_s) / 2)
        earliest_s = max(round(low_s), earliest_s + 1)
        predicted_s = max(round(leaning_s), predicted_s + 1, earliest_s)
        expected_s = max(round(middle_s), expected_s + 1, predicted_s)
        latest_s = max(round(high_s), latest_s + 1, expected_s)
        if n > first and expected_s > now_s + horizon_s:
            break
        row, n = out[n], n + 1
        row["made_s"], row["vehicle"], row["run"], row["index"], row["start_s"] = now_s, v, run, stop["index"], start_s
        row["earliest_s"], row["predicted_s"], row["expected_s"] = earliest_s, predicted_s, expected_s
        row["latest_s"], row["dwell_s"] = latest_s, round(stop["dwell_s"])
    return n
