"""Places, and the measures over visits to them. The library and the published views both come from here.

A *visit* is a stay that has been given its place. All tables are in order of object and time.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from wayline import keys
from wayline.flows.spark_jobs import DAY_S, night_s
from wayline.geodesy import DEGREE_M, Flags, Floats, Ints, distance_m, to_degrees, to_space
from wayline.trajectories.places.clock import HOUR_S, by_day, clock_s

WORK_DAYS, WORK_S = 2, 5 * 3600
"""A place of work is visited on this many dates, for this long on average."""
HOME_NIGHTS, SMALL_HOURS_S = 2, (2 * HOUR_S, 5 * HOUR_S)
"""A home has this many nights. A night is spent where one is in the small hours, when an evening out is over."""


def find_places(stays: pa.Table, radius_m: float, zone: str) -> tuple[pa.Table, Ints]:
    """Each object's places, the longest visited first, and the row of each stay's place."""
    owner, objects = keys.ranks(stays["object_id"])
    lon, lat, first = keys.floats(stays["lon"]), keys.floats(stays["lat"]), np.searchsorted(owner, owner)
    east = (lon - lon[first] + 540) % 360 - 180
    plane = np.stack([east * np.cos(np.radians(lat)), lat - lat[first], 1000.0 * owner], axis=1) * DEGREE_M
    pairs = KDTree(plane).query_pairs(radius_m, output_type="ndarray")
    cluster = connected_components(coo_array((np.ones(len(pairs), bool), pairs.T), (len(lon),) * 2), directed=False)[1]
    start, end = (keys.integers(stays[name]) for name in ("start_time", "end_time"))
    rows = pd.DataFrame({"owner": owner, "lon": lon[first] + east, "lat": lat, "start": start})
    rows["days"] = keys.integers(keys.local_dates(stays["start_time"], zone))
    rows["duration_s"] = (end - start) / keys.MICROSECONDS
    rows["night_s"] = night_s(stays["start_time"], stays["end_time"], zone)
    sums = {"owner": "first", "start": "min", "lon": "mean", "lat": "mean", "days": "nunique"}
    places = rows.groupby(cluster).agg(sums | {"duration_s": "sum", "night_s": "sum"})
    places["stays"], places["lon"] = np.bincount(cluster), (places["lon"] + 540) % 360 - 180
    places["nights"] = np.bincount(_nights(stays, owner, cluster, zone), minlength=len(places))
    places = places.sort_values(["owner", "duration_s", "start"], ascending=[True, False, True])
    role, likely_home = _roles(places)
    columns = {
        "object_id": objects.take(places["owner"].to_numpy()),
        "place": places.groupby("owner").cumcount().to_numpy() + 1,
        "role": pa.array(role, pa.string()),
        **{name: places[name].round(7).to_numpy() for name in ("lon", "lat")},
        **{name: places[name].to_numpy() for name in ("stays", "days", "duration_s", "night_s", "nights")},
        "likely_home": likely_home,
    }
    return pa.table(columns), places.index.get_indexer(cluster)


def _nights(stays: pa.Table, owner: Ints, cluster: Ints, zone: str) -> Ints:
    """For each object and night, the place where it was longest in the small hours. One sighting can decide."""
    row, day, start, end = by_day(clock_s(stays["start_time"], zone), clock_s(stays["end_time"], zone) + 1)
    opens, closes = (day * DAY_S + second for second in SMALL_HOURS_S)
    spent = pd.DataFrame({"owner": owner[row], "day": day, "place": cluster[row].astype(np.int64)})
    spent["seconds"] = np.minimum(end, closes) - np.maximum(start, opens)
    spent = spent[spent["seconds"] > 0].groupby(["owner", "day", "place"], as_index=False, sort=False).sum()
    return spent.sort_values("seconds", kind="stable").groupby(["owner", "day"])["place"].last().to_numpy()


def _roles(places: pd.DataFrame) -> tuple[pd.Series, Flags]:
    """Home and work, and each object's likeliest home, which is its home only if it has enough nights."""
    at_night = places[(places["night_s"] > 0) | (places["nights"] > 0)]
    at_night = at_night.assign(slept=at_night["nights"] > 0, score=at_night["duration_s"] + at_night["night_s"] / 2)
    best = at_night.sort_values(["slept", "score"], ascending=False).drop_duplicates("owner")
    likely_home, role = places.index.isin(best.index), pd.Series(None, places.index, object)
    role[likely_home & (places["nights"] >= HOME_NIGHTS)] = "home"
    regular = places[~likely_home & (places["days"] >= WORK_DAYS) & (places["duration_s"] >= WORK_S * places["days"])]
    role.loc[regular.groupby("owner").head(1).index] = "work"
    return role, likely_home


def stays_around(stays: pa.Table, trips: pa.Table) -> tuple[Ints, Ints]:
    """For each trip, the rows of its object's stays before and after it, or -1. They need not touch it."""
    owner, objects = keys.ranks(stays["object_id"])
    whose = keys.integers(pc.index_in(trips["object_id"], objects))
    times = np.r_[keys.integers(stays["end_time"]), keys.integers(trips["start_time"])]
    order = np.lexsort((times, np.r_[owner, whose]))
    after = np.empty(len(order), np.int64)
    after[order] = np.cumsum(order < len(stays))
    after, owner = after[len(stays) :], np.append(owner, -2)
    return np.where(owner[after - 1] == whose, after - 1, -1), np.where(owner[after] == whose, after, -1)


