"""A home beside the tests' own, whose services a test may kill or set up differently."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from tests.driving import Pipeline, wayline
from tests.shared_data import ROOT
from wayline.database.connection import connect
from wayline.machine import addresses

TRANSIT_TABLES = ("pings", "stop_visits", "trips_performed", "stays", "moves", "od_flow_parts", "row_counts", "rejects")
# These JVMs live for a minute, and would spend half of it in the optimising compiler.
BRIEF_JVM = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
# They take an eighth of a small run's time, and are tested in the shared home.
NO_LINEAGE_EVENTS = {"AIRFLOW__OPENLINEAGE__DISABLED": "true"}
HOLDER = """
import sys
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.services import stack

with stack.using(stack.Need[sys.argv[1]]) as env:
    with connect(env["WAYLINE_DATABASE_URL"]) as database:
        migrate(database)
    print("ready", flush=True)
    sys.stdin.read()
"""


class Home:
    def __init__(self, folder, user_environment, **variables):
        self.folder = folder
        self.env = user_environment | BRIEF_JVM | NO_LINEAGE_EVENTS | {"WAYLINE_HOME": str(folder)} | variables

    def command(self, *arguments):
        return wayline(*arguments, env=self.env)

    @contextmanager
    def started(self, log, *arguments):
        """A command in the background, which ends with the block."""
        with log.open("w") as output:
            command = [sys.executable, ROOT / "wayline", *map(str, arguments)]
            process = psutil.Popen(command, env=self.env, stdout=output, stderr=subprocess.STDOUT)
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait(120)

    @contextmanager
    def holding(self, need="DATABASE"):
        """A process that stands for a long command. It holds the services that it needs, and has migrated."""
        command = [sys.executable, "-c", HOLDER, need]
        with psutil.Popen(command, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
            assert holder.stdout.readline() == "ready\n"
            yield holder

    def recall(self, name):
        return json.loads((self.folder / "services" / f"{name}.json").read_text())

    def service(self, name):
        return psutil.Process(self.recall(f"{name}.process")["pid"])

    def database_url(self):
        return f"postgresql://wayline:{self.recall('postgres.secret')}@127.0.0.1:{self.recall('postgres.port')}/wayline"

    def processes(self):
        return [
            process
            for process in psutil.process_iter(["environ", "cwd", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE
            and (
                (process.info["environ"] or {}).get("WAYLINE_HOME") == str(self.folder)
                or str(process.info["cwd"]).startswith(f"{self.folder}/")
            )
        ]

    def listens_on(self):
        found = set()
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                found |= {item.laddr.ip for item in process.net_connections() if item.status == "LISTEN"}
        return {address.removeprefix("::ffff:") for address in found}


def until(condition, what, timeout_s=600, every_s=0.1):
    """Wait for `condition()` to give something, and return it."""
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(every_s)
    return found


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def task_processes(command):
    """The children of a `wayline run` that run its tasks. The others, such as Spark's warm-up, end at any moment."""
    found = []
    with suppress(psutil.NoSuchProcess):
        for child in command.children():
            with suppress(psutil.NoSuchProcess):
                if "wayline.orchestration.in_process" in child.cmdline():
                    found.append(child)
    return found


def transit_rows(dataset, url=None):
    """What a reader sees of a transit dataset at one instant, without the ids of runs."""
    with connect(url or addresses.database_url(), patient=True) as database, database.transaction():
        database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        return {name: Pipeline(database, {}).table(name, dataset).to_csv() for name in TRANSIT_TABLES}
