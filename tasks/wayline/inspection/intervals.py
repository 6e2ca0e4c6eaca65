"""How often a source reports, and the rule for stays that suits that."""

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from wayline import keys
from wayline.cleaning import impossible
from wayline.geodesy import Floats, Ints, chord_m, to_space
from wayline.inspection.draft import Draft
from wayline.machine.compiled import ZERO, compiled

RADIUS_M, MIN_MINUTES = 200, 20
SPARSE_S = 1800
"""Most trips are shorter, so a source that is silent this long whenever an object moves does not see its travel."""
SPARSE_GAP_MINUTES = 720
MAST_REPORTS, MAST_REACH, WIDEST_SPACING_M = 10, 1.5, 2000.0
"""A mast's position recurs at least so often. The radius is then so many times the masts' spacing, up to this one."""
_RULE: dict[str, str | int] = {"method": "robust", "radius_m": RADIUS_M}


def set_usual_stays(draft: Draft) -> None:
    draft.set("stays", _RULE | {"min_minutes": MIN_MINUTES}, "A stay is this long within this distance.")


def suit_stays(points: pa.Table, in_degrees: bool, draft: Draft) -> None:
    """Replace the usual rule if the source is sparse."""
    if (gap_s := _gap_on_moving_s(points, in_degrees)) <= SPARSE_S:
        return
    why = (
        f"the source is sparse, as check-ins and call records are: reports from different places are typically "
        f"{gap_s / 3600:,.1f} hours apart. So each report counts as a stay, and two that are up to "
        f"{SPARSE_GAP_MINUTES // 60} hours apart make a move"
    )
    rule = _RULE | {"min_minutes": 0, "max_gap_minutes": SPARSE_GAP_MINUTES}
    if in_degrees and (spacing_m := _mast_spacing_m(points)) * MAST_REACH > RADIUS_M:
        rule["radius_m"] = int(round(spacing_m * MAST_REACH, -2))
        why += (
            f". Its positions recur {spacing_m:,.0f} m apart, as those of masts do. A phone that lies still changes "
            "between neighbouring masts, so the radius takes them in, and shorter trips go unseen"
        )
    draft.guess("stays", rule, why)


def _mast_spacing_m(points: pa.Table) -> float:
    """The usual distance from a report's position to the nearest other, if positions recur exactly. Otherwise 0."""
    places = points.select(["lon", "lat"]).drop_null().group_by(["lon", "lat"]).aggregate([([], "count_all")])
    if not 1 < len(places) <= len(points) / MAST_REPORTS:
        return 0
    space = to_space(keys.floats(places["lon"]), keys.floats(places["lat"]))
    nearest_m = KDTree(space).query(space, 2)[0][:, 1]
    return min(float(np.median(np.repeat(nearest_m, keys.integers(places["count_all"])))), WIDEST_SPACING_M)


def _gap_on_moving_s(points: pa.Table, in_degrees: bool) -> float:
    """The usual silence before a fix at a new place, or before any fix if nothing moves.

    It is short for a phone that sleeps when still, and long for a source that reports in bursts.
    """
    points = points.select(["object_id", "time", "lon", "lat", "invented"])
    if points["invented"].null_count < len(points):  # A Timeline states its stays.
        return 0
    points = points.drop_columns("invented").drop_null()
    owner, time = keys.ranks(points["object_id"])[0], keys.integers(points["time"])
    lon, lat = keys.floats(points["lon"]), keys.floats(points["lat"])
    order = keys.order_by(owner, time)
    order = order[~impossible(lon, lat)[order]] if in_degrees else order
    if not len(order):
        return 0
    gap_s = np.diff(time[order], prepend=0) / keys.MICROSECONDS
    follows = (np.diff(owner[order], prepend=-1) == 0) & (gap_s > 0)
    space = to_space(lon, lat) if in_degrees else np.stack([lon, lat, np.zeros(len(lon))], axis=1)
    moved = _arrivals(owner[order], space[order], float(RADIUS_M))
    gaps = gap_s[moved][follows[moved]] if follows[moved].any() else gap_s[follows]
    return float(np.median(gaps)) if len(gaps) else 0


@compiled
def _arrivals(owner: Ints, points: Floats, radius_m: float) -> Ints:
    """The fixes that lie beyond the radius of the last such fix."""
    found, count, anchor = np.empty(len(owner), np.int64), 0, ZERO
    for i in range(1, len(owner)):
        if owner[i] != owner[anchor]:
            anchor = i
        elif chord_m(points, i, points, anchor) > radius_m:
            found[count], count, anchor = i, count + 1, i
    return found[:count]
