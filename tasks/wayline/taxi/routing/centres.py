"""Places that stand for an area: the centres of zones, or coordinates cut to a few decimals."""

import numpy as np
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from wayline.geodesy import EARTH_RADIUS_M, Floats, Ints
from wayline.roads.router import Router

LEAST_ENDS, LEAST_CENTRES = 100, 8
MOST_ALONE = 0.3
"""The share of ends at a place of their own. With real coordinates it is nearly all."""
LEAST_SPACING_M = 100.0
AT_THE_KERB_M, MOST_AT_THE_KERB = 10.0, 0.8
"""Places that recur and are all on a road are ranks or stops."""
REACH, MOST_REACH = 0.7, 3.0
"""An area reaches that share of the way to the nearest other centre. One that is far from all, such as an airport,
is at most so many times as wide as the usual one."""


def areas_behind(places: Floats, router: Router) -> tuple[pa.Table, Ints] | None:
    """If the places are centres: tile_id and geom of the area that is nearest to each, and each place's row."""
    centres, rows, counts = np.unique(places, axis=0, return_inverse=True, return_counts=True)
    if len(places) < LEAST_ENDS or len(centres) < LEAST_CENTRES or (counts == 1).sum() > MOST_ALONE * len(places):
        return None
    middle = np.median(centres, axis=0)
    degree_m = np.radians(EARTH_RADIUS_M) * np.array([np.cos(np.radians(middle[1])), 1])
    points = (centres - middle) * degree_m
    spacing_m = KDTree(points).query(points, [2])[0][:, 0]
    if np.median(spacing_m) < LEAST_SPACING_M or (router.snap(centres)[1] <= AT_THE_KERB_M).mean() >= MOST_AT_THE_KERB:
        return None
    discs = shapely.buffer(
        shapely.points(points), REACH * np.minimum(spacing_m, MOST_REACH * np.median(spacing_m)), quad_segs=4
    )
    frame = shapely.box(*shapely.total_bounds(discs))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(points), extend_to=frame, ordered=True))
    areas = shapely.transform(shapely.intersection(cells, discs), lambda metres: metres / degree_m + middle)
    return pa.table(
        {"tile_id": [f"{lon!r} {lat!r}" for lon, lat in centres.tolist()], "geom": shapely.to_wkb(areas)}
    ), rows
