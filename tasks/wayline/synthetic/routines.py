"""Where the synthetic residents live, and how they spend their days."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from math import ceil
from zoneinfo import ZoneInfo

import numpy as np

from wayline.errors import SettingsError
from wayline.synthetic.city import City, crossing_positions, random_stream
from wayline.synthetic.plan import Plan

PLACES = ("home", "work", "shop", "park")
HOME, WORK, SHOP, PARK = range(len(PLACES))
ROUTINES = ("day_shift", "night_shift", "no_job")
DAY_SHIFT, NIGHT_SHIFT, NO_JOB = range(len(ROUTINES))
PLACE_SPACING_M = 400
HOUR_S = 3600
# Routines are dealt in turn, and so are spells at home and silences, so that a dozen residents show them all.
_ROUTINE_CYCLE = (DAY_SHIFT, DAY_SHIFT, NIGHT_SHIFT, DAY_SHIFT, NO_JOB, *[DAY_SHIFT] * 5)
_HOUSEBOUND_EVERY, _HOUSEBOUND_DAYS = 7, 3
_SILENT_EVERY = 9
_SPEEDS_MPS = (1.4, 4.5, 8.0)  # on foot, by bicycle, by car
_LONGEST_TRIP_S = 2400  # Departures are at least 75 minutes apart, which leaves 35 for the shortest stay.


@dataclass(frozen=True)
class ResidentsPlan(Plan):
    """The phones of `residents` people on `days` consecutive local dates.

    A phone reports on arriving, on leaving, and every `interval_s` in between. `noise_m` is the standard deviation of
    the position error on each axis.
    """

    days: int = 7
    residents: int = 30
    interval_s: int = 120
    noise_m: float = 10.0


@dataclass(frozen=True)
class Visits:
    """Time spent at places while the phone is on, by resident and start, in epoch seconds."""

    resident: np.ndarray
    place: np.ndarray
    crossing: np.ndarray  # column and row
    start: np.ndarray
    end: np.ndarray
    travels_on: np.ndarray  # a trip leads to the next visit; otherwise a silence or the end of the data follows


def routines(plan: ResidentsPlan) -> np.ndarray:
    """Each resident's index in `ROUTINES`."""
    return np.resize(_ROUTINE_CYCLE, plan.residents)


