"""A transit year through `wayline run`, beside reading, shuffling and copying the same rows into PostgreSQL.

`year:30` takes only that many days.
"""

import re
from datetime import date, timedelta
from typing import Any

from benchmarks import workloads
from benchmarks.bare_job import bare_job
from benchmarks.harness import Bench, Timing, command, note_longest_tasks
from wayline.database.connection import connect

SPARE_DAYS = 3
"""Added one by one: the first is the cold time, and the better of the others the warm."""
OWN = "dataset = 'year'"
PLANS = {
    "one route's day": "service_date = '{day}' AND route_id = 'R7'",
    "one map window on every day": "geom && ST_Expand(ST_Point({lon}, {lat}, 4326), 0.00002)",
}


def measure(bench: Bench) -> None:
    year = workloads.bus_dates(bench.parts)
    file = workloads.bus_days(bench.folder / "year", year)
    spare = [year[-1] + timedelta(1 + number) for number in range(SPARE_DAYS)]
    empty = _add_days(bench, "a day on an empty database", "spare", spare)

    # First, since afterwards it would share the cores with autovacuum.
    bare, copied = bare_job(bench, [file.parent / "positions" / f"{day}.csv.gz" for day in year])

    ours = bench.time("wayline run", lambda: print(command("run", file, "--from", year[0], "--to", year[-1])), 0)
    cleaning = f"FROM row_counts WHERE {OWN} AND stage = 'clean' GROUP BY 1"
    counts = dict(_rows(f"SELECT coalesce(reason, outcome), sum(rows)::bigint {cleaning}"))
    bench.note("raw rows", f"{counts['read']:,}, {counts['duplicate'] / counts['read']:.0%} of them duplicates")
    bench.same("dates published", _rows(f"SELECT count(*) FROM published_days WHERE {OWN}")[0][0], len(year))
    bench.same("pings published, of rows kept", _rows(f"SELECT count(*) FROM pings WHERE {OWN}")[0][0], counts["kept"])
    note_longest_tasks(bench, "year")
    _check_plans(bench, year[len(year) // 2])

    full = _add_days(bench, "a day added to the year", "year", spare)
    bench.at_most("a day added to the year, beside on an empty database", full.warm_s, empty.warm_s, 1.25)

    bench.same("rows copied, of raw rows", copied, counts["read"])
    bench.at_most("the run beside the bare job", ours.warm_s, bare.warm_s, 2.2)
    bench.within_memory("memory of the run", ours, 8)


def _rows(query: str) -> list[tuple[Any, ...]]:
    with connect() as database:
        return database.execute(query).fetchall()


def _add_days(bench: Bench, what: str, dataset: str, days: list[date]) -> Timing:
    waiting = iter(days)

    def add() -> None:
        command("run", workloads.bus_days(bench.folder / dataset, [day := next(waiting)]), "--date", day)

    return bench.time(f"wayline run, {what}", add, len(days) - 1)


def _check_plans(bench: Bench, day: date) -> None:
    [(lon, lat)] = _rows(
        f"SELECT lon, lat FROM pings WHERE {OWN} AND service_date = '{day}' AND motion_class = 'running' LIMIT 1"
    )
    for what, condition in PLANS.items():
        query = f"SELECT * FROM pings WHERE {OWN} AND {condition.format(day=day, lon=lon, lat=lat)}"
        plan = [line for (line,) in _rows(f"EXPLAIN (ANALYZE, COSTS false, TIMING false, BUFFERS false) {query}")]
        scans = re.findall(r"(Seq|Heap|Index) Scan (?:using \S+ )?on pings_\w+_\d{8} ", "\n".join(plan))
        indexed = len(scans) - scans.count("Seq")
        found = f"{indexed} of {len(scans)} partitions by an index"
        bench.note(what, found, "an index, or one partition", len(scans) == 1 or 0 < indexed == len(scans))
