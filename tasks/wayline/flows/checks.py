"""The figures on tiles, flows and motifs that expectations/common/flows.yaml checks."""

from datetime import date
from typing import Any

from wayline.runs.run import Run

OUTSIDE_HINT = "Check that the tiles cover the data, and tiles.crs."


def flow_measures(run: Run[Any]) -> dict[date, dict[str, Any]]:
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
