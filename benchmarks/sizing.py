"""The smallest fleet that serves 95% of a real Manhattan morning within 5 minutes, from exact and blurred trips."""

import logging

import numpy as np

from benchmarks.degrading import taxi_harms, taxis
from benchmarks.harness import Bench
from tests.driving import Pipeline
from wayline.database.connection import connect
from wayline.reports.day import fetch

CLOSE = 0.15
BLURS = {
    "exact": [],
    "rounded to 5 min": [taxi_harms.rounded(5)],
    "rounded to 15 min": [taxi_harms.rounded(15)],
    "with durations, rounded to 15 min, at centres of hexagons": taxi_harms.AS_CHICAGO,
}
ANSWER = """SELECT * FROM scenario_results JOIN taxi_demand USING (dataset, date)
            WHERE dataset = %s AND scenario = 'least'"""
TOLD = "{taxis} taxis; {seeds_low} to {seeds_high} over seeds, and {taxis_low} to {taxis_high} in all"


def measure(bench: Bench) -> None:
    logging.disable(logging.INFO)
    morning = taxis.RealTrips("manhattan", bench.shared("nyc-taxi").parent, bench.folder, {"max_wait_s": 300})
    with connect() as database:
        for number, (blur, harms) in enumerate(BLURS.items()):
            source = morning.source()
            for harm in harms:
                source = harm(source, np.random.default_rng(0))
            Pipeline(database, {}).steps(morning.write(source, bench.folder, name := f"morning-{number}"))
            [row] = fetch(database, ANSWER, [name])
            if not harms:
                exact = row["taxis"]
                bench.note("minimum fleet without pooling or waiting", f"{row['minimum_fleet']:,}")
            is_met = abs(row["taxis"] / exact - 1) <= CLOSE and row["taxis_low"] <= exact <= row["taxis_high"]
            bench.note(blur, TOLD.format(**row), "within 15%, and the exact fleet in range" * bool(harms), is_met)
