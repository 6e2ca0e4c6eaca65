"""How long a vehicle will take: the usual times, corrected by what today's vehicles have taken.

Each time is a weighted mean. The timetable counts as half a trip, the earlier dates as up to `MOST_TRIPS`, and each of
today's trips as one. The vehicles just ahead count for more.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import compiled_lean
from wayline.transit.prediction.runs import Plan, Records, layout
from wayline.transit.prediction.usual import BAND_S, BANDS, DWELL, START_DELAY_S, WELL_EARLY_S, Usual
from wayline.transit.reference.modes import MODES, TRAIN

TIMETABLE_TRIPS = 0.5
JUST_AHEAD, JUST_AHEAD_S = 3.0, 1200.0
"""A trip of this moment counts for so many more, which fades in this time."""
TODAY_S = 4 * 3600.0
"""The time in which the rest of its weight fades."""
REACH = 4.0
"""A time that is more standard deviations from the usual counts as if it were this far."""
GUESSED_TRIPS = 3.0
"""What a figure for the whole network counts for at one stop, and a guess for the whole network."""

BAND = np.dtype([("seconds", "f4"), ("trips", "f4")])
LEG = layout(real="at_s trips lost_s recent_trips recent_lost_s squares past_trips past_squares early waited")
"""The time lost today against the usual, in sums that fade, as of `at_s`. The rest adds today's to `Usual`."""
ALL_LEGS = layout(real="early waited starts late_s")
"""Also the number of today's departures from a first stop, and the sum of their delays."""


class Model(NamedTuple):
    plan: Plan
    leg: Ints
    planned_s: Floats
    bands: Records
    """(leg, band, part)."""
    legs: Records
    """(leg, part)."""
    all_legs: Records
    """(mode, whether it is a timepoint)."""


class Call(NamedTuple):
    """A run at one of its stops."""

    leg: int
    row: int
    """Of the timetable."""
    band: int
    mode: int
    is_timepoint: int
    due_out_s: float
    """Minus infinity where there is no timetable to keep."""


def new_model(plan: Plan, usual: Usual) -> Model:
    bands, legs = np.zeros(usual.past_s.shape, BAND), np.zeros((len(usual.holds), 2), LEG)
    all_legs = np.zeros((len(MODES), 2), ALL_LEGS)
    bands["seconds"], bands["trips"] = usual.past_s, usual.trips
    legs["past_trips"], legs["past_squares"] = np.moveaxis(usual.squares, -1, 0)
    legs["early"][:, DWELL], legs["waited"][:, DWELL] = usual.holds.T
    all_legs["early"], all_legs["waited"] = np.moveaxis(usual.all_holds, -1, 0)
    return Model(plan, usual.leg, usual.planned_s, bands, legs, all_legs)


