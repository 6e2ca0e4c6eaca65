"""The step `measure_service`, which needs all of a date's routes."""

from collections import Counter

import numpy as np

from wayline import keys
from wayline.runs.run import Run
from wayline.transit.ingest.open_days import open_days
from wayline.transit.reference.loading import reference_of
from wayline.transit.settings import Settings
from wayline.transit.visits.service import cancelled_runs, scheduled_trips
from wayline.transit.visits.stop_radius import suggest_radius


def measure_service(run: Run[Settings]) -> str:
    reference, statuses, radii, as_of_s = reference_of(run), Counter[str](), list[int](), open_days(run)
    for day in run.days():
        if (minutes := run.table("ping_minutes", day)) is None:
            continue
        own, heard = reference.on(day), np.unique(keys.integers(minutes["minute"]))
        named = np.array([row["trip"] for row in run.read("named_trips", day)], np.int64)
        driven, cancelled = run.table("driven_runs", day), cancelled_runs(run.read("cancelled_trips", day), own)
        trips = scheduled_trips(own.network, own.day, driven, heard, named, cancelled, as_of_s.get(day))
        run.write("scheduled_trips", day, trips)
        statuses.update(trips["status"].to_pylist())
        counts = run.read("stand_distances", day)
        radius = suggest_radius(np.bincount([row["metres"] for row in counts], [row["stands"] for row in counts]))
        run.write("stop_radius", day, [radius])
        radii += filter(None, [radius["suggested_radius_m"]])
    summary = f"{statuses['observed']:,} scheduled trips observed, {statuses['not_observed']:,} not"
    return summary + (f"; a stop radius of {np.median(radii):.0f} m suits this network" if radii else "")
