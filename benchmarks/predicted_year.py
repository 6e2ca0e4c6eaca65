"""The transit year once more, with each date's arrivals predicted every minute and scored.

`predicted_year:30` takes only that many days.
"""

from benchmarks import workloads
from benchmarks.harness import Bench, command, note_longest_tasks
from wayline.database.connection import connect

COUNTS = """SELECT count(DISTINCT date), sum(rows)::bigint, pg_database_size(current_database())
            FROM day_tables WHERE dataset = 'year' AND table_name = 'predictions' AND rows > 0"""


def measure(bench: Bench) -> None:
    year = workloads.bus_dates(bench.parts)
    first, file = (workloads.bus_days(bench.folder / name, days) for name, days in [("day", year[:1]), ("year", year)])
    for own in (first, file):
        own.write_text(f"{own.read_text()}predictions: {{every_s: 60}}\n")
    command("run", first)  # Compiles the kernels.
    timing = bench.time("wayline run", lambda: print(command("run", file)), 0)
    with connect() as database:
        [(dates, predictions, size)] = database.execute(COUNTS)
    bench.same("dates with predictions", dates, len(year))
    bench.note("predictions", f"{predictions:,}")
    bench.note("the database", f"{size / 1e9:.0f} GB")
    note_longest_tasks(bench, "year")
    bench.within_memory("memory of the run", timing, 8)
