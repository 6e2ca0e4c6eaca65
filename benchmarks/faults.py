"""Over 200 kills and faults at seeded random moments of real runs, while a collector takes pings.

Each round replaces a published date with another version of it. A kill's moment is a task and a share of its usual
time, and a fault's is the number of a request to S3. `faults:N` has N rounds.
"""

import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import psutil
import psycopg

from benchmarks import workloads
from benchmarks.harness import Bench
from tests.driving import dataset_file
from tests.homes import BRIEF_JVM, NO_LINEAGE_EVENTS, has_ended, task_processes, transit_rows, until
from tests.plain_postgres import PlainPostgres
from tests.roads.server import free_port
from tests.s3_faults import BUSY, CUT_ANSWER, CUT_REQUEST, DENIED, FaultyS3
from tests.s3_server import S3Server
from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.machine import addresses
from wayline.services import processes, spark, stack
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

NEEDS_SERVICES = False
SEED, ROUNDS, KILLS_IN_A_ROUND = 1, 8, 10
TRIES = 10
"""How many runs may end before the moment of one kill."""
FAULTS = {"403": DENIED, "503": BUSY, "cut request": CUT_REQUEST, "cut answer": CUT_ANSWER}
FAULTS_IN_A_ROUND = {
    "write": {"403": 2, "503": 3, "cut request": 3, "cut answer": 2},
    "read": {"403": 1, "503": 2, "cut request": 1, "cut answer": 2},
}
ENDS_THE_RUN = ("the task", "the command")
"""A round has one of these."""
OTHERS = {"Spark": 1, "PostgreSQL": 3, "the S3 server": 2, "the collector": 3}
"""With their weights. Spark takes longest to come back."""
TASKS = """SELECT task, extract(epoch FROM coalesce(t.finished_at, clock_timestamp()) - t.started_at)::float, t.state
           FROM run_tasks t WHERE run_id = (SELECT max(run_id) FROM runs WHERE started_at > %s) ORDER BY t.started_at"""


@dataclass(frozen=True, order=True)
class Kill:
    place: int
    """The number of the task."""
    share: float
    victim: str


class Command:
    """A `wayline` command in the background."""

    def __init__(self, log: Path, *arguments: object) -> None:
        self.log, self.call = log, [sys.executable, "-m", "wayline", *map(str, arguments)]
        self.start()

    def start(self) -> None:
        self.since = datetime.now(UTC)
        with self.log.open("a") as output:
            self.process = psutil.Popen(self.call, stdout=output, stderr=subprocess.STDOUT)

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()

    def tasks(self) -> list[psutil.Process]:
        return list(task_processes(self.process))


class Fleet(threading.Thread):
    """Sends each body until it is acknowledged, and never again."""

    def __init__(self, port: int) -> None:
        super().__init__(daemon=True)
        self.url, self.done, self.acknowledged = f"http://127.0.0.1:{port}/positions", threading.Event(), 0

    def run(self) -> None:
        with httpx.Client(headers={"Authorization": "Bearer faults"}, timeout=60, trust_env=False) as client:
            while not self.done.wait(0.2):
                rows = [f"{bus},{1772445600 + self.acknowledged // 20},52,5" for bus in range(20)]
                with suppress(httpx.HTTPError):
                    client.post(self.url, content="\n".join(["vehicle_id,time,lat,lon", *rows])).raise_for_status()
                    self.acknowledged += len(rows)


class Requests:
    """Counts the requests to S3, and decides which of them fail."""

    def __init__(self) -> None:
        self.seen, self.failed, self.lock = Counter[str](), Counter[str](), threading.Lock()
        self.due: dict[tuple[str, int], str] = {}

    def draw(self, chance: random.Random, usual: Counter[str]) -> None:
        """The faults are spread evenly over as many of the next requests as an undisturbed run makes."""
        with self.lock:
            for kind, wanted in FAULTS_IN_A_ROUND.items():
                faults = list(Counter(wanted).elements())
                for later, fault in zip(chance.sample(range(usual[kind]), len(faults)), faults, strict=True):
                    self.due[kind, self.seen[kind] + 1 + later] = fault

    def __call__(self, request: Any) -> object:
        kind = "read" if request.command in {"GET", "HEAD"} else "write"
        with self.lock:
            self.seen[kind] += 1
            if fault := self.due.pop((kind, self.seen[kind]), ""):
                self.failed[fault] += 1
        return FAULTS.get(fault)


