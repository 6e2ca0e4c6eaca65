"""A vehicle's times at the stops ahead of it, by the model alone."""

import numpy as np

from wayline.machine.compiled import compiled_lean
from wayline.transit.matching.phases import STAND_M
from wayline.transit.prediction.guesses import WAITING
from wayline.transit.prediction.model import Call, Model, call_of, hold_share, likely_s, start_delay_s
from wayline.transit.prediction.runs import Record, Records, layout, metres_to
from wayline.transit.prediction.usual import DWELL, RUNNING
from wayline.transit.reference.modes import MODES

STEADY_S = 3000.0
"""A vehicle's own pace is taken as if it had also kept the expected one for this long."""
TURN_S = 60.0
"""The shortest layover, unless the timetable's is shorter."""
WINDING = 1.3
FIX_SPREAD_S, HOLD_SPREAD_S, START_SPREAD_S = 10.0, 20.0, 75.0

STOP = layout("run index kind", "arrival_s dwell_s spread_s")
"""At a first stop the time is the departure. `kind` is as in `errors`."""


@compiled_lean
def times_ahead(own: Record, run: int, following: int, until_s: float, model: Model, stops: Records) -> int:
    """Fill in the stops that are left of `run`, and then those of `following`. Returns their number."""
    now_s, is_later = own["seen_s"], own["fix"]["state"] == WAITING
    n, first, pace = 0, 0 if is_later else own["call"] + 1, 1 + own["lost_s"] / (own["taken_s"] + STEADY_S)
    clock_s, variance = moving_on(own, run, model)
    while run >= 0:
        calls = model.plan.runs[run]["stops"]
        for index in range(first, calls):
            at = call_of(model, run, index, clock_s)
            if index == 0:
                clock_s, variance = _departure(model, at, clock_s, variance, now_s)
            else:
                running_s, spread = likely_s(model, at, RUNNING, now_s)
                left = 1 - own["share"] * (n == 0)
                clock_s, variance = clock_s + left * max(running_s, 0.0) * pace, variance + left * spread
            stop, n = stops[n], n + 1
            stop["run"], stop["index"], stop["kind"] = run, index, 2 * at.mode + is_later
            stop["arrival_s"], stop["spread_s"] = clock_s, np.sqrt(variance)
            if 0 < index < calls - 1:
                dwell_s, spread = likely_s(model, at, DWELL, now_s)
                clock_s, variance = _held(model, at, clock_s + max(dwell_s, 0.0) * pace, variance + spread)
            stop["dwell_s"] = clock_s - stop["arrival_s"]
            if stop["arrival_s"] > until_s:
                return n
        clock_s += _turn_s(model, run, following) if following >= 0 else 0.0
        run, following, first, is_later = following, -1, 0, True
    return n


@compiled_lean
def moving_on(own: Record, run: int, model: Model) -> tuple[float, float]:
    """When the vehicle will be ready to go on from where it was last seen, and the variance of that."""
    now_s, at = own["seen_s"], call_of(model, run, own["call"], own["seen_s"])
    if own["fix"]["state"] == WAITING:
        return max(now_s + _dead_run_s(own["fix"]["away_m"], at.mode), own["ready_s"] + TURN_S), FIX_SPREAD_S**2
    still_s = now_s - own["moved_s"]
    variance = FIX_SPREAD_S**2 + (0.7 * still_s) ** 2
    if own["share"] > 0 or own["call"] == 0:
        return now_s, variance
    dwell_s, spread = likely_s(model, at, DWELL, now_s)
    stood_s = dwell_s / 2 if np.isnan(own["arrived_s"]) else now_s - own["arrived_s"]
    return _held(model, at, now_s + max(dwell_s - stood_s, 0.4 * dwell_s, 0.0) + 0.1 * still_s, variance + spread)


@compiled_lean
def _held(model: Model, at: Call, ready_s: float, variance: float) -> tuple[float, float]:
    """Waiting for its time takes some of the doubt out of a vehicle's progress. Whether it waits adds some."""
    early_s = at.due_out_s - ready_s
    if early_s <= 0:
        return ready_s, variance
    share = hold_share(model, at)
    settled = share * early_s / (early_s + np.sqrt(variance))
    variance = variance * (1 - settled) ** 2 + settled * HOLD_SPREAD_S**2 + share * (1 - share) * (early_s / 2) ** 2
    return ready_s + share * early_s, variance


@compiled_lean
def _departure(model: Model, at: Call, ready_s: float, variance: float, now_s: float) -> tuple[float, float]:
    """From a first stop. The longer a vehicle is overdue, the longer it may yet stay."""
    due_s = at.due_out_s + start_delay_s(model, at)
    overdue_s = min(max(now_s - due_s, 0.0), 1800.0)
    ready_s = max(ready_s, now_s + TURN_S / 2 + 0.2 * overdue_s)
    early_s = max(due_s - ready_s, 0.0)
    kept = 1 - early_s / (early_s + np.sqrt(variance))
    return ready_s + early_s, variance * kept**2 + START_SPREAD_S**2 + (0.3 * overdue_s) ** 2


@compiled_lean
def _turn_s(model: Model, run: int, following: int) -> float:
    before, after, calls = model.plan.runs[run], model.plan.runs[following], model.plan.calls
    end = calls[before["first_call"] + before["stops"] - 1]
    away_s = _dead_run_s(metres_to(calls[after["first_call"]], end["x"], end["y"], end["z"]), before["mode"])
    return float(min(TURN_S + away_s, max(after["start_s"] - before["end_s"], 0.0) + TURN_S / 3))


@compiled_lean
def _dead_run_s(away_m: float, mode: int) -> float:
    return max(away_m - STAND_M, 0.0) * WINDING / MODES[mode].cruise_mps
