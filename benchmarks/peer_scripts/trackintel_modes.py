"""trackintel on points.parquet: triplegs and their modes, with its own defaults."""

import pandas as pd
from trackintel_stays import NAMES, read


def find_legs(fixes, **limits):
    fixes, stays = fixes.generate_staypoints(include_last=True, **limits)
    return stays, fixes.generate_triplegs(stays)[1].predict_transport_mode()


if __name__ == "__main__":
    legs = find_legs(read("points.parquet"))[1]
    pd.DataFrame(legs[[*NAMES, "mode"]]).rename(columns=NAMES).to_parquet("out/legs.parquet")
