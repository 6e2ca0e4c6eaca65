"""trackintel on points.parquet: stays by each of `rules`. The stay at the end of a trace is included."""

import json
import sys

import geopandas as gpd
import pandas as pd
import trackintel

NAMES = {"user_id": "object_id", "started_at": "start_time", "finished_at": "end_time"}


def main(rules: dict[str, dict]) -> None:
    table = pd.read_parquet("points.parquet").rename(columns={"object_id": "user_id", "time": "tracked_at"})
    geometry = gpd.points_from_xy(table.pop("lon"), table.pop("lat"), crs=4326)
    fixes = trackintel.Positionfixes(gpd.GeoDataFrame(table, geometry=geometry))
    for name, rule in rules.items():
        gap = {"gap_threshold": rule["max_gap_minutes"]} if rule.get("max_gap_minutes") else {}
        _, stays = fixes.generate_staypoints(
            dist_threshold=rule["radius_m"], time_threshold=rule["min_minutes"], include_last=True, **gap
        )
        pd.DataFrame(stays[list(NAMES)]).rename(columns=NAMES).to_parquet(f"out/{name}.parquet")


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
