"""Each link's time, from a file of the table street_speeds."""

from pathlib import Path

import numpy as np
import pandas as pd

from wayline.errors import InputError
from wayline.geodesy import Floats
from wayline.reading.fields import Field, Kind
from wayline.reading.small_tables import read_table, refuse_faults
from wayline.roads.matching.road_map import Roads

FIELDS = (
    Field("speed_mps", Kind.NUMBER, (), required=True),
    Field("link_id", Kind.ID, ()),
    Field("way_id", Kind.ID, ()),
    Field("day_type", Kind.TEXT, ()),
    Field("passes", Kind.NUMBER, ()),
)
FASTEST_MPS = 60
BORROWED_PASSES, PASSES_OF_A_STATED_SPEED = 1, 1000
"""A link's own passes are joined by so many at the pace of its class."""


def read_speeds(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"street_speeds is {path}, which is not a file. Export the table street_speeds to one.")
    try:
        table = read_table(path, FIELDS, "UTC")
    except InputError:
        raise InputError(
            f"{path.name} must be a table in CSV, Parquet or GeoJSON, with speed_mps and either link_id or way_id"
        ) from None
    rows = table.to_pandas()
    faults = {
        "has neither a link_id nor a way_id": rows["link_id"].isna() & rows["way_id"].isna(),
        f"has no speed_mps above 0 and up to {FASTEST_MPS}": ~rows["speed_mps"].between(0, FASTEST_MPS, "right"),
        "has no passes": rows["passes"] <= 0,
    }
    refuse_faults("street_speeds", path, table, faults)
    return rows.fillna({"passes": PASSES_OF_A_STATED_SPEED})


def measured_link_times_s(roads: Roads, speeds: pd.DataFrame, day_type: str | None) -> Floats:
    """The mean over the periods of that day type, or else of all. A link without a speed is slowed like its class.

    A row whose link the map does not have counts for its way.
    """
    of_type = speeds[speeds["day_type"].str.strip().str.lower() == (day_type or "").lower()]
    rows = of_type if len(of_type) else speeds
    links = roads.links.select(["link_id", "way_id", "road_class"]).to_pandas()
    name = rows["link_id"].where(rows["link_id"].isin(links["link_id"]), rows["way_id"])
    sums = rows.assign(paces=rows["passes"] / rows["speed_mps"]).groupby(name)[["passes", "paces"]].sum()
    links = links.join(sums, links["link_id"].where(links["link_id"].isin(sums.index), links["way_id"]).to_numpy())
    if links["passes"].isna().all():
        raise InputError("street_speeds names no link or way of the file in `roads`. Use speeds from the same map.")
    slowness = links["paces"] / links["passes"] * roads.usual_mps
    of_class = slowness.groupby(links["road_class"]).transform("median").fillna(slowness.median())
    passes = links["passes"].fillna(0)
    blended = (passes * slowness.fillna(0) + BORROWED_PASSES * of_class) / (passes + BORROWED_PASSES)
    return np.asarray(roads.usual_s * blended, float)
