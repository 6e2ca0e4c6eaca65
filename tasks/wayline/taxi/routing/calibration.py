"""From OSRM's free-flow times to real ones: a factor for each local hour, fitted to the trips' own durations."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, overload
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import InputError
from wayline.geodesy import Flags, Floats, Ints

HOURS = 24
# Trips outside these bounds, such as a meter left running or a round trip, are neither fitted nor scored.
PLAUSIBLE_S = (10, 6 * 3600)
PLAUSIBLE_RATIO = (0.2, 20)
HOLD_OUT_ONE_IN = 5
# An hour with this many trips gets a factor halfway between its own and the whole day's.
BORROWED_TRIPS = 20
# The standard error of a median of n values is this many median absolute deviations, over the root of n.
MEDIAN_ERROR = 1.86
# A factor's error where the step of rounding is as long as the mean trip. Porto and New York have 0.02 to 0.06.
ROUNDING_ERROR = 0.06
SPREAD_ERROR = 0.06
"""Real places cluster, so taxis drive less than between drawn ones. Manhattan's need 4.5% fewer taxis."""
SCHEMA = pa.schema(
    {
        "hour": pa.int32(),
        "factor": pa.float64(),
        "trips_fitted": pa.int64(),
        "trips_held_out": pa.int64(),
        "mae_s": pa.float64(),
        "median_abs_pct_error": pa.float64(),
        "free_flow_mae_s": pa.float64(),
    }
)


