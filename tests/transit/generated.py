"""A day of the synthetic city, ready for the kernels: a loop, an out-and-back route, a detour and an unknown trip."""

from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import shapely

from wayline import keys
from wayline.geodesy import to_degrees, to_space
from wayline.gtfs.feed import load_feed
from wayline.gtfs.service_day import day_origin
from wayline.synthetic.city import City, crossing_positions, street_names, to_lon_lat
from wayline.synthetic.gtfs import write_gtfs
from wayline.synthetic.operations import operate
from wayline.synthetic.plan import TransitPlan
from wayline.transit.reference.patterns import build_network, cell_ends
from wayline.transit.reference.service_date import Day
from wayline.transit.settings import Context

DAY = date(2026, 3, 2)
PLAN = TransitPlan(DAY, routes=3, trips_per_route=4)
RAW = pa.schema(
    {
        "date": pa.date32(),
        "time": keys.INSTANT,
        "start_date": pa.date32(),
        **dict.fromkeys(
            ("vehicle_id", "trip_id", "route_id", "extra", "schedule_relationship", "block_id"), pa.string()
        ),
        **dict.fromkeys(("lon", "lat", "speed_mps"), pa.float64()),
        **dict.fromkeys(("direction_id", "start_time", "source_file_id", "source_row", "days_after"), pa.int64()),
        **dict.fromkeys(("malformed", "stray", "of_other_date"), pa.bool_()),
    }
)


def generated_trips(folder, seed):
    """Raw rows, the network with its streets and intersections, and the service date."""
    city = city_of(seed)
    folder.mkdir(parents=True, exist_ok=True)
    write_gtfs(city, PLAN, folder / "gtfs.zip")
    feed = load_feed(folder / "gtfs.zip")
    network = with_streets(build_network(feed, Context().cell_m), city)
    rows = raw_rows(generated_truth(seed).pings.to_pylist())
    return rows, network, Day(day_origin(DAY, feed.timezone), feed.timezone, feed.services_on(DAY))


def generated_truth(seed):
    return operate(city_of(seed), PLAN, DAY)


def city_of(seed):
    return City(seed=seed, blocks=6)


def raw_rows(records):
    """Rows as ingest leaves them. What a record does not give is null."""
    usual = {
        "date": DAY,
        "source_file_id": 1,
        "malformed": False,
        "stray": False,
        "of_other_date": False,
        "days_after": 0,
    }
    return pa.Table.from_pylist([usual | {"source_row": row} | record for row, record in enumerate(records, 2)], RAW)


def with_streets(network, city):
    """Give each cell the street nearest its centre, and make every crossing an intersection."""
    grid = np.stack(to_lon_lat(city, crossing_positions(city)), axis=-1)
    lines = shapely.linestrings(np.concatenate([grid.transpose(1, 0, 2), grid]))
    centres = shapely.points(*to_degrees(sum(cell_ends(network, Context().cell_m)) / 2))
    names, crossings = street_names(city), to_space(*grid.reshape(-1, 2).T)
    return replace(
        network,
        streets=pa.table({"street_id": [f"street-{row}" for row in range(len(names))], "street_name": names}),
        intersections=pa.table(
            {"intersection_id": [f"crossing-{row}" for row in range(len(crossings))]}
            | dict(zip("xyz", crossings.T, strict=True))
        ),
        cells=network.cells._replace(street=shapely.distance(centres[:, None], lines).argmin(axis=1)),
    )
