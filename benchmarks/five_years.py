"""1,830 small synthetic dates of a transit feed, on a PostgreSQL server with default settings."""

import os
from functools import partial

from benchmarks import workloads
from benchmarks.harness import Bench
from tests.driving import wayline
from tests.plain_postgres import PlainPostgres
from wayline.database.catalog import dataset_tables
from wayline.database.connection import connect
from wayline.machine import addresses
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

NEEDS_SERVICES = False
DAYS = 1830


def measure(bench: Bench) -> None:
    plan = TransitPlan(workloads.FIRST, days=DAYS, routes=1, trips_per_route=4, interval_s=30)
    file, backup = write_transit(City(blocks=4), plan, bench.folder / "data").dataset_file, bench.folder / "backup.zip"

    def command(url: str, home: str, *arguments: object) -> None:
        env = os.environ | {addresses.DATABASE: url, "WAYLINE_HOME": str(bench.folder / home)}
        done = wayline(*arguments, env=env, timeout_s=None)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        print(done.stdout[:2500])

    with PlainPostgres() as server, connect(server.url(), patient=True) as first:
        first.execute("CREATE DATABASE second")
        urls = server.url(), server.url(database="second")
        bench.note("max_locks_per_transaction", first.execute("SHOW max_locks_per_transaction").fetchall()[0][0])
        bench.time("run", partial(command, urls[0], "home", "run", file), 0)
        counts = _counts(urls[0])
        bench.same("dates published", counts["published_days"], DAYS)
        bench.note("pings", f"{counts['pings']:,}")
        bench.note("tables and views read over all dates", len(counts))
        bench.time("backup", partial(command, urls[0], "home", "backup", backup), 0)
        bench.time("restore", partial(command, urls[1], "other", "restore", backup), 0)
        bench.same(
            "of those, with as many rows after the restore", len(counts.items() & _counts(urls[1]).items()), len(counts)
        )
        bench.time("remove", partial(command, urls[0], "home", "remove", file, "--yes"), 0)
        bench.same("rows left", sum(_counts(urls[0]).values()), 0)


def _counts(url: str) -> dict[str, int]:
    with connect(url) as database:
        count = "SELECT count(*) FROM {}"
        return {table: database.execute(count.format(table)).fetchall()[0][0] for table in dataset_tables(database)}
