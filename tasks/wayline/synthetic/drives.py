"""Drives with known routes and speeds on any road map, and the noisy fixes that a receiver would take of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.sparse import csgraph, csr_array

from wayline import keys
from wayline.geodesy import DEGREE_M, Floats, Ints
from wayline.roads.matching.road_map import RIGHT_ANGLE, Roads
from wayline.roads.network.arrays import ALONG_M, LAT, LON

TASTE = 0.4
"""How far, as a logarithm, a driver misjudges the time that each street takes."""
TURN_S, SHARPEST_TURN = 6.0, 2.5
"""A right angle counts as 1."""
STAGE_M = (1200, 3000)
ERROR_MEMORY_S = 10.0


@dataclass(frozen=True)
class Drive:
    links: Ints
    times_s: Floats
    """When it enters each link, and then when it leaves the last."""
    waits_s: Floats
    """How long it stands before the end of each link."""


class Driver:
    """Keeps to the public streets that all connect, and never turns round."""

    def __init__(self, roads: Roads, random: np.random.Generator) -> None:
        self.roads, self.random, self.links = roads, random, roads.graph.links
        before = np.repeat(np.arange(len(self.links)), self.links["stop_turn"] - self.links["first_turn"])
        after, cost = roads.graph.turns["to"], roads.graph.turns["cost"] / RIGHT_ANGLE
        is_public = ~roads.is_service & ~keys.flags(roads.links["is_closed"])
        allowed = is_public[before] & is_public[after] & (cost < SHARPEST_TURN)
        turns = csr_array((cost[allowed] + 0.01, (before[allowed], after[allowed])), (len(self.links),) * 2)
        part = csgraph.connected_components(turns, connection="strong")[1]
        self.open = np.flatnonzero(part == np.bincount(part).argmax())
        self.turns = turns[self.open][:, self.open]
        self.length_m, self.usual_s = (own[self.open] for own in (self.links["length_m"], roads.usual_s))

    def errands(self, starts: Ints | None = None, stages: int = 3) -> Ints:
        """Through some random places, each by the way that seems best to this driver."""
        taste = self.random.lognormal(0, TASTE, self.roads.streets.max() + 1)[self.roads.streets[self.open]]
        costs = self.turns.copy()
        costs.data = TURN_S * costs.data + (self.usual_s * taste)[costs.indices]
        route = [self.random.choice(len(self.open) if starts is None else np.flatnonzero(np.isin(self.open, starts)))]
        for _ in range(stages):
            seconds, came_from = csgraph.dijkstra(costs, indices=route[-1], return_predecessors=True)
            wanted_s = self.random.uniform(*STAGE_M) * np.median(self.usual_s / self.length_m.clip(1))
            stage = [self.random.choice(np.argsort(np.abs(seconds - wanted_s))[:50])]
            while came_from[stage[-1]] >= 0:
                stage.append(came_from[stage[-1]])
            route += stage[-2::-1]
        return self.open[np.array(route)]

    def cruise(self, length_m: float = 5000) -> Ints:
        """With no aim, as a taxi looks for a fare: mostly straight on, and seldom where it has been."""
        route = [int(self.random.integers(len(self.open)))]
        while self.length_m[route].sum() < length_m:
            own = slice(*self.turns.indptr[route[-1] : route[-1] + 2])
            choices = self.turns.indices[own]
            odds = np.exp(-1.8 * self.turns.data[own]) * np.where(np.isin(choices, route), 0.02, 1)
            route.append(self.random.choice(choices, p=odds / odds.sum()))
        return self.open[np.array(route)]

    def in_traffic(self, route: Ints) -> Drive:
        """At a pace of the drive's own, and stopped by a third of the signals."""
        seconds = self.roads.usual_s[route] * self.random.uniform(1, 1.8) * self.random.lognormal(0, 0.15, len(route))
        is_red = keys.flags(self.roads.links["has_signal"])[route] & (self.random.random(len(route)) < 1 / 3)
        waits_s = self.random.uniform(0, 40, len(route)) * is_red
        return Drive(route, np.r_[0, (seconds + waits_s).cumsum()], waits_s)

    def at_speeds(self, route: Ints, start_s: float, speed_mps: Callable[[int, float], float]) -> Drive:
        """`speed_mps` gives that of a link at the time when it is entered."""
        times_s = [start_s]
        for link in route.tolist():
            times_s.append(times_s[-1] + self.links["length_m"][link] / speed_mps(link, times_s[-1]))
        return Drive(route, np.array(times_s), np.zeros(len(route)))

    def line(self, route: Ints) -> Floats:
        """Longitude, latitude and the metres so far."""
        rows, step = keys.ranges(self.roads.point_bounds[route], self.roads.point_bounds[route + 1])
        points, before_m = self.roads.points[rows], np.r_[0, self.links["length_m"][route].cumsum()]
        return np.column_stack([points[:, [LON, LAT]], before_m[step] + points[:, ALONG_M]])

    def fixes(self, drive: Drive, every_s: float, error_m: float) -> pd.DataFrame:
        """`error_m` is the standard deviation in each direction. Half of the variance lingers for some seconds."""
        length_m = self.links["length_m"][drive.links]
        ends_m, line = length_m.cumsum(), self.line(drive.links)
        halt_m = ends_m - np.minimum(length_m / 2, 10)
        halt_s = drive.times_s[:-1] + (np.diff(drive.times_s) - drive.waits_s) * (
            1 - (ends_m - halt_m) / length_m.clip(0.01)
        )
        times_s = np.r_[drive.times_s[0], np.column_stack([halt_s, halt_s + drive.waits_s, drive.times_s[1:]]).ravel()]
        along_m = np.r_[0, np.column_stack([halt_m, halt_m, ends_m]).ravel()]
        time_s = np.arange(np.ceil(times_s[0]), times_s[-1], every_s)
        here_m, memory = np.interp(time_s, times_s, along_m), np.exp(-every_s / ERROR_MEMORY_S)
        fresh, lasting = self.random.normal(0, error_m / np.sqrt(2), (2, 2, len(time_s) + 20))
        east_m, north_m = (fresh + lfilter([np.sqrt(1 - memory**2)], [1, -memory], lasting))[:, 20:]
        lon, lat = (np.interp(here_m, line[:, 2], axis) for axis in line.T[:2])
        places = {"lon": lon + east_m / DEGREE_M / np.cos(np.radians(lat)), "lat": lat + north_m / DEGREE_M}
        return pd.DataFrame({"time": pd.to_datetime(time_s, unit="s", utc=True), **places, "along_m": here_m})

    def stood(self, drive: Drive, at: int, seconds: float) -> Drive:
        """With a stand on the link that is at that place in the route."""
        is_later = np.arange(len(drive.times_s)) > at
        return Drive(drive.links, drive.times_s + seconds * is_later, drive.waits_s + seconds * np.diff(is_later * 1))
