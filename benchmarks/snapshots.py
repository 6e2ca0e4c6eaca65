"""A feed kept as 20,000 small GTFS-Realtime files: the step `ingest` beside a plain loop, and then whole runs."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import yaml
from google.transit.gtfs_realtime_pb2 import FeedMessage

from benchmarks import workloads
from benchmarks.harness import PAIRS, Bench, command, note_longest_tasks, open_run
from wayline.pipeline.clean import file_names
from wayline.pipeline.inputs import RAW
from wayline.runs.run import Run
from wayline.transit import steps

COLUMNS = ("file", "source_row", "vehicle_id", "trip_id", "route_id", "time", "lat", "lon")


def measure(bench: Bench) -> None:
    """Its parts are `ingest` and `runs`."""
    source = workloads.snapshots()
    if "ingest" in bench.parts or not bench.parts:
        _measure_ingest(bench, source)
    if "runs" in bench.parts or not bench.parts:
        _measure_runs(bench, source)


def _measure_ingest(bench: Bench, source: Path) -> None:
    folder, seconds = source / "snapshots", []
    for pair in range(PAIRS):
        run = open_run(_dataset(bench.folder / f"pair{pair}", source, folder), "ingest", [])
        steps.load_reference.work(run.as_step(steps.load_reference))
        ingest = partial(steps.ingest.work, run.as_step(steps.ingest))
        seconds.append([_seconds(own) for own in (ingest, partial(_loop, folder), partial(_only_decode, folder))])
    ours_s, loop_s, decoding_s = np.transpose(seconds)
    theirs = pa.table(list(zip(*_loop(folder), strict=True)), names=COLUMNS)
    bench.note("files", f"{len(list(folder.iterdir())):,}, with {len(theirs):,} rows")
    bench.note("ingest", f"{np.median(ours_s):.2f} s")
    bench.note("the plain loop", f"{np.median(loop_s):.2f} s")
    bench.note("a loop that only calls `FromString`", f"{np.median(decoding_s):.2f} s")
    bench.at_most("ingest beside the plain loop", ours_s, loop_s, 3)
    same = _ingested(run).equals(theirs)
    bench.note("rows", "equal" if same else "different", "equal", same)
    bench.note("parsed copies and manifests in the lake", len(run.lake.names("_raw")))
    bench.note("ingest again", f"{_seconds(ingest):.2f} s")


def _measure_runs(bench: Bench, source: Path) -> None:
    *earlier, last = sorted((source / "snapshots").iterdir())
    (folder := bench.folder / "arriving").mkdir()
    for path in earlier:
        shutil.copy(path, folder)
    command("run", _dataset(bench.folder / "warm", source, folder))  # Compiles the kernels, and starts Spark's workers.
    run = partial(command, "run", _dataset(bench.folder / "runs", source, folder))
    bench.time("wayline run", run, 0)
    note_longest_tasks(bench, "runs", "its longest tasks")
    bench.time("again, unchanged", run, 0)
    shutil.copy(last, folder)
    bench.time("again, with one more file", run, 0)


def _dataset(folder: Path, source: Path, snapshots: Path) -> Path:
    """Under a new name, so that no file has been hashed or parsed for it."""
    settings = {"name": folder.name, "kind": "transit", "source": {"path": str(snapshots)}}
    folder.mkdir()
    (file := folder / "transit.yaml").write_text(yaml.safe_dump(settings | {"gtfs": str(source / "gtfs.zip")}))
    return file


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _loop(folder: Path) -> list[tuple[Any, ...]]:
    rows = []
    for path in sorted(folder.iterdir()):
        name = path.name
        for number, entity in enumerate(FeedMessage.FromString(path.read_bytes()).entity, 1):
            bus = entity.vehicle
            trip, place = bus.trip, bus.position
            rows.append(
                (
                    name,
                    number,
                    bus.vehicle.id,
                    trip.trip_id,
                    trip.route_id,
                    bus.timestamp,
                    place.latitude,
                    place.longitude,
                )
            )
    return rows


def _only_decode(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        FeedMessage.FromString(path.read_bytes())


def _ingested(run: Run[Any]) -> pa.Table:
    rows = run.lake.read_all(sorted({part["path"] for parts in run.load(RAW).values() for part in parts}))
    assert rows is not None
    names = file_names(run)
    rows = rows.append_column("file", pa.array(map(names.get, rows["source_file_id"].to_pylist())))
    seconds = rows["time"].cast(pa.timestamp("s", "UTC")).cast(pa.int64())
    rows = rows.drop_columns("time").append_column("time", seconds)
    return rows.select(COLUMNS).sort_by([("file", "ascending"), ("source_row", "ascending")])
