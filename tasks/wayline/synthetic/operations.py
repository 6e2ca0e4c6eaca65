"""One service date as it really ran: its trips, their stop visits and the pings that the buses sent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa

from wayline.synthetic.city import City, random_stream, street_names, to_lon_lat
from wayline.synthetic.driving import Runs, drive, state_at
from wayline.synthetic.plan import TransitPlan
from wayline.synthetic.routes import OFF_STREET, Course, with_detour
from wayline.synthetic.timetable import DAY_S, Trip, service_day_start, timetable

DEGREE_DECIMALS = 6
_SILENCE_S = 560  # at any interval up to 60 s, this loses more than 500 s of reports
_DEPARTURE_DELAY_S = (-30.0, 20.0, 180.0)  # least, likeliest, greatest
_WAIT_BEFORE_S = (20, 60)
_WAIT_AFTER_S = 10
_PINGS_AT_REST = 2  # added to both waits

type Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class ServiceDay:
    trips: pa.Table
    visits: pa.Table
    pings: pa.Table  # by trip id and time
    ping_trip: np.ndarray  # each ping's row in `trips`


@dataclass(frozen=True)
class _Duty:
    """A trip of the timetable, and what goes wrong with it today."""

    trip: Trip
    trip_id: str
    course: Course
    held_s: float = 0.0
    incomplete: bool = False


@dataclass(frozen=True)
class _Clock:
    """Epoch seconds, one entry for each duty."""

    first_ping: np.ndarray
    departure: np.ndarray
    arrival: np.ndarray
    last_ping: np.ndarray


def operate(city: City, plan: TransitPlan, day: date) -> ServiceDay:
    """Run a day's timetable. The result depends on no other day."""
    rng = random_stream(city, f"operations {day}")
    duties = [_Duty(trip, trip.trip_id, trip.pattern.course) for trip in timetable(city, plan)]
    if plan.faults:
        duties = _disrupt(duties, plan, rng)
    duties.sort(key=lambda duty: duty.trip_id)

    by_course = defaultdict(list)
    for index, duty in enumerate(duties):
        by_course[duty.course].append(index)
    groups = [
        (np.array(members), drive(course, np.array([duties[index].held_s for index in members]), rng))
        for course, members in by_course.items()
    ]
    running_s = np.empty(len(duties))
    for members, runs in groups:
        running_s[members] = runs.arrival_s[:, -1]
    clock = _dispatch(duties, running_s, service_day_start(city, day), plan.interval_s, rng)

    trips = pa.table(
        {
            "service_date": pa.repeat(day, len(duties)),
            "trip_id": [duty.trip_id for duty in duties],
            "route_id": [duty.trip.pattern.route_id for duty in duties],
            "vehicle_id": [duty.trip.vehicle_id for duty in duties],
            "incomplete": [duty.incomplete for duty in duties],
            "in_gtfs": [duty.trip_id == duty.trip.trip_id for duty in duties],
            "detour": [duty.course is not duty.trip.pattern.course for duty in duties],
        }
    )
    visits = _in_trip_order([_visits(duties, members, runs, clock) for members, runs in groups])
    pings = _in_trip_order([_pings(duties, members, runs, clock, plan.interval_s) for members, runs in groups])
    visit_table = trips.select(["service_date", "trip_id"]).take(visits.pop("trip"))
    for name, values in visits.items():
        visit_table = visit_table.append_column(name, pa.array(values))
    return ServiceDay(trips, visit_table, _ping_table(city, plan, trips, pings, rng), pings["trip"])


def _disrupt(duties: list[_Duty], plan: TransitPlan, rng: np.random.Generator) -> list[_Duty]:
    """Send one trip on a detour, silence another and rename a third, as far as there are trips to spare."""
    duties = list(duties)
    night = next(duty.trip for duty in duties if duty.trip.stop_times_s[-1] > DAY_S)
    spare = [index for index in rng.permutation(len(duties)).tolist() if duties[index].trip is not night]
    # Holding up the night bus earlier in its shift could push its last trip wholly past midnight.
    spare.sort(key=lambda index: duties[index].trip.vehicle_id == night.vehicle_id)

    one_way = [index for index in spare if not duties[index].course.is_round_trip]
    if one_way:
        spare.remove(index := one_way[0])
        # Standing for one interval at the far point puts a ping there.
        duties[index] = replace(duties[index], course=with_detour(duties[index].course), held_s=plan.interval_s)
    if spare:
        index = spare.pop(0)
        # A short trip is held up, so that some of its driving is left on each side of the silence.
        held_s = max(0.0, _SILENCE_S - 0.6 * np.ptp(duties[index].trip.stop_times_s))
        duties[index] = replace(duties[index], incomplete=True, held_s=held_s)
    if spare:
        # A shortest trip keeps the share of pings without a schedule low.
        index = min(spare, key=lambda index: duties[index].course.driven_m[-1])
        duties[index] = replace(duties[index], trip_id="unscheduled-1")
    return duties


