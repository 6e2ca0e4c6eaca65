"""The earlier dates that a date's predictions learn from: the published ones, and those of the same run."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql

from wayline import keys
from wayline.database.connection import Connection
from wayline.database.loading import copy_out
from wayline.datasets.divisions import day_type
from wayline.datasets.settings import fingerprint
from wayline.geodesy import Flags
from wayline.gtfs.service_day import day_origin
from wayline.runs.run import Run
from wayline.transit.prediction.usual import PAST
from wayline.transit.settings import Settings

REACH = timedelta(35)
MOST_ALIKE, MOST_OTHERS, MOST_VISITS = 10, 4, 1_500_000
"""The latest dates of the same day type are taken, and of other types, until they have so many visits."""
OTHER_DAY_TYPE = 0.4
"""What a trip on one of those others counts for."""
UNCERTAIN_S = 120.0
"""A time with this uncertainty counts half."""
VISITS = pa.schema(
    {"trip_id_performed": pa.string(), "stop_id": pa.string(), "timepoint": pa.bool_(), "counted": pa.bool_()}
    | dict.fromkeys(("trip_stop_sequence", "delay_s", "uncertainty_s"), pa.int64())
    | dict.fromkeys(("actual_arrival_time", "actual_departure_time", "schedule_departure_time"), keys.INSTANT)
)


def note_inputs(run: Run[Settings]) -> None:
    """Make the earlier dates an input, so that a date is run again once they have changed."""
    query = """SELECT date, sources_hash FROM published_days JOIN run_days USING (dataset, date, run_id)
               WHERE dataset = %s"""
    known: dict[date, str] = dict(run.database.execute(query, [run.dataset.name]).fetchall())
    query = "SELECT date, sources_hash FROM run_days WHERE run_id = %s AND state = 'running'"
    known |= dict(run.database.execute(query, [run.id]).fetchall())
    for day in run.days():
        if days := sorted(own for own in known if day - REACH <= own < day):
            made_of = [(own, known[own], _is_alike(run.dataset, own, day)) for own in days]
            row = {"role": "history", "source_file": f"stop_visits of {days[0]} to {days[-1]}", "path": ""}
            nothing = dict.fromkeys(("source_file_id", "rows", "notes"))
            run.write("day_inputs", day, [row | {"sha256": fingerprint(made_of)} | nothing], part=4)


def published_visits(database: Connection, dataset: str) -> dict[date, int]:
    query = (
        "SELECT date, sum(rows)::bigint FROM day_tables WHERE dataset = %s AND table_name = 'stop_visits' GROUP BY 1"
    )
    return dict(database.execute(query, [dataset]).fetchall())


def teachers(dataset: Settings, day: date, visits: Mapping[date, int]) -> dict[date, float]:
    """Of the dates with these numbers of visits, those that `day` learns from, and what their trips count for."""
    near = sorted((own for own in visits if day - REACH <= own < day and visits[own]), reverse=True)
    alike = [own for own in near if _is_alike(dataset, own, day)]
    chosen, room = dict[date, float](), MOST_VISITS
    for own in (*alike[:MOST_ALIKE], *[own for own in near if own not in alike][:MOST_OTHERS]):
        if room >= visits[own] or not chosen:
            chosen[own], room = 1.0 if own in alike else OTHER_DAY_TYPE, room - visits[own]
    return chosen


def read_visits(database: Connection, dataset: str, day: date) -> pa.Table:
    query = sql.SQL("SELECT {} FROM stop_visits WHERE dataset = {} AND service_date = {}")
    return copy_out(database, query.format(sql.SQL(", ").join(map(sql.Identifier, VISITS.names)), dataset, day), VISITS)


def past_of(dates: Iterable[tuple[date, float, pa.Table]], zone: str, before_s: float) -> pa.Table:
    """From each date's weight and `VISITS`. What happened after the instant `before_s` is left out."""
    parts = [PAST.empty_table()]
    for day, weight, visits in dates:
        past = _past_visits(visits, day_origin(day, zone), before_s)
        parts.append(
            past.set_column(PAST.names.index("weight"), "weight", pc.multiply(past["weight"], np.float32(weight)))
        )
    return pa.concat_tables(parts)


def _is_alike(dataset: Settings, day: date, other: date) -> bool:
    return day_type(day, dataset.day_types, dataset.holidays) == day_type(other, dataset.day_types, dataset.holidays)


def _past_visits(visits: pa.Table, origin_s: int, before_s: float) -> pa.Table:
    order = keys.order_by(keys.ranks(visits["trip_id_performed"])[0], keys.integers(visits["trip_stop_sequence"]))
    visits = visits.take(order)
    arrival_s, departure_s, due_s = (
        keys.floats(visits[name].cast(pa.int64())) / keys.MICROSECONDS - origin_s
        for name in ("actual_arrival_time", "actual_departure_time", "schedule_departure_time")
    )
    is_first, delay_s = keys.integers(visits["trip_stop_sequence"]) == 1, keys.floats(visits["delay_s"])
    is_last, uncertainty_s = np.roll(is_first, -1), keys.floats(visits["uncertainty_s"])
    columns = {
        "from_stop_id": visits["stop_id"].take(pa.array(np.arange(len(visits)) - 1, mask=is_first)),
        "stop_id": visits["stop_id"],
        "timepoint": visits["timepoint"],
        "due_s": np.where(np.isnan(due_s), np.fmax(arrival_s, departure_s), due_s),
        "running_s": np.where(is_first, np.nan, arrival_s - np.roll(departure_s, 1)),
        "dwell_s": np.select([is_first, is_last], [delay_s, np.nan], departure_s - arrival_s),
        "spare_s": np.where(is_first | np.isnan(delay_s), np.nan, due_s - arrival_s),
        "weight": 1 / (1 + (np.nan_to_num(uncertainty_s) / UNCERTAIN_S) ** 2),
    }
    is_timed: Flags = keys.flags(visits["counted"]) & (np.fmax(arrival_s, departure_s) < before_s - origin_s)
    return pa.table(columns).filter(is_timed).cast(PAST, safe=False)
