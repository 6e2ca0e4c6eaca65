"""Write a synthetic taxi dataset, and return the truth about it."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import product
from math import ceil
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from wayline.synthetic.city import (
    MAIN_SPEED_LIMIT_KMH,
    MAIN_STREET_EVERY,
    SPEED_LIMIT_KMH,
    City,
    crossing_positions,
    random_stream,
    to_lon_lat,
    write_osm,
)
from wayline.synthetic.files import Truth, day_files, list_faults, write_dataset, write_rows
from wayline.synthetic.operations import DEGREE_DECIMALS
from wayline.synthetic.plan import Plan

FAULTS = ("missing_time", "missing_position", "impossible_position", "outside_period", "off_network")
# Traffic in each local hour, from midnight: a trip's time over its time at the speed limits.
# OSRM drives below the limits and slows for turns, so factors fitted to its times are lower, in proportion.
FACTORS = (
    *(1.4, 1.35, 1.3, 1.3, 1.3, 1.4, 1.6, 1.9, 2.2, 2.1, 1.9, 1.9),
    *(2.0, 1.9, 1.9, 2.0, 2.2, 2.4, 2.3, 2.0, 1.8, 1.6, 1.5, 1.45),
)
_TRIPS, _STREETS = "trips", "streets.osm.pbf"
_HOUR_S = 3600
# In widths of the city from its centre. People leave from some places and go to others, which strands idle taxis.
_PICKUP_SPOTS = np.array([[-0.35, -0.3], [-0.3, 0.35]])
_DROPOFF_SPOTS = np.array([[0.35, 0.1], [0.1, -0.35]])
_SPOT_RADIUS, _SPOT_SHARE = 0.08, 0.65
_BLANK = -1
_PARTIES = {_BLANK: 0.02, 0: 0.01, 1: 0.69, 2: 0.15, 3: 0.05, 4: 0.03, 5: 0.03, 6: 0.02}
_POSITION_NOISE_M, _DURATION_NOISE = 3.0, 0.1
_FAULT_SHARE = 0.01
_OFF_NETWORK_M = (550, 900)
_STRAY_S = 3 * 365 * 24 * _HOUR_S
_TAXIS_FOR_EACH_TRIP_UNDER_WAY = 0.9  # Too few to drive everybody alone.
_SOURCES_AT_ONCE = 500


@dataclass(frozen=True)
class DemandPlan(Plan):
    """`trips` trips on each of `days` local dates, in the `hours` from `first_hour`. Faulty rows come on top."""

    trips: int = 600
    first_hour: int = 8
    hours: int = 1


@dataclass(frozen=True)
class _Blocks:
    """The stretches of street between neighbouring crossings."""

    crossings: np.ndarray  # metres east and north
    ends: np.ndarray  # two rows of `crossings`
    seconds: np.ndarray  # at the speed limit

    def position(self, block: np.ndarray, along: np.ndarray) -> np.ndarray:
        start, end = self.crossings[self.ends[block, 0]], self.crossings[self.ends[block, 1]]
        return start + along[..., None] * (end - start)


def write_demand(city: City, plan: DemandPlan, folder: Path) -> Truth:
    """Write the streets, trips in the TLC's 2015 layout for each local date, and the dataset file taxi.yaml."""
    paths = day_files(plan, folder / _TRIPS)
    write_osm(city, folder / _STREETS)

    blocks, faults, driven_s = _blocks(city), [], 0.0
    for day, path in paths.items():
        rng = random_stream(city, f"taxis {day}")
        trips = _trips(city, plan, day, blocks, rng)
        driven_s += (trips.dropoff_s - trips.pickup_s).sum()
        if plan.faults:
            trips = pd.concat([trips, _faulty(city, trips, rng)])
        faults.append(_write_day(city, trips, path))

    under_way = driven_s / (plan.days * plan.hours * _HOUR_S)
    fleet = {"taxis": ceil(_TAXIS_FOR_EACH_TRIP_UNDER_WAY * under_way), "capacity": 4}
    limits = {"max_wait_s": 300, "max_delay_s": 600}
    dataset = {
        "name": "synthetic_taxis",
        "kind": "taxi",
        "timezone": city.timezone,
        "source": {"path": _TRIPS},
        "roads": _STREETS,
        "tiles": {"h3": 9},
        "scenarios": [{"name": policy, "policy": policy, **fleet, **limits} for policy in ("optimal", "greedy")],
    }
    dataset_file = write_dataset(dataset, folder / "taxi.yaml")
    listed = pa.concat_tables(faults).to_pandas()
    return Truth(dataset_file, plan.days * plan.trips + len(listed), listed)


def _blocks(city: City) -> _Blocks:
    crossings = crossing_positions(city).reshape(-1, 2)
    avenues = np.arange(len(crossings)).reshape(city.blocks + 1, -1)
    streets = np.vstack([avenues.T, avenues])
    ends = np.stack([streets[:, :-1], streets[:, 1:]], axis=-1).reshape(-1, 2)
    main = np.arange(len(streets)) % (city.blocks + 1) % MAIN_STREET_EVERY == 0
    kmh = np.repeat(np.where(main, MAIN_SPEED_LIMIT_KMH, SPEED_LIMIT_KMH), city.blocks)
    return _Blocks(crossings, ends, np.linalg.norm(crossings[ends[:, 1]] - crossings[ends[:, 0]], axis=1) * 3.6 / kmh)


