"""trackintel's side of the timed work, from file to file, on every core."""

import h3
import pyarrow as pa
import stopwatch
from trackintel_modes import find_legs
from trackintel_stays import read

NO_GAP_MINUTES = 10**7


def flows_from_points(file: str, rule: dict, resolution: int):
    """It has neither H3 nor flows, so the h3 package and pandas follow its stays.

    As in the others' convention, a stay is longer than the minimum, if only by half a second, and lies at the median
    of its fixes, not counting an object's last.
    """
    limits = {"dist_threshold": rule["radius_m"], "time_threshold": rule["min_minutes"] + 0.5 / 60}

    def work() -> None:
        fixes, stays = read(file).generate_staypoints(
            gap_threshold=NO_GAP_MINUTES, include_last=True, n_jobs=-1, **limits
        )
        fixes = fixes[fixes.tracked_at < fixes.groupby("user_id").tracked_at.transform("max")]
        places = fixes.get_coordinates().groupby(fixes.staypoint_id).median()
        stays = stays.join(places).sort_values(["user_id", "started_at"])
        stays["origin"] = [h3.latlng_to_cell(lat, lon, resolution) for lat, lon in zip(stays.y, stays.x, strict=True)]
        stays["destination"] = stays.groupby("user_id").origin.shift(-1)
        moves = stays.dropna(subset="destination").query("origin != destination")
        moves.groupby(["origin", "destination"]).size().rename("flow").reset_index().to_parquet(stopwatch.RESULT)

    return work


def trips_and_legs(file: str):
    fixes = read(file)

    def work() -> pa.Table:
        stays, legs = find_legs(fixes, dist_threshold=200, time_threshold=20, gap_threshold=720, n_jobs=-1)
        trips = stays.create_activity_flag(time_threshold=20).generate_trips(legs, gap_threshold=720)[2]
        return pa.table({"trips": [len(trips)], "legs": [len(legs)]})

    return work


if __name__ == "__main__":
    stopwatch.main(flows_from_points, trips_and_legs)
