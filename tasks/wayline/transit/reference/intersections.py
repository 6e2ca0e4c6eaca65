"""Derives intersections from the points at which streets meet."""

import hashlib
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from wayline.geodesy import Floats, Ints
from wayline.reading.layers import Lines

SAME_POINT_M = 2.0
# The same named streets meet up to four times where both have two carriageways.
SAME_CROSSING_M = 35.0
SCHEMA = pa.schema({"intersection_id": "string", "street_names": "string", "lon": "float64", "lat": "float64"})


def find_intersections(meetings: pa.Table, streets: Lines, to_degrees: Callable[[Floats], Floats]) -> pa.Table:
    """Places with three or more arms, unless all of them carry one name, as where a street divides."""
    found = meetings.to_pandas().sort_values(["x", "y", "street"])
    if found.empty:
        return SCHEMA.empty_table()
    found["point"] = _clusters(found[["x", "y"]].to_numpy(), SAME_POINT_M, np.zeros(len(found), np.int64))
    found = found.sort_values("arms", kind="stable").drop_duplicates(["point", "street"])
    found["name"] = pd.Series(streets.name[found["street"]], found.index).fillna("")
    points = found.groupby("point").agg(x=("x", "mean"), y=("y", "mean"), arms=("arms", "sum"), names=("name", set))
    points = points[(points["arms"] >= 3) & points["names"].map(lambda names: len(names) > 1 or "" in names)]
    if points.empty:
        return SCHEMA.empty_table()
    named = [sorted(names - {""}) for names in points["names"]]
    points = points.assign(label=[" & ".join(names) for names in named])
    group = np.where([len(names) > 1 for names in named], pd.factorize(points["label"])[0], -1 - np.arange(len(points)))
    crossings = points.groupby(_clusters(points[["x", "y"]].to_numpy(), SAME_CROSSING_M, group))
    merged = crossings.agg(x=("x", "mean"), y=("y", "mean"), label=("label", "first"))
    lon, lat = to_degrees(merged[["x", "y"]].to_numpy()).round(7).T
    ids = [hashlib.sha256(f"{x:.5f},{y:.5f}".encode()).hexdigest()[:12] for x, y in zip(lon, lat, strict=True)]
    names = [label or None for label in merged["label"]]
    distinct = np.unique(ids, return_index=True)[1]
    return pa.table([ids, names, lon, lat], schema=SCHEMA).take(distinct)


def _clusters(points: Floats, within_m: float, group: Ints) -> Ints:
    """Chains of points of one group that lie within reach of each other."""
    a, b = KDTree(points).query_pairs(within_m, output_type="ndarray").T
    linked = group[a] == group[b]
    graph = coo_array((np.ones(linked.sum()), (a[linked], b[linked])), shape=(len(points), len(points)))
    return connected_components(graph, directed=False)[1]
