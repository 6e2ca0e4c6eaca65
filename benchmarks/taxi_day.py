"""A real day of New York's taxi trips under 3,000 pooled taxis, from the file to its report, with no service up."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from benchmarks.harness import Bench, command
from wayline.database.connection import Connection, connect
from wayline.machine import addresses
from wayline.machine.home import cache_dir
from wayline.reports.day import fetch
from wayline.roads.network.router import FILE
from wayline.services import stack

NEEDS_SERVICES = False


def measure(bench: Bench) -> None:
    file = manhattan(bench, "2015-12-01.csv.gz", {"name": "pooled", "taxis": 3000, "boarding_s": 0})
    shutil.rmtree(cache_dir() / "matrices", ignore_errors=True)
    for copy in (cache_dir() / "graphs").glob(f"*/{FILE}"):
        copy.unlink()
    timing = bench.time("from file to report", lambda: print(command("run", file)), 0)
    bench.note("its time", f"{timing.warm_s / 60:.1f} min", "at most 15 min", timing.warm_s <= 900)
    bench.note("its memory", f"{timing.peak_gb:.1f} GB", "at most 6 GB", timing.peak_gb <= 6)
    with database() as own:
        [found] = fetch(own, "SELECT * FROM scenario_results JOIN taxi_demand USING (dataset, date)", None)
        [error] = fetch(own, ERROR, None)
        tasks = own.execute(LONGEST).fetchall()
    bench.note("longest tasks", ", ".join(f"{task} {seconds:.0f} s" for task, seconds in tasks))
    served = "{served_share:.2%}, and {worst_hour_share:.2%} in the hour from {worst_hour:02}:00".format(**found)
    bench.note("served, of the requests", served, "at least 97.5%", found["served_share"] >= 0.975)
    for what, text in {
        "demand": "{trips:,} trips offered, which make {requests:,} requests; {never_offered:,} never offered",
        "mean wait": "{wait_mean_s:.0f} s",
        "mean extra time in the car": "{extra_in_car_mean_s:.0f} s",
        "driving": "{pooled_share:.0%} pooled; {empty_km:,.0f} km empty",
        "saved by pooling": "{saved_km:,.0f} of {unpooled_km:,.0f} km",
        "minimum fleet without pooling": "{minimum_fleet:,}",
        "travel time factors": "{low:.2f} to {high:.2f}",
        "their error on trips left out": "mean {mae_s:.0f} s, median {percent:.0f}%, on {held_out:,} trips",
        "OSRM's own error on those": "mean {free_flow_s:.0f} s",
    }.items():
        bench.note(what, text.format(**found, **error))


ERROR = """
    SELECT min(factor) AS low, max(factor) AS high, sum(trips_held_out) AS held_out,
           sum(mae_s * trips_held_out) / sum(trips_held_out) AS mae_s,
           sum(free_flow_mae_s * trips_held_out) / sum(trips_held_out) AS free_flow_s,
           sum(median_abs_pct_error * trips_held_out) / sum(trips_held_out) AS percent
    FROM travel_time_factors"""
LONGEST = "SELECT task, extract(epoch FROM finished_at - started_at) FROM run_tasks ORDER BY 2 DESC LIMIT 5"


def manhattan(bench: Bench, trips: str, *scenarios: dict[str, object]) -> Path:
    files = {"source": str(bench.shared(f"nyc-taxi/{trips}")), "roads": str(bench.shared("osm/manhattan.osm.pbf"))}
    values = {"name": "nyc", "kind": "taxi", "timezone": "America/New_York", "scenarios": list(scenarios)}
    (file := bench.folder / "nyc.yaml").write_text(yaml.safe_dump(values | files))
    return file


@contextmanager
def database() -> Iterator[Connection]:
    with stack.using(stack.Need.DATABASE) as env, connect(env[addresses.DATABASE]) as own:
        yield own
