"""The real taxi trips that are harmed, and what is read from their published tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.degrading.trial import Headlines
from tests.driving import dataset_file
from wayline.database.connection import Connection
from wayline.database.selection import Scope
from wayline.reports.day import OWN, SHARE, Figure, published_day
from wayline.taxi.report import headlines

SETS = {
    "porto": ("porto/trips.csv", "osm/porto.osm.pbf", "Europe/Lisbon"),
    "manhattan": ("nyc-taxi/2013-03-01_morning.csv.gz", "osm/manhattan.osm.pbf", "America/New_York"),
}
PARTIES = "nyc-taxi/2015-12-01.csv.gz"
"""Neither set has parties. A harm takes them from these trips."""
SIZED = {"name": "least", "taxis": {"serve": 0.95}}
FLEET, FACTOR, SAVED = "Taxis for all trips", "Travel time factor", "Driving saved"
FIGURES = f"""
    SELECT (SELECT sum(factor * trips_fitted) / sum(trips_fitted) FROM travel_time_factors WHERE {OWN}) AS factor,
           saved_km / unpooled_km AS saved, 2 * saved_error_km / unpooled_km AS chance
    FROM scenario_results WHERE {OWN} AND scenario = 'least'"""
LAWS = {
    "scenarios do not count all the demand": """
        SELECT FROM scenario_results WHERE dataset = %(dataset)s AND trips + never_offered <> %(trips)s""",
    "riders wait or are delayed beyond the limits": """
        SELECT FROM rides JOIN scenario_results USING (dataset, date, scenario)
        WHERE dataset = %(dataset)s AND (wait_s > max_wait_s OR delay_s > max_delay_s)""",
    "fleets lie outside their own range": """
        SELECT FROM scenario_results WHERE dataset = %(dataset)s AND scenario = sizes
          AND NOT (taxis BETWEEN seeds_low AND seeds_high AND taxis_low <= seeds_low AND seeds_high <= taxis_high)""",
}


@dataclass(frozen=True)
class Source:
    trips: pd.DataFrame
    """With the times in seconds since 1970."""
    roads: Path
    parties: np.ndarray
    """Real party sizes to draw from."""
    folder: Path
    copies: int = 0
    """So many of the trips are also in a second file."""


@dataclass
class RealTrips:
    name: str
    data: Path
    folder: Path
    limits: dict[str, float] = field(default_factory=dict)
    period = ()
    _trips: dict[str, int] = field(default_factory=dict)

    def source(self) -> Source:
        file, roads, zone = SETS[self.name]
        trips = pd.read_csv(self.data / file)
        for name in ("pickup_time", "dropoff_time"):
            if trips[name].dtype == object:
                trips[name] = pd.to_datetime(trips[name]).dt.tz_localize(zone).astype("int64") // 10**9
        parties = pd.read_csv(self.data / PARTIES, usecols=["passengers"])["passengers"].to_numpy()
        return Source(trips.assign(passengers=1), self.data / roads, parties[parties > 0], self.folder)

    def write(self, source: Source, folder: Path, name: str) -> Path:
        (folder / name).mkdir()
        source.trips.to_csv(folder / name / "a.csv", index=False)
        if source.copies:
            source.trips.tail(source.copies).to_csv(folder / name / "b.csv", index=False)
        self._trips[name] = len(source.trips)
        settings = {"timezone": SETS[self.name][2], "roads": str(source.roads), "scenarios": [SIZED | self.limits]}
        return dataset_file(folder, name=name, kind="taxi", source=name, **settings)

    def headlines(self, database: Connection, dataset: str) -> Headlines:
        [date] = Scope(dataset).dates(database)
        day = published_day(database, dataset, date)
        *_, fleet = headlines.fleet_figures(headlines.sized_fleets(day)["least"][0])
        [row] = day.rows(FIGURES)
        saved = Figure(SAVED, row["saved"], SHARE, row["saved"] - row["chance"], row["saved"] + row["chance"])
        figures = [replace(fleet, name=FLEET), Figure(FACTOR, row["factor"]), saved]
        print(
            f"    {dataset}: "
            + ", ".join(f"{own.name} {own} {own.caveat}".strip() for own in day.figures() + figures[1:])
        )
        return {("", figure.name): figure for figure in figures}

    def broken_laws(self, database: Connection, dataset: str) -> list[str]:
        given = {"dataset": dataset, "trips": self._trips[dataset]}
        counts = {law: database.execute(query, given).rowcount for law, query in LAWS.items()}
        return [f"{count} {law}" for law, count in counts.items() if count]
