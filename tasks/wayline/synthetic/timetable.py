"""The trips that run every day, and the vehicle that runs each."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from wayline.synthetic.city import City, random_stream
from wayline.synthetic.driving import drive
from wayline.synthetic.plan import TransitPlan
from wayline.synthetic.routes import Pattern, lay_routes

DAY_S = 24 * 3600
_FIRST_DEPARTURE_S = 6 * 3600
_LAST_ARRIVAL_S = 22 * 3600
_TRIPS_PER_VEHICLE = 4
_LAYOVER_S = 360
_TRIAL_RUNS = 32


@dataclass(frozen=True, eq=False)
class Trip:
    trip_id: str
    vehicle_id: str
    pattern: Pattern
    stop_times_s: np.ndarray  # GTFS times: see service_day_start


@lru_cache(maxsize=2)
def timetable(city: City, plan: TransitPlan) -> tuple[Trip, ...]:
    """A day's trips, each vehicle's together and in order. The first route's last trip runs past midnight."""
    trips = []
    vehicles = math.ceil(plan.trips_per_route / _TRIPS_PER_VEHICLE)
    for route, patterns in enumerate(lay_routes(city, plan.routes)):
        running_s = [_running_times(city, pattern) for pattern in patterns]
        cycle_s = 60 * math.ceil((max(times[-1] for times in running_s) + _LAYOVER_S) / 60)
        spread_s = max(0, _LAST_ARRIVAL_S - _FIRST_DEPARTURE_S - _TRIPS_PER_VEHICLE * cycle_s)
        for vehicle in range(vehicles):
            numbers = range(plan.trips_per_route)[vehicle * _TRIPS_PER_VEHICLE :][:_TRIPS_PER_VEHICLE]
            start_s = _FIRST_DEPARTURE_S + 60 * int(spread_s * (vehicle + route / plan.routes) / vehicles / 60)
            if route == 0 and vehicle == vehicles - 1:
                before_midnight_s = 60 * max(1, int(running_s[0][-1]) // 180)
                start_s = DAY_S - before_midnight_s - (len(numbers) - 1) * cycle_s
            for turn, number in enumerate(numbers):
                direction = turn % len(patterns)
                pattern = patterns[direction]
                trips.append(
                    Trip(
                        trip_id=f"{pattern.route_id}-{number + 1:04}",
                        vehicle_id=f"bus-{route * vehicles + vehicle + 1:03}",
                        pattern=pattern,
                        stop_times_s=start_s + turn * cycle_s + running_s[direction],
                    )
                )
    return tuple(trips)


def service_day_start(city: City, day: date) -> int:
    """The epoch second from which GTFS times count: local noon minus 12 h, not midnight on a day the clocks change."""
    return int(datetime.combine(day, time(12), ZoneInfo(city.timezone)).timestamp()) - DAY_S // 2


def _running_times(city: City, pattern: Pattern) -> np.ndarray:
    """Mean seconds from the first stop to each, so that buses run both early and late."""
    trials = drive(pattern.course, np.zeros(_TRIAL_RUNS), random_stream(city, f"trials {pattern.shape_id}"))
    return trials.departure_s.mean(axis=0).round().astype(np.int64)