def places(city: City, plan: ResidentsPlan) -> np.ndarray:
    """The crossing, as column and row, of each resident's `PLACES`: distinct nodes of a coarse grid of their own."""
    shortest_block_m = np.diff(crossing_positions(city)[..., 0], axis=0).min()
    shortest_block_m = min(shortest_block_m, np.diff(crossing_positions(city)[..., 1], axis=1).min())
    step = ceil(PLACE_SPACING_M / shortest_block_m)
    if step > city.blocks:
        raise SettingsError(f"blocks is {city.blocks}; places {PLACE_SPACING_M} m apart need at least {step}.")
    side = max((city.blocks + 1) // step, 2)
    rng = random_stream(city, "places")
    nodes = np.empty((plan.residents, len(PLACES)), np.int64)
    for place in range(len(PLACES)):
        node = rng.integers(side**2 - place, size=plan.residents)
        for taken in np.sort(nodes[:, :place], axis=1).T:
            node += node >= taken
        nodes[:, place] = node
    shift = rng.integers(city.blocks - (side - 1) * step + 1, size=(plan.residents, 1, 2))
    return step * np.stack(np.divmod(nodes, side), axis=-1) + shift


def local_seconds(city: City, plan: ResidentsPlan, hour: int) -> np.ndarray:
    """When the clock shows `hour` on each date of the plan, and on the date after."""
    days = [*plan.dates, plan.dates[-1] + timedelta(days=1)]
    return np.array([datetime.combine(day, time(hour), ZoneInfo(city.timezone)).timestamp() for day in days], np.int64)


def visits(city: City, plan: ResidentsPlan) -> Visits:
    """Everyone starts at home, at the first midnight."""
    rng = random_stream(city, "routines")
    midnights = local_seconds(city, plan, 0)
    goes, target, departure = _departures(city, plan, rng)
    resident, column = np.nonzero(np.c_[np.ones(plan.residents, bool), goes])
    place = np.c_[np.full(plan.residents, HOME, np.int8), target][resident, column]
    set_out = np.c_[np.full(plan.residents, midnights[0]), departure][resident, column]
    crossing = places(city, plan)[resident, place]

    distance_m = np.abs(crossing - np.roll(crossing, 1, axis=0)).sum(axis=1) * city.block_m
    trip_s = np.minimum(distance_m / rng.choice(_SPEEDS_MPS, plan.residents)[resident], _LONGEST_TRIP_S)
    start = set_out + np.where(column > 0, trip_s, 0).astype(np.int64)
    travels_on = np.roll(column > 0, -1)
    end = np.where(travels_on, np.roll(set_out, -1), midnights[-1] - 1)
    whole = Visits(resident, place, crossing, start, end, travels_on)
    return _cut_silences(whole, plan, midnights, rng) if plan.days > 1 else whole


def _departures(city: City, plan: ResidentsPlan, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each resident and each occasion to set out, in time order: whether they do, where to, and when."""
    shape = plan.residents, plan.days

    def chance(share: float) -> np.ndarray:
        return rng.random(shape) < share

    days_in = np.arange(plan.days) - rng.integers(max(plan.days - _HOUSEBOUND_DAYS, 0) + 1, size=(plan.residents, 1))
    prone = np.arange(plan.residents)[:, None] % _HOUSEBOUND_EVERY == _HOUSEBOUND_EVERY - 1
    about = ~(prone & (days_in >= 0) & (days_in < _HOUSEBOUND_DAYS))
    on_duty = about & np.array([day.weekday() < 5 for day in plan.dates])
    by_day, by_night = (on_duty & (routines(plan)[:, None] == shift) for shift in (DAY_SHIFT, NIGHT_SHIFT))
    after_night = np.c_[np.zeros(plan.residents, bool), by_night[:, :-1]]
    outing = about & ~by_day & ~after_night & chance(0.7)
    shops_after_work = by_day & chance(0.3)
    evening_out = about & ~by_night & chance(0.15)
    occasions = (  # who, where to, and between which hours of the clock
        (after_night, HOME, 6, 6.5),
        (by_day, WORK, 7, 9),
        (outing, SHOP, 10, 11),
        (outing & chance(0.4), PARK, 12.25, 13),
        (outing, HOME, 14.25, 15),
        (shops_after_work, SHOP, 16, 17.25),
        (by_day & ~shops_after_work, HOME, 16, 18),
        (shops_after_work, HOME, 18.5, 19),
        (evening_out, PARK, 20.25, 20.5),
        (by_night, WORK, 21, 21.5),
        (evening_out, HOME, 21.75, 22.5),
    )
    goes, target, earliest, latest = zip(*occasions, strict=True)
    hours = rng.uniform(earliest, latest, (*shape, len(occasions)))
    departure = local_seconds(city, plan, 12)[:-1, None] + ((hours - 12) * HOUR_S).astype(np.int64)
    return (
        np.stack(goes, axis=-1).reshape(plan.residents, -1),
        np.tile(np.array(target, np.int8), (plan.residents, plan.days)),
        departure.reshape(plan.residents, -1),
    )


def _cut_silences(whole: Visits, plan: ResidentsPlan, midnights: np.ndarray, rng: np.random.Generator) -> Visits:
    """Some phones are off once, from the small hours of one night to those of the next, when nobody travels."""
    night = rng.integers(plan.days - 1, size=plan.residents)
    off, on = (midnights[night + later] + rng.integers(HOUR_S, 4 * HOUR_S, plan.residents) for later in (0, 1))
    off[np.arange(plan.residents) % _SILENT_EVERY != _SILENT_EVERY - 1] = midnights[-1]
    on[off == midnights[-1]] = midnights[-1]
    off, on = off[whole.resident], on[whole.resident]
    index, after = np.nonzero(np.c_[whole.start < off, whole.end > on])
    start = np.where(after, np.maximum(whole.start, on)[index], whole.start[index])
    end = np.where(after, whole.end[index], np.minimum(whole.end, off)[index])
    travels_on = whole.travels_on[index] & (end == whole.end[index])
    return Visits(whole.resident[index], whole.place[index], whole.crossing[index], start, end, travels_on)
