"""The figures that the trajectories suites in expectations/ check."""

from datetime import date
from typing import Any

from pyspark.sql import functions as sf

from wayline.flows.checks import OUTSIDE_HINT, flow_measures
from wayline.flows.tiling import TILES, tessellation
from wayline.keyed import spark
from wayline.keyed.passes import by_date
from wayline.pipeline.clean import clean_measures
from wayline.quality.gate import aggregate, gate
from wayline.runs.run import Run
from wayline.trajectories.ingest.layout import position_of
from wayline.trajectories.laws import broken_laws
from wayline.trajectories.settings import Settings
from wayline.trajectories.steps import CLEANED

SAMPLE_ROWS = 2000


def gate_clean(run: Run[Settings]) -> str:
    measures, inside = clean_measures(run), _shares_in_tiles(run) if run.load(TILES) else {}
    for day, figures in measures.items():
        tracked = [row["coverage"] for row in run.read("object_days", day)]
        figures["coverage"] = sum(tracked) / len(tracked) if tracked else None
        figures["in_tiles_share"] = inside.get(day, {}).get("share")
        figures["details"]["in_tiles_share"] = OUTSIDE_HINT
    return gate(run, measures)


def gate_results(run: Run[Settings]) -> str:
    days = run.days(neighbours=True)
    measures = flow_measures(run)
    for day, figures in measures.items():
        figures["impossible_moves"] = run.totals("link_counts", day)["impossible"]
        figures["details"]["impossible_moves"] = "They are in skipped_moves. Check that each id is one device."
        fixes = {row["outcome"]: row["rows"] for row in run.read("row_counts", day) if row["stage"] == "roads"}
        figures["off_network_share"] = 1 - fixes["kept"] / fixes["read"] if fixes else None
        figures["details"]["off_network_share"] = "Check that the file in `roads` covers the area of the traces."
    found = broken_laws(run, days)
    summary = gate(run, {day: measures[day] | found[day] for day in days})
    if blocked := sorted(set(days) - set(run.days(neighbours=True))):
        for day in run.days(neighbours=True):
            run.end_day(day, "blocked", f"its stays were found together with those of {blocked[0]}, which is blocked")
    return summary


def _shares_in_tiles(run: Run[Settings]) -> dict[date, dict[str, Any]]:
    """Measured before the stays, on a fixed sample, so that a date with the wrong tiles affects no other."""
    view, days = run.dataset.source.view, run.days()
    if (frame := spark.read_table(run, CLEANED[view], days)) is None:
        return {}
    lon, lat = position_of(view)
    every = by_date({day: max(1, run.count(CLEANED[view], [day]) // SAMPLE_ROWS) for day in days})
    chosen = sf.pmod(sf.xxhash64("object_id", "departure_time" if view == "moves" else "time"), every) == 0
    sample = frame.where(chosen & sf.col(lon).isNotNull()).select("date", lon, lat)
    return aggregate(tessellation(run).on_spark(sample, lon, lat, "tile"), share=sf.count("tile") / sf.count("*"))
