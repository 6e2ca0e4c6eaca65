"""Fits the confidence of a pass to synthetic drives, and scores the product's on other drives and on Beijing's routes.

Passes count by their length. A third of the drives are matched to a map that lacks an eighth of its streets.
"""

from itertools import product

import numpy as np
import pandas as pd
import shapely
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit, log_expit

import wayline.trajectories as wt
from benchmarks import routes
from benchmarks.harness import Bench
from wayline import keys
from wayline.roads.matching import passes
from wayline.roads.matching.course import Course
from wayline.roads.matching.paths import Drives, match
from wayline.synthetic.drives import Driver

NEEDS_SERVICES = False
INTERVALS_S, ERRORS_M, DRIVES = (5, 15, 30, 60, 120, 240), (5, 15, 30), 30
BINS, LARGEST_ERROR = (0, 0.5, 0.7, 0.9, 0.97, 1), 0.03


def measure(bench: Bench) -> None:
    maps = [wt.Roads.read(bench.shared(routes.MAPS[name])) for name in ("manhattan", "porto")]
    fitted, scored = (pd.concat([own for roads in maps for own in _judged(roads, seed)]) for seed in (10, 11))
    clues, weight, right = np.stack(fitted["clues"]), fitted["metres"] / fitted["metres"].sum(), fitted["is_right"]

    def loss(fit: np.ndarray) -> float:
        return -1000 * weight @ log_expit(np.where(right, 1, -1) * (clues @ fit))

    print(f"    FIT = {minimize(loss, np.zeros(clues.shape[1])).x.round(2).tolist()}")
    scored["confidence"] = expit(np.stack(scored["clues"]) @ passes.FIT)
    error = _note(bench, "synthetic", scored, BINS)
    bench.note("mean error of those claims", f"{error:.3f}", f"at most {LARGEST_ERROR}", error <= LARGEST_ERROR)
    _note(bench, "beijing", _of_beijing(bench), (0, 0.7, 0.9, 1))


def _note(bench: Bench, name: str, rows: pd.DataFrame, bins: tuple[float, ...]) -> float:
    error = 0.0
    for span, own in rows.groupby(pd.cut(rows["confidence"], bins), observed=True):
        claimed, right = (np.average(own[column], weights=own["metres"]) for column in ("confidence", "is_right"))
        text = f"{own['metres'].sum() / 1000:,.0f} km, {claimed:.2f} claimed, {right:.2f} right"
        bench.note(f"{name}: confidence of {span.left:g} to {span.right:g}", text)
        error += abs(claimed - right) * own["metres"].sum() / rows["metres"].sum()
    return error


def _judged(roads: wt.Roads, seed: int) -> list[pd.DataFrame]:
    random, found = np.random.default_rng(seed), []
    driver, is_kept = Driver(roads, random), (random.random(roads.streets.max() + 1) > 1 / 8)[roads.streets]
    maps = [(roads, np.arange(len(is_kept)))] * 2 + [(wt.Roads(roads.links.filter(is_kept)), np.flatnonzero(is_kept))]
    for every_s, error_m, (own, rows) in product(INTERVALS_S, ERRORS_M, maps):
        drives = [driver.in_traffic(driver.errands() if number % 3 else driver.cruise()) for number in range(DRIVES)]
        fixes = pd.concat([driver.fixes(drive, every_s, error_m).assign(drive=k) for k, drive in enumerate(drives)])
        number, time_s = fixes["drive"].to_numpy(), fixes["time"].astype("int64").to_numpy() / 1e9
        given = Drives(keys.bounds(number), time_s, *fixes[["lon", "lat"]].to_numpy().T, np.zeros(len(fixes)))
        course = Course.of(own, match(own, given))
        taken = [k * len(is_kept) + drive.links for k, drive in enumerate(drives)]
        claimed = number[course.row[course.edges[course.pass_piece]]] * len(is_kept) + rows[course.link]
        judged = {"is_right": np.isin(claimed, np.concatenate(taken)), "metres": course.to_m - course.from_m}
        found.append(pd.DataFrame(judged).assign(clues=list(passes.clues(course))))
    return found


def _of_beijing(bench: Bench) -> pd.DataFrame:
    """A pass is right if its middle lies within 50 m of the route."""
    known = routes.beijing(bench.shared("beijing"))
    found = known.instants().street_passes(wt.Roads.read(bench.shared(routes.MAPS["beijing"]))).to_pandas()
    middles = shapely.line_interpolate_point(shapely.from_wkb(found["geom"]), 0.5, normalized=True)
    places = shapely.get_coordinates(middles) * routes.scale_m(latitude := known.points["lat"].mean())
    found["is_right"] = False
    for name, route in known.routes.groupby("object_id"):
        own = (found["object_id"] == name).to_numpy()
        found.loc[own, "is_right"] = KDTree(routes.along(route, latitude)).query(places[own])[0] <= known.within_m
    return found.rename(columns={"distance_m": "metres"})
