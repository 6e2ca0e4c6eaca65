"""SIGKILL at 200 seeded random moments of real runs, while a collector takes pings.

Each round replaces a published date with another version of it. A moment is a task and a share of its usual time.
`faults:N` stops after N rounds.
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

import httpx
import psutil
import psycopg

from benchmarks import workloads
from benchmarks.harness import Bench
from tests.driving import dataset_file
from tests.homes import BRIEF_JVM, NO_LINEAGE_EVENTS, has_ended, transit_rows, until
from tests.plain_postgres import PlainPostgres
from tests.roads.server import free_port
from tests.s3_server import S3Server
from wayline import addresses
from wayline.database.connection import connect
from wayline.services import processes, spark, stack
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

NEEDS_SERVICES = False
SEED, ROUNDS, KILLS_IN_A_ROUND = 1, 20, 10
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
        with suppress(psutil.NoSuchProcess):
            return [child for child in self.process.children() if "in_process" in " ".join(child.cmdline())]
        return []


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


def measure(bench: Bench) -> None:
    files = [_version(bench.folder / str(trips), trips) for trips in (4, 6)]
    live = dataset_file(bench.folder, name="fleet", kind="transit", timezone="UTC", source={"live": True})
    chance, counts, kills = random.Random(SEED), Counter[str](), Counter[str]()
    with ExitStack() as running:
        server, s3 = running.enter_context(PlainPostgres()), running.enter_context(S3Server(bench.folder / "s3"))
        os.environ.update(
            BRIEF_JVM | NO_LINEAGE_EVENTS, WAYLINE_COLLECT_TOKEN="faults", AWS_EC2_METADATA_DISABLED="true"
        )
        os.environ.update({addresses.DATABASE: server.url(), addresses.LAKE: s3.uri(s3.bucket())})
        running.enter_context(stack.using(stack.Need.PIPELINE))
        versions = []
        for file in files:
            if (run := Command(bench.folder / "runs.log", "run", file)).process.wait():
                raise RuntimeError(run.log.read_text())
            versions.append(transit_rows("shaken"))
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

        for number in range(int(bench.parts[0]) if bench.parts else ROUNDS):
            run = Command(bench.folder / "runs.log", "run", files[number % 2], "--force")
            for kill in _draw(chance, number, list(usual_s.values())):
                while not _reach(run, kill, list(usual_s)[kill.place], usual_s):
                    counts["failed" if run.process.wait() else "outran"] += 1
                    run.start()
                strike(kill.victim)
                kills[kill.victim] += 1
                counts["torn"] += transit_rows("shaken") not in versions
            if run.process.wait():
                counts["failed"] += 1
                run.start()
                counts["failed again"] += bool(run.process.wait())
            counts["wrong"] += transit_rows("shaken") != versions[number % 2]
            print(f"  round {number + 1}: {dict(+counts)}, {fleet.acknowledged:,} pings", flush=True)
        sent = fleet.acknowledged
        until(lambda: fleet.acknowledged > sent, "the collector")
        fleet.done.set()
        fleet.join()
        with connect() as database:
            query = "SELECT count(*) FROM collected_pings WHERE extract(epoch FROM time) < %s"
            [(stored,)] = database.execute(query, [1772445600 + fleet.acknowledged // 20])
    bench.note("kills", f"{kills.total()}: " + ", ".join(f"{victim} {count}" for victim, count in kills.most_common()))
    bench.same("kills after which the date was torn", counts["torn"], 0)
    bench.note("runs that used up their retries, and were run again", counts["failed"])
    bench.same("undisturbed reruns that failed", counts["failed again"], 0)
    bench.same("rounds that ended with other tables than an undisturbed run's", counts["wrong"], 0)
    bench.same("pings stored, of those acknowledged", stored, fleet.acknowledged)


def _version(folder: Path, trips: int) -> Path:
    base = write_transit(City(blocks=6), TransitPlan(workloads.FIRST, routes=2, trips_per_route=trips), folder)
    return dataset_file(folder, base.dataset_file, name="shaken", streets=None)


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
