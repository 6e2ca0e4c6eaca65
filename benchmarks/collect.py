"""The collector at the rate of Beijing's fleet and at full speed, on synthetic pings, beside a bare COPY.

`collect:N` shortens the ten minutes at full speed to N seconds.
"""

import io
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
from google.transit.gtfs_realtime_pb2 import FeedMessage

from benchmarks.harness import Bench
from wayline import keys
from wayline.cli.collect import token
from wayline.database.catalog import describe
from wayline.database.connection import connect
from wayline.database.loading import copy_in
from wayline.live.sender import Sender
from wayline.machine import addresses
from wayline.services import stack

NEEDS_SERVICES = False
VEHICLES, INTERVAL_S, SECONDS, BODY_ROWS, SENDERS = 30_000, 2, 60, 1000, 3
RATE = VEHICLES // INTERVAL_S
FULL_SPEED_SECONDS = 10
ENDURANCE_S, LARGE_BODY_ROWS = 600, 15_000
FIRST_S = 1_767_600_000


def measure(bench: Bench) -> None:
    file = bench.folder / "fleet.yaml"
    file.write_text("name: fleet\nkind: transit\ntimezone: Asia/Shanghai\nsource: {live: true}\n")
    pings = _pings(0, SECONDS)
    bodies = _bodies(pings, as_csv)
    with stack.using(stack.Need.DATABASE) as env, _collector(file) as (url, process), Sender(url, token()) as sender:
        for _ in range(2):  # The second time compiles the choice among copies.
            sender.send("positions", as_csv(_pings(-INTERVAL_S, 0)[:10]))

        def send(body: bytes, due: float) -> tuple[float, int]:
            time.sleep(max(due - time.perf_counter(), 0))
            sender.send("positions", body)
            return time.perf_counter() - due, process.memory_info().rss

        def send_all(bodies: list[bytes], step_s: float) -> tuple[np.ndarray, np.ndarray]:
            """For each body, the seconds from when it was due to its answer, and the collector's memory then."""
            with ThreadPoolExecutor(SENDERS) as pool:
                answers = pool.map(send, bodies, time.perf_counter() + step_s * np.arange(len(bodies)))
                late_s, memory = np.array(list(answers)).T
            return late_s, memory / 1e6

        late_s, memory_mb = send_all(bodies, BODY_ROWS / RATE)
        with connect(env[addresses.DATABASE]) as database:
            [(stored,)] = database.execute("SELECT count(*) - 10 FROM collected_pings")
            bench.note(f"stored in {SECONDS} s, at {RATE:,} a second", f"{stored:,}", "all", stored == len(pings))
            waits = f"{np.median(late_s) * 1000:.0f} ms median, {late_s.max() * 1000:.0f} ms at most"
            bench.note("from due to committed", waits, "never 2 s behind", late_s.max() < 2)
            note_memory(bench, "the collector's memory", memory_mb)

            for i, (name, encode) in enumerate({"CSV": as_csv, "JSON": _json, "GTFS-Realtime": _realtime}.items()):
                more = _pings(SECONDS + i * FULL_SPEED_SECONDS, SECONDS + (i + 1) * FULL_SPEED_SECONDS)
                seconds = send_all(_bodies(more, encode), 0)[0].max()
                bench.note(f"at full speed, {name}", f"{len(more) / seconds:,.0f} pings a second")
            seconds = send_all(bodies[: len(bodies) // 6], 0)[0].max()
            bench.note("at full speed, duplicates", f"{len(bodies) // 6 * BODY_ROWS / seconds:,.0f} pings a second")

            database.execute("CREATE TABLE bare (LIKE collected_pings INCLUDING ALL)")
            rows = pings.append_column("time", keys.instants(keys.integers(pings["timestamp"]) * keys.MICROSECONDS))
            constants = {"dataset": "fleet", "date": rows["time"][0].as_py().date(), "request_id": 1, "source_row": 1}
            bare = describe(database, "bare")
            constants = dict.fromkeys(set(bare.types) - set(rows.column_names)) | constants
            started = time.perf_counter()
            copy_in(database, bare, rows.to_batches(65_536), constants)
            rate = len(rows) / (time.perf_counter() - started)
            bench.note("bare binary COPY of the same rows, with the same index", f"{rate:,.0f} pings a second")
            _endure(bench, sender, process, rate)
            [(stored,)] = database.execute("SELECT count(*) FROM collected_pings")
            bench.same("pings stored in all, of those acknowledged", stored, sender.totals["stored"])


def _endure(bench: Bench, sender: Sender, process: psutil.Process, bare_rate: float) -> None:
    """Each body is the pings of one second, made from the first by changing its time."""
    seconds, template = int(bench.parts[0]) if bench.parts else ENDURANCE_S, as_csv(_pings(0, 1)[:LARGE_BODY_ROWS])
    times, started = count(FIRST_S + 1000), time.perf_counter()

    def keep_sending(_: int) -> list[tuple[float, float]]:
        answers = []
        while time.perf_counter() - started < seconds:
            answer = sender.send("positions", template.replace(b",%d," % FIRST_S, b",%d," % next(times)))
            assert answer["stored"] == LARGE_BODY_ROWS
            answers.append((time.perf_counter() - started, process.memory_info().rss / 1e6))
        return answers

    with ThreadPoolExecutor(SENDERS) as pool:
        done_s, memory_mb = np.array(sorted(chain(*pool.map(keep_sending, range(SENDERS))))).T
    rate, what = len(done_s) * LARGE_BODY_ROWS / done_s[-1], f"for {seconds} s, {LARGE_BODY_ROWS:,} in a request"
    target = "100,000, or over half the bare COPY"
    bench.note(f"at full speed {what}", f"{rate:,.0f} pings a second", target, rate >= min(100_000, bare_rate / 2))
    slowest = np.histogram(done_s, 10, (0, seconds))[0].min() * LARGE_BODY_ROWS * 10 / seconds
    bench.note("in the slowest tenth of that time", f"{slowest:,.0f} pings a second")
    note_memory(bench, "the collector's memory then", memory_mb)


def note_memory(bench: Bench, what: str, memory_mb: np.ndarray) -> None:
    _, early, *_, last = (part.max() for part in np.array_split(memory_mb, 6))
    bench.note(
        what, f"{early:.0f} MB in the second sixth, {last:.0f} MB in the last", "within 10%", last <= 1.1 * early
    )


@contextmanager
def _collector(file: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "wayline", "collect", str(file), "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line))), process
        finally:
            process.terminate()


def _pings(first_s: int, end_s: int) -> pa.Table:
    number = np.arange(first_s * RATE, end_s * RATE)
    vehicle, chance = number % VEHICLES, np.random.default_rng(1)
    return pa.table(
        {
            "vehicle_id": pa.array(vehicle * 7919 % 100_003).cast(pa.string()),
            "timestamp": FIRST_S + number // RATE,
            "lat": chance.uniform(39.7, 40.1, len(number)).round(6),
            "lon": chance.uniform(116.1, 116.7, len(number)).round(6),
            "trip_id": pa.array(vehicle + 10_000_000).cast(pa.string()),
            "route_id": pa.array(vehicle % 1000).cast(pa.string()),
            "speed_mps": chance.uniform(0, 15, len(number)).round(1),
        }
    )


def _bodies(pings: pa.Table, encode: Callable[[pa.Table], bytes]) -> list[bytes]:
    return [encode(pings[at : at + BODY_ROWS]) for at in range(0, len(pings), BODY_ROWS)]


def as_csv(pings: pa.Table) -> bytes:
    pyarrow.csv.write_csv(pings, text := io.BytesIO())
    return text.getvalue()


def _json(pings: pa.Table) -> bytes:
    return str(pings.to_pandas().to_json(orient="records")).encode()


def _realtime(pings: pa.Table) -> bytes:
    message = FeedMessage(header={"gtfs_realtime_version": "2.0"})
    for ping in pings.to_pylist():
        vehicle = {
            "vehicle": {"id": ping["vehicle_id"]},
            "timestamp": ping["timestamp"],
            "position": {"latitude": ping["lat"], "longitude": ping["lon"], "speed": ping["speed_mps"]},
            "trip": {"trip_id": ping["trip_id"], "route_id": ping["route_id"]},
        }
        message.entity.add(id=ping["vehicle_id"], vehicle=vehicle)
    return bytes(message.SerializeToString())