class Reader(threading.Thread):
    """Compares the date with its two versions whenever it has been published, and whenever it is asked to."""

    def __init__(self, versions: list[dict[str, str]]) -> None:
        super().__init__(daemon=True)
        self.versions, self.done = versions, threading.Event()
        self.whole: list[bool] = []

    def look(self) -> None:
        self.whole.append(until(_rows, "the database") in self.versions)

    def run(self) -> None:
        last = None
        while not self.done.is_set():
            with suppress(psycopg.OperationalError), connect(patient=True) as database:
                while not self.done.wait(0.25):
                    if (now := database.execute("SELECT run_id, published_at FROM published_days").fetchall()) != last:
                        self.look()
                        last = now


def measure(bench: Bench) -> None:
    inputs = [_version(bench.folder / str(trips), trips) for trips in (4, 6)]
    rounds, requests, began = int(bench.parts[0]) if bench.parts else ROUNDS, Requests(), time.monotonic()

    def start_run(number: int) -> Command:
        file = dataset_file(bench.folder, name="shaken", kind="transit", **inputs[number % 2])
        return Command(bench.folder / "runs.log", "run", file, "--force")

    def tell(text: str) -> None:
        print(f"  {time.monotonic() - began:5.0f} s  {text}", flush=True)

    live = dataset_file(bench.folder, name="fleet", kind="transit", timezone="UTC", source={"live": True})
    chance, counts, kills = random.Random(SEED), Counter[str](), Counter[str]()
    with ExitStack() as running:
        server, s3 = running.enter_context(PlainPostgres()), running.enter_context(S3Server(bench.folder / "s3"))
        os.environ.update(
            BRIEF_JVM | NO_LINEAGE_EVENTS, WAYLINE_COLLECT_TOKEN="faults", AWS_EC2_METADATA_DISABLED="true"
        )
        (front := running.enter_context(FaultyS3(s3))).fault = requests
        os.environ.update({addresses.DATABASE: server.url(), addresses.LAKE: front.uri(s3.bucket())})
        running.enter_context(stack.using(stack.Need.PIPELINE))
        versions = []
        for number in (0, 1, 0):  # The last is as those of the rounds, with both versions' inputs parsed before.
            before = requests.seen.copy()
            if (run := start_run(number)).process.wait():
                raise RuntimeError(run.log.read_text())
            versions.append(transit_rows("shaken"))
            usual = requests.seen - before
            tell(f"an undisturbed run, with {usual['write']} writes and {usual['read']} reads on S3")
        (reader := Reader(versions)).start()
        running.callback(reader.done.set)
        usual_s = {task: seconds for task, seconds, _ in _tasks(run)}
        collector = Command(bench.folder / "collector.log", "collect", live, "--port", port := free_port())
        running.callback(collector.kill)
        (fleet := Fleet(port)).start()
        services = {"PostgreSQL": server, "the S3 server": s3, "the collector": collector}

        def strike(victim: str) -> None:
            if victim in services:
                services[victim].kill()
                services[victim].start()
            elif victim == "Spark":  # The watchdog starts it again.
                until(lambda: processes.running(spark.NAME), "Spark").kill()
            elif victim == "the task":
                until(run.tasks, "a task")[0].kill()
            else:
                orphans = run.tasks()
                run.kill()
                until(lambda: all(map(has_ended, orphans)), "the task to end with its command", 30)
                run.start()

        for number in range(1, rounds + 1):
            requests.draw(chance, usual)
            run = start_run(number)
            for kill in _draw(chance, number, list(usual_s.values())):
                for _ in range(TRIES):
                    if _reach(run, kill, list(usual_s)[kill.place], usual_s):
                        break
                    counts["failed" if run.process.wait() else "outran"] += 1
                    run.start()
                else:
                    raise RuntimeError(f"{TRIES} runs ended before the moment of {kill}")
                strike(kill.victim)
                kills[kill.victim] += 1
                reader.look()
                tell(f"killed {kill.victim} in {list(usual_s)[kill.place]}")
            while run.process.wait():
                counts["failed"] += 1
                faults_before = requests.failed.total()
                run.start()
                if run.process.wait() and requests.failed.total() == faults_before:
                    counts["failed again"] += 1
                    break
            counts["wrong"] += transit_rows("shaken") != versions[number % 2]
            so_far = (
                f"{kills.total()} kills, {requests.failed.total()} faults, {reader.whole.count(False)} torn or short"
            )
            tell(f"round {number} of {rounds}: {so_far}, {dict(+counts)}, {fleet.acknowledged:,} pings")
        assert reader.is_alive(), "the reader has failed"
        sent = fleet.acknowledged
        until(lambda: fleet.acknowledged > sent, "the collector")
        fleet.done.set()
        fleet.join()
        with connect() as database:
            query = "SELECT count(*) FROM collected_pings WHERE extract(epoch FROM time) < %s"
            [(stored,)] = database.execute(query, [1772445600 + fleet.acknowledged // 20])
    for what, found in {"kills": kills, "requests to S3 that failed": requests.failed}.items():
        bench.note(what, f"{found.total()}: " + ", ".join(f"{name} ({count})" for name, count in found.most_common()))
    total, least = kills.total() + requests.failed.total(), 200 * rounds // ROUNDS
    bench.note("kills and faults", total, f"at least {least}", total >= least)
    bench.note("readings of the date, after each kill and each publication", len(reader.whole))
    bench.same("readings in which the date was torn or short", reader.whole.count(False), 0)
    bench.note("runs that failed, and were run again", counts["failed"])
    bench.same("undisturbed reruns that failed", counts["failed again"], 0)
    bench.same("rounds that ended with other tables than an undisturbed run's", counts["wrong"], 0)
    bench.same("pings stored, of those acknowledged", stored, fleet.acknowledged)


def _version(folder: Path, trips: int) -> dict[str, str]:
    base = write_transit(City(blocks=6), TransitPlan(workloads.FIRST, routes=2, trips_per_route=trips), folder)
    dataset = load_dataset(base.dataset_file)
    return {"source": str(folder / dataset.source.path), "gtfs": str(folder / "gtfs.zip")}


def _rows() -> dict[str, str] | None:
    """None if the database was killed meanwhile."""
    with suppress(psycopg.OperationalError):
        return transit_rows("shaken")
    return None


def _draw(chance: random.Random, number: int, usual_s: list[float]) -> list[Kill]:
    """The moments are spread evenly over the time that an undisturbed run spends in its tasks."""
    victims = [ENDS_THE_RUN[number // 2 % 2], *chance.choices([*OTHERS], [*OTHERS.values()], k=KILLS_IN_A_ROUND - 1)]
    places = chance.choices(range(len(usual_s)), usual_s, k=len(victims))
    return sorted(Kill(place, chance.random(), victim) for place, victim in zip(places, victims, strict=True))


def _reach(run: Command, kill: Kill, task: str, usual_s: dict[str, float]) -> bool:
    """Wait until the task has had the share of its time, or is over. False if the run has ended."""
    while run.process.poll() is None:
        for name, seconds, state in _tasks(run):
            if name == task and (state == "success" or seconds >= kill.share * usual_s[task]):
                return kill.victim != "the task" or bool(run.tasks())
        time.sleep(0.05)
    return False


def _tasks(run: Command) -> list[tuple[str, float, str]]:
    try:
        return _watching().execute(TASKS, [run.since]).fetchall()
    except psycopg.OperationalError:
        _watching.cache_clear()
        return []


_watching = cache(connect)