@compiled_lean
def call_of(model: Model, number: int, index: int, about_s: float) -> Call:
    run = model.plan.runs[number]
    row = run["first_time"] + index
    due_s = run["start_s"] + model.plan.times[row]["departure_s"]
    band, is_timepoint = (
        int((due_s if run["has_times"] else about_s) // BAND_S),
        int(model.plan.times[row]["timepoint"]),
    )
    leg = model.leg[run["first_call"] + index]
    return Call(leg, row, band % BANDS, run["mode"], is_timepoint, due_s if run["has_times"] else -np.inf)


@compiled_lean
def usual_s(model: Model, call: Call, part: int) -> tuple[float, float]:
    """The time, and how many trips' worth of evidence it is."""
    past = model.bands[call.leg, call.band, part]
    total_s = TIMETABLE_TRIPS * model.planned_s[call.row, part] + past["trips"] * past["seconds"]
    return total_s / (TIMETABLE_TRIPS + past["trips"]), TIMETABLE_TRIPS + past["trips"]


@compiled_lean
def guessed_variance(seconds: float) -> float:
    """Signals and riders add up by chance, and traffic in proportion."""
    return 25 + 6 * abs(seconds) + (0.1 * seconds) ** 2


@compiled_lean
def likely_s(model: Model, call: Call, part: int, now_s: float) -> tuple[float, float]:
    """The time, and its variance."""
    seconds, trips = usual_s(model, call, part)
    seen = model.legs[call.leg, part]
    recent = JUST_AHEAD * np.exp(min(seen["at_s"] - now_s, 0.0) / JUST_AHEAD_S) if seen["trips"] else 0.0
    trips += seen["trips"] + recent * seen["recent_trips"]
    seconds += (seen["lost_s"] + recent * seen["recent_lost_s"]) / trips
    total = GUESSED_TRIPS * guessed_variance(seconds) + seen["past_squares"] + seen["squares"]
    return seconds, total / (GUESSED_TRIPS + seen["past_trips"] + seen["trips"]) * (1 + 1 / trips)


@compiled_lean
def note_time(model: Model, call: Call, part: int, seconds: float, weight: float, now_s: float) -> float:
    """Learn from a time that a vehicle took. Returns by how much that was longer than expected."""
    usual, trips = usual_s(model, call, part)
    reach_s = REACH * np.sqrt(guessed_variance(usual) + (0.4 * usual) ** 2 / trips)
    lost_s, seen = min(max(seconds - usual, -reach_s), reach_s), model.legs[call.leg, part]
    error_s = min(max(seconds - likely_s(model, call, part, now_s)[0], -reach_s), reach_s)
    since_s = max(now_s - seen["at_s"], 0.0) if seen["trips"] else 0.0
    kept, recent = np.exp(-since_s / TODAY_S), np.exp(-since_s / JUST_AHEAD_S)
    seen["at_s"] = max(now_s, seen["at_s"]) if seen["trips"] else now_s
    seen["trips"], seen["lost_s"] = kept * seen["trips"] + weight, kept * seen["lost_s"] + weight * lost_s
    seen["squares"] = kept * seen["squares"] + weight * error_s**2
    seen["recent_trips"] = recent * seen["recent_trips"] + weight
    seen["recent_lost_s"] = recent * seen["recent_lost_s"] + weight * lost_s
    return float(error_s)


@compiled_lean
def hold_share(model: Model, call: Call) -> float:
    """How much of its spare time an early vehicle waits at this stop."""
    guess = 0.9 if call.mode == TRAIN else 0.5 * call.is_timepoint
    here, anywhere = model.legs[call.leg, DWELL], model.all_legs[call.mode, call.is_timepoint]
    share = (anywhere["waited"] + GUESSED_TRIPS * guess) / (anywhere["early"] + GUESSED_TRIPS)
    return float(min((here["waited"] + share) / (here["early"] + 1), 1.0))


@compiled_lean
def note_hold(model: Model, call: Call, early_s: float, waited_s: float, weight: float) -> None:
    here, anywhere = model.legs[call.leg, DWELL], model.all_legs[call.mode, call.is_timepoint]
    counts, share = weight * min(early_s / WELL_EARLY_S, 1.0), min(max(waited_s / early_s, 0.0), 1.2)
    here["early"], here["waited"] = here["early"] + counts, here["waited"] + counts * share
    anywhere["early"], anywhere["waited"] = anywhere["early"] + counts, anywhere["waited"] + counts * share


@compiled_lean
def start_delay_s(model: Model, call: Call) -> float:
    """How late a vehicle that is there in time leaves this first stop."""
    here, anywhere, past = (
        model.legs[call.leg, DWELL],
        model.all_legs[call.mode, 0],
        model.bands[call.leg, call.band, DWELL],
    )
    anywhere_s = (anywhere["late_s"] + GUESSED_TRIPS * START_DELAY_S) / (anywhere["starts"] + GUESSED_TRIPS)
    total_s = GUESSED_TRIPS * anywhere_s + past["trips"] * past["seconds"] + here["lost_s"]
    return float(total_s / (GUESSED_TRIPS + past["trips"] + here["trips"]))


@compiled_lean
def note_start(model: Model, call: Call, departed_s: float, weight: float) -> None:
    here, anywhere = model.legs[call.leg, DWELL], model.all_legs[call.mode, 0]
    late_s = weight * min(max(departed_s - call.due_out_s, -300.0), 400.0)
    here["trips"], here["lost_s"] = here["trips"] + weight, here["lost_s"] + late_s
    anywhere["starts"], anywhere["late_s"] = anywhere["starts"] + weight, anywhere["late_s"] + late_s
