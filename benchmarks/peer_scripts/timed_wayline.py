"""wayline's side of the work that is timed without Spark."""

import pyarrow as pa
import pyarrow.parquet as pq
import stopwatch

import wayline.trajectories as wt
from wayline.trajectories import H3, Instants, Polygons, Stays  # Imported now, as the peers' functions are.


def stays(file: str, rule: dict):
    points = pq.read_table(file)
    return lambda: Instants.from_points(points).stays(wt.StayRule(**rule)).to_arrow()


def flows_from_points(file: str, rule: dict, resolution: int):
    def work() -> None:
        found = Instants.from_points(pq.read_table(file)).stays(wt.StayRule(**rule))
        pq.write_table(found.tessellate(H3(resolution)).moves().od_flows(window=None).to_arrow(), stopwatch.RESULT)

    return work


def flows_from_stays(file: str, tiles: str):
    def work() -> None:
        found = Stays.from_points(pq.read_table(file), max_gap_minutes=None).tessellate(Polygons.read(tiles, "id"))
        pq.write_table(found.moves().od_flows(window=None).to_arrow(), stopwatch.RESULT)

    return work


def motifs(file: str):
    visits = pq.read_table(file)
    return lambda: Stays.from_tiles(visits).moves().motifs().to_arrow()


def trips_and_legs(file: str):
    rows = pq.read_table(file)

    def work() -> pa.Table:
        points = Instants.from_points(rows)
        return pa.table({"trips": [points.trips().count()], "legs": [points.legs().count()]})

    return work


if __name__ == "__main__":
    stopwatch.main(stays, trips_and_legs, flows_from_points, flows_from_stays, motifs)
