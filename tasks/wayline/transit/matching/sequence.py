"""A vehicle is in one place at a time: its trips follow each other, and it cannot have run one that it had no time for.

All tables here have one row for each drive that is a trip, in order of vehicle and time.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Floats, Ints
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day

LIMITS = ("not_before_s", "since_s", "not_after_s", "until_s")
NAMED_S = 240.0
"""A ping's trip id counts for as much as this misfit of the times around it."""
QUICKEST_SHARE = 0.6
"""No trip is driven in less than this share of its scheduled time."""


def in_one_piece(trips: pa.Table, drives: pa.Table, rows: Ints) -> Ints:
    """Of these rows, those that stay. Where another trip comes between the parts of one, only its longest part does."""
    timed = rows[keys.integers(trips["trip"])[rows] >= 0]
    performed = keys.ranks(trips["trip_id_performed"])[0][timed]
    edges = keys.bounds(performed)
    part, lasted_s = keys.run_numbers(edges), (keys.floats(drives["to_s"]) - keys.floats(drives["from_s"]))[timed]
    parts = pd.Series(np.bincount(part, lasted_s, len(edges) - 1))
    return np.setdiff1d(rows, timed[~np.isin(part, parts.groupby(performed[edges[:-1]]).idxmax())])


def handovers(trips: pa.Table, drives: pa.Table, fits: pa.Table, network: Network) -> dict[str, Floats]:
    """Each trip has its vehicle from `not_before_s` to `not_after_s`, and its pings from `since_s` to `until_s`.

    These are the same, except that two trips both see the vehicle wait at the terminal between them.
    """
    rows = np.flatnonzero(keys.integers(trips["trip"]) >= 0)
    vehicle, performed = (keys.ranks(trips[name])[0][rows] for name in ("vehicle_id", "trip_id_performed"))
    follows = np.flatnonzero((np.diff(vehicle) == 0) & (np.diff(performed) != 0))
    one, other = rows[follows], rows[follows + 1]
    before, after = (_ends(fits.take(own), network) for own in (one, other))
    last_s, rest_s = before["to_s"], before["rest_s"]
    next_s, lead_s = after["from_s"], after["lead_s"]

    # One ping may fit the way in to a terminal and the way out. If it is not at the terminal, only one trip has it.
    is_contested = (before["to_s"] == after["came_s"]) & before["ends_short"] & after["starts_late"]
    is_contested &= (rest_s + lead_s > 2 * (next_s - last_s)) & ~keys.flags(drives["goes_on"])[other]
    named, trip = keys.integers(drives["first_named"])[other], keys.integers(trips["trip"])
    came_in_s, went_on_s = last_s - before["penultimate_s"], after["second_s"] - next_s
    if_before = (before["penultimate_rest_s"] - rest_s - came_in_s).abs() / 2 - NAMED_S * (named == trip[one])
    if_before += (rest_s + after["second_lead_s"] - went_on_s).clip(lower=0)
    if_after = (after["second_lead_s"] - lead_s - went_on_s).abs() / 2 - NAMED_S * (named == trip[other])
    if_after += (before["penultimate_rest_s"] + lead_s - came_in_s).clip(lower=0)
    is_before = is_contested & (went_on_s > 0) & ((if_before <= if_after) | (came_in_s <= 0))
    is_after = is_contested & (came_in_s > 0) & ~is_before
    last_s, next_s = (
        np.select([is_before, is_after], [next_s, before["penultimate_s"]], last_s),
        np.select([is_before, is_after], [after["second_s"], last_s], np.maximum(next_s, last_s)),
    )
    rest_s = rest_s.mask(is_after, before["penultimate_rest_s"]) * ~keys.flags(trips["cut_short"])[one]
    lead_s = lead_s.mask(is_before, after["second_lead_s"]) * ~keys.flags(trips["joins_late"])[other]

    # The time between the two is shared by what each has left to drive, and any that is over is a layover.
    spare_s = (next_s - last_s - rest_s - lead_s).clip(lower=0)
    share = (rest_s + spare_s / 2) / (rest_s + lead_s + spare_s).clip(lower=1)
    # A trip whose only ping goes to its neighbours is left no time at all.
    handed_s = (last_s + share * (next_s - last_s)).round().groupby(vehicle[follows]).cummax()
    limits_s = np.full((4, len(trips)), np.inf)
    limits_s[:2] = -np.inf
    limits_s[:2, other] = handed_s, np.where(before["ends_short"], handed_s, np.minimum(last_s, handed_s))
    limits_s[2:, one] = handed_s, np.where(after["starts_late"], handed_s, np.maximum(next_s, handed_s))
    limits_s[:2] = np.maximum(limits_s[:2], keys.floats(drives["date_from_s"]))
    limits_s[2:] = np.minimum(limits_s[2:], keys.floats(drives["date_to_s"]))
    # The drives of one trip share its limits.
    own = pd.DataFrame(limits_s.T, columns=LIMITS).groupby(keys.ranks(trips["trip_id_performed"])[0])
    return {name: own[name].transform("first" if name in LIMITS[:2] else "last").to_numpy() for name in LIMITS}


