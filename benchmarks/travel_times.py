"""The error of simulated travel times on real trips that were left out of the fit, with and without street speeds."""

import logging
from datetime import date
from itertools import product

import numpy as np

from benchmarks.harness import Bench
from tests.driving import Pipeline, dataset_file
from wayline.database.connection import connect
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.taxi.routing.calibration import median_error_pct

LARGEST_ERROR = 20
FILES = {date(2013, 3, 1): "2013-03-01_morning.csv.gz", date(2015, 12, 1): "2015-12-01.csv.gz"}
WAYS = {"none": "a factor for each hour", "auto": "with fitted speeds"}


def measure(bench: Bench) -> None:
    logging.disable(logging.INFO)
    common = {"kind": "taxi", "timezone": "America/New_York", "scenarios": [{"name": "pooled", "taxis": 10}]}
    common["roads"] = str(bench.shared("osm/manhattan.osm.pbf"))
    with connect() as database:
        for (day, trips), (speeds, how) in product(FILES.items(), WAYS.items()):
            name, source = f"nyc-{day}-{speeds}", str(bench.shared(f"nyc-taxi/{trips}"))
            file = dataset_file(bench.folder, name=name, source=source, street_speeds=speeds, **common)
            run_id, lake = Pipeline(database, {}).steps(file, day, until="route"), Lake(addresses.lake_uri(), name)
            hours = lake.read_all(lake.parts("travel_time_factors", day, run_id))
            error, scored = median_error_pct(hours.to_pylist()), hours.to_pandas().dropna()
            mean_s, count = (
                np.average(scored["mae_s"], weights=scored["trips_held_out"]),
                scored["trips_held_out"].sum(),
            )
            text = f"median {error:.1f}%, mean {mean_s:.0f} s, on {count:,} trips"
            text += f"; factors of {scored['factor'].min():.2f} to {scored['factor'].max():.2f}"
            is_held = speeds == "auto"
            bench.note(
                f"{day}, {how}", text, f"at most {LARGEST_ERROR}%" * is_held, not is_held or error <= LARGEST_ERROR
            )
