"""Fits the confidence of a leg's mode to the labelled travel, and scores it on each group that it was fitted without.

A leg counts for its minutes, up to 20, at each of several intervals between fixes. It is right in the share of its
labelled fixes that have its mode.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import wayline.trajectories as wt
from benchmarks.harness import Bench
from benchmarks.modes import TARGETS, in_legs, read_labelled, thinned
from wayline.trajectories.stays.scan import scan_whole
from wayline.trajectories.trips import modes
from wayline.trajectories.trips.leg_kernel import SILENT
from wayline.trajectories.trips.measuring import measure as measure_legs

NEEDS_SERVICES = False
INTERVALS_S = (1, 10, 30, 60, 120, 300, 600)
BINS = (0, 0.5, 0.7, 0.8, 0.9, 1)
CLUES = ["constant", "clear", "sparse", "long"]
SIGNS = [(None, None), (0, None), (None, 0), (0, None)]
"""Clearer speeds, denser fixes and a longer leg never make it less sure."""
LEAST_LABELLED, RIDGE, LARGEST_ERROR = 0.5, 0.05, 0.05


def measure(bench: Bench) -> None:
    sets = [read_labelled(bench.shared(name)) for name in TARGETS]
    legs = pd.concat([judged(fixes, seconds) for fixes in sets for seconds in INTERVALS_S], ignore_index=True)
    for group, own in legs.groupby("group"):
        legs.loc[own.index, "confidence"] = confidence(own, fit(legs[legs["group"] != group]))
    error = 0.0
    for span, own in legs.groupby(pd.cut(legs["confidence"], BINS), observed=True):
        claimed, right = (np.average(own[name], weights=own["weight"]) for name in ("confidence", "right"))
        bench.note(
            f"confidence of {span.left:g} to {span.right:g}",
            f"{len(own)} legs, {claimed:.2f} claimed, {right:.2f} right",
        )
        error += abs(claimed - right) * own["weight"].sum() / legs["weight"].sum()
    bench.note("mean error of those claims", f"{error:.3f}", f"at most {LARGEST_ERROR}", error <= LARGEST_ERROR)
    print(f"    FIT = {(fitted := fit(legs)).round(2).tolist()}")
    off = np.abs(confidence(legs, fitted) - confidence(legs, modes.FIT)).mean()
    bench.note("the product's confidence beside the fit to all", f"{off:.3f} apart", "at most 0.01", off <= 0.01)


def judged(fixes: pd.DataFrame, seconds: int) -> pd.DataFrame:
    """The legs that are told by their speeds and mostly labelled, with their clues."""
    points, rule = wt.Instants.from_points(thinned(fixes, seconds)).to_arrow(), wt.StayRule()
    journeys = scan_whole(points, rule, with_journeys=True).journeys
    found = measure_legs(points, journeys, rule, wt.ModeRule().bike_mps)
    mode, clues = modes.by_speeds(found.legs, wt.ModeRule())
    legs = pd.DataFrame(clues, columns=CLUES).assign(
        code=mode, mode=range(len(mode)), weight=(found.legs["duration_s"] / 1200).clip(0, 1)
    )
    legs["object_id"] = journeys["object_id"].take(found.paths.journey[found.legs["path"].astype(int)]).to_pandas()
    for name, vertex in (("start_time", "first"), ("end_time", "last")):
        legs[name] = pd.to_datetime(found.paths.time[found.legs[vertex].astype(int)].astype(int), unit="us", utc=True)
    rows = in_legs(fixes.fillna({"mode": ""}), legs[found.legs["gait"] != SILENT]).dropna(subset="found")
    rows["is_right"] = rows["mode"] == np.array(modes.MODES)[mode[rows["found"].astype(int)]]
    sums = rows.assign(is_labelled=rows["mode"] != "").groupby(rows["found"].astype(int))
    sums = sums.agg(right=("is_right", "mean"), labelled=("is_labelled", "mean"), group=("group", "first"))
    sums = sums[sums["labelled"] >= LEAST_LABELLED]
    return legs.join(sums.assign(right=sums["right"] / sums["labelled"]), how="inner")


def fit(legs: pd.DataFrame) -> np.ndarray:
    def loss(weights: np.ndarray, own: pd.DataFrame) -> float:
        odds, right = own[CLUES].to_numpy() @ weights, own["right"].to_numpy()
        return RIDGE * weights @ weights - own["weight"] @ (right * log_expit(odds) + (1 - right) * log_expit(-odds))

    return np.array([minimize(loss, np.zeros(len(CLUES)), (own,), bounds=SIGNS).x for _, own in legs.groupby("code")])


def confidence(legs: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
    return expit((weights[legs["code"]] * legs[CLUES].to_numpy()).sum(axis=1))
