"""Robust stays in 8.5M points beside the published method, and trips and legs beside trackintel's."""

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import peers, workloads
from benchmarks.harness import Bench
from benchmarks.peers import TRACKINTEL, WAYLINE

NEEDS_SERVICES = False
SAMPLE = 0.02
"""The share of the objects that trackintel is timed on."""


def measure(bench: Bench) -> None:
    file = workloads.phones() / "by_object.parquet"
    points, timings = pq.read_table(file), {}
    bench.note("points", f"{len(points):,}")
    for method in ("published", "robust"):
        timings[method], found = peers.timed(WAYLINE, "stays", file=file, rule={"method": method})
        bench.record(f"{method} stays", timings[method])
        bench.note(f"{method} stays found", f"{len(found):,}")
    bench.at_most("robust beside published", timings["robust"].warm_s, timings["published"].warm_s, 2)
    ours, found = peers.timed(WAYLINE, "trips_and_legs", file=file, repeats=2)
    bench.record("wayline's trips and legs", ours)
    bench.note("found", f"{found.trips[0]:,} trips, {found.legs[0]:,} legs")
    objects = pc.unique(points["object_id"])
    sample = points.filter(pc.is_in(points["object_id"], objects[: round(SAMPLE * len(objects))]))
    pq.write_table(sample, part := bench.folder / "sample.parquet")
    theirs, found = peers.timed(TRACKINTEL, "trips_and_legs", file=part, repeats=0)
    bench.record(f"{TRACKINTEL} on {len(sample):,} of the points", theirs)
    bench.note("found there", f"{found.trips[0]:,} trips, {found.legs[0]:,} legs")
    bench.faster("for each point, beside trackintel", ours.warm_s, theirs.warm_s * len(points) / len(sample), 20)
