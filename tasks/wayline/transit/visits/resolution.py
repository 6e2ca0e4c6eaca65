"""How much the pings around a stop can show: its times only so closely, and its dwell only if they come often."""

from typing import NamedTuple

import numpy as np

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.reference.modes import MODES
from wayline.transit.visits.estimator import GAP, INFERRED, OBSERVED, Feed, Times
from wayline.transit.visits.track import Track

# The half-width of the 90% interval: so many times the draws' mean deviation, plus a share of the time between pings
# and of an observed stand, since part of that may have been a wait at the lights.
SPREADS, OF_INTERVAL, LONGEST_IN_DOORS, OF_STAND = 2.2, 0.2, 3, 0.06
OF_LONG_STEP = 0.05
"""What is added for each second by which the pings are too far apart to show a dwell."""
AT_TERMINAL = 0.45
"""Of the time between pings. A layover can take any part of that, and a time at random is that far from its middle."""
FIX_AGE = 1.5
"""In a feed that freezes, how many intervals a fix's time may be off."""
DWELL_IN_STANDS, RUN_IN_STANDS = 3.5, 7.0
"""Pings that are further apart than so many usual stands show no dwell, and no running time of a short segment."""
_APART_S = 1e10


class Shown(NamedTuple):
    """For each row of the times."""

    uncertainty_s: Floats
    dwell: Flags
    running: Flags
    """Whether the time from the stop before can be told from the stands at the two."""


def what_pings_show(times: Times, track: Track, mode: Ints, due_run_s: Ints, feed: Feed) -> Shown:
    """Also takes from `times` the stands that only the model has. `due_run_s` is each segment's scheduled time."""
    row, of_trip = np.arange(len(mode)), keys.run_numbers(times.start)
    is_first, is_last = row == times.start[of_trip], row == times.start[of_trip + 1] - 1
    doors_s, stand_s = np.array([(own.doors_s, own.doors_s + own.dwell_s) for own in MODES])[mode].T
    step_s, around_s = _steps_s(times, track, of_trip, is_first)
    age_s, is_midway = FIX_AGE * feed.interval_s * feed.freezes, ~is_first & ~is_last

    stood_s = np.where((times.status == OBSERVED) & is_midway, np.nan_to_num(times.departure - times.arrival), 0)
    width_s = SPREADS * np.fmax(times.arrival_spread, times.departure_spread) + OF_STAND * stood_s
    width_s += OF_INTERVAL * np.minimum(feed.interval_s, LONGEST_IN_DOORS * doors_s)
    beyond_s = np.where(is_midway, OF_LONG_STEP * (step_s - DWELL_IN_STANDS * stand_s).clip(0), AT_TERMINAL * step_s)
    width_s = np.sqrt(width_s**2 + beyond_s**2 + age_s**2)

    # Going by the steps around a stop, and not by what was found there, favours no length of dwell.
    has_dwell, has_stands = around_s + 2 * age_s <= DWELL_IN_STANDS * stand_s, around_s <= RUN_IN_STANDS * stand_s
    guessed = (times.status == INFERRED) & is_midway & ~has_stands
    times.arrival[guessed] = times.departure[guessed] = (times.arrival + times.departure)[guessed] / 2
    seen = (times.status == OBSERVED) & is_midway & ~has_stands
    for events, pings in ((times.arrival, times.first_ping), (times.departure, times.last_ping)):
        events[seen] = np.where(np.isnan(events[seen]), np.nan, track.seconds[pings[seen]])
    times.arrival[is_first & ~has_dwell] = np.nan
    times.status[(times.status <= INFERRED) & np.isnan(times.arrival) & np.isnan(times.departure)] = GAP
    is_long = 2 * np.maximum(around_s, np.roll(around_s, 1)) <= due_run_s
    return Shown(width_s, has_dwell & ~is_last, ~is_first & (has_stands & np.roll(has_stands, 1) | is_long))


def _steps_s(times: Times, track: Track, of_trip: Ints, is_first: Flags) -> tuple[Floats, Floats]:
    """The longest time between pings in which each visit began or ended, and the same with one more on each side."""
    steps_s = np.r_[np.diff(track.seconds, prepend=0), 0]
    steps_s[track.edges] = 0
    clock = keys.run_numbers(track.edges) * _APART_S + track.seconds
    came_s = np.where(is_first, np.fmax(times.arrival, times.departure), np.fmin(times.arrival, times.departure))
    came = np.searchsorted(clock, of_trip * _APART_S + np.nan_to_num(came_s))
    left = np.searchsorted(clock, of_trip * _APART_S + np.nan_to_num(np.fmax(times.arrival, times.departure)), "right")
    own_s = steps_s[np.clip([came - 1, came, left, left + 1], track.edges[of_trip], track.edges[of_trip + 1])]
    return own_s[1:3].max(axis=0), own_s.max(axis=0)
