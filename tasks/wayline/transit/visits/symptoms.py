"""Counts of what would be wrong with a date's stop times if its feed or schedule were not what they seem."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags
from wayline.transit.context.traces import Followed
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day

EARLY_S = 300
IN_TRIPS = -2
TIMES_THE_PACE, ALWAYS_POSSIBLE_MPS = 2.5, 28.0
"""A speed is impossible above both of these, or above the mode's top speed. The pace is the timetable's."""


def visit_symptoms(followed: Followed, visits: pa.Table, network: Network, day: Day) -> pa.Table:
    """One row, which adds up over the parts of a date. `visits` are those of `followed`."""
    traces, patterns = followed.trips, network.patterns
    stops = look_up(np.diff(patterns.start), traces.pattern, 0)
    pattern = np.repeat(traces.pattern, stops)
    top_mps = np.array([mode.top_mps for mode in MODES])[patterns.mode]
    limit_mps = np.clip(TIMES_THE_PACE * network.pace_mps, ALWAYS_POSSIBLE_MPS, top_mps)[pattern]
    distance_m, running_s, dwell_s, delay_s = (
        keys.floats(visits[name]) for name in ("distance", "running_s", "dwell", "delay_s")
    )
    is_start = (keys.integers(visits["trip_stop_sequence"]) == 1) & ~np.isnan(delay_s)
    run = keys.integers(traces.trips["run"])
    counted: dict[str, Flags] = {
        "passed": ~keys.flags(pc.fill_null(pc.equal(visits["missing_reason"], "outside_trace"), False)),
        "timed": keys.flags(visits["method"].is_valid()),
        "backwards": (running_s < 0) | (dwell_s < 0),
        "starts": is_start,
        "early": is_start & (delay_s < -EARLY_S),
        "segments": running_s >= 0,
        "too_fast": distance_m > limit_mps * (running_s + 2),
        "trips": traces.trip >= 0,
        "inferred": keys.flags(pc.equal(traces.trips["trip_source"], "inferred")),
        "not_due": (run >= 0) & ~np.isin(run, network.runs_of(day.services)),
    }
    return pa.table({name: [int(flags.sum())] for name, flags in counted.items()})


def moves_off_trip(followed: Followed, move_m: float) -> pa.Table:
    """The `moves` outside all trips, by the row of the trip that they name or -1. `IN_TRIPS` has all others."""
    moved, named = keys.floats(followed.pings["step_m"]) > move_m, keys.integers(followed.pings["named"])
    named, moves = np.unique(named[followed.outside][moved[followed.outside]], return_counts=True)
    return pa.table({"named": np.r_[named, IN_TRIPS], "moves": np.r_[moves, moved[followed.trips.rows].sum()]})
