"""Live predictions for a synthetic fleet of 6,600 buses, on the machine's clock, and then after `kill -9`.

`serving:N` shortens the ten minutes to N seconds. The sender and the reader share the cores with all the rest.
"""

import io
import socket
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
from google.transit.gtfs_realtime_pb2 import FeedMessage

from benchmarks.collect import as_csv, note_memory
from benchmarks.harness import Bench
from wayline.cli.collect import token
from wayline.database.connection import connect
from wayline.live.sender import Sender
from wayline.machine import addresses
from wayline.services import stack

NEEDS_SERVICES = False
ROUTES, BUSES_OF_A_ROUTE, INTERVAL_S, SECONDS = 330, 20, 5, 600
BUSES = ROUTES * BUSES_OF_A_ROUTE
STOPS, LEG_M, LEG_S, CYCLE_S, TRIPS_OF_A_BUS = 60, 300, 55, 3600, 16
"""Each bus leaves a terminal every hour, from 04:00 on."""
DEGREE_M, FIRST_S = 111_195, 4 * 3600
PAUSE_S = 0.2
"""Between two of the reader's requests."""


@dataclass(frozen=True)
class Fetched:
    at_s: float
    stop_updates: int
    megabytes: float
    heard_s: np.ndarray
    """By bus, the time of the ping that its prediction rests on."""


