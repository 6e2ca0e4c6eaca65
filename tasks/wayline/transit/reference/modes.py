"""How buses, trams and trains move, where a day's pings do not show otherwise."""

from typing import NamedTuple


class Mode(NamedTuple):
    cruise_mps: float
    top_mps: float
    """No vehicle of the kind keeps up more."""
    speed_spread: float
    braking_mps2: float
    pulling_mps2: float
    doors_s: float
    """The shortest stand that serves a stop."""
    dwell_s: float
    """The mean of a dwell beyond that."""
    served: float
    """The share of its stops at which it stands."""
    signal_wait_s: float
    signal_spacing_m: float
    """The mean distance between stands away from stops."""
    stand_spread_m: float
    """How far from the stop's own position it stands."""
    terminal_m: float
    """The same at the first and last stop, at most. Terminals have many bays or platforms."""


BUS, TRAM, TRAIN = range(3)
MODES = (
    Mode(8.0, 33.0, 0.2, 0.7, 2.0, 7.0, 20.0, 0.75, 20.0, 450.0, 10.0, 50.0),
    Mode(10.0, 33.0, 0.15, 0.8, 1.0, 10.0, 15.0, 0.9, 25.0, 900.0, 20.0, 100.0),
    Mode(22.0, 90.0, 0.15, 0.5, 0.6, 20.0, 40.0, 0.97, 90.0, 15_000.0, 70.0, 400.0),
)
TRAIN_SPACING_M = 1200.0
"""A line that is called light rail, but has its stops farther apart than this, runs like a railway."""

# GTFS route types, and the hundreds of the extended ones. Boats and cable cars, like trains, call at every stop.
_TYPES = {0: TRAM, 1: TRAIN, 2: TRAIN, 4: TRAIN, 5: TRAM, 6: TRAM, 7: TRAM, 12: TRAIN}
_HUNDREDS = {1: TRAIN, 3: TRAIN, 4: TRAIN, 5: TRAIN, 6: TRAIN, 9: TRAM, 10: TRAIN, 12: TRAIN, 13: TRAM, 14: TRAM}


def mode_of(route_type: int, stop_spacing_m: float) -> int:
    mode = _TYPES.get(route_type, _HUNDREDS.get(route_type // 100, BUS))
    return TRAIN if mode == TRAM and stop_spacing_m > TRAIN_SPACING_M else mode
