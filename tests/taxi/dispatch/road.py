"""One two-way road along the equator, at 100 s a kilometre. Nothing west of Greenwich can be reached."""

import numpy as np
import pyarrow as pa

from wayline.roads.router import Route
from wayline.taxi.dispatch import Context, Dispatcher, Fleet, Request
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.settings import Scenario

KM = 0.009
EIGHT = 1_772_611_200.0  # 08:00 UTC
FREE_FLOW = TravelFactors.constant("UTC", 1.0)


class Road:
    def snap(self, places):
        return places * [1, 0], np.abs(places[:, 1]) / KM * 1000

    def table(self, origins, destinations):
        return self.pairs(origins[:, None], destinations[None])[0]

    def pairs(self, origins, destinations):
        start, end = origins[..., 0], destinations[..., 0]
        km = np.where(np.minimum(start, end) < 0, np.nan, np.abs(start - end) / KM)
        return 100 * km, 1000 * km

    def route(self, origin, destination):
        seconds, metres = self.pairs(origin, destination)
        if np.isnan(seconds):
            return None
        return Route(np.linspace(origin, destination, 4), np.linspace(0, seconds, 4), np.linspace(0, metres, 4))


def place(km):
    return round(km * KM, 6), 0.0


def request(name, from_km, to_km, time_s=0.0, passengers=1):
    return Request(name, EIGHT + time_s, place(from_km), place(to_km), passengers, 100.0 * abs(to_km - from_km))


def scenario(**settings):
    return Scenario(**{"name": "test", "taxis": 1, "boarding_s": 0} | settings)


class Desk:
    """Drives a dispatcher as a live feed would, with no place known ahead."""

    def __init__(self, taxis_km, factors=FREE_FLOW, router=None, **settings):
        self.fleet = Fleet(np.array([place(km) for km in taxis_km]))
        self.dispatcher = Dispatcher(Context(scenario(taxis=len(taxis_km), **settings), router or Road(), factors))

    def decide(self, time_s, *requests):
        list(self.fleet.advance(EIGHT + time_s))
        decision = self.dispatcher.decide(EIGHT + time_s, self.fleet, requests)
        for taxi, plan in decision.plans.items():
            self.fleet.follow(taxi, plan)
        return {assignment.request.id: assignment.taxi for assignment in decision.assignments}


def trips(time_s, pickups, dropoffs, passengers, router):
    pickups, dropoffs = (np.array(places, float).reshape(-1, 2) for places in (pickups, dropoffs))
    free_flow_s, direct_m = router.pairs(pickups, dropoffs)
    count = len(pickups)
    return pa.table(
        {
            "trip_id": pa.array([f"t{row}" for row in range(count)], pa.string()),
            "request_time": pa.array(((EIGHT + np.array(time_s)) * 1e6).astype(np.int64), pa.timestamp("us", "UTC")),
            **dict(zip(("pickup_lon", "pickup_lat"), pickups.T, strict=True)),
            **dict(zip(("dropoff_lon", "dropoff_lat"), dropoffs.T, strict=True)),
            "passengers": pa.array(passengers, pa.int32()),
            "free_flow_s": free_flow_s,
            "direct_m": direct_m,
            "sampled": np.zeros(count, bool),
            "source_file_id": np.ones(count, np.int64),
            "source_row": np.arange(count) + 1,
            "extra": pa.nulls(count, pa.string()),
        }
    )
