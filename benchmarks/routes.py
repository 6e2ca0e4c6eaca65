"""Traces with known routes, and how well matched lines agree with those."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

import wayline.trajectories as wt
from wayline.geodesy import DEGREE_M
from wayline.synthetic.drives import Driver

SPACING_M = 5.0
NOON_S = 1_772_452_800
MAPS = {"manhattan": "osm/manhattan.osm.pbf", "porto": "osm/porto.osm.pbf", "beijing": "beijing/roads.osm.pbf"}


@dataclass
class Known:
    """Both tables have object_id, lon and lat. The points have their time in seconds, and the routes their piece."""

    points: pd.DataFrame
    routes: pd.DataFrame
    within_m: float

    def instants(self) -> "wt.Instants":
        return wt.Instants.from_points(self.points.assign(time=pd.to_datetime(self.points["time"], unit="s", utc=True)))

    def score(self, lines: pd.DataFrame) -> tuple[float, float]:
        """Recall and precision by length, as means over the traces. A trace without a match has 0 for both."""
        found, shares = dict(list(lines.groupby("object_id"))), []
        for name, route in self.routes.groupby("object_id"):
            true = along(route, latitude := route["lat"].iloc[0])
            matched = along(found[name], latitude) if name in found else true[:0]
            shares.append([self._near(true, matched), self._near(matched, true)] if len(matched) else [0, 0])
        return tuple(np.mean(shares, axis=0))

    def _near(self, places: np.ndarray, others: np.ndarray) -> float:
        return (KDTree(others).query(places)[0] <= self.within_m).mean()


def scale_m(latitude: float) -> np.ndarray:
    return DEGREE_M * np.array([np.cos(np.radians(latitude)), 1])


def along(lines: pd.DataFrame, latitude: float) -> np.ndarray:
    """Evenly spaced places on the pieces, in metres."""
    places = [np.empty((0, 2))]
    for _, piece in lines.groupby("piece"):
        line = piece[["lon", "lat"]].to_numpy() * scale_m(latitude)
        so_far_m = np.r_[0, np.hypot(*np.diff(line, axis=0).T).cumsum()]
        places.append(np.column_stack([np.interp(np.arange(0, so_far_m[-1], SPACING_M), so_far_m, x) for x in line.T]))
    return np.concatenate(places)


def lines_of(passes: pd.DataFrame) -> pd.DataFrame:
    is_new = (passes["enter_time"] != passes["exit_time"].shift()) | (
        passes["object_id"] != passes["object_id"].shift()
    )
    places, row = shapely.get_coordinates(shapely.from_wkb(passes["geom"]), return_index=True)
    own = {"object_id": passes["object_id"].to_numpy()[row], "piece": is_new.cumsum().to_numpy()[row]}
    return pd.DataFrame(places, columns=["lon", "lat"]).assign(**own)


def beijing(folder: Path) -> Known:
    points, routes = (
        pd.read_csv(folder / f"{name}.csv").rename(columns={"trace": "object_id"}) for name in ("points", "routes")
    )
    return Known(points.drop_duplicates(["object_id", "time"]), routes.assign(piece=0), 50)


def synthetic(driver: Driver, count: int, every_s: float, error_m: float) -> Known:
    """Two of three drives run errands, and the third cruises."""
    points, routes = [], []
    for number in range(count):
        drive = driver.in_traffic(driver.errands() if number % 3 else driver.cruise())
        fixes, line = driver.fixes(drive, every_s, error_m), driver.line(drive.links)
        first_m, last_m = fixes["along_m"].iloc[[0, -1]]
        at_m = np.unique(np.r_[first_m, line[:, 2], last_m].clip(first_m, last_m))
        route = {name: np.interp(at_m, line[:, 2], axis) for name, axis in zip(("lon", "lat"), line.T, strict=False)}
        routes.append(pd.DataFrame(route).assign(object_id=f"{number:03}", piece=0))
        time_s = NOON_S + fixes["time"].astype("int64") // 10**9
        points.append(fixes[["lon", "lat"]].assign(object_id=f"{number:03}", time=time_s))
    return Known(pd.concat(points, ignore_index=True), pd.concat(routes), 10)
