"""The fixes that the residents' phones send, and the faulty rows that a day's file holds beside them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyproj import Geod
from scipy.ndimage import map_coordinates

from wayline.synthetic.city import City, crossing_positions, random_stream, to_lon_lat
from wayline.synthetic.operations import DEGREE_DECIMALS
from wayline.synthetic.routines import ResidentsPlan, Visits

# A trip has no fix this close to its ends. One there could begin or prolong a stay, and blur the true times.
CLEARANCE_M = 200
_FAULTS = ("duplicate", "impossible_position", "jump")
_FAULT_SHARE = 0.006
_FAULT_SPACING = 8  # fixes
_JUMP_M = (20_000, 40_000)


@dataclass(frozen=True)
class Fixes:
    resident: np.ndarray
    seconds: np.ndarray
    lon: np.ndarray
    lat: np.ndarray

    def take(self, rows: np.ndarray) -> "Fixes":
        return Fixes(self.resident[rows], self.seconds[rows], self.lon[rows], self.lat[rows])


def send_fixes(city: City, plan: ResidentsPlan, visits: Visits) -> Fixes:
    """By resident and time. A trip follows the east-west street that it starts on, and then an avenue."""
    crossings = crossing_positions(city)
    spot = crossings[visits.crossing[:, 0], visits.crossing[:, 1]]
    trip_s = np.where(visits.travels_on, np.roll(visits.start, -1) - visits.end, 0)
    at_rest = -((visits.start - visits.end) // plan.interval_s) + 1
    counts = at_rest + np.maximum(trip_s - 1, 0) // plan.interval_s
    visit = np.repeat(np.arange(len(counts)), counts)
    tick = np.arange(len(visit)) - np.repeat(counts.cumsum() - counts, counts)
    seconds = np.minimum(visits.start[visit] + tick * plan.interval_s, visits.end[visit])
    xy = spot[visit]

    moving = np.flatnonzero(tick >= at_rest[visit])
    left = visit[moving]
    elapsed_s = (tick[moving] - at_rest[left] + 1) * plan.interval_s
    seconds[moving] += elapsed_s
    on_grid = _along_streets(visits.crossing[left], visits.crossing[left + 1], elapsed_s / trip_s[left])
    for axis in range(2):
        xy[moving, axis] = map_coordinates(crossings[..., axis], on_grid.T, order=1, mode="nearest")
    from_ends_m = np.minimum(*(np.linalg.norm(xy[moving] - spot[end], axis=1) for end in (left, left + 1)))

    xy += random_stream(city, "phones").normal(0, plan.noise_m, xy.shape)
    lon, lat = to_lon_lat(city, xy)
    sent = np.ones(len(visit), bool)
    sent[moving] = from_ends_m >= CLEARANCE_M
    return Fixes(visits.resident[visit], seconds, lon.round(DEGREE_DECIMALS), lat.round(DEGREE_DECIMALS)).take(sent)


def _along_streets(origin: np.ndarray, destination: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """Fractional columns and rows."""
    blocks = np.abs(destination - origin)
    covered = progress * blocks.sum(axis=1)
    across = np.minimum(covered, blocks[:, 0])
    return origin + np.sign(destination - origin) * np.c_[across, covered - across]


def add_faults(day: Fixes, rng: np.random.Generator) -> tuple[Fixes, pa.Array]:
    """The day's fixes and then the faulty rows, with the reason to reject each of those. No true fix is lost."""
    index = np.arange(2, len(day.seconds) - 2, _FAULT_SPACING)
    inside = (day.resident[index - 2] == day.resident[index + 2]) & (day.seconds[index + 1] > day.seconds[index] + 1)
    copied = rng.permutation(index[inside])[: max(len(_FAULTS), int(len(day.seconds) * _FAULT_SHARE))]
    reason = np.resize(_FAULTS, len(copied))
    rows = day.take(np.r_[np.arange(len(day.seconds)), copied])
    zero, jump = (len(day.seconds) + np.flatnonzero(reason == fault) for fault in ("impossible_position", "jump"))
    rows.seconds[np.r_[zero, jump]] += 1
    rows.lon[zero] = rows.lat[zero] = 0
    bearing, distance_m = rng.uniform(0, 360, len(jump)), rng.uniform(*_JUMP_M, len(jump))
    lon, lat, _ = Geod(ellps="WGS84").fwd(rows.lon[jump], rows.lat[jump], bearing, distance_m)
    rows.lon[jump], rows.lat[jump] = np.round(lon, DEGREE_DECIMALS), np.round(lat, DEGREE_DECIMALS)
    return rows, pa.array(reason, pa.string())
