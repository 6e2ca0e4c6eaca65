"""scikit-mobility's measures of individuals, on visits.parquet."""

import pandas as pd
import skmob
from skmob.measures import individual

if __name__ == "__main__":
    table = pd.read_parquet("visits.parquet")
    table["time"] = table.pop("start_time").dt.tz_localize(None)
    visits = skmob.TrajDataFrame(table, latitude="lat", longitude="lon", datetime="time", user_id="object_id")
    names = ["radius_of_gyration", "k_radius_of_gyration", "number_of_locations", "jump_lengths", "waiting_times"]
    names += [f"{kind}_entropy" for kind in ("random", "uncorrelated", "real")]
    columns = {
        name: getattr(individual, name)(visits, show_progress=False).set_index("uid").iloc[:, 0] for name in names
    }
    pd.DataFrame(columns).reset_index().to_parquet("out/measures.parquet")
    frequency = individual.location_frequency(visits, show_progress=False).reset_index()
    pd.DataFrame(frequency).to_parquet("out/frequency.parquet")
