"""Both policies on a real Manhattan morning, and the time a batch takes at four times that demand."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import Bench
from wayline.machine.home import cache_dir
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.graph import build_graph
from wayline.roads.opening import open_router
from wayline.roads.router import Router
from wayline.taxi.checks.audit import audit
from wayline.taxi.checks.foresight import foreseen
from wayline.taxi.routing.calibration import TravelFactors, fit_factors, seconds
from wayline.taxi.scenarios.simulation import simulate
from wayline.taxi.settings import Cleaning, Scenario

NEEDS_SERVICES = False
TIMEZONE = "America/New_York"
POOLED = Scenario(name="optimal", taxis=700, capacity=4, max_wait_s=420, max_delay_s=840, boarding_s=0)
"""With the settings of Alonso-Mora et al. (2017)."""
HOUR_US = 3_600_000_000


def measure(bench: Bench) -> None:
    router, trips, factors = read_morning(bench)
    bench.note("requests with both ends near a road, and a route", f"{len(trips):,}")
    for seed in (1, 2, 3):
        _note_service(bench, f"seed {seed}", trips, POOLED.model_copy(update={"seed": seed}), router, factors)
    _note_service(bench, "without reassigning", trips, POOLED.model_copy(update={"reassign": False}), router, factors)
    _note_service(bench, "greedy", trips, POOLED.model_copy(update={"policy": "greedy"}), router, factors)
    name = "optimal, folded into an hour, 3,000 taxis"
    summary = _run(bench, name, fold(trips), POOLED.model_copy(update={"taxis": 3000}), router, factors)
    bench.note(f"{name}: served", f"{summary['served_share']:.2%}")
    p99_s = summary["compute_p99_s"]
    bench.note(f"{name}: p99 batch", f"{1000 * p99_s:.0f} ms", "at most 200 ms", p99_s <= POOLED.batch_s / 10)


def read_morning(bench: Bench) -> tuple[Router, pa.Table, TravelFactors]:
    file = bench.shared("nyc-taxi/2013-03-01_morning.csv.gz")
    osm = bench.shared("osm/manhattan.osm.pbf")
    router = open_router(None, build_graph(osm, cache_dir() / "graphs"), osm=osm)
    return router, *read_trips(file, router)


def read_trips(file: Path, router: Router) -> tuple[pa.Table, TravelFactors]:
    """The trips that can be driven, with their ends on the road, and the factors fitted to them."""
    rows = pd.read_csv(file, parse_dates=["pickup_time", "dropoff_time"])
    for end in (["pickup_lon", "pickup_lat"], ["dropoff_lon", "dropoff_lat"]):
        rows = rows[(rows[end].abs() <= (180, 90)).all(axis=1)].copy()
        rows[end], metres = router.snap(rows[end].to_numpy())
        rows = rows[metres <= Cleaning().max_road_distance_m].copy()
    rows["free_flow_s"], rows["direct_m"] = router.pairs(
        rows[["pickup_lon", "pickup_lat"]].to_numpy(), rows[["dropoff_lon", "dropoff_lat"]].to_numpy()
    )
    rows = rows.dropna(subset="free_flow_s")
    observed_s = (rows.pop("dropoff_time") - rows.pickup_time).dt.total_seconds().to_numpy()
    request_time = rows.pop("pickup_time").dt.tz_localize(TIMEZONE).dt.tz_convert("UTC").dt.as_unit("us")
    rows = rows.assign(trip_id=rows.index.astype(str), request_time=request_time, passengers=1, sampled=False)
    trips = pa.Table.from_pandas(rows.assign(source_file_id=1, source_row=rows.index + 1, extra=None))
    return trips, fit_factors(seconds(trips["request_time"]), observed_s, rows.free_flow_s.to_numpy(), TIMEZONE).factors


def fold(trips: pa.Table) -> pa.Table:
    """Every request at its own minute of the first hour."""
    micros = trips["request_time"].cast(pa.int64()).to_numpy()
    folded = pa.array(micros.min() // HOUR_US * HOUR_US + micros % HOUR_US, trips["request_time"].type)
    return trips.drop_columns("request_time").append_column("request_time", folded)


def _run(
    bench: Bench, name: str, trips: pa.Table, scenario: Scenario, router: Router, factors: TravelFactors
) -> dict[str, float]:
    started = time.perf_counter()
    outcome = simulate(trips, scenario, router, factors)
    wall_s = time.perf_counter() - started
    pace = np.ptp(seconds(trips["request_time"])) / wall_s
    found = audit(trips, outcome.rides, outcome.legs, scenario, router, factors)
    faults = {rule: n for rule, n in (found | {"foreseen": foreseen(outcome.rides, outcome.legs)}).items() if n}
    measured = f"{wall_s:.0f} s, {pace:.0f}x real time; {faults or 'no faults'}"
    bench.note(f"{name}: whole run, and its audit", measured, "no faults", not faults)
    if scenario == POOLED:
        engine = EmbeddedRouter(router.graph)
        found = audit(trips, outcome.rides, outcome.legs, scenario, engine, factors)
        text = f"{found['too_fast']} of {len(outcome.legs):,} legs too fast, {found['broken_limits']} limits broken"
        bench.note(f"{name}: audit on OSRM itself", text)
    return dict(outcome.summary.to_pylist()[0])


def _note_service(
    bench: Bench, name: str, trips: pa.Table, scenario: Scenario, router: Router, factors: TravelFactors
) -> None:
    found, is_held = _run(bench, name, trips, scenario, router, factors), name.startswith("seed")
    bench.note(
        f"{name}: served, mean wait, mean extra time in the car",
        "{served_share:.2%}, {wait_mean_s:.0f} s, {extra_in_car_mean_s:.0f} s".format(**found),
        "at least 98%, at most 168 s, at most 210 s" * is_held,
        not is_held
        or (found["served_share"] >= 0.98 and found["wait_mean_s"] <= 168 and found["extra_in_car_mean_s"] <= 210),
    )
    if scenario == POOLED or scenario.policy == "greedy":
        driving = (
            "{pooled_share:.0%} pooled; {loaded_km:,.0f} km loaded, {empty_km:,.0f} empty, {direct_km:,.0f} direct"
        )
        bench.note(f"{name}: driving", driving.format(**found))
    if scenario == POOLED:
        error = "mean {matrix_error_mean_s:.0f} s, p90 {matrix_error_p90_s:.0f} s"
        bench.note(f"{name}: matrix error", error.format(**found))
