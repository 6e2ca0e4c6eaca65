"""The report on a month of the synthetic year, and how often a comparison finds a change where there is none."""

import re
import time
from datetime import date, timedelta
from statistics import median

from benchmarks import workloads
from benchmarks.harness import Bench, command
from wayline.database.connection import connect
from wayline.database.selection import Scope
from wayline.machine import addresses
from wayline.reports.links import Address
from wayline.reports.ranges import range_view
from wayline.reports.span import Finding
from wayline.services import stack
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

NEEDS_SERVICES = False
"""The report starts those that it needs, and its time and memory include them."""
MONTH = 31
FORTNIGHTS, PAIRS = 20, 3


def measure(bench: Bench) -> None:
    if "null" not in bench.parts:
        _month(bench)
    if "month" not in bench.parts:
        _nothing_planted(bench)


def _month(bench: Bench) -> None:
    days = workloads.bus_dates([str(2 * MONTH)])
    file, page = workloads.bus_days(bench.folder / "year", days), bench.folder / "month.html"
    command("run", file, "--from", days[0], "--to", days[-1])
    options = ["--from", days[MONTH], "--to", days[-1], "--against", f"{days[0]}:{days[MONTH - 1]}", "-o", page]
    timing = bench.time("a month against the one before", lambda: command("report", file, *options), 1)
    bench.note("timed stop visits at timepoints", re.findall(r"Of (\S+) timed stop visits", page.read_text())[0])
    bench.note("the first time", f"{timing.cold_s:.1f} s", "at most 30 s", timing.cold_s <= 30)
    bench.note("memory", f"{timing.peak_gb:.1f} GB", "at most 2 GB", timing.peak_gb <= 2)
    bench.note("the file", f"{(size := page.stat().st_size / 1e6):.1f} MB", "under 10 MB", size < 10)
    _one_route(bench, (days[MONTH], days[-1]), (days[0], days[MONTH - 1]))


def _one_route(bench: Bench, month: tuple[date, date], before: tuple[date, date]) -> None:
    """As the UI's server makes them, with its imports done. The route is the one with the most visits."""
    with stack.using(stack.Need.DATABASE) as env, connect(env[addresses.DATABASE]) as database:
        query = "SELECT route_id FROM stop_visits WHERE dataset = 'year' GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
        [(route,)] = database.execute(query)

        def seconds(routes: list[str], against: tuple[date, date] | None) -> float:
            start = time.perf_counter()
            with range_view(database, Scope("year", month, routes=routes), against) as view:
                view.page(Address("range"))
            return time.perf_counter() - start

        seconds([route], None)
        for what, against in (("a month", None), ("a month against the one before", before)):
            pairs = [(seconds([], against), seconds([route], against)) for _ in range(PAIRS)]
            whole_s, route_s = map(median, zip(*pairs, strict=True))
            measured = f"{route_s:.1f} s of {whole_s:.1f} s, or {route_s / whole_s:.2f}"
            bench.note(
                f"the busiest route's page beside the whole, for {what}", measured, "a fifth", route_s <= whole_s / 5
            )


def _nothing_planted(bench: Bench) -> None:
    """Every date is drawn from a random stream of its own, so the fortnights are independent."""
    plan = TransitPlan(workloads.FIRST, days=14 * FORTNIGHTS, routes=4, trips_per_route=12, interval_s=15)
    command("run", write_transit(City(blocks=6), plan, bench.folder / "city").dataset_file)
    found: dict[str, list[tuple[int, int]]] = {"route": [], "stop": [], "segment": []}
    with stack.using(stack.Need.DATABASE) as env, connect(env[addresses.DATABASE]) as database:
        for first in plan.dates[::14]:
            before, now = ((first + timedelta(start), first + timedelta(start + 6)) for start in (0, 7))
            with range_view(database, Scope("synthetic_transit", now), before) as view:
                told = " ".join(f"{own.text} {own.unchanged}" for own in view.parts if isinstance(own, Finding))
            for compared, noun, changed in re.findall(r"(\d+) (\w+)s compared(?:, (\d+) changed)?", told):
                found[noun].append((int(compared), int(changed or 0)))
    for noun, counts in found.items():
        compared, changed = map(sum, zip(*counts, strict=True))
        what = f"{noun}s called changed in {len(counts)} fortnights with nothing planted"
        bench.note(what, f"{changed} of {compared:,}", "at most 5%", changed <= 0.05 * compared)
