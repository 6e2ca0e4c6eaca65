"""Synthetic routes and pings, written in metres east and north of an origin and in seconds after 08:00 UTC."""

import math
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np

from tests.gtfs.synthetic import STOP_TIMES, STOPS, write_feed
from tests.transit.generated import raw_rows
from tests.transit.in_memory import run_day
from wayline.cleaning import REASON_NAMES
from wayline.gtfs.feed import load_feed
from wayline.transit.cleaning.pings import clean_pings
from wayline.transit.reference.patterns import build_network
from wayline.transit.reference.service_date import Day
from wayline.transit.settings import Cleaning, Context

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
DAY = Day(int(START.timestamp()) - 8 * 3600, "UTC", {"daily"})
ORIGIN = (-118.0, 34.0)
DEGREE_M = 111_195.08


def lon_lat(x, y, origin=ORIGIN):
    lon = origin[0] + x / DEGREE_M / math.cos(math.radians(origin[1]))
    return (lon + 180) % 360 - 180, origin[1] + y / DEGREE_M


def at(second):
    return START + timedelta(seconds=second)


def ping(second, x, y=0, origin=ORIGIN, **fields):
    lon, lat = lon_lat(x, y, origin)
    return {"vehicle_id": "bus", "trip_id": "T", "time": at(second), "lon": lon, "lat": lat} | fields


def pings_at(places, interval_s=10, **fields):
    return [ping(i * interval_s, x, y, **fields) for i, (x, y) in enumerate(places)]


def driven(corners, step_m=50):
    """Places along a line, without its first."""
    return [
        tuple(place)
        for a, b in pairwise(corners)
        for place in np.linspace(a, b, math.ceil(math.dist(a, b) / step_m) + 1)[1:]
    ]


def one_route(folder, stops, calls, shape, *, direction_id="", origin=ORIGIN, **files):
    """The network of trip T of route R, which calls at `calls` a minute apart."""

    def lat_lon(place):
        return "{1},{0}".format(*lon_lat(*place, origin))

    points = "".join(f"S,{lat_lon(place)},{i}\n" for i, place in enumerate(shape or []))
    shape_id = "S" if shape else ""
    usual = {
        "stops": STOPS + "".join(f"{name},Stop,{lat_lon(place)}\n" for name, place in stops.items()),
        "trips": f"route_id,service_id,trip_id,shape_id,direction_id\nR,daily,T,{shape_id},{direction_id}\n",
        "stop_times": STOP_TIMES + "".join(f"T,08:{i:02}:00,08:{i:02}:00,{s},{i}\n" for i, s in enumerate(calls, 1)),
        "shapes": "shape_id,shape_pt_lat,shape_pt_lon,shape_pt_sequence\n" + points if shape else None,
    }
    return build_network(load_feed(write_feed(folder / "gtfs.zip", **usual | files)), Context().cell_m)


def straight_route(folder, **options):
    stops = {"A": (0, 0), "B": (500, 0), "C": (1000, 0)}
    return one_route(folder, stops, "ABC", [(0, 0), (1000, 0)], **options)


def cleaned(records, network, interval_s=10, as_of_s=None, **settings):
    return clean_pings(raw_rows(records), network, DAY, Cleaning(**settings), interval_s, as_of_s)


def ran(records, network, interval_s=10, **settings):
    return run_day(raw_rows(records), network, DAY, interval_s=interval_s, **settings)


def timed(*points, every_s=10, **fields):
    """Pings along x, through (second, x) points."""
    seconds, x = np.array(points, float).T
    return [ping(t, np.interp(t, seconds, x), **fields) for t in np.arange(seconds[0], seconds[-1] + 1, every_s)]


def visits(records, network, **settings):
    """With `arrival` and `departure` in seconds."""
    found = ran(records, network, **settings).stop_visits
    for end in ("arrival", "departure"):
        found[end] = (found[f"actual_{end}_time"] - START).dt.total_seconds()
    return found


def reasons(codes):
    return [REASON_NAMES[code] if code >= 0 else "kept" for code in codes]


def in_context(records, network, interval_s=10, as_of_s=None):
    return ran(records, network, interval_s, as_of_s=as_of_s).tables["pings"].sort_by("source_row")
