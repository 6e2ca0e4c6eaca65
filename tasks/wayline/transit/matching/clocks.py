"""Whether the clock of a fleet, a route or a vehicle disagrees with the timetable. Its delays then mean nothing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Floats
from wayline.transit.matching.evidence import EXTRA
from wayline.transit.matching.options import Options, cheapest, list_options
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day

HOUR_S = 3600.0
FEWEST_ON_THE_HOUR, FEWEST_TRIPS, FEWEST_VEHICLES = 3, 8, 3
"""A few trips show a clock that is off by whole hours. Any other offset could be one vehicle's bad day."""
ON_THE_HOUR_S = -300.0, 900.0
"""The delays that vehicles usually start with."""
FLEET_LATE_S = 1200.0
"""A fleet that is later than this is matched as if the timetable were too."""


class Limits(NamedTuple):
    """The offsets that are still taken for delay."""

    least_s: float
    most_s: float


USUAL_LIMITS, NO_LIMITS = Limits(-300, 1500), Limits(-np.inf, np.inf)


@dataclass(frozen=True)
class Clocks:
    fleet_s: float | None
    """The delay that three quarters of the fleet's trips have at least; None if too few trips tell."""
    shift_s: Floats
    """For each drive, by how much to move the timetable when matching it."""
    off_s: Floats
    """For each drive, the offset that is not believed, or NaN."""


def read_clocks(
    options: Options, drives: pa.Table, fits: pa.Table, network: Network, day: Day, limits: Limits
) -> Clocks:
    trips, off_s = _named_trips(options, drives, fits, network), np.full(len(drives), np.nan)
    if len(trips) >= FEWEST_ON_THE_HOUR:
        fleet_s, usual_s = _offset_s(trips), trips["delay_s"].median()
    else:
        fleet_s = _hour_that_fits_s(options, drives, fits, network, day)
        usual_s = fleet_s or 0.0
    shift_s = np.full(len(drives), usual_s if abs(usual_s) > FLEET_LATE_S else 0.0)
    if fleet_s and not limits.least_s <= fleet_s <= limits.most_s:
        off_s[:] = shift_s[:] = usual_s
        return Clocks(fleet_s, shift_s, off_s)
    # A route or a vehicle may well be late all day, but hardly by just an hour, and a route is not early all day.
    groups = {"route": keys.integers(drives["route"]).copy(), "vehicle": keys.ranks(drives["vehicle_id"])[0]}
    groups["route"][trips["drive"]] = trips["route"]
    for name, of_drive in groups.items():
        is_odd = ~trips["delay_s"].between(limits.least_s, limits.most_s)
        for key, own in trips[is_odd.groupby(trips[name]).transform("mean") > 0.5].groupby(name):
            offset_s = _whole_hours_s(own, 0.8 if name == "route" else 1) or min(_offset_s(own) or 0, 0)
            if not limits.least_s <= offset_s <= limits.most_s:
                off_s[of_drive == key] = shift_s[of_drive == key] = offset_s
    return Clocks(fleet_s, shift_s, off_s)


def _named_trips(options: Options, drives: pa.Table, fits: pa.Table, network: Network) -> pd.DataFrame:
    timetabled = keys.integers(network.runs["headway_s"])[options.run] == 0
    trusted = options.named & timetabled & (keys.floats(fits["named_share"])[options.fit] > 0.5)
    best = cheapest(options, len(drives), np.where(trusted, options.timing, np.inf))
    best = best[look_up(trusted, best, False) & ~np.isin(keys.integers(drives["relationship"]), EXTRA)]
    # Of the drives under one id, the one nearest its time is the trip itself.
    best = best[np.argsort(options.timing[best], kind="stable")]
    best = best[np.unique(options.run[best], return_index=True)[1]]
    columns = {
        "drive": options.drive[best],
        "vehicle": keys.ranks(drives["vehicle_id"])[0][options.drive[best]],
        "route": network.trip_route[network.run_trip[options.run[best]]],
        "start_s": options.delays_s[best, 0],
        "delay_s": np.median(options.delays_s[best], axis=1),
    }
    return pd.DataFrame(columns)


def _offset_s(trips: pd.DataFrame) -> float | None:
    if len(trips) < FEWEST_TRIPS or trips["vehicle"].nunique() < FEWEST_VEHICLES:
        return _whole_hours_s(trips, 0.8)
    return float(np.clip(0, *trips["delay_s"].quantile([0.25, 0.75])))


def _whole_hours_s(trips: pd.DataFrame, share: float) -> float | None:
    """The hours by which at least this share of the trips start late, if there is such a number."""
    hours_s = HOUR_S * round(trips["start_s"].median() / HOUR_S)
    agree = (trips["start_s"] - hours_s).between(*ON_THE_HOUR_S)
    return hours_s if len(trips) >= FEWEST_ON_THE_HOUR and agree.mean() >= share else None


def _hour_that_fits_s(options: Options, drives: pa.Table, fits: pa.Table, network: Network, day: Day) -> float | None:
    """Without trip ids: an hour, if that fits far better than none."""
    judged, is_laps = np.unique(keys.integers(fits["drive"])), keys.integers(network.runs["headway_s"])[options.run] > 0
    if len(judged) < FEWEST_TRIPS or (len(is_laps) and is_laps.all()):
        return None

    def misfit(shifted: Options) -> float:
        timing = look_up(shifted.timing, cheapest(shifted, len(drives), shifted.timing), np.inf)
        return float(timing[judged].clip(max=5).mean())

    least, shift_s = min((misfit(list_options(drives, fits, network, day, s)), s) for s in (-HOUR_S, HOUR_S))
    return shift_s if least < misfit(options) / 2 - 0.25 else 0.0
