"""The figures that the trajectories suites, and every kind's checks on flows, look at."""

from datetime import date
from typing import Any

from pyspark.sql import functions as sf

from wayline.pipeline import spark
from wayline.pipeline.clean import clean_measures
from wayline.pipeline.keyed import by_date
from wayline.pipeline.run import Run
from wayline.quality.gate import aggregate, gate, repeated_keys
from wayline.trajectories.flow_steps import tessellation
from wayline.trajectories.kernels import CLEANED
from wayline.trajectories.layout import position_of
from wayline.trajectories.settings import Settings

SAMPLE_ROWS = 2000
OUTSIDE_HINT = "Check that the tiles cover the data, and tiles.crs."


def gate_clean(run: Run[Settings]) -> str:
    measures, inside = clean_measures(run), _shares_in_tiles(run) if run.load("tiles") else {}
    for day, figures in measures.items():
        tracked = [row["coverage"] for row in run.read("object_days", day)]
        figures["coverage"] = sum(tracked) / len(tracked) if tracked else None
        figures["in_tiles_share"] = inside.get(day, {}).get("share")
        figures["details"]["in_tiles_share"] = OUTSIDE_HINT
    return gate(run, measures)


def gate_results(run: Run[Settings]) -> str:
    days = run.days(neighbours=True)
    measures = flow_measures(run)
    found = aggregate(spark.read_table(run, "stays", days), repeated_stays=repeated_keys("object_id", "start_time"))
    summary = gate(run, {day: measures[day] | found.get(day, {"repeated_stays": None}) for day in days})
    if blocked := sorted(set(days) - set(run.days(neighbours=True))):
        for day in run.days(neighbours=True):
            run.end_day(day, "blocked", f"its stays were found together with those of {blocked[0]}, which is blocked")
    return summary


def flow_measures(run: Run[Any]) -> dict[date, dict[str, Any]]:
    """The figures that expectations/common/flows.yaml checks."""
    measures = {}
    for day in run.days(neighbours=True):
        moves, stays = run.count("moves", [day]), run.read("stay_counts", day)
        links, skipped = run.count("links", [day]), sum(row["no_tile"] for row in run.read("link_counts", day))
        sums = [
            run.total(table, day, side)
            for table in ("od_flow_parts", "tile_flow_parts")
            for side in ("outflow", "inflow")
        ]
        sums.append(run.total("motif_parts", day, "moves"))
        outside, places = (
            (sum(row[name] for row in stays) for name in ("outside", "rows")) if stays else (skipped, links)
        )
        measures[day] = {
            "moves": moves,
            "moves_unaccounted": max(abs(total - moves) for total in sums) if moves or any(sums) else None,
            "outside_tiles_share": outside / places if places else None,
            "details": {"outside_tiles_share": OUTSIDE_HINT},
        }
    return measures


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