def find_visits(stays: pa.Table, radius_m: float, zone: str) -> pa.Table:
    return visits_to(stays, *find_places(stays, radius_m, zone))


def visits_to(stays: pa.Table, places: pa.Table, row: Ints) -> pa.Table:
    """The stays at the centres of their places, with the jump and the wait from the visit before."""
    visits = stays.select(["object_id", "start_time", "end_time", "linked"])
    for name in ("place", "role", "lon", "lat"):
        visits = visits.append_column(name, places[name].take(row))
    owner, lon, lat = keys.ranks(stays["object_id"])[0], keys.floats(visits["lon"]), keys.floats(visits["lat"])
    is_first, is_new = np.diff(owner, prepend=-1) != 0, ~pd.Series(row).duplicated()
    added = {
        "jump_m": pa.array(distance_m(np.roll(lon, 1), np.roll(lat, 1), lon, lat), mask=is_first),
        "wait_s": pa.array(np.diff(keys.integers(stays["start_time"]), prepend=0) / keys.MICROSECONDS, mask=is_first),
        "places_so_far": pa.array(is_new.groupby(owner).cumsum(), pa.int64()),
        "likely_home": places["likely_home"].take(row),
    }
    return keys.with_columns(visits, **added)


def visit_frequency(visits: pa.Table) -> pa.Table:
    """Places by their number of visits. Of two with as many, the longer visited has the better rank."""
    counts = (
        visits.group_by(["object_id", "place"]).aggregate([([], "count_all")]).rename_columns({"count_all": "visits"})
    )
    counts = counts.sort_by([("object_id", "ascending"), ("visits", "descending"), ("place", "ascending")])
    owner, count = keys.ranks(counts["object_id"])[0], keys.integers(counts["visits"])
    counts = counts.append_column("frequency", pa.array(count / np.bincount(owner, count)[owner], pa.float64()))
    return counts.append_column("rank", pa.array(np.arange(len(owner)) - np.searchsorted(owner, owner) + 1))


def mobility_measures(visits: pa.Table, k: int) -> pa.Table:
    (owner, objects), ranked = keys.ranks(visits["object_id"]), visit_frequency(visits)
    of_place, share = keys.ranks(ranked["object_id"])[0], keys.floats(ranked["frequency"])
    place, edges = keys.integers(visits["place"]), keys.bounds(owner)
    top = (of_place << 32 | keys.integers(ranked["place"]))[keys.integers(ranked["rank"]) <= k]
    lon, lat, in_top = keys.floats(visits["lon"]), keys.floats(visits["lat"]), np.isin(owner << 32 | place, top)
    return pa.table(
        {
            "object_id": objects,
            "visits": np.bincount(owner),
            "places": np.bincount(of_place),
            "radius_of_gyration_m": _gyration_m(owner, lon, lat),
            "k_radius_of_gyration_m": _gyration_m(owner[in_top], lon[in_top], lat[in_top]),
            "random_entropy": np.log2(np.bincount(of_place)),
            "uncorrelated_entropy": np.bincount(of_place, share * np.log2(1 / share)).astype(float),
            "real_entropy": np.array([real_entropy(place[first:end]) for first, end in pairwise(edges)], float),
        }
    )


def _gyration_m(owner: Ints, lon: Floats, lat: Floats) -> Floats:
    east, north = to_degrees(np.stack([np.bincount(owner, axis) for axis in to_space(lon, lat).T], axis=1))
    return np.sqrt(np.bincount(owner, distance_m(lon, lat, east[owner], north[owner]) ** 2) / np.bincount(owner))


def real_entropy(places: Ints) -> float:
    """The Lempel-Ziv estimate of Song et al. (2010), in bits, with scikit-mobility's treatment of the two ends.

    For each visit, it takes the shortest sequence from there on that has not occurred before.
    """
    text, count, total = "".join(map(chr, places + 0xE000)), len(places), 3
    for first in range(1, count - 1):
        end = first + 1
        while end < count and text.find(text[first:end], 0, first) >= 0:
            end += 1
        total += end - first + (end == count)
    return float(count * np.log2(count) / total)


def find_tours(visits: pa.Table) -> pa.Table:
    """From leaving home to coming back, with at least one stop and no break in the trace."""
    role = visits["role"].to_pandas()
    homes = np.flatnonzero(role == "home")
    left, back = homes[:-1], homes[1:]
    breaks = np.cumsum(~keys.flags(visits["linked"])) + keys.ranks(visits["object_id"])[0]
    works = np.cumsum((role == "work").to_numpy())
    is_tour = (back > left + 1) & (breaks[back] == breaks[left])
    left, back = left[is_tour], back[is_tour]
    times = {"start_time": visits["end_time"].take(left), "end_time": visits["start_time"].take(back)}
    about = {"stops": back - left - 1, "via_work": works[back] > works[left]}
    return pa.table({"object_id": visits["object_id"].take(left)} | times | about)
