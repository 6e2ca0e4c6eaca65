"""The scheduled runs that each drive could have been, and what speaks against each.

Costs are in the manner of negative log-likelihoods: a point more makes an option about a third as believable.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.matching.drives import SAMPLES
from wayline.transit.matching.evidence import SCHEDULED
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day
from wayline.transit.reference.timetable import ranges

EARLY_S, LATE_S = 150.0, 300.0
"""The scales of delay. Its distribution has heavy tails, and grows wider on trips longer than `USUAL_TRIP_S`."""
USUAL_TRIP_S = 5400.0
EARLIEST_S, LATEST_S = 1800, 3600
"""No run is inferred beyond these."""
SAMPLE_WEIGHTS = np.linspace(2, 1, SAMPLES) / (1.5 * SAMPLES)
"""Delay builds up along a trip, so its start tells more."""
NAMED, NAMED_OTHER_START, NAMED_BLOCK, OTHER_ROUTE = -7.0, -4.0, -6.0, 3.0
UNNAMED = 1.5
"""Of any other trip than the one named, in a feed that usually names them."""
UNEXPLAINED_M = 300.0
"""A point for each so many metres that another pattern explains and this one does not."""
MISSED_START, MISSED_END, OFF_ROUTE = 6.0, 3.0, 6.0
"""Of leaving out the whole pattern at that end, or in between. Dead runs join halfway; trips are cut short."""
NO_TRIP, NO_TRIP_THOUGH_DRIVEN = 3.0, 3.0
"""Of leaving a drive without a trip, and what is added if it covers a whole pattern."""
MANOEUVRE_M, MANOEUVRE_SHARE = 1000.0, 0.25
"""Less than both can be driven about a terminal, without running the trip."""
FOLLOWED_SHARES = 0.3, 0.7
"""Of a pattern, for an extra trip to get times on it: if the feed calls it extra, and if only its id is unknown."""
_APART = 10**8


class Options(NamedTuple):
    """In order of drive."""

    drive: Ints
    fit: Ints
    run: Ints
    cost: Floats
    timing: Floats
    """The part of the cost that is due to delay."""
    delays_s: Floats
    """(option, sample)."""
    named: Flags

    def where(self, chosen: Flags) -> "Options":
        columns: Any = self
        return Options(*(column[chosen] for column in columns))


def list_options(
    drives: pa.Table, fits: pa.Table, network: Network, day: Day, clock_s: Floats | float = 0.0
) -> Options:
    """`fits["drive"]` is a row of `drives`. `clock_s` is how late each drive's clock is, or all."""
    drive, pattern, named_trip = (keys.integers(fits[name]) for name in ("drive", "pattern", "named_trip"))
    seconds = _samples(fits, "seconds") - np.broadcast_to(clock_s, len(drives))[drive, None]
    call, share = _between_calls(pattern, _samples(fits, "along"), network)
    fit, run = _pairs(fits, seconds, call, share, network, day)

    trip, start_s, headway_s = (
        network.run_trip[run],
        *(keys.integers(network.runs[name])[run] for name in ("start_s", "headway_s")),
    )
    delays_s = seconds[fit] - start_s[:, None] - _due_s(trip, call[fit], share[fit], network)
    duration_s = keys.integers(network.runs["end_s"])[run] - start_s
    width = np.sqrt(np.clip(duration_s / USUAL_TRIP_S, 1, 4))
    timing = 1.5 * np.log1p((delays_s / np.where(delays_s < 0, EARLY_S, LATE_S) / width[:, None]) ** 2) @ SAMPLE_WEIGHTS
    # With no timetable to keep, the nominal runs only count the laps.
    timing = np.where(headway_s > 0, np.minimum(np.abs(delays_s[:, 0]) / np.maximum(headway_s, 1), 10) ** 2 / 4, timing)
    gained_s = delays_s[:, 0] - delays_s[:, -1]
    hurry = np.log1p(
        (gained_s.clip(min=0) / (EARLY_S + 0.1 * (np.ptp(seconds, axis=1)[fit] + gained_s.clip(min=0)))) ** 2
    )

    named, stated_s = trip == named_trip[fit], keys.integers(fits["named_start_s"])[fit]
    trust = np.minimum(2 * keys.floats(fits["named_share"])[fit], 1)
    word = np.where((stated_s < 0) | (stated_s == start_s) | (headway_s > 0), NAMED, NAMED_OTHER_START)
    against, is_manoeuvre = _against_fits(fits, network)
    is_usual = len(np.unique(drive[named_trip >= 0])) > len(np.unique(drive)) / 2
    cost = timing + _unexplained(fits)[fit] + named * trust * word
    cost += (1 - named * trust) * (against[fit] + hurry + UNNAMED * is_usual)
    block, route = (keys.integers(drives[name])[drive[fit]] for name in ("block", "route"))
    cost += NAMED_BLOCK * ((block >= 0) & (block == network.trip_block[trip]))
    cost += OTHER_ROUTE * (not is_usual) * ((route >= 0) & (route != network.trip_route[trip]) & ~named)

    middle_s = np.median(delays_s, axis=1) / width
    sound = named | ((middle_s >= -EARLIEST_S) & (middle_s <= LATEST_S))
    is_waiting = _near_start(fits, network)[fit] & (delays_s[:, -1] < -EARLY_S) & (headway_s == 0)
    sound &= (~is_manoeuvre[fit] | _began_as_named(drives, drive[fit], named, delays_s[:, 0])) & ~is_waiting
    return Options(drive[fit], fit, run, cost, timing, delays_s, named).where(sound)


