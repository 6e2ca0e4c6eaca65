"""The predictor in this process, and a synthetic line for it. Places are metres east, and times seconds after 08:00."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from tests.gtfs.synthetic import STOPS, write_feed
from tests.transit.generated import raw_rows
from tests.transit.small_town import START, lon_lat, timed
from wayline import keys
from wayline.transit.prediction import history
from wayline.transit.prediction.follower import Follower
from wayline.transit.prediction.forecaster import Forecaster
from wayline.transit.prediction.forecasting import PREDICTION
from wayline.transit.prediction.replay import fixes_of, in_order, moments_between, replayed

DATE = START.date()
ZERO_S = int(START.timestamp())
LEG_S = 200
TRIPS = {
    "out1": (0, "one"),
    "out2": (600, "two"),
    "back1": (1200, "one"),
    "out3": (1200, "three"),
    "night": (57_300, ""),
}
"""The start and block of each. `night` leaves at 23:55. Each calls at A to E, a kilometre apart, or the other way."""
TIMES = ["earliest", "predicted", "expected", "latest"]


def clock(second):
    return f"{8 + second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"


def write_line(path, trips=TRIPS, **files):
    """Only C is a timepoint on the way."""
    calls = [
        f"{trip},{clock(start + LEG_S * n)},{clock(start + LEG_S * n)},{stop},{10 * (n + 1)},{int(n % 2 == 0)}\n"
        for trip, (start, _) in trips.items()
        for n, stop in enumerate("EDCBA" if "back" in trip else "ABCDE")
    ]
    places = {stop: "{1},{0}".format(*lon_lat(1000 * n, 0)) for n, stop in enumerate("ABCDE")}
    listed = [f"R,daily,{trip},{block},{int('back' in trip)},{trip[0] == 'b'}\n" for trip, (_, block) in trips.items()]
    return write_feed(
        path,
        agency="agency_name,agency_timezone\nSynthetic,UTC\n",
        stops=STOPS + "".join(f"{stop},Stop {stop},{place}\n" for stop, place in places.items()),
        trips="route_id,service_id,trip_id,block_id,direction_id,shape_id\n" + "".join(listed),
        stop_times="trip_id,arrival_time,departure_time,stop_id,stop_sequence,timepoint\n" + "".join(calls),
        shapes="shape_id,shape_pt_lat,shape_pt_lon,shape_pt_sequence\n"
        + f"False,{places['A']},1\nFalse,{places['E']},2\nTrue,{places['E']},1\nTrue,{places['A']},2\n",
        **files,
    )


def drive(trip, *points, vehicle="bus", **fields):
    """A ping every 10 s, through (second, x) points."""
    return timed(*points, trip_id=trip, vehicle_id=vehicle, **fields)


def days_around(agency, day):
    return [agency.day(day + timedelta(shift)) for shift in (0, -1, 1)]


def replay(agency, rows, day=DATE, moments_s=None, past=(), horizon_s=3600, batch_rows=None):
    """The table `predictions`. `moments_s` are epoch seconds, and `past` has dates with their weights and visits."""
    days = days_around(agency, day)
    follower, origin_s = Follower(agency.network, days), days[0].origin_s
    forecaster = Forecaster(agency.network, days, history.past_of(past, agency.feed.timezone, np.inf))
    fixes = fixes_of(rows, follower)
    moments_s = (
        moments_between(*follower.hours, origin_s, 60) if moments_s is None else np.array(moments_s, float) - origin_s
    )
    found = replayed(forecaster, in_order([fixes.to_batches(batch_rows)] if fixes else []), moments_s, horizon_s)
    return forecaster.table(np.concatenate([np.empty(0, PREDICTION), *found]))


def predicted(agency, records, *moments, **options):
    """By moment, trip and stop, with the times in seconds."""
    table = replay(agency, raw_rows(records), moments_s=[ZERO_S + own for own in moments], **options)
    found = pd.DataFrame({name: table[name] for name in ("vehicle_id", "trip_id", "stop_id")})
    for name, column in {"made": "made_at", **{name: f"{name}_time" for name in TIMES}}.items():
        found[name] = keys.integers(table[column]) // keys.MICROSECONDS - ZERO_S
    return found.set_index(["made", "trip_id", "stop_id"])


def as_exported(table, day):
    """Rows of text, as `export` writes them."""

    def text(column):
        if pa.types.is_timestamp(column.type):
            rank, distinct = keys.ranks(column)
            return keys.labels(rank, [own.isoformat() for own in distinct.to_pylist()])
        return column.cast(pa.string())

    columns = {name: text(table[name]).fill_null("") for name in table.column_names}
    return pa.table(columns | {"service_date": pa.repeat(str(day), len(table))}).to_pylist()