def measure(bench: Bench) -> None:
    seconds, now = int(bench.parts[0]) if bench.parts else SECONDS, datetime.now(UTC)
    hours_east = 12 - now.hour  # So that it is about noon there.
    origin_s = int(now.replace(hour=0, minute=0, second=0).timestamp()) - 3600 * hours_east
    _write_gtfs(bench.folder / "gtfs.zip", f"Etc/GMT{-hours_east:+}")
    file = bench.folder / "fleet.yaml"
    file.write_text("name: fleet\nkind: transit\nsource: {live: true}\ngtfs: gtfs.zip\npredictions: true\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, sent, is_over = f"http://127.0.0.1:{port}", dict[int, float](), threading.Event()
    command = [sys.executable, "-m", "wayline", "collect", str(file), "--port", str(port)]

    with stack.using(stack.Need.DATABASE) as env, ExitStack() as running:

        def start() -> psutil.Process:
            process = running.enter_context(psutil.Popen(command, stdout=subprocess.DEVNULL))
            running.callback(lambda: process.is_running() and process.terminate())
            return process

        def keep_sending() -> None:
            chance, second = np.random.default_rng(1), int(time.time())
            with Sender(url, token()) as sender:
                while not is_over.wait(max((second := second + 1) + chance.random() - time.time(), 0)):
                    body, sent[second] = as_csv(_pings(second, origin_s, chance)), time.time()
                    sender.send("positions", body)

        collector = start()
        client = running.enter_context(
            httpx.Client(base_url=url, headers={"authorization": f"Bearer {token()}"}, timeout=60, trust_env=False)
        )
        while not _fetch(client):  # It reads the GTFS, and may compile.
            time.sleep(1)
        sending = running.enter_context(ThreadPoolExecutor(1)).submit(keep_sending)
        running.callback(is_over.set)
        _until_whole(client, time.time())
        began_s, fetched, memory_mb = time.time(), list[Fetched](), []
        while time.time() < began_s + seconds:
            fetched += filter(None, [_fetch(client)])
            memory_mb.append(sum(own.memory_info().rss for own in (collector, *collector.children(True))) / 1e6)
            time.sleep(PAUSE_S)
        _note_delays(
            bench, fetched, {second: at_s for second, at_s in sent.copy().items() if began_s < at_s < time.time() - 10}
        )
        note_memory(bench, "the memory of the collector and its predictor", np.array(memory_mb))

        children, killed_s = collector.children(True), time.time()
        collector.kill()
        collector.wait()
        start()
        back_s = _until_whole(client, time.time()) - killed_s
        bench.note("from kill -9 until predictions from new pings are served", f"{back_s:.0f} s", "30 s", back_s <= 30)
        left = [own for own in children if own.is_running() and own.status() != psutil.STATUS_ZOMBIE]
        bench.note("processes left by the kill", len(left), "none", not left)
        is_over.set()
        sending.result()
        with connect(env[addresses.DATABASE]) as database:
            [(stored,)] = database.execute("SELECT count(*) FROM collected_pings")
        bench.same("pings stored, of those sent", stored, len(sent) * BUSES // INTERVAL_S)


def _fetch(client: httpx.Client) -> Fetched | None:
    with suppress(httpx.TransportError):
        if (response := client.get("/trip-updates")).is_success:
            at_s, heard_s, stop_updates = time.time(), np.zeros(BUSES), 0
            for entity in FeedMessage.FromString(response.content).entity:
                own = entity.trip_update
                heard_s[int(own.vehicle.id)], stop_updates = own.timestamp, stop_updates + len(own.stop_time_update)
            return Fetched(at_s, stop_updates, len(response.content) / 1e6, heard_s)
    return None


def _until_whole(client: httpx.Client, since_s: float) -> float:
    while not ((found := _fetch(client)) and np.mean(found.heard_s >= since_s) > 0.99):
        time.sleep(PAUSE_S)
    return found.at_s


def _note_delays(bench: Bench, fetched: list[Fetched], sent: dict[int, float]) -> None:
    """A ping that no feed ever reflects counts as infinitely late."""
    heard_s, at_s, delays_s = np.array([own.heard_s for own in fetched]), np.array([own.at_s for own in fetched]), []
    for second, sent_s in sent.items():
        is_reflected = heard_s[:, _reporting(second)] >= second
        delays_s.append(np.where(is_reflected.any(axis=0), at_s[is_reflected.argmax(axis=0)] - sent_s, np.inf))
    half, most = np.quantile(np.concatenate(delays_s), [0.5, 0.95], method="higher")
    last = fetched[-1]
    bench.note(
        "the feed", f"{np.count_nonzero(last.heard_s):,} buses, {last.stop_updates:,} stops, {last.megabytes:.0f} MB"
    )
    what = "from sending a ping until a reader has a feed that rests on it"
    bench.note(what, f"{half:.2f} s median, {most:.2f} s at p95", "2 s at p95", most <= 2)


def _reporting(second: int) -> np.ndarray:
    return np.arange(second % INTERVAL_S, BUSES, INTERVAL_S)


def _first_departure_s(bus: np.ndarray) -> np.ndarray:
    return FIRST_S + bus % BUSES_OF_A_ROUTE // 2 * (2 * CYCLE_S // BUSES_OF_A_ROUTE) + bus // BUSES_OF_A_ROUTE


def _place(route: np.ndarray, along_m: np.ndarray) -> dict[str, np.ndarray]:
    """Half of the routes run east, and the others north across them. All wind a little."""
    across_m = route // 2 * 110 + 30 * np.sin(along_m / 400)
    east_m, north_m = np.where(route % 2, (along_m, across_m), (across_m, along_m))
    return {"lon": (east_m / DEGREE_M + 10).round(6), "lat": (north_m / DEGREE_M).round(6)}


def _pings(second: int, origin_s: int, chance: np.random.Generator) -> pa.Table:
    """Each bus is up to three minutes late, by an amount that keeps changing."""
    bus = _reporting(second)
    late_s = 90 + 90 * np.sin(second / 300 + bus)
    trip, since_s = np.divmod(second - origin_s - _first_departure_s(bus) - late_s, CYCLE_S)
    along_m = np.minimum(since_s / LEG_S, STOPS - 1) * LEG_M
    along_m = np.where((bus + trip) % 2, (STOPS - 1) * LEG_M - along_m, along_m) + chance.normal(0, 5, len(bus))
    ids = {"vehicle_id": bus, "trip_id": bus * TRIPS_OF_A_BUS + trip.astype(int)}
    return pa.table(ids | {"timestamp": np.full(len(bus), second)} | _place(bus // BUSES_OF_A_ROUTE, along_m))


def _write_gtfs(path: Path, zone: str) -> None:
    bus, number = np.divmod(trip := np.arange(BUSES * TRIPS_OF_A_BUS), TRIPS_OF_A_BUS)
    route, way = bus // BUSES_OF_A_ROUTE, (bus + number) % 2
    of_call, sequence = np.divmod(np.arange(len(trip) * STOPS), STOPS)
    clocks = pa.array([f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in range(86_400)])
    due = clocks.take((_first_departure_s(bus) + number * CYCLE_S)[of_call] + sequence * LEG_S)
    stop_id = route[of_call] * STOPS + np.where(way[of_call], STOPS - 1 - sequence, sequence)
    stop, points = np.arange(ROUTES * STOPS), 5 * (STOPS - 1) + 1
    shape, point = np.divmod(np.arange(2 * ROUTES * points), points)
    on_shapes = _place(shape // 2, np.where(shape % 2, points - 1 - point, point) * LEG_M / 5)
    days = dict.fromkeys(("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"), (1,))
    files = {
        "agency": {"agency_name": ["Synthetic"], "agency_timezone": [zone]},
        "calendar": {"service_id": [0], **days, "start_date": [20200101], "end_date": [20501231]},
        "routes": {"route_id": np.arange(ROUTES), "route_short_name": np.arange(ROUTES), "route_type": [3] * ROUTES},
        "stops": {"stop_id": stop, "stop_name": stop}
        | {f"stop_{axis}": own for axis, own in _place(stop // STOPS, stop % STOPS * LEG_M).items()},
        "shapes": {"shape_id": shape, "shape_pt_sequence": point}
        | {f"shape_pt_{axis}": own for axis, own in on_shapes.items()},
        "trips": {"route_id": route, "service_id": 0 * trip, "trip_id": trip, "block_id": bus}
        | {"direction_id": way, "shape_id": 2 * route + way},
        "stop_times": {"trip_id": of_call, "arrival_time": due, "departure_time": due, "stop_id": stop_id}
        | {"stop_sequence": sequence},
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, columns in files.items():
            pyarrow.csv.write_csv(pa.table(columns), text := io.BytesIO())
            archive.writestr(f"{name}.txt", text.getvalue())
