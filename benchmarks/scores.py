"""How right the transit tables are on real feeds. The benchmarks and the tests both use these."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from wayline.geodesy import EARTH_RADIUS_M

VISIT = ["vehicle_id", "trip_id_scheduled", "scheduled_stop_sequence"]
EVENTS = ("arrival", "departure")


def seconds(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def agreement(visits: pd.DataFrame, others: pd.DataFrame) -> float:
    """Intersection over union of the timed visits, by vehicle, trip and stop."""
    ours, theirs = (set(side[side["method"].notna()][VISIT].itertuples(index=False)) for side in (visits, others))
    return len(ours & theirs) / len(ours | theirs)


def early_starts(trips: pd.DataFrame) -> int:
    return int((seconds(trips["actual_trip_start"]) - seconds(trips["schedule_trip_start"]) < -300).sum())


def within_traces(visits: pd.DataFrame) -> tuple[float, float]:
    """Of the stops that lie within a trace, the shares that are timed and that are called detours."""
    passed = visits[visits["missing_reason"] != "outside_trace"]
    return passed["method"].notna().mean(), (passed["missing_reason"] == "detour").mean()


def within_uncertainty(visits: pd.DataFrame, fuller: pd.DataFrame, day: str = "service_date") -> float:
    """The share of times that lie within their stated uncertainty of those from more pings."""
    both = visits.merge(fuller, on=[day, *VISIT], suffixes=("", "_full"))
    errors = pd.concat((both[f"actual_{e}_time"] - both[f"actual_{e}_time_full"]).dt.total_seconds() for e in EVENTS)
    return float((errors.abs() <= np.tile(both["uncertainty_s"], 2))[errors.notna()].mean())


def faster_than(visits: pd.DataFrame, kmh: float) -> float:
    runs = visits[visits["running_s"].notna()]
    return float((3.6 * runs["distance"] > kmh * runs["running_s"]).mean())


def against_labels(pings: pd.DataFrame, folder: Path, zone: str) -> dict[str, float]:
    """For the fixes labelled in progress, the shares with the right direction and trip; for depot fixes, with any."""
    labels = pd.read_csv(folder / "labels.csv.gz", dtype=str)
    labels["time"] = pd.to_datetime(labels["timestamp"]).dt.tz_localize(zone).dt.tz_convert("UTC")
    both = labels.merge(
        pings[["vehicle_id", "time", "trip_id"]], "left", ["vehicle_id", "time"], suffixes=("", "_ours")
    )
    with zipfile.ZipFile(folder / "gtfs.zip") as gtfs:
        direction = pd.read_csv(gtfs.open("trips.txt"), dtype=str).set_index("trip_id")["direction_id"]
    driving = both[(both["phase"] == "IN_PROGRESS") & both["trip_id"].isin(direction.index)]
    return {
        "direction": (driving["trip_id"].map(direction) == driving["trip_id_ours"].map(direction)).mean(),
        "trip": (driving["trip_id"] == driving["trip_id_ours"]).mean(),
        "depot": both[both["phase"] == "AT_BASE"]["trip_id_ours"].notna().mean(),
    }


def against_doors(visits: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """The figures of ../shared/tools/score_stop_visits.py. An event without a time is a miss."""
    found = visits.drop_duplicates(VISIT[1:], keep="last")
    both = truth.merge(found, "left", left_on=["trip_id", "stop_sequence"], right_on=VISIT[1:])
    errors = pd.concat(seconds(both[f"actual_{event}_time"]) - both[event] for event in EVENTS).abs()
    return {
        "coverage": errors.notna().mean(),
        "within_10s": (errors <= 10).mean(),
        "mean_error_s": errors.mean(),
        "within_uncertainty": (errors <= np.tile(both["uncertainty_s"], 2))[errors.notna()].mean(),
    }


def with_drift(pings: pd.DataFrame, seed: int, sigma_m: float = 5) -> pd.DataFrame:
    """Add an error on each axis that forgets itself within a minute, as a receiver's does."""
    error, rng, clock = np.zeros((len(pings), 2)), np.random.default_rng(seed), seconds(pings["time"]).to_numpy()
    for rows in pings.groupby("vehicle_id").indices.values():
        metres, before = np.zeros(2), -np.inf
        for row in sorted(rows, key=clock.item):
            kept = np.exp((before - clock[row]) / 60)
            metres, before = kept * metres + np.sqrt(1 - kept**2) * rng.normal(0, sigma_m, 2), clock[row]
            error[row] = metres
    east, north = np.degrees(error / EARTH_RADIUS_M).T
    return pings.assign(lon=pings["lon"] + east / np.cos(np.radians(pings["lat"])), lat=pings["lat"] + north)