def _trips(city: City, plan: DemandPlan, day: date, blocks: _Blocks, rng: np.random.Generator) -> pd.DataFrame:
    """The good trips of a date, in epoch seconds and the city's metres."""
    origin, destination = (
        rng.choice(len(blocks.ends), plan.trips, p=_popularity(city, blocks, spots))
        for spots in (_PICKUP_SPOTS, _DROPOFF_SPOTS)
    )
    destination = np.where(origin == destination, (destination + len(blocks.ends) // 3) % len(blocks.ends), destination)
    block = np.stack([origin, destination])
    along = rng.uniform(0.15, 0.85, block.shape)
    pickup, dropoff = blocks.position(block, along) + rng.normal(0, _POSITION_NOISE_M, (*block.shape, 2))

    midnight = datetime.combine(day, time(), ZoneInfo(city.timezone))
    start, end = (int((midnight + timedelta(hours=plan.first_hour + hours)).timestamp()) for hours in (0, plan.hours))
    pickup_s = rng.integers(start, max(end, start + _HOUR_S), plan.trips)  # The clocks may skip the only hour.
    factor = np.take(FACTORS, pc.hour(_local(city, pickup_s)).to_numpy())
    duration_s = _fastest_s(blocks, block, along) * factor * rng.lognormal(0, _DURATION_NOISE, plan.trips)
    columns = {
        "pickup_s": pickup_s.astype(float),
        "dropoff_s": pickup_s + duration_s.round(),
        "passengers": rng.choice(list(_PARTIES), plan.trips, p=list(_PARTIES.values())),
        "pickup_x": pickup[:, 0],
        "pickup_y": pickup[:, 1],
        "dropoff_x": dropoff[:, 0],
        "dropoff_y": dropoff[:, 1],
        "reason": "",
    }
    return pd.DataFrame(columns)


def _popularity(city: City, blocks: _Blocks, spots: np.ndarray) -> np.ndarray:
    middle = blocks.crossings[blocks.ends].mean(axis=1) / (city.blocks * city.block_m)
    heat = np.exp(-((middle[:, None] - spots) ** 2).sum(axis=2) / (2 * _SPOT_RADIUS**2)).sum(axis=1)
    return _SPOT_SHARE * heat / heat.sum() + (1 - _SPOT_SHARE) / len(heat)


def _fastest_s(blocks: _Blocks, block: np.ndarray, along: np.ndarray) -> np.ndarray:
    """From the places in row 0 to those in row 1, on other blocks, by either end of each."""
    count = len(blocks.crossings)
    graph = csr_array((blocks.seconds, tuple(blocks.ends.T.astype(np.int32))), shape=(count, count))
    ends, to_end_s = blocks.ends[block], np.stack([along, 1 - along], axis=-1) * blocks.seconds[block, None]
    fastest_s = np.full(block.shape[1], np.inf)
    for first in range(0, count, _SOURCES_AT_ONCE):
        between_s = dijkstra(graph, directed=False, indices=np.arange(count)[first : first + _SOURCES_AT_ONCE])
        for leave, enter in product(range(2), repeat=2):
            rows = np.flatnonzero(ends[0, :, leave] // _SOURCES_AT_ONCE == first // _SOURCES_AT_ONCE)
            way_s = between_s[ends[0, rows, leave] - first, ends[1, rows, enter]]
            fastest_s[rows] = np.minimum(fastest_s[rows], to_end_s[0, rows, leave] + way_s + to_end_s[1, rows, enter])
    return fastest_s


def _faulty(city: City, trips: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Copies of good trips, each with one fault."""
    count = max(len(FAULTS), int(len(trips) * _FAULT_SHARE))
    rows = trips.iloc[rng.integers(len(trips), size=count)].reset_index(drop=True)
    rows["reason"] = np.resize(FAULTS, count)
    rows.loc[rows.reason == "missing_position", ["dropoff_x", "dropoff_y"]] = np.nan
    rows.loc[rows.reason == "outside_period", ["pickup_s", "dropoff_s"]] -= _STRAY_S
    off = np.flatnonzero(rows.reason == "off_network")
    edge_m = np.abs(crossing_positions(city)).max()
    rows.loc[off[0::2], "pickup_x"] = -edge_m - rng.uniform(*_OFF_NETWORK_M, len(off[0::2]))
    rows.loc[off[1::2], "dropoff_y"] = edge_m + rng.uniform(*_OFF_NETWORK_M, len(off[1::2]))
    return rows


def _write_day(city: City, trips: pd.DataFrame, path: Path) -> pa.Table:
    """Write the rows in time order, and return the faults among them."""
    trips = trips.sort_values("pickup_s", kind="stable")
    reason, passengers = trips.reason.to_numpy(), trips.passengers.to_numpy()
    columns = {
        "tpep_pickup_datetime": _local(city, trips.pickup_s.to_numpy(), blank=reason == "missing_time"),
        "tpep_dropoff_datetime": _local(city, trips.dropoff_s.to_numpy()),
        "passenger_count": pa.array(passengers, mask=passengers == _BLANK),
    }
    for end in ("pickup", "dropoff"):
        degrees = np.round(to_lon_lat(city, trips[[f"{end}_x", f"{end}_y"]].to_numpy()), DEGREE_DECIMALS)
        if end == "pickup":
            degrees[:, reason == "impossible_position"] = 0
        columns[f"{end}_longitude"], columns[f"{end}_latitude"] = (pa.array(axis, from_pandas=True) for axis in degrees)
    write_rows(pa.table(columns), path)
    faulty = np.flatnonzero(reason != "")
    return list_faults(path, faulty, pa.array(reason[faulty], pa.string()))


def _local(city: City, seconds: np.ndarray, blank: np.ndarray | None = None) -> pa.Array:
    return pc.local_timestamp(pa.array(seconds.astype(np.int64), pa.timestamp("s", city.timezone), mask=blank))
