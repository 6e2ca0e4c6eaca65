"""trackintel on points.parquet: stays by each of `rules`. The stay at the end of a trace is included."""

import json
import sys

import geopandas as gpd
import pandas as pd
import trackintel

NAMES = {"user_id": "object_id", "started_at": "start_time", "finished_at": "end_time"}


def read(file: str) -> trackintel.Positionfixes:
    table = pd.read_parquet(file).rename(columns={"object_id": "user_id", "time": "tracked_at"})
    geometry = gpd.points_from_xy(table.pop("lon"), table.pop("lat"), crs=4326)
    return trackintel.Positionfixes(gpd.GeoDataFrame(table, geometry=geometry))


def find_stays(fixes: trackintel.Positionfixes, rule: dict) -> trackintel.Staypoints:
    limits = {"dist_threshold": rule["radius_m"], "time_threshold": rule["min_minutes"]}
    if rule.get("max_gap_minutes"):
        limits["gap_threshold"] = rule["max_gap_minutes"]
    return fixes.generate_staypoints(include_last=True, **limits)[1]


def main(rules: dict[str, dict]) -> None:
    fixes = read("points.parquet")
    for name, rule in rules.items():
        stays = find_stays(fixes, rule)
        pd.DataFrame(stays[list(NAMES)]).rename(columns=NAMES).to_parquet(f"out/{name}.parquet")


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
