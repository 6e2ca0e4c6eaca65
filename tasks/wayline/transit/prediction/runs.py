"""The runs that a vehicle may be on during one service date. Around midnight, those of its neighbours are among them.

The kernels get them as a few arrays of records. Numba takes several times as long to compile a call with many arrays.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wayline import keys
from wayline.geodesy import Ints
from wayline.machine.compiled import compiled_lean
from wayline.transit.matching.phases import LONGEST_LAYOVER_S
from wayline.transit.matching.sightings import STALE_AFTER_S, STALE_BEFORE_S
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import Day

type Records = np.ndarray[tuple[int, ...], np.dtype[Any]]
type Record = Any

LONGEST_WAIT_S = 3600.0
"""No trip is predicted earlier than this before it is due out."""
OFF_CALENDAR_S = 6 * 3600.0
"""A named trip is taken for a date on which it is not due only if it fits that one by so much better."""


class Plan(NamedTuple):
    runs: Records
    """Each row of `Network.runs` three times over: on the date itself, on the one before, and on the one after.

    Times are in seconds of the date. `has_times` is false for a run that promises only a headway, and `following` is
    the next of its block, or -1. It has `stops` of the `calls` and of the `times`, from `first_call` and `first_time`.
    """
    calls: Records
    """Those of `Network.patterns`."""
    times: Records
    """The rows of `Network.timetable`."""
    own: int
    """The number of the date's own runs."""


def records(**columns: Any) -> Records:
    rows = np.empty(len(next(iter(columns.values()))), [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        rows[name] = values
    return rows


def layout(whole: str = "", real: str = "") -> np.dtype[Any]:
    """A record with these fields of whole numbers and of fractions."""
    return np.dtype([(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()])


def plan_of(network: Network, days: Sequence[Day]) -> Plan:
    """`days` are the date itself, the one before and the one after."""
    own, patterns, timetable = len(network.runs), network.patterns, network.timetable
    trip, shift_s = np.tile(network.run_trip, 3), np.repeat([day.origin_s - days[0].origin_s for day in days], own)
    start_s, end_s = (np.tile(keys.floats(network.runs[name]), 3) + shift_s for name in ("start_s", "end_s"))
    due = np.concatenate([network.runs_of(day.services) + own * n for n, day in enumerate(days)])
    p, block = network.trip_pattern[trip], network.trip_block[trip]
    top_mps, terminal_m = np.array([(mode.top_mps, mode.terminal_m) for mode in MODES])[patterns.mode[p]].T
    runs = records(
        trip=trip,
        pattern=p,
        path=patterns.path[p],
        mode=patterns.mode[p],
        route=network.trip_route[trip],
        direction=keys.integers(network.trips["direction_id"])[trip],
        block=block,
        following=np.full(3 * own, -1),
        first_call=patterns.start[p],
        first_time=timetable.start[trip],
        stops=np.diff(patterns.start)[p],
        start_s=start_s,
        end_s=end_s,
        first_m=patterns.along_m[patterns.start[p]],
        last_m=patterns.along_m[patterns.start[p + 1] - 1],
        pace_mps=network.pace_mps[p],
        top_mps=top_mps,
        terminal_m=terminal_m,
        has_times=np.tile(keys.integers(network.runs["headway_s"]) == 0, 3),
        is_due=np.isin(np.arange(3 * own), due),
    )
    # The repeats of a frequency-based trip share its block, though many vehicles drive them.
    _chain(runs, due[(block[due] >= 0) & ~keys.flags(network.trips["frequency_based"])[trip[due]]], max(own, 1))
    calls = records(
        along_m=patterns.along_m, placed=patterns.placed, **dict(zip("xyz", patterns.points.T, strict=True))
    )
    offsets_s = {name: getattr(timetable, name).astype(np.float32) for name in ("arrival_s", "departure_s")}
    return Plan(runs, calls, records(**offsets_s, timepoint=timetable.timepoint), own)


def _chain(runs: Records, rows: Ints, own: int) -> None:
    rows = rows[np.lexsort((runs["start_s"][rows], runs["block"][rows], rows // own))]
    before, after = rows[:-1], rows[1:]
    layover_s = runs["start_s"][after] - runs["end_s"][before]
    follows = (runs["block"][before] == runs["block"][after]) & (before // own == after // own)
    follows &= (layover_s >= 0) & (layover_s <= LONGEST_LAYOVER_S)
    runs["following"][before[follows]] = after[follows]


def hours_of(plan: Plan) -> tuple[float, float]:
    """The seconds of the date within which its trips are predicted. Where none is due, a feed may still name some."""
    runs = plan.runs[: plan.own]
    runs = runs[runs["is_due"]] if runs["is_due"].any() else runs
    return runs["start_s"].min(initial=np.inf) - LONGEST_WAIT_S, runs["end_s"].max(initial=-np.inf) + STALE_AFTER_S


@compiled_lean
def named_run(plan: Plan, first: int, end: int, stated_s: int, now_s: float) -> int:
    """The run that a feed means by a trip, which has these of the date's own, and perhaps its start.

    It is -1 if the id is not believed, since none is due about now.
    """
    best, least_s = -1, np.inf
    for own in range(first, end):
        for number in range(own, len(plan.runs), plan.own):
            run = plan.runs[number]
            if run["start_s"] - STALE_BEFORE_S <= now_s <= run["end_s"] + STALE_AFTER_S:
                apart_s = abs(now_s - run["start_s"]) * (plan.runs[own]["start_s"] != stated_s)
                if (apart_s := apart_s + OFF_CALENDAR_S * (not run["is_due"])) < least_s:
                    best, least_s = number, apart_s
    return best


@compiled_lean
def due_s(plan: Plan, run: Record, along_m: float) -> float:
    """When the timetable has a run pass this place."""
    calls, low, high = plan.calls[run["first_call"] :], 0, run["stops"] - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if calls[middle]["along_m"] < along_m else (low, middle)
    share = (along_m - calls[low]["along_m"]) / max(calls[high]["along_m"] - calls[low]["along_m"], 1.0)
    left_s, comes_s = (
        plan.times[run["first_time"] + low]["departure_s"],
        plan.times[run["first_time"] + high]["arrival_s"],
    )
    return float(run["start_s"] + left_s + (comes_s - left_s) * min(max(share, 0.0), 1.0))


@compiled_lean
def metres_to(call: Record, x: float, y: float, z: float) -> float:
    return float(np.sqrt((call["x"] - x) ** 2 + (call["y"] - y) ** 2 + (call["z"] - z) ** 2))
