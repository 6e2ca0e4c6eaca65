"""The real feeds that are harmed, and what is read from their published tables."""

import zipfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from benchmarks.degrading.transit_harms import Feed
from benchmarks.degrading.trial import Headlines
from tests.driving import dataset_file
from tests.transit.in_memory import Agency
from wayline.database.connection import Connection
from wayline.database.selection import Scope
from wayline.reports.comparison import compare
from wayline.reports.day import Figure, published_day
from wayline.reports.span import Span
from wayline.transit.report import measures

SETS = {
    "wmata": ("positions.csv.gz", ()),
    "ktmb": ("positions/*", (date(2025, 11, 18), date(2025, 11, 18))),
    "door-truth": ("positions_5s.csv.gz", ()),
}
"""Their files, and their first and last date if not all."""
COLUMNS = ["vehicle_id", "time", "lon", "lat", "speed_mps", "trip_id", "route_id", "direction_id", "start_date"]
RUNNING_TIMES = """
    SELECT concat_ws(' ', route_id, pattern_id, day_type, period), p50_s, p50_low_s, p50_high_s FROM running_times
    WHERE dataset = %s AND span = 'end_to_end' AND trips >= 5"""
EVENTS = """
    SELECT *, coalesce(actual_arrival_time, actual_departure_time) AS came,
           coalesce(actual_departure_time, actual_arrival_time) AS went
    FROM stop_visits WHERE dataset = %(dataset)s AND method IS NOT NULL"""
LAWS = {
    "trips start before their vehicle's last one has ended": f"""
        SELECT FROM (SELECT min(came) < lag(max(went)) OVER (PARTITION BY vehicle_id ORDER BY min(came), max(went))
                            AS early
                     FROM ({EVENTS}) AS e GROUP BY vehicle_id, service_date, trip_id_performed) AS trips WHERE early""",
    "ways are driven backwards in time or too fast": f"""
        SELECT FROM (SELECT along_m - lag(along_m) OVER trip AS metres, service_date, trip_id_performed,
                            date_part('epoch', came - lag(went) OVER trip) AS seconds
                     FROM ({EVENTS}) AS e
                     WINDOW trip AS (PARTITION BY service_date, trip_id_performed ORDER BY trip_stop_sequence)) AS ways
        JOIN (SELECT * FROM trips_performed WHERE dataset = %(dataset)s) AS t USING (service_date, trip_id_performed)
        WHERE seconds < 0 OR metres > 2 + seconds * CASE WHEN route_type = 'Bus' THEN 33 ELSE 90 END""",
    "trips are both cancelled and delivered": """
        SELECT FROM scheduled_trips WHERE dataset = %(dataset)s AND cancelled AND status = 'observed'""",
}


def broken_laws(database: Connection, dataset: str) -> list[str]:
    counts = {law: database.execute(query, {"dataset": dataset}).rowcount for law, query in LAWS.items()}
    return [f"{count} {law}" for law, count in counts.items() if count]


@dataclass
class RealFeed:
    name: str
    data: Path

    @property
    def period(self) -> tuple[date, ...]:
        return SETS[self.name][1]

    def source(self) -> Feed:
        pattern = SETS[self.name][0]
        pings = Agency(self.data / "gtfs.zip").read(*sorted(self.data.glob(pattern))).to_pandas()[["date", *COLUMNS]]
        pings = pings[pings["date"].between(*self.period)] if self.period else pings
        return Feed(pings.drop_duplicates(key := ["vehicle_id", "time"]).sort_values(key, ignore_index=True))

    def write(self, source: Feed, folder: Path, name: str) -> Path:
        source.pings[COLUMNS].to_parquet(folder / f"{name}.parquet", index=False)
        gtfs = self.data / "gtfs.zip"
        if not source.has_shapes:
            with zipfile.ZipFile(gtfs) as whole, zipfile.ZipFile(gtfs := folder / f"{name}.zip", "w") as less:
                for member in (own for own in whole.namelist() if not own.endswith("shapes.txt")):
                    less.writestr(member, whole.read(member))
        return dataset_file(folder, name=name, kind="transit", source=f"{name}.parquet", gtfs=str(gtfs))

    def headlines(self, database: Connection, dataset: str) -> Headlines:
        """Those of the report on all dates, the same for each route, and the running times from end to end."""
        dates = Scope(dataset).dates(database)
        span = Span(**vars(published_day(database, dataset, max(dates))), now=dates, before={}, periods=())
        daily = measures.service(span)
        found = {("", figure.name): figure for figure in measures.headline(span, daily)}
        for own in compare(daily.assign(part=""), "part", measures.OF_SERVICE) + compare(
            daily, "route_id", measures.OF_SERVICE
        ):
            if not np.isnan(own.now):
                found[own.key, own.measure.name] = Figure(
                    own.measure.name, own.now, own.measure.unit, own.low, own.high
                )
        for part, median_s, low_s, high_s in database.execute(RUNNING_TIMES, [dataset]):
            found[part, "Running time"] = Figure("Running time", median_s, "s", low_s, high_s)
        return found

    def broken_laws(self, database: Connection, dataset: str) -> list[str]:
        return broken_laws(database, dataset)
