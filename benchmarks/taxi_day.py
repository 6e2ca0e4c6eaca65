"""A synthetic day of 400,000 requests for 3,000 pooled taxis on the roads of Manhattan, beside the clock.

`taxi_day:2` takes only that many hours.
"""

import numpy as np
import pyarrow as pa

from benchmarks.dispatch import HOUR_US, POOLED, note_audit, read_morning
from benchmarks.harness import Bench
from wayline import keys
from wayline.taxi.dispatch.outcome import Outcome
from wayline.taxi.simulation import simulate

NEEDS_SERVICES = False
REQUESTS = 400_000
DEMAND = (40, 28, 20, 14, 11, 10, 21, 37, 46, 47, 45, 47, 49, 49, 50, 48, 41, 49, 60, 63, 59, 57, 56, 50)
"""By hour from midnight: a quiet night, a busy day and a busier evening."""
SCENARIO = POOLED.model_copy(update={"taxis": 3000})


def measure(bench: Bench) -> None:
    router, morning, factors = read_morning(bench)
    hours = int(bench.parts[0]) if bench.parts else len(DEMAND)
    trips, outcomes = draw_day(morning, hours), list[Outcome]()
    bench.note("requests", f"{len(trips):,} in {hours} hours")
    timing = bench.time("simulation", lambda: outcomes.append(simulate(trips, SCENARIO, router, factors)), 0)
    pace = 3600 * hours / timing.warm_s
    bench.note("beside the clock", f"{pace:.0f}x real time", "at least 100x", pace >= 100)
    service = "{served_share:.2%} served, {pooled_share:.0%} pooled, {wait_mean_s:.0f} s mean wait"
    bench.note("service", service.format(**outcomes[0].summary.to_pylist()[0]))
    note_audit(bench, "faults found by the audit", trips, outcomes[0], SCENARIO, router, factors)


def draw_day(morning: pa.Table, hours: int) -> pa.Table:
    """Each request has the two ends of a real trip, and a time of its own. The morning begins at 08:00."""
    random, midnight = np.random.default_rng(1), (keys.integers(morning["request_time"]).min() // HOUR_US - 8) * HOUR_US
    hour = random.choice(len(DEMAND), REQUESTS, p=np.array(DEMAND) / sum(DEMAND))
    hour = hour[hour < hours]
    trips = morning.take(random.integers(len(morning), size=len(hour))).drop_columns(["trip_id", "request_time"])
    times = keys.instants(midnight + hour * HOUR_US + random.integers(HOUR_US, size=len(hour)))
    ids = pa.array(np.arange(len(hour))).cast(pa.string())
    return trips.append_column("trip_id", ids).append_column("request_time", times)
