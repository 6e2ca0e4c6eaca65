"""One day of a large agency, with trip ids and without, beside the bare job and beside a tenth of it.

The first of them is then run again, over its published rows.

`large_day:22` takes only a day of that many routes.
"""

from functools import partial

import yaml

from benchmarks import workloads
from benchmarks.bare_job import bare_job
from benchmarks.harness import Bench, Timing, command, note_longest_tasks
from wayline.database.connection import connect

ROUTES = (22, 220)
FEEDS = {"with trip ids": ("positions", 3), "without trip ids": ("no_trips", 4)}
"""The folder of each, and the most that the run may take of the bare job's time."""
COUNTS = "SELECT count(*), count(DISTINCT vehicle_id), avg((trip_id IS NOT NULL)::int) FROM pings WHERE dataset = %s"


def measure(bench: Bench) -> None:
    timings: dict[str, list[Timing]] = {feed: [] for feed in FEEDS}
    for routes in map(int, bench.parts or ROUTES):
        folder = workloads.large_day(routes)
        bare, _ = bare_job(bench, sorted(folder.glob("positions/*")), f"{routes} routes: read, shuffle and COPY")
        for number, (feed, (source, ratio)) in enumerate(FEEDS.items()):
            what, name = f"{routes} routes, {feed}", f"large{routes}_{number}"
            settings = {
                "name": name,
                "kind": "transit",
                "source": str(folder / source),
            }
            settings |= {"gtfs": str(folder / "gtfs.zip"), "streets": str(folder / "streets.osm.pbf")}
            (file := bench.folder / f"{name}.yaml").write_text(yaml.safe_dump(settings))
            timings[feed].append(ours := bench.time(f"{what}: wayline run", partial(command, "run", file), 0))
            if bench.parts or routes == ROUTES[-1]:
                with connect() as database:
                    [(pings, buses, share)] = database.execute(COUNTS, [name])
                bench.note(f"{what}: published", f"{pings:,} pings of {buses:,} buses, {share:.1%} of them on a trip")
                note_longest_tasks(bench, name, f"{what}: longest tasks")
                bench.at_most(f"{what}: beside the bare job", ours.warm_s, bare.warm_s, ratio)
                bench.within_memory(f"{what}: memory", ours, 8)
    _rerun(bench, f"large{routes}_0", timings["with trip ids"][-1])
    for feed, (small, large) in ({} if bench.parts else timings).items():
        bench.at_most(f"ten times the routes, {feed}", large.warm_s, small.warm_s, 12)


def _rerun(bench: Bench, name: str, first: Timing) -> None:
    with connect() as database:
        before = database.execute(COUNTS, [name]).fetchall()
    again = bench.time(
        "the day again, with --force", partial(command, "run", bench.folder / f"{name}.yaml", "--force"), 0
    )
    with connect() as database:
        bench.same("the day again: pings", database.execute(COUNTS, [name]).fetchall()[0][0], before[0][0])
    note_longest_tasks(bench, name, "the day again: longest tasks")
    bench.at_most("the day again, beside its first run", again.warm_s, first.warm_s, None)
