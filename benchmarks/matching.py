"""Map matching beside OSRM, Valhalla and fastmm, on one core. `matching:porto` takes one map.

wayline has its defaults, and is timed from the points through stays and legs to the passes with their lines. Each peer
has, for each case, the setting that turns out best there, and is timed for its own calls alone.
"""

import os
import time
from itertools import product
from pathlib import Path

import numpy as np
import osrm
import pandas as pd

import wayline.trajectories as wt
from benchmarks import peers, routes
from benchmarks.harness import Bench
from benchmarks.routes import Known
from wayline.machine.home import cache_dir
from wayline.roads.graph import build_graph
from wayline.synthetic.drives import Driver

NEEDS_SERVICES = False
SEED, DENSE_DRIVES, SPARSE_DRIVES = 1, 25, 75
CASES = [(5, 5), (5, 30), (15, 10), (30, 20), (60, 5), (60, 30), (120, 5), (120, 30)]
"""Seconds between fixes, and metres of error."""
CLOSE_POINTS = 0.02
OSRM = [(5, "ignore"), (10, "ignore"), (10, "split"), (20, "ignore"), (30, "ignore")]
"""A radius is the standard deviation of a fix. Beyond 30 m it gains nothing, and matches a few points a second."""
VALHALLA = [
    {"gps_accuracy": error, "search_radius": min(max(50, 4 * error), 120), "beta": beta, "turn_penalty_factor": turns}
    for error, beta, turns in ((5, 3, 50), (5, 20, 200), (15, 3, 200), (30, 3, 200), (30, 20, 200))
]
FASTMM = [
    {"gps_error": error, "candidate_search_radius": 50 + 3 * error, "max_candidates": most, "reverse_tolerance": error}
    for error, most in product((10, 30, 60), (8, 32))
]
FASTMM_REACH_M = {"manhattan": 2500, "porto": 2500, "beijing": 4000}

type Found = dict[str, pd.DataFrame]
"""`lines` and `times`, by case and setting."""


def measure(bench: Bench) -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        for name in [name for name in routes.MAPS if name in bench.parts] or routes.MAPS:
            _on_map(bench, name, bench.shared(routes.MAPS[name]))
    finally:
        os.sched_setaffinity(0, cores)


def _on_map(bench: Bench, name: str, osm: Path) -> None:
    roads = wt.Roads.read(osm)
    if name == "beijing":
        cases = {"beijing": routes.beijing(osm.parent)}
    else:
        driver = Driver(roads, np.random.default_rng(SEED))
        cases = {
            f"{name}, {s} s, {m} m": routes.synthetic(driver, SPARSE_DRIVES if s > 30 else DENSE_DRIVES, s, m)
            for s, m in CASES
        }
    points = pd.concat([known.points.assign(case=case) for case, known in cases.items()])
    link = roads.points[:, -1].astype(int)
    links = pd.DataFrame(roads.points[:, :2], columns=["lon", "lat"])
    links = links.assign(link=link, start=roads.ends[0, link], end=roads.ends[1, link])
    found = {
        "OSRM": _by_osrm(osm, points),
        "Valhalla": peers.run(peers.VALHALLA, "valhalla_match", {"points": points}, osm=osm, settings=VALHALLA),
        "fastmm": peers.run(
            peers.FASTMM,
            "fastmm_match",
            {"points": points, "links": links},
            reach_m=FASTMM_REACH_M[name],
            settings=FASTMM,
        ),
    }
    for case, known in cases.items():
        ours = _by_wayline(roads, known)
        theirs = {peer: _settings(own, case, known) for peer, own in found.items()}
        best = {peer: own.loc[own["f1"].idxmax()] for peer, own in theirs.items()}
        close = pd.concat(theirs.values()).query(f"f1 >= {ours['f1'] - CLOSE_POINTS}")
        is_met = all(round(ours["f1"], 3) >= round(best[peer]["f1"], 3) for peer in ("OSRM", "Valhalla"))
        is_met &= (close["rate"] <= ours["rate"]).all()
        text = "; ".join(f"{who} {_told(own)}" for who, own in ({"wayline": ours} | best).items())
        bench.note(case, text, "as accurate as OSRM and Valhalla, and the fastest within 2 points", is_met)


def _told(row: pd.Series) -> str:
    return f"{row['recall']:.3f}, {row['precision']:.3f}, {row['rate']:,.0f}/s"


def _row(known: Known, lines: pd.DataFrame, seconds: float) -> pd.Series:
    recall, precision = known.score(lines)
    f1 = 2 * recall * precision / (recall + precision or 1)
    return pd.Series({"recall": recall, "precision": precision, "f1": f1, "rate": len(known.points) / seconds})


def _settings(found: Found, case: str, known: Known) -> pd.DataFrame:
    lines, times = (found[name][found[name]["case"] == case] for name in ("lines", "times"))
    return pd.DataFrame(
        [_row(known, lines[lines["setting"] == own.setting], own.seconds) for own in times.itertuples()]
    )


def _by_wayline(roads: wt.Roads, known: Known) -> pd.Series:
    seconds, instants = [], known.instants()
    for _ in range(3):
        started = time.perf_counter()
        passes = instants.street_passes(roads)
        seconds.append(time.perf_counter() - started)
    return _row(known, routes.lines_of(passes.to_pandas()), min(seconds))


def _by_osrm(osm: Path, points: pd.DataFrame) -> Found:
    graph = build_graph(osm, cache_dir() / "graphs")
    engine, lines, times = osrm.OSRM(storage_config=str(graph), algorithm="CH", use_shared_memory=False), [], []
    for (case, own), (number, (radius, gaps)) in product(points.groupby("case"), enumerate(OSRM)):
        seconds = 0.0
        for name, trace in own.groupby("object_id"):
            asked = osrm.MatchParameters(
                coordinates=trace[["lon", "lat"]].to_numpy().tolist(),
                timestamps=trace["time"].tolist(),
                radiuses=[radius] * len(trace),
                gaps=gaps,
                overview="full",
                geometries="geojson",
                generate_hints=False,
            )
            started = time.perf_counter()
            try:
                matchings = engine.Match(asked)["matchings"]
            except RuntimeError:
                matchings = []
            seconds += time.perf_counter() - started
            for piece, matching in enumerate(matchings):
                line = pd.DataFrame(
                    [list(place) for place in matching["geometry"]["coordinates"]], columns=["lon", "lat"]
                )
                lines.append(line.assign(case=case, setting=number, object_id=name, piece=piece))
        times.append({"case": case, "setting": number, "seconds": seconds})
    return {"lines": pd.concat(lines), "times": pd.DataFrame(times)}
