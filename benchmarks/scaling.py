"""How the time for stays on Spark grows with the input, and falls with cores and workers."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pyarrow.dataset as ds
import pyarrow.parquet as pq

import wayline.trajectories as wt
from benchmarks import workloads
from benchmarks.harness import Bench, Skipped, Timing
from benchmarks.stays import on_spark
from wayline.keyed import workers
from wayline.machine import addresses
from wayline.services import state

NEEDS_SERVICES = False


def measure(bench: Bench) -> None:
    if len(cores := sorted(os.sched_getaffinity(0))[:2]) < 2:
        raise Skipped("it needs two cores")
    points, tenfold, skewed = (
        workloads.phones() / "by_time.parquet",
        workloads.tenfold_phones(),
        workloads.skewed_phones(),
    )
    stays = pq.read_metadata(workloads.phones() / "stays.parquet").num_rows

    def timed(what: str, file: Path, expected: int, repeats: int) -> Timing:
        timing = bench.time(what, lambda: on_spark(spark, file, bench.folder / "stays"), repeats)
        bench.same(f"{what}: stays", ds.dataset(bench.folder / "stays").count_rows(), expected)
        return timing

    with _pinned(cores), wt.spark_session() as spark:
        base = timed("8.5M points, 2 cores", points, stays, 3)
        for what, folder in (("85M points", tenfold), ("85M points, a third of them of one object", skewed)):
            timing = timed(what, folder, 10 * stays if folder == tenfold else _count_stays(folder), 1)
            bench.at_most(f"{what}, beside 8.5M", timing.warm_s, base.warm_s, 12)
            bench.within_memory(f"{what}: memory", timing)
    with _pinned(cores[:1]), wt.spark_session() as spark:
        alone = timed("8.5M points, 1 core", points, stays, 3)
    bench.note("2 cores beside 1", f"{alone.warm_s / base.warm_s:.2f}x as fast")

    clustered = []
    for count, what in ((1, "8.5M points, 1 worker"), (2, "8.5M points, 2 workers")):
        with _pinned(cores), _cluster(bench.folder / f"cluster-{count}", cores[:count]), wt.spark_session() as spark:
            while workers.cores(spark) < count:
                time.sleep(0.5)
            clustered.append(timed(what, points, stays, 3))
    bench.note("2 workers beside 1", f"{clustered[0].warm_s / clustered[1].warm_s:.2f}x as fast")


def _count_stays(folder: Path) -> int:
    """Without Spark, and in another process, since that needs much memory. No object is in two files."""
    script = (
        "import sys, pyarrow.parquet as pq, wayline.trajectories as wt; from benchmarks.workloads import RULE; "
        "print(sum(wt.Instants.from_points(pq.read_table(file)).stays(RULE).count() for file in sys.argv[1:]))"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, *folder.iterdir()]))


@contextmanager
def _pinned(cores: list[int]) -> Iterator[None]:
    """Processes that are started meanwhile stay on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def _cluster(folder: Path, cores: list[int]) -> Iterator[None]:
    """A standalone master on loopback, with a worker on each of the cores."""
    with socket.create_server((state.LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    settings = {addresses.SPARK: f"spark://{state.LOOPBACK}:{port}", addresses.SPARK_SECRET: secrets.token_hex(16)}
    with patch.dict(os.environ, settings), ExitStack() as running:

        def serve(name: str, *arguments: str) -> None:
            env = os.environ | {"WAYLINE_HOME": str(folder / name), "SPARK_WORKER_CORES": "1"}
            log = running.enter_context(folder.with_name(f"{folder.name}-{name}.log").open("w"))
            command = [sys.executable, "-m", "wayline", "serve", *arguments]
            process = running.enter_context(subprocess.Popen(command, env=env, stdout=log, stderr=log))
            running.callback(process.terminate)

        serve("master", "spark-master", "--port", str(port))
        while not state.accepts(port):
            time.sleep(0.5)
        for core in cores:
            with _pinned([core]):
                serve(f"worker-{core}", "spark-worker")
        yield
