"""trackintel's side of the timed work, from file to file, on every core."""

import h3
import stopwatch
from trackintel_stays import find_stays, read


def flows_from_points(file: str, rule: dict, resolution: int):
    """It has neither H3 nor flows, so the h3 package and pandas follow its stays."""

    def work() -> None:
        stays = find_stays(read(file), rule, n_jobs=-1).sort_values(["user_id", "started_at"])
        places = zip(stays.geometry.y, stays.geometry.x, strict=True)
        stays["origin"] = [h3.latlng_to_cell(lat, lon, resolution) for lat, lon in places]
        stays["destination"] = stays.groupby("user_id").origin.shift(-1)
        moves = stays.dropna(subset="destination").query("origin != destination")
        moves.groupby(["origin", "destination"]).size().rename("flow").reset_index().to_parquet(stopwatch.RESULT)

    return work


if __name__ == "__main__":
    stopwatch.main(flows_from_points)
