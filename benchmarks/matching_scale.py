"""How the time and the memory of the step `stays` grow with the points, when it matches them to roads.

The points are Porto's real taxis, copied under other ids.
"""

import logging
from datetime import date

import pandas as pd

from benchmarks.harness import Bench, peak_memory
from benchmarks.routes import MAPS
from tests.driving import Pipeline, dataset_file, perform_named
from wayline.database.connection import connect

COPIES = (40, 400)
MOST_TIME, MOST_MEMORY = 12, 1.15


def measure(bench: Bench) -> None:
    logging.disable(logging.INFO)
    points, timings = pd.read_csv(bench.shared("porto/points.csv.gz")).drop(columns="trip_id"), []
    settings = {"kind": "trajectories", "timezone": "UTC", "roads": str(bench.shared(MAPS["porto"])), "fleet": True}
    with connect() as database:
        for copies in (1, *COPIES):
            (folder := bench.folder / (name := f"porto-{copies}")).mkdir()
            for copy in range(copies):
                points.assign(taxi_id=points["taxi_id"] * 1000 + copy).to_parquet(folder / f"{copy}.parquet")
            file = dataset_file(bench.folder, name=name, source=str(folder), **settings)
            run_id = Pipeline(database, {}).steps(file, date(2013, 7, 1), until="gate_clean")

            def match(run_id: str = run_id) -> None:
                print("   ", perform_named(run_id, "trajectories", "stays"))

            if copies in COPIES:
                with peak_memory(without="java") as peak:
                    timings.append(bench.time(what := f"{copies * len(points) / 1e6:.1f}M points", match, 0))
                bench.note(f"{what}: memory without Java's", f"{peak[0] / 1e9:.1f} GB")
            else:
                match()  # Compiles the kernels.
    few, many = timings
    bench.at_most("ten times the points", many.warm_s, few.warm_s, MOST_TIME)
    ratio = many.peak_gb / few.peak_gb
    bench.note("their memory", f"{ratio:.2f}x", "the same, within 15%", ratio <= MOST_MEMORY)
