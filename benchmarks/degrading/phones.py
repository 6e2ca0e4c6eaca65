"""The real phones that are harmed, and what is read from their published tables."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from benchmarks.degrading.trial import Headlines
from benchmarks.modes import read_labelled
from tests.driving import dataset_file
from wayline.database.connection import Connection
from wayline.database.selection import Scope
from wayline.geodesy import distance_m
from wayline.reports.day import Figure, published_day
from wayline.reports.span import Span
from wayline.trajectories.report import travel

SETS = {"diaries": "Europe/Amsterdam", "mobilitynet": "America/Los_Angeles"}
SAME_HOME_M = 300
LAWS = {
    "stays and trips overlap": """
        SELECT FROM (SELECT start_time < max(end_time) OVER (PARTITION BY object_id ORDER BY start_time, end_time
                                                             ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS early
                     FROM timeline WHERE dataset = %(dataset)s) AS stretches WHERE early""",
    "legs are too fast for their mode, or have no length": """
        SELECT FROM legs WHERE dataset = %(dataset)s AND NOT distance_m / date_part('epoch', end_time - start_time)
            BETWEEN 1e-9 AND CASE mode WHEN 'walk' THEN 4 WHEN 'bike' THEN 8 WHEN 'motor' THEN 100 ELSE 340 END""",
    "homes rest on one night": "SELECT FROM places WHERE dataset = %(dataset)s AND role = 'home' AND nights < 2",
}


@dataclass
class RealPhones:
    name: str
    data: Path
    period = ()
    homes: dict[str, tuple[float, float]] | None = None
    """Those of the first run, which is the clean one."""

    def source(self) -> pd.DataFrame:
        fixes = read_labelled(self.data).reindex(columns=["object_id", "time", "lon", "lat", "accuracy"])
        return fixes.sort_values(["object_id", "time"], ignore_index=True)

    def write(self, source: pd.DataFrame, folder: Path, name: str) -> Path:
        source.to_parquet(folder / f"{name}.parquet", index=False)
        settings = {"timezone": SETS[self.name], "source": f"{name}.parquet", "publish_points": False}
        return dataset_file(folder, name=name, kind="trajectories", **settings)

    def headlines(self, database: Connection, dataset: str) -> Headlines:
        """Those of the report on all dates, however few the people, and whether each home is where it was."""
        dates = Scope(dataset).dates(database)
        day = replace(published_day(database, dataset, max(dates)), min_objects=1)
        span = Span(**vars(day), now=dates, before={}, periods=())
        figures = [*travel.trips_a_day(span), *travel.distance_shares(travel.by_mode(span))]
        query = "SELECT object_id, lon, lat FROM places WHERE dataset = %s AND role = 'home'"
        homes = {name: (lon, lat) for name, lon, lat in database.execute(query, [dataset])}
        self.homes = homes if self.homes is None else self.homes
        for name, clean in self.homes.items():
            is_same = float(distance_m(*clean, *homes[name]) <= SAME_HOME_M) if name in homes else None
            figures.append(Figure(f"Home of {name} in place", is_same, cause="too few nights" * (is_same is None)))
        return {("", figure.name): figure for figure in figures}

    def broken_laws(self, database: Connection, dataset: str) -> list[str]:
        counts = {law: database.execute(query, {"dataset": dataset}).rowcount for law, query in LAWS.items()}
        return [f"{count} {law}" for law, count in counts.items() if count]