@dataclass(frozen=True)
class TravelFactors:
    """Real time is OSRM's time multiplied by the factor of the local hour in which a leg starts."""

    timezone: str
    by_hour: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "by_hour", tuple(map(float, self.by_hour)))
        if len(self.by_hour) != HOURS or not all(0 < factor < np.inf for factor in self.by_hour):
            raise ValueError(f"by_hour needs {HOURS} positive factors, not {self.by_hour}")

    @classmethod
    def constant(cls, timezone: str, factor: float) -> Self:
        return cls(timezone, (factor,) * HOURS)

    @overload
    def at(self, time: float) -> float: ...
    @overload
    def at(self, time: Floats | Ints) -> Floats: ...
    def at(self, time: float | Floats | Ints) -> float | Floats:
        """The factor at each time, in seconds since 1970."""
        if isinstance(time, np.ndarray):
            return np.array(self.by_hour)[local_hours(time, self.timezone)]
        return self.by_hour[datetime.fromtimestamp(int(time // 1), ZoneInfo(self.timezone)).hour]


@dataclass(frozen=True)
class Calibration:
    factors: TravelFactors
    table: pa.Table
    """A row for each hour. Its errors are those of the held-out trips; `median_abs_pct_error` is in percent."""


def fit_factors(request_time: Floats | Ints, observed_s: Floats, free_flow_s: Floats, timezone: str) -> Calibration:
    """Fit each hour's factor as the median ratio of real to free-flow time, leaving a fifth of the trips out."""
    time, observed, free_flow = _plausible(request_time, observed_s, free_flow_s)
    if len(time) == 0:
        raise InputError(
            f"none of the {len(request_time):,} trips has a plausible duration, so `travel_time_factor: auto` has "
            "nothing to fit. Set `travel_time_factor` to a number: 1 is OSRM's own time, and city traffic is about 2."
        )
    held_out = _held_out(time, observed)
    if held_out.all():
        held_out = ~held_out
    hours = local_hours(time[~held_out], timezone)
    log_ratios = np.log(observed / free_flow)[~held_out]
    fitted = np.bincount(hours, minlength=HOURS)
    own = np.array([np.median(log_ratios[hours == hour]) if fitted[hour] else 0 for hour in range(HOURS)])
    blended = (fitted * own + BORROWED_TRIPS * np.median(log_ratios)) / (fitted + BORROWED_TRIPS)
    factors = TravelFactors(timezone, tuple(np.exp(blended)))
    return Calibration(factors, _errors(factors, fitted, time[held_out], observed[held_out], free_flow[held_out]))


def describe_factors(
    factors: TravelFactors, request_time: Floats | Ints, observed_s: Floats, free_flow_s: Floats
) -> pa.Table:
    """The table of a `Calibration` for factors that were given, so that every trip counts as held out."""
    return _errors(factors, np.zeros(HOURS, np.int64), *_plausible(request_time, observed_s, free_flow_s))


def likely_scales(
    factors: TravelFactors,
    request_time: Floats | Ints,
    observed_s: Floats,
    free_flow_s: Floats,
    step_s: float = 0.0,
    drawn_share: float = 0.0,
) -> tuple[float, float]:
    """How much less and more time the driving may take in truth, in proportion.

    The errors of single trips cancel. What is left is two standard errors of a usual hour's factor, and the gap between
    the trips' real time in all and that which the factors give them: a median knows nothing of the longest delays.
    Durations that are drawn between times rounded to a mean `step_s` have the right sum, but a doubtful median.
    `drawn_share` is that of the trips whose places were drawn within zones.
    """
    time, observed, free_flow = _plausible(request_time, observed_s, free_flow_s)
    clustered = 1 - SPREAD_ERROR * drawn_share
    if not len(time):
        return clustered, 1.0
    expected, hours = free_flow * factors.at(time), local_hours(time, factors.timezone)
    errors = np.log(observed / expected)
    trips_an_hour = np.median(np.bincount(hours)[hours])
    chance = 2 * MEDIAN_ERROR * np.median(np.abs(errors - np.median(errors))) / np.sqrt(trips_an_hour + BORROWED_TRIPS)
    chance += ROUNDING_ERROR * step_s / observed.mean()
    gap = math.fsum(observed) / math.fsum(expected)
    return min(gap, 1) * math.exp(-chance) * clustered, max(gap, 1) * math.exp(chance)


def are_fitted(time: Floats, observed: Floats, free_flow: Floats) -> Flags:
    """The plausible trips that are not held out."""
    found = _are_plausible(time, observed, free_flow)
    found[found] = ~_held_out(time[found], observed[found])
    return found


def median_error_pct(hours: Iterable[Mapping[str, Any]]) -> float | None:
    """Over the rows of a calibration's table, each by its trips."""
    scored = [(row["median_abs_pct_error"], row["trips_held_out"]) for row in hours if row["trips_held_out"]]
    return float(np.average([error for error, _ in scored], weights=[trips for _, trips in scored])) if scored else None


def _plausible(request_time: Floats | Ints, observed_s: Floats, free_flow_s: Floats) -> tuple[Floats, Floats, Floats]:
    time, observed, free_flow = (np.asarray(values, np.float64) for values in (request_time, observed_s, free_flow_s))
    usable = _are_plausible(time, observed, free_flow)
    return time[usable], observed[usable], free_flow[usable]


def _are_plausible(time: Floats, observed: Floats, free_flow: Floats) -> Flags:
    with np.errstate(all="ignore"):
        usable = np.isfinite(time) & _within(observed / free_flow, *PLAUSIBLE_RATIO)
    return usable & _within(observed, *PLAUSIBLE_S) & _within(free_flow, *PLAUSIBLE_S)


def _within(values: Floats, low: float, high: float) -> Flags:
    return (values >= low) & (values <= high)


def _held_out(time: Floats, observed: Floats) -> Flags:
    """Chosen by a hash of each trip's own times (SplitMix64's finaliser), so that row order does not matter."""
    mixed = (np.rint(time).astype(np.int64) * (PLAUSIBLE_S[1] + 1) + np.rint(observed).astype(np.int64)).view(np.uint64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return mixed % HOLD_OUT_ONE_IN == 0


def _errors(factors: TravelFactors, fitted: Ints, time: Floats, observed: Floats, free_flow: Floats) -> pa.Table:
    # Sums depend on the order of their terms in the last digit.
    order = np.lexsort((free_flow, observed))
    hours, observed, free_flow = local_hours(time[order], factors.timezone), observed[order], free_flow[order]
    rows = []
    for hour, factor in enumerate(factors.by_hour):
        real, free = observed[hours == hour], free_flow[hours == hour]
        row = {"hour": hour, "factor": factor, "trips_fitted": fitted[hour], "trips_held_out": len(real)}
        if len(real):
            error = np.abs(free * factor - real)
            row["mae_s"] = error.mean()
            row["median_abs_pct_error"] = 100 * np.median(error / real)
            row["free_flow_mae_s"] = np.abs(free - real).mean()
        rows.append(row)
    return pa.Table.from_pylist(rows, SCHEMA)


def seconds(instants: pa.ChunkedArray) -> Floats:
    """Since 1970, with NaN for null."""
    return instants.cast(pa.int64()).to_numpy() / 1e6


def local_hours(time: Floats | Ints, timezone: str) -> Ints:
    instants = pa.array(np.floor(time).astype(np.int64).ravel(), pa.timestamp("s", timezone))
    return pc.hour(instants).to_numpy().reshape(time.shape)
