"""Stays, undivided flows and radius of gyration of San Francisco's cabs, beside scikit-mobility's on the same fixes."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

import wayline.trajectories as wt
from benchmarks import peers
from benchmarks.harness import Bench
from wayline.geodesy import distance_m

NEEDS_SERVICES = False
RULE = wt.StayRule(200, 20, None, "scikit-mobility")
GAP_MINUTES = 720
TOLERANCE_M = 0.001
STAY_KEY = ["object_id", "start_time", "end_time"]


def measure(bench: Bench) -> None:
    zip_codes, cabs = bench.shared("sf-cabs/zip_codes.geojson"), pd.read_parquet(bench.shared("sf-cabs/points.parquet"))
    time = pd.to_datetime(cabs.timestamp, unit="s", utc=True).dt.as_unit("us")
    fixes = pd.DataFrame({"object_id": cabs.cab, "time": time, "lon": cabs.lon, "lat": cabs.lat})
    bench.note("fixes", f"{len(fixes):,} of {fixes.object_id.nunique()} cabs")
    gapped = replace(RULE, max_gap_minutes=GAP_MINUTES)
    rules = {"stays": asdict(RULE), "gapped": asdict(gapped)}
    theirs = peers.run(
        peers.SKMOB, "skmob_measures", {"points": fixes}, rules=rules, tiles=str(zip_codes), id_column="zip"
    )

    points = wt.Instants.from_points(fixes)
    stays = points.stays(RULE)
    _compare_stays(bench, stays.to_pandas(), theirs["stays"])
    _compare_flows(bench, stays.tessellate(wt.Polygons.read(zip_codes, "zip")), theirs["flows"])
    _compare_radii(bench, points, theirs["radii"])
    _compare_gapped(bench, points.stays(gapped).to_pandas(), theirs["gapped"], fixes)


def _compare_stays(bench: Bench, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    paired = _pair(ours, theirs, STAY_KEY)
    bench.note("stays", f"{len(ours):,}; {peers.SKMOB} has {len(theirs):,}")
    _none(bench, "stays without a twin of the same cab, start and end", (paired.side != "both").sum())
    twins = paired[paired.side == "both"]
    apart_m = distance_m(*(twins[name].to_numpy() for name in ("lon", "lat", "lon_theirs", "lat_theirs")))
    _negligible(bench, "greatest distance between twins", apart_m.max())


def _compare_flows(bench: Bench, stays: wt.Stays[wt.Tile], theirs: pd.DataFrame) -> None:
    ours = stays.merge().moves().od_flows(window=None).to_pandas()
    paired = _pair(ours, theirs, ["origin", "destination"])
    bench.note("stays outside all ZIP codes", stays.outside())
    bench.note("moves", f"{ours.outflow.sum():,}; {peers.SKMOB} has {theirs.flow.sum():,}")
    bench.note("pairs of ZIP codes", f"{len(ours):,}; {peers.SKMOB} has {len(theirs):,}")
    _none(bench, "pairs whose flows differ", ((paired.outflow != paired.flow) | (paired.inflow != paired.flow)).sum())


def _compare_radii(bench: Bench, points: wt.Instants[wt.Point], theirs: pd.DataFrame) -> None:
    def greatest_difference_m(radii: wt.Table) -> float:
        paired = _pair(radii.to_pandas(), theirs, ["object_id"])
        return np.abs(paired.radius_of_gyration_m - paired.radius_m).max(skipna=False)

    what = "radius of gyration: greatest difference"
    bench.note("radius of gyration: median cab", f"{theirs.radius_m.median():,.0f} m")
    _negligible(bench, what, greatest_difference_m(points.radius_of_gyration("scikit-mobility")))
    bench.note(f"{what} with our default convention", f"{greatest_difference_m(points.radius_of_gyration()):.3f} m")


def _compare_gapped(bench: Bench, ours: pd.DataFrame, theirs: pd.DataFrame, fixes: pd.DataFrame) -> None:
    """scikit-mobility drops a run that a silence ends, however long the run has lasted."""
    fixes = fixes.sort_values("time")
    silent_after = (fixes.groupby("object_id").time.shift(-1) - fixes.time).dt.total_seconds() > GAP_MINUTES * 60
    silences = pd.MultiIndex.from_frame(fixes.loc[silent_after, ["object_id", "time"]])
    odd = _pair(ours, theirs, STAY_KEY).query("side != 'both'")
    explained = (odd.side == "left_only") & pd.MultiIndex.from_frame(odd[["object_id", "end_time"]]).isin(silences)
    what = f"with a gap limit of {GAP_MINUTES} min"
    bench.note(f"{what}: stays", f"{len(ours):,}; {peers.SKMOB} has {len(theirs):,}")
    bench.note(f"{what}: ours alone, ended by a silence", explained.sum())
    _none(bench, f"{what}: other stays without a twin", (~explained).sum())


def _pair(ours: pd.DataFrame, theirs: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    theirs = theirs.astype(ours.dtypes[key].to_dict())
    return ours.merge(theirs, on=key, how="outer", suffixes=("", "_theirs"), indicator="side", validate="1:1")


def _none(bench: Bench, what: str, count: int) -> None:
    bench.note(what, count, "0", count == 0)


def _negligible(bench: Bench, what: str, metres: float) -> None:
    bench.note(what, f"{metres:.6f} m", f"at most {TOLERANCE_M} m", metres <= TOLERANCE_M)
