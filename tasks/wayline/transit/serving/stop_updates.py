"""Turns the predictions of one moment into the stops that a TripUpdate lists, with times that strictly rise."""

import numpy as np
from google.transit.gtfs_realtime_pb2 import TripUpdate

from wayline.machine.compiled import ZERO, compiled, compiled_lean
from wayline.transit.prediction.ahead import moving_on
from wayline.transit.prediction.forecasting import State
from wayline.transit.prediction.guesses import DRIVING
from wayline.transit.prediction.model import Model
from wayline.transit.prediction.progress import SKIPPED as NOT_REACHED
from wayline.transit.prediction.runs import Record, Records

SCHEDULED, SKIPPED, NO_DATA, UNSCHEDULED = map(
    TripUpdate.StopTimeUpdate.ScheduleRelationship.Value, ("SCHEDULED", "SKIPPED", "NO_DATA", "UNSCHEDULED")
)
UPDATE = np.dtype(
    [
        (name, "i4")
        for name in ("vehicle", "run", "index", "start_s", "said", "arrival_s", "departure_s", "uncertainty_s")
    ]
)
"""`said` is the stop's schedule_relationship. A stop that the vehicle has reached has an uncertainty of -1."""


@compiled
def stop_updates(found: Records, now_s: float, state: State, model: Model) -> Records:
    """By vehicle, and then in the order of driving. `found` are the predictions as of `now_s`."""
    out, runs = np.empty(len(found) + state.passed_s.size + len(state.progress), UPDATE), model.plan.runs
    taken, i, n = np.zeros(len(runs), np.bool_), 0, ZERO
    for row in found:
        taken[row["run"]] = True
    for v in range(len(state.progress)):
        own, fix, first = state.progress[v], state.progress[v]["fix"], n
        if i < len(found) and found[i]["vehicle"] == v:
            if fix["state"] >= DRIVING and found[i]["run"] == state.runs[v, 0]:
                n = _add_passed(found[i], now_s, state, model, out, n)
            while i < len(found) and found[i]["vehicle"] == v:
                row, update = found[i], _started(out[n], v, found[i]["run"], found[i]["index"], found[i]["start_s"])
                update["arrival_s"], update["departure_s"] = row["predicted_s"], row["predicted_s"] + row["dwell_s"]
                update["uncertainty_s"], i, n = max((row["latest_s"] - row["earliest_s"]) // 2, 1), i + 1, n + 1
            before_s = np.iinfo(np.int32).max
            for update in out[first:n][::-1]:
                if update["said"] == SCHEDULED:
                    update["departure_s"] = min(update["departure_s"], before_s - 1)
                    update["arrival_s"] = before_s = min(update["arrival_s"], update["departure_s"])
        elif fix["state"] >= DRIVING and own["run"] == fix["run"] < model.plan.own and not taken[own["run"]]:
            run = runs[own["run"]]
            if now_s < fix["time_s"] + 2 * fix["heard_for_s"] and own["call"] + 1 < run["stops"]:
                start_s = run["start_s"] if run["has_times"] else fix["start_s"]
                _started(out[n], v, own["run"], own["call"] + 1, start_s)["said"] = NO_DATA
                taken[own["run"]], n = True, n + 1
    return out[:n]


@compiled_lean
def _add_passed(ahead: Record, now_s: float, state: State, model: Model, out: Records, n: int) -> int:
    """The stop at which it stands, those that it skipped, and those that it left before they were due.

    Without the last, a reader of the feed would show the timetable there, and riders would wait for a bus that is gone.
    """
    v, number = ahead["vehicle"], ZERO + ahead["run"]
    own, run = state.progress[v], model.plan.runs[number]
    for index in range(own["call"] + 1):
        passed_s, is_here = state.passed_s[v, index], index == own["call"] and own["share"] == 0
        due_s = run["start_s"] + model.plan.times[run["first_time"] + index]["departure_s"]
        if not np.isnan(passed_s) and (is_here or passed_s == NOT_REACHED or (run["has_times"] and due_s >= now_s)):
            update, n = _started(out[n], v, number, index, ahead["start_s"]), n + 1
            if passed_s == NOT_REACHED:
                update["said"] = SKIPPED
            else:
                update["arrival_s"] = passed_s
                update["departure_s"] = max(moving_on(own, number, model)[0], passed_s) if is_here else passed_s
    return n


@compiled_lean
def _started(update: Record, vehicle: int, run: int, index: int, start_s: float) -> Record:
    update["vehicle"], update["run"], update["index"], update["start_s"] = vehicle, run, index, start_s
    update["said"], update["arrival_s"], update["departure_s"], update["uncertainty_s"] = SCHEDULED, 0, 0, -1
    return update
