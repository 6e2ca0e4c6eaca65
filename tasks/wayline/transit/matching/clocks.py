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
MOST = 0.8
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
    named, off_s = _named_drives(options, drives, fits, network), np.full(len(drives), np.nan)
    trips = named.drop_duplicates("run")  # Of the drives under one id, the one nearest its time is the trip itself.
    if len(trips) >= FEWEST_ON_THE_HOUR:
        fleet_s, usual_s = _offset_s(trips), trips["delay_s"].median()
    else:
        fleet_s = _hour_that_fits_s(options, drives, fits, network, day)
        usual_s = fleet_s or 0.0
    if fleet_s and not limits.least_s <= fleet_s <= limits.most_s:
        off_s[:] = usual_s
    else:
        _doubt_parts(trips, drives, limits, off_s)
    shift_s = np.where(np.isnan(off_s), usual_s * (abs(usual_s) > FLEET_LATE_S), off_s)
    # A vehicle that is on time for the trip that it names is on that trip, however late the others are.
    drive, delay_s = named["drive"].to_numpy(), named["delay_s"].to_numpy()
    on_time = drive[2 * np.abs(delay_s) < np.abs(shift_s[drive])]
    shift_s[on_time], off_s[on_time] = 0, 0 * off_s[on_time]
    return Clocks(fleet_s, shift_s, off_s)


def _doubt_parts(trips: pd.DataFrame, drives: pa.Table, limits: Limits, off_s: Floats) -> None:
    """Fill in `off_s`. A route or a vehicle may well be late all day, but hardly by just an hour, and not early."""
    groups = {"route": keys.integers(drives["route"]), "vehicle": keys.ranks(drives["vehicle_id"])[0]}
    groups["route"][trips["drive"]] = trips["route"]
    is_odd = ~trips["delay_s"].between(limits.least_s, limits.most_s)
    for name, of_drive in groups.items():
        for key, own in trips[is_odd.groupby(trips[name]).transform("mean") > 0.5].groupby(name):
            offset_s = _whole_hours_s(own) or min(_offset_s(own) or 0, 0)
            if not limits.least_s <= offset_s <= limits.most_s:
                off_s[of_drive == key] = offset_s


def _named_drives(options: Options, drives: pa.Table, fits: pa.Table, network: Network) -> pd.DataFrame:
    """The drives that name a trip with a timetable, those nearest its time first."""
    timetabled = keys.integers(network.runs["headway_s"])[options.run] == 0
    trusted = options.named & timetabled & (keys.floats(fits["named_share"])[options.fit] > 0.5)
    best = cheapest(options, len(drives), np.where(trusted, options.timing, np.inf))
    best = best[look_up(trusted, best, False) & ~np.isin(keys.integers(drives["relationship"]), EXTRA)]
    best = best[np.argsort(options.timing[best], kind="stable")]
    columns = {
        "drive": options.drive[best],
        "run": options.run[best],
        "vehicle": keys.ranks(drives["vehicle_id"])[0][options.drive[best]],
        "route": network.trip_route[network.run_trip[options.run[best]]],
        "start_s": options.delays_s[best, 0],
        "delay_s": np.median(options.delays_s[best], axis=1),
    }
    return pd.DataFrame(columns)


def _offset_s(trips: pd.DataFrame) -> float | None:
    if len(trips) < FEWEST_TRIPS or trips["vehicle"].nunique() < FEWEST_VEHICLES:
        return _whole_hours_s(trips)
    return float(np.clip(0, *trips["delay_s"].quantile([0.25, 0.75])))


def _whole_hours_s(trips: pd.DataFrame) -> float | None:
    """The hours by which the trips start late, if they agree. A vehicle that was once on time has a sound clock."""
    hours_s = HOUR_S * round(trips["start_s"].median() / HOUR_S)
    agree, on_time = ((trips["start_s"] - own_s).between(*ON_THE_HOUR_S) for own_s in (hours_s, 0))
    was_right = hours_s and on_time.any() and trips["vehicle"].nunique() < FEWEST_VEHICLES
    return hours_s if len(trips) >= FEWEST_ON_THE_HOUR and agree.mean() >= MOST and not was_right else None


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