def cost_of_no_trip(drives: pa.Table, fits: pa.Table, network: Network) -> Floats:
    covered = keys.floats(fits["followed_m"]) / _lengths_m(fits, network)
    most = np.zeros(len(drives))
    np.maximum.at(most, keys.integers(fits["drive"]), np.minimum(covered, 1))
    return NO_TRIP + NO_TRIP_THOUGH_DRIVEN * most


def fit_of_extra(drives: pa.Table, fits: pa.Table, network: Network) -> Ints:
    """For a drive that is said to be a trip of its own: the fit of the pattern that it followed, or else -1."""
    drive, pattern = keys.integers(fits["drive"]), keys.integers(fits["pattern"])
    is_said = keys.integers(drives["relationship"])[drive] != SCHEDULED
    missed_m = keys.floats(fits["missed_start_m"]) + keys.floats(fits["missed_end_m"])
    span_m = keys.floats(fits["to_m"]) - keys.floats(fits["from_m"])
    is_sound = keys.floats(fits["followed_m"]) >= np.where(is_said, *FOLLOWED_SHARES) * (span_m + missed_m)
    is_sound &= span_m >= np.minimum(MANOEUVRE_M, MANOEUVRE_SHARE * _lengths_m(fits, network))
    is_named = is_said & (keys.floats(fits["named_share"]) > 0.5)
    route = keys.integers(drives["route"])[drive]
    cost = _unexplained(fits) + _against_fits(fits, network)[0] + NAMED * is_named
    cost += OTHER_ROUTE * ((route >= 0) & (route != network.trip_route[network.pattern_trip[pattern]]))
    # Of patterns that differ only in their stops, the most usual.
    order = np.lexsort((-np.bincount(network.trip_pattern)[pattern], cost.round(1), drive))
    order = order[(is_named | (is_sound & (is_said | keys.flags(drives["own_id"])[drive])))[order]]
    heads, best = order[keys.bounds(drive[order])[:-1]], np.full(len(drives), -1)
    best[drive[heads]] = heads
    return best


def cheapest(options: Options, drives: int, cost: Floats | None = None) -> Ints:
    """Each drive's best option, or -1."""
    order = np.lexsort((options.cost if cost is None else cost, options.drive))
    heads, best = order[keys.bounds(options.drive[order])[:-1]], np.full(drives, -1)
    best[options.drive[heads]] = heads
    return best


def _began_as_named(drives: pa.Table, drive: Ints, named: Flags, delay_s: Floats) -> Flags:
    """For a drive that goes on under another id: whether it kept better time on the first."""
    least_s = np.full(len(drives) + 1, np.inf)
    np.minimum.at(least_s, drive[named], np.abs(delay_s[named]))
    return named & np.r_[keys.flags(drives["goes_on"]), False][drive + 1] & (np.abs(delay_s) < least_s[drive + 1])


def _samples(fits: pa.Table, what: str) -> Floats:
    return np.stack([keys.floats(fits[f"{what}_{i}"]) for i in range(SAMPLES)], axis=1)


