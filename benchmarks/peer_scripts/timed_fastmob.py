"""fastmob's side of the timed work, on Arrow tables, which it takes without copying."""

import pyarrow as pa
import pyarrow.parquet as pq
import stopwatch
from fastmob.measures.individual import daily_motifs
from fastmob.preprocessing import stay_locations

COLUMNS = {"uid_col": "object_id", "datetime_col": "time", "lat_col": "lat", "lng_col": "lon"}


def find_stays(points: pa.Table, rule: dict) -> pa.Table:
    found = stay_locations(points, rule["min_minutes"], rule["radius_m"] / 1000, **COLUMNS)
    return found.rename_columns({"time": "start_time", "leaving_datetime": "end_time"})


def stays(file: str, rule: dict):
    points = pq.read_table(file)
    return lambda: find_stays(points, rule)


def stays_between_files(file: str, rule: dict):
    return lambda: pq.write_table(find_stays(pq.read_table(file), rule), stopwatch.RESULT)


def motifs(file: str):
    visits = pq.read_table(file)
    columns = {"uid_col": "object_id", "location_col": "tile_id", "purpose_col": "purpose"}
    return lambda: daily_motifs(visits, datetime_col="start_time", end_datetime_col="end_time", **columns)


if __name__ == "__main__":
    stopwatch.main(stays, stays_between_files, motifs)