def _ends(fits: pa.Table, network: Network) -> pd.DataFrame:
    """The fits, with the time from their pattern's start to their first places, and from their last to its end."""
    own, patterns = fits.to_pandas(), network.patterns
    pattern = keys.integers(fits["pattern"])
    first_m, pace_mps = patterns.along_m[patterns.start[pattern]], network.pace_mps[pattern]
    last_m, near_m = (
        first_m + network.length_m[pattern],
        np.array([m.terminal_m for m in MODES])[patterns.mode[pattern]],
    )
    return own.assign(
        lead_s=(own["from_m"] - first_m).clip(lower=0) / pace_mps,
        second_lead_s=(own["second_m"] - first_m).clip(lower=0) / pace_mps,
        penultimate_rest_s=(last_m - own["penultimate_m"]).clip(lower=0) / pace_mps,
        rest_s=(last_m - own["to_m"]).clip(lower=0) / pace_mps,
        starts_late=own["from_m"] > first_m + near_m,
        ends_short=own["to_m"] < last_m - near_m,
    )


def not_run(trips: pa.Table, drives: pa.Table, network: Network, day: Day) -> Ints:
    """The runs between two that one vehicle drove on their block, where it was seen to stand or went straight on."""
    run, vehicle = keys.integers(trips["run"]), keys.ranks(trips["vehicle_id"])[0]
    start_s, end_s = (keys.integers(network.runs[name]) for name in ("start_s", "end_s"))
    block = look_up(network.trip_block[network.run_trip], run, -1)
    is_sure = (block >= 0) & np.isnan(keys.floats(trips["rival_s"]))
    one = np.flatnonzero(is_sure[:-1] & is_sure[1:] & (np.diff(vehicle) == 0) & (np.diff(block) == 0))
    free_s = keys.floats(drives["free_from_s"])[one + 1] - keys.floats(drives["free_to_s"])[one]
    pairs = {"block": block[one], "after_s": start_s[run[one]], "before_s": start_s[run[one + 1]], "free_s": free_s}
    undriven = np.setdiff1d(network.runs_of(day.services), run)
    undriven = undriven[~keys.flags(network.trips["frequency_based"])[network.run_trip[undriven]]]
    both = pd.DataFrame({"run": undriven, "block": network.trip_block[network.run_trip[undriven]]}).merge(
        pd.DataFrame(pairs)
    )
    own = both["run"].to_numpy()
    is_between = (both["after_s"] < start_s[own]) & (start_s[own] < both["before_s"])
    return np.unique(own[is_between & (both["free_s"] < QUICKEST_SHARE * (end_s - start_s)[own])])
