"""Live dispatch at 1,000 requests a batch, beside the same policy on the same requests in a simulation.

`rush:N` sends N requests a batch.
"""

import time

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import Bench
from benchmarks.streaming import DEFAULT, WARM_UP_S, manhattan, step_between
from wayline.taxi.scenarios.simulation import simulate
from wayline.taxi.streaming.recording import DROPOFF, PICKUP
from wayline.taxi.streaming.trial import drivable_trips, on_trial

LOAD, RUSH_S = 1000, 40
"""By then there are more riders than taxis. Much longer, and there would be more than seats."""


def measure(bench: Bench) -> None:
    load, dataset = int(bench.parts[0]) if bench.parts else LOAD, manhattan(bench)
    trips, router = drivable_trips(dataset)
    due_s = np.arange(0, RUSH_S, DEFAULT.batch_s / load)
    with on_trial(dataset, DEFAULT, trips, router) as trial:
        trial.play(np.arange(0, WARM_UP_S, 1.0))
        first, started_s = trial.replay.sent, time.time()
        trial.play(due_s)
        trial.drain(DEFAULT.max_wait_s)
        live = step_between(trial, load, started_s, np.inf)
    assert live is not None
    bench.note("requests", f"{len(due_s):,} in {RUSH_S} s, {load:,} for each batch of {DEFAULT.batch_s:g} s")
    bench.note("p95 batch", f"{live.p95_s:.2f} s", "under 2 s", live.p95_s < DEFAULT.batch_s)
    bench.note("median batch", f"{live.median_s:.2f} s, of which {live.compute_median_s:.2f} s decide")

    rows = trips.iloc[np.arange(first, first + len(due_s)) % len(trips)][[*PICKUP, *DROPOFF, "passengers"]]
    rows["free_flow_s"], rows["direct_m"] = router.pairs(rows[PICKUP].to_numpy(), rows[DROPOFF].to_numpy())
    rows["request_time"] = pd.to_datetime(started_s + due_s, unit="s", utc=True).as_unit("us")
    rows = rows.reset_index(drop=True).dropna(subset="free_flow_s")
    rows = rows.assign(trip_id=rows.index.astype(str), sampled=False, source_file_id=1, source_row=1, extra=None)
    policy = DEFAULT.model_copy(update={"reassign": False})  # As in live dispatch.
    offline = simulate(pa.Table.from_pandas(rows), policy, router, trial.context.factors).summary.to_pylist()[0]
    served = offline["served_share"]
    bench.note("served in the simulation", f"{served:.1%}")
    bench.note("its p99 batch", f"{offline['compute_p99_s']:.2f} s")
    bench.note("served live", f"{live.assigned_share:.1%}", "within a point", live.assigned_share >= served - 0.01)
