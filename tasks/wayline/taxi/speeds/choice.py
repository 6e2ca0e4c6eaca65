"""The speeds that a date's taxis drive at, as the table driving_speeds."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.datasets.divisions import day_type
from wayline.geodesy import Flags, Floats
from wayline.roads.matching.road_map import Roads
from wayline.taxi.ingest.layout import ENDS
from wayline.taxi.routing.calibration import are_fitted, local_hours
from wayline.taxi.scenarios.simulation import places_of
from wayline.taxi.settings import Settings
from wayline.taxi.speeds.fitting import fitted_link_times_s
from wayline.taxi.speeds.measured import measured_link_times_s, read_speeds
from wayline.taxi.speeds.routes import Routes

FEWEST_TRIPS, MOST_TRIPS = 2000, 150_000
SIGNAL_S = 2.0
"""OSRM adds this at each signal, so it is taken off the link's time, down to a half of that."""
SPEEDS_MPS = (0.5, 36.0)
TURNING_SHARE = 0.1
"""Of OSRM's time for a trip in a city. It adds that to the links' own times."""


@dataclass
class DrivingSpeeds:
    settings: Settings

    def of_trips(self, day: date, trips: pa.Table, left_s: Floats, is_exact: Flags) -> pa.Table | None:
        """`trips` are routed at OSRM's speeds, and `is_exact` where their durations are known. None if they stay so.

        Where the hours' factors are fitted, the speeds are scaled so that the trips take about as long on them as OSRM
        says. The factors then mean the same with and without them.
        """
        settings = self.settings
        if settings.travel_time_factor != "auto":
            return self.as_measured(day)
        duration_s, free_flow_s = keys.floats(trips["duration_s"]), keys.floats(trips["free_flow_s"])
        rows = np.flatnonzero((is_exact | bool(settings.speeds_file)) & are_fitted(left_s, duration_s, free_flow_s))
        if not settings.speeds_file and (settings.street_speeds == "none" or len(rows) < FEWEST_TRIPS):
            return None
        rows = rows[np.lexsort((free_flow_s[rows], duration_s[rows], left_s[rows]))][:: 1 + len(rows) // MOST_TRIPS]
        routes = Routes(self._roads, *(places_of(trips, end)[rows] for end in ENDS))
        if not len(rows := rows[routes.trips]):
            return self.as_measured(day)
        if settings.speeds_file:
            link_s = self._measured_s(day)
        else:
            link_s = fitted_link_times_s(
                self._roads, routes, duration_s[rows], local_hours(left_s[rows], settings.zone)
            )
        scale = np.median(free_flow_s[rows] / (routes.fastest(link_s) @ link_s).clip(1))
        return self._table(link_s * scale * (1 - TURNING_SHARE))

    def as_measured(self, day: date | None) -> pa.Table | None:
        return self._table(self._measured_s(day)) if self.settings.speeds_file else None

    @cached_property
    def _roads(self) -> Roads:
        return Roads.read(self.settings.resolve(str(self.settings.roads)))

    def _measured_s(self, day: date | None) -> Floats:
        own = self.settings
        speeds = read_speeds(own.resolve(own.street_speeds))
        return measured_link_times_s(self._roads, speeds, day_type(day, own.day_types, own.holidays) if day else None)

    def _table(self, link_s: Floats) -> pa.Table:
        link_s = np.maximum(link_s - SIGNAL_S * self._roads.has_signal, link_s / 2).clip(1e-3)
        speed_mps = (self._roads.graph.links["length_m"] / link_s).clip(*SPEEDS_MPS)
        return pa.table({"link_id": self._roads.links["link_id"], "speed_mps": speed_mps.round(2)})