def _dispatch(
    duties: Sequence[_Duty], running_s: np.ndarray, day_start: int, interval_s: int, rng: np.random.Generator
) -> _Clock:
    """Start each trip near its time, but never before its vehicle has finished the one before."""
    due = np.array([day_start + duty.trip.stop_times_s[0] for duty in duties])
    departure = due + rng.triangular(*_DEPARTURE_DELAY_S, len(duties))
    before_s = rng.uniform(*_WAIT_BEFORE_S, len(duties)) + _PINGS_AT_REST * interval_s
    after_s = _WAIT_AFTER_S + _PINGS_AT_REST * interval_s
    free_at: dict[str, float] = {}
    for index in np.argsort(due, kind="stable"):
        vehicle_id = duties[index].trip.vehicle_id
        departure[index] = max(departure[index], free_at.get(vehicle_id, -np.inf) + before_s[index])
        free_at[vehicle_id] = departure[index] + running_s[index] + after_s + interval_s
    arrival = departure + running_s
    first_ping = np.ceil(departure - before_s).astype(np.int64)
    last_ping = first_ping + ((arrival + after_s - first_ping) // interval_s).astype(np.int64) * interval_s
    return _Clock(first_ping, departure, arrival, last_ping)


def _visits(duties: Sequence[_Duty], members: np.ndarray, runs: Runs, clock: _Clock) -> Columns:
    stop_ids = [stop.stop_id for stop in duties[members[0]].trip.pattern.stops]
    arrival = clock.departure[members, None] + runs.arrival_s
    departure = clock.departure[members, None] + runs.departure_s
    arrival[:, 0], departure[:, -1] = clock.first_ping[members], clock.last_ping[members]
    return {
        "trip": members.repeat(len(stop_ids)),
        "stop_sequence": np.tile(np.arange(1, len(stop_ids) + 1), len(members)),
        "stop_id": np.tile(stop_ids, len(members)),
        "served": runs.served.ravel(),
        "arrival": arrival.ravel(),
        "departure": departure.ravel(),
    }


def _pings(duties: Sequence[_Duty], members: np.ndarray, runs: Runs, clock: _Clock, interval_s: int) -> Columns:
    course = duties[members[0]].course
    first, last = clock.first_ping[members, None], clock.last_ping[members, None]
    times = first + np.arange(0, (last - first).max() + 1, interval_s)
    middle = (clock.departure[members, None] + clock.arrival[members, None]) / 2
    incomplete = np.array([[duties[index].incomplete] for index in members])
    sent = (times <= last) & ~(incomplete & (np.abs(times - middle) <= _SILENCE_S / 2))
    run, time = np.nonzero(sent)[0], times[sent]
    driven_m, speed = state_at(runs, run, time - clock.departure[members[run]])
    return {
        "trip": members[run],
        "time": time,
        "xy": np.column_stack([np.interp(driven_m, course.driven_m, axis) for axis in course.xy.T]),
        "speed": speed,
        "street": course.street[np.searchsorted(course.driven_m[1:-1], driven_m)],
        "along_m": np.interp(driven_m, course.driven_m, course.along_m),
    }


def _in_trip_order(parts: list[Columns]) -> Columns:
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.argsort(columns["trip"], kind="stable")
    return {name: values[order] for name, values in columns.items()}


def _ping_table(city: City, plan: TransitPlan, trips: pa.Table, pings: Columns, rng: np.random.Generator) -> pa.Table:
    lon, lat = to_lon_lat(city, pings["xy"] + rng.normal(0, plan.noise_m, pings["xy"].shape))
    street = pa.array(pings["street"], mask=pings["street"] == OFF_STREET)
    return pa.table(
        {
            **{name: trips[name].take(pings["trip"]) for name in ("service_date", "route_id", "trip_id", "vehicle_id")},
            "time": pa.array(pings["time"] * 1_000_000, pa.timestamp("us", "UTC")),
            "lon": lon.round(DEGREE_DECIMALS),
            "lat": lat.round(DEGREE_DECIMALS),
            "speed_mps": pings["speed"].round(2),
            "street_name": pa.array(street_names(city)).take(street),
            "along_m": pings["along_m"],
        }
    )
