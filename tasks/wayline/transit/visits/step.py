"""The step `measure_service`, which needs all of a date's routes."""

from collections import Counter

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.runs.run import Run
from wayline.transit.cleaning.step import coverage_of, interval_s
from wayline.transit.ingest.open_days import open_days
from wayline.transit.matching.assignment import MATCHES
from wayline.transit.reference.loading import reference_of
from wayline.transit.settings import Settings
from wayline.transit.trip_updates.step import skipped_calls
from wayline.transit.visits.service import Heard, cancelled_runs, service_tables, too_thin_to_tell
from wayline.transit.visits.stop_radius import suggest_radius


def measure_service(run: Run[Settings]) -> str:
    reference, statuses, radii, as_of_s = reference_of(run), Counter[str](), list[int](), open_days(run)
    for day in run.days():
        if (coverage := coverage_of(run, day)) is None:
            continue
        own, matches = reference.on(day), run.table("matches", day) or MATCHES.empty_table()
        named = np.array([row["trip"] for row in run.read("named_trips", day)], np.int64)
        heard = Heard(
            coverage,
            run.table("driven_runs", day),
            named,
            keys.integers(matches["replaces"]),
            cancelled_runs(run.read("cancelled_trips", day), own),
            [row["run"] for row in run.read("runs_not_run", day)],
            too_thin_to_tell(own.network, named, usual_s := interval_s(run, day)),
            skipped_calls(run, day),
        )
        tables = service_tables(own.network, own.day, heard, run.table("open_calls", day), as_of_s.get(day))
        feed = {
            "interval_s": pa.array([usual_s], pa.float64()),
            "vehicles": [len(matches["vehicle_id"].unique())],
        }
        tables["feed_coverage"] = keys.with_columns(tables["feed_coverage"], **feed)
        for name, rows in tables.items():
            run.write(name, day, rows)
        statuses.update(tables["scheduled_trips"]["status"].to_pylist())
        counts = run.read("stand_distances", day)
        radius = suggest_radius(np.bincount([row["metres"] for row in counts], [row["stands"] for row in counts]))
        run.write("stop_radius", day, [radius])
        radii += filter(None, [radius["suggested_radius_m"]])
    summary = f"{statuses['observed']:,} scheduled trips observed, {statuses['not_observed']:,} not"
    return summary + (f"; a stop radius of {np.median(radii):.0f} m suits this network" if radii else "")