def _between_calls(pattern: Ints, along_m: Floats, network: Network) -> tuple[Ints, Floats]:
    """The call of its pattern that each place follows, and the share of the way to the next."""
    patterns = network.patterns
    scale = keys.run_numbers(patterns.start) * float(_APART) + patterns.along_m
    first, last = patterns.start[pattern, None], patterns.start[pattern + 1, None] - 2
    call = np.clip(np.searchsorted(scale, pattern[:, None] * float(_APART) + along_m) - 1, first, last)
    share = (along_m - patterns.along_m[call]) / np.maximum(patterns.along_m[call + 1] - patterns.along_m[call], 1)
    return call - first, share.clip(0, 1)


def _due_s(trip: Ints, call: Ints, share: Floats, network: Network) -> Floats:
    timetable = network.timetable
    row = timetable.start[trip, None] + call
    return timetable.departure_s[row] * (1 - share) + timetable.arrival_s[row + 1] * share


def _pairs(fits: pa.Table, seconds: Floats, call: Ints, share: Floats, network: Network, day: Day) -> tuple[Ints, Ints]:
    """Each fit with the date's runs of its pattern that start about then, and with the nearest of the trip it names."""
    pattern, named = keys.integers(fits["pattern"]), keys.integers(fits["named_trip"])
    start_s, today = keys.integers(network.runs["start_s"]), network.runs_of(day.services)
    any_trip = network.pattern_trip[pattern]
    due_s = _due_s(np.where(named >= 0, named, any_trip), call[:, :1], share[:, :1], network)[:, 0]
    left_s = seconds[:, 0] - due_s

    scale = network.trip_pattern[network.run_trip[today]] * _APART + start_s[today]
    today, scale = today[order := np.argsort(scale, kind="stable")], scale[order]
    low = np.searchsorted(scale, pattern * _APART + left_s - LATEST_S - due_s / 2)
    high = np.searchsorted(scale, pattern * _APART + left_s + EARLIEST_S + due_s / 2)
    fit, run = np.repeat(np.arange(len(pattern)), high - low), today[ranges(low, high - low)]

    claims = np.flatnonzero(named >= 0)
    scale, wanted = network.run_trip * _APART + start_s, named[claims] * _APART + left_s[claims]
    after = np.searchsorted(scale, wanted).clip(max=len(scale) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(np.abs(scale[before] - wanted) <= np.abs(scale[after] - wanted), before, after)
    return np.divmod(np.unique(np.r_[fit, claims] * _APART + np.r_[run, nearest]), _APART)


def _lengths_m(fits: pa.Table, network: Network) -> Floats:
    return np.maximum(network.length_m[keys.integers(fits["pattern"])], 1)


def _unexplained(fits: pa.Table) -> Floats:
    drive, explained_m = keys.integers(fits["drive"]), keys.floats(fits["explained_m"])
    most_m = np.zeros(drive.max(initial=0) + 1)
    np.maximum.at(most_m, drive, explained_m)
    return np.log1p((most_m[drive] - explained_m) / UNEXPLAINED_M)


def _against_fits(fits: pa.Table, network: Network) -> tuple[Floats, Flags]:
    """The cost of what each fit leaves out of its pattern, and whether it has too little of it to be a trip."""
    length_m, start_m, end_m = (
        _lengths_m(fits, network),
        keys.floats(fits["missed_start_m"]),
        keys.floats(fits["missed_end_m"]),
    )
    cost = (MISSED_START * start_m + MISSED_END * end_m) / length_m + np.minimum(
        (start_m + end_m) / (2 * MANOEUVRE_M), 1
    )
    span_m = keys.floats(fits["to_m"]) - keys.floats(fits["from_m"])
    cost += OFF_ROUTE * (1 - keys.floats(fits["followed_m"]) / np.maximum(span_m, 1)).clip(0, 1)
    is_short = span_m < np.minimum(MANOEUVRE_M, MANOEUVRE_SHARE * length_m)
    return cost, is_short & (start_m + end_m > length_m / 2)


def _near_start(fits: pa.Table, network: Network) -> Flags:
    first_m = look_up(network.patterns.along_m, network.patterns.start[keys.integers(fits["pattern"])], 0)
    return keys.floats(fits["to_m"]) - first_m < np.minimum(MANOEUVRE_M, MANOEUVRE_SHARE * _lengths_m(fits, network))
