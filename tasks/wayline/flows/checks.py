"""The figures on tiles, flows and motifs that expectations/common/flows.yaml checks."""

from datetime import date
from typing import Any

from wayline.runs.run import Run

OUTSIDE_HINT = "Check that the tiles cover the data, and tiles.crs."


def flow_measures(run: Run[Any]) -> dict[date, dict[str, Any]]:
    measures = {}
    for day in run.days(neighbours=True):
        moves = run.count("moves", [day])
        sums = [
            *run.totals("od_flow_parts", day, "outflow", "inflow").values(),
            *run.totals("tile_flow_parts", day, "outflow", "inflow").values(),
            *run.totals("motif_parts", day, "moves").values(),
        ]
        outside, places = run.totals("link_counts", day)["no_tile"], run.count("links", [day])
        if run.may_read("stay_counts") and (stays := run.totals("stay_counts", day))["rows"]:
            outside, places = stays["outside"], stays["rows"]
        measures[day] = {
            "moves": moves,
            "moves_unaccounted": max(abs(total - moves) for total in sums) if moves or any(sums) else None,
            "outside_tiles_share": outside / places if places else None,
            "details": {"outside_tiles_share": OUTSIDE_HINT},
        }
    return measures
