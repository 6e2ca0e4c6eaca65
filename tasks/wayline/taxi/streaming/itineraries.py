"""A plan as plain values: what is stored, what a taxi is told, and all that is needed to have the plan again."""

import math
from typing import Any

import numpy as np

from wayline.geodesy import Floats, distance_m
from wayline.roads.router import Route
from wayline.taxi.dispatch.plans import Leg, Plan, Request, Stop


def rider_id(request_id: str, part: int) -> str:
    """The dispatcher's id for one part of a request."""
    return f"{request_id}/{part}"


def request_key(rider: Request) -> tuple[str, int]:
    request_id, _, part = rider.id.rpartition("/")
    return request_id, int(part)


def itinerary(plan: Plan) -> tuple[list[dict[str, Any]], Floats]:
    """The stops, and the route as rows of longitude, latitude and time. It has at least two rows."""
    track = np.empty((max(1 + sum(len(stop.leg.route.points) for stop in plan.stops if stop.leg.route), 2), 3))
    track[:2], stops, point = (*plan.origin, plan.ready_s), [], 0
    for stop in plan.stops:
        leg, route = stop.leg, stop.leg.route
        if route:
            pace = (leg.end_s - leg.start_s) / route.duration_s if route.duration_s else 0.0
            first, point = point + 1, point + len(route.points)
            track[first : point + 1, :2], track[first : point + 1, 2] = (
                route.points,
                leg.start_s + route.elapsed_s * pace,
            )
        stops.append(
            {
                "action": stop.purpose,
                "place": leg.destination,
                "arrive_s": leg.end_s,
                "leave_s": stop.leave_s,
                "latest_s": stop.latest_s if stop.request else None,
                "point": point,
                "free_flow_s": route.duration_s if route else 0.0,
                "request": stop.request and _told(stop.request),
            }
        )
    return stops, track


def plan_of(passengers: int, stops: list[dict[str, Any]], track: Floats) -> Plan:
    lon, lat, ready_s = track[0].tolist()
    here, time_s, point, restored = (lon, lat), ready_s, 0, []
    for stop in stops:
        place, points = tuple(stop["place"]), track[point + 1 : stop["point"] + 1]
        leg = Leg(here, place, time_s, stop["arrive_s"], _route(points, stop["free_flow_s"]) if len(points) else None)
        request = stop["request"] and _heard(**stop["request"])
        restored.append(Stop(request, stop["action"] == "pickup", leg, stop["latest_s"] or math.inf, stop["leave_s"]))
        here, time_s, point = place, stop["leave_s"], stop["point"]
    return Plan((lon, lat), ready_s, passengers, tuple(restored))


def _told(request: Request) -> dict[str, Any]:
    request_id, part = request_key(request)
    values = {name: getattr(request, name) for name in ("time_s", "pickup", "dropoff", "passengers", "direct_s")}
    return {"request_id": request_id, "part": part, **values}


def _heard(request_id: str, part: int, pickup: Any, dropoff: Any, **values: Any) -> Request:
    return Request(rider_id(request_id, part), pickup=tuple(pickup), dropoff=tuple(dropoff), **values)


def _route(track: Floats, free_flow_s: float) -> Route:
    lon, lat, time_s = track.T
    steps_m = distance_m(lon[:-1], lat[:-1], lon[1:], lat[1:])
    driven_s = time_s - time_s[0]
    return Route(track[:, :2].copy(), driven_s * free_flow_s / (driven_s[-1] or 1), np.append(0, np.cumsum(steps_m)))
