"""Live dispatch at 1,000 requests a batch, beside the same policy on the same requests in a simulation.

The load is then kept up until the fleet is full. `rush:N` sends N requests a batch, and `rush:short` stops early.
"""

import threading
import time
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

from benchmarks.harness import Bench, processes_of_wayline
from benchmarks.streaming import DEFAULT, WARM_UP_S, manhattan, step_between
from wayline.taxi.scenarios.simulation import simulate
from wayline.taxi.streaming.recording import DROPOFF, PICKUP
from wayline.taxi.streaming.trial import Trial, drivable_trips, on_trial

LOAD, RUSH_S, KEPT_UP_S = 1000, 40, 300
"""After 40 s there are more riders than taxis, and after about 100 s more than seats."""
ANSWERS = """
    SELECT count(*), count(taxi_id),
           percentile_cont(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY date_part('epoch', assigned_time - request_time))
    FROM live_requests LEFT JOIN live_assignments USING (dataset, request_id, part)
    WHERE dataset = %s AND request_time BETWEEN to_timestamp(%s) AND to_timestamp(%s)"""
BROKEN_PROMISES = """
    SELECT count(*) FROM live_requests JOIN live_assignments USING (dataset, request_id, part)
    WHERE dataset = %s AND (date_part('epoch', pickup_time - request_time) > %s
                            OR date_part('epoch', dropoff_time - request_time) - direct_s > %s)"""


def measure(bench: Bench) -> None:
    load, dataset = next((int(part) for part in bench.parts if part.isdigit()), LOAD), manhattan(bench)
    trips, router = drivable_trips(dataset)
    due_s = np.arange(0, RUSH_S, DEFAULT.batch_s / load)
    with on_trial(dataset, DEFAULT, trips, router) as trial:
        trial.play(np.arange(0, WARM_UP_S, 1.0))
        first, started_s, before = trial.replay.sent, time.time(), _cpu_s()
        trial.play(due_s)
        rushed_s = time.time()
        if "short" not in bench.parts:
            trial.play(np.arange(0, KEPT_UP_S - RUSH_S, DEFAULT.batch_s / load))
        used, ended_s = _cpu_s() - before, time.time()
        trial.drain(DEFAULT.max_wait_s)
        served_live = _note_span(bench, trial, load, f"the first {RUSH_S} s", started_s, rushed_s)
        if "short" not in bench.parts:
            _note_span(bench, trial, load, f"all {KEPT_UP_S} s", started_s, ended_s)
        limits = [trial.job.name, DEFAULT.max_wait_s, DEFAULT.max_delay_s]
        [(broken,)] = trial.job.database.execute(BROKEN_PROMISES, limits)
        bench.note("assignments beyond a limit", broken, "none", not broken)
    shares = (f"{name} {seconds / (ended_s - started_s):.2f}" for name, seconds in used.most_common())
    bench.note("cores in use", ", ".join(shares))

    rows = trips.iloc[np.arange(first, first + len(due_s)) % len(trips)][[*PICKUP, *DROPOFF, "passengers"]]
    rows["free_flow_s"], rows["direct_m"] = router.pairs(rows[PICKUP].to_numpy(), rows[DROPOFF].to_numpy())
    rows["request_time"] = pd.to_datetime(started_s + due_s, unit="s", utc=True).as_unit("us")
    rows = rows.reset_index(drop=True).dropna(subset="free_flow_s")
    rows = rows.assign(trip_id=rows.index.astype(str), sampled=False, source_file_id=1, source_row=1, extra=None)
    policy = DEFAULT.model_copy(update={"reassign": False})  # As in live dispatch.
    served = (
        simulate(pa.Table.from_pandas(rows), policy, router, trial.context.factors).summary["served_share"][0].as_py()
    )
    text = f"{served_live:.1%} live, {served:.1%} in the simulation"
    bench.note(f"served of the first {RUSH_S} s", text, "within a point", served_live >= served - 0.01)


def _note_span(bench: Bench, trial: Trial, load: int, name: str, from_s: float, until_s: float) -> float:
    """Returns the share of its requests that have a taxi."""
    step = step_between(trial, load, from_s, until_s + DEFAULT.batch_s)
    assert step is not None
    [(requests, assigned, (half_s, most_s))] = trial.job.database.execute(ANSWERS, [trial.job.name, from_s, until_s])
    bench.note(f"{name}: requests", f"{requests:,}, of which {assigned:,} got a taxi")
    bench.note(f"{name}: p95 batch", f"{step.p95_s:.2f} s", "under 2 s", step.p95_s < DEFAULT.batch_s)
    bench.note(f"{name}: median batch", f"{step.median_s:.2f} s, of which {step.compute_median_s:.2f} s decide")
    bench.note(f"{name}: from request to taxi", f"median {half_s:.1f} s, p95 {most_s:.1f} s")
    return float(assigned / requests)


def _cpu_s() -> Counter[str]:
    """This process generates the load on its main thread, and is the collector on the others."""
    used = Counter[str]()
    for process in processes_of_wayline():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            name = "PostgreSQL" if "postgres" in command else "dispatcher" if "foreach_batch" in command else "Spark"
            used["collector" if process.pid == psutil.Process().pid else name] += sum(process.cpu_times()[:2])
    [main] = (own for own in psutil.Process().threads() if own.id == threading.main_thread().native_id)
    used["load generator"] = main.user_time + main.system_time
    used["collector"] -= used["load generator"]
    return used
