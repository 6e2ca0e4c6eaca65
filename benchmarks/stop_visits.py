"""Stop times against door sensors: through `run` and `export`, then in memory with noise and with a route left out."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchmarks import scores
from benchmarks.harness import Bench, command
from tests.transit.in_memory import Agency
from wayline.transit.reference.modes import BUS, MODES, Mode

# Seconds between pings: the least share within 10 s, and the greatest mean error.
TARGETS = {5: (0.958, 4.5), 15: (0.93, 5.0), 30: (0.866, 6.4), 60: (0.659, 10.2)}
NOISE_DRAWS, MOST_LOST = 20, 0.03
UNTUNED = {"cruise_mps": 10.0, "braking_mps2": 1.2, "pulling_mps2": 1.2, "doors_s": 5.0, "dwell_s": 15.0, "served": 0.5}
UNTUNED |= {"signal_wait_s": 30.0, "signal_spacing_m": 300.0, "stand_spread_m": 15.0, "speed_spread": 0.3}
"""Round values for a town bus, from which the search on one route starts."""


def measure(bench: Bench) -> None:
    data = bench.shared("door-truth")
    agency, truth = Agency(data / "gtfs.zip"), pd.read_csv(data / "truth.csv")
    feeds = {interval: agency.read(data / f"positions_{interval}s.csv.gz") for interval in TARGETS}
    exact = {interval: _as_published(bench, data, interval) for interval in TARGETS}
    for interval, rows in feeds.items():
        noisy = (scores.with_drift(rows.to_pandas(), seed) for seed in range(NOISE_DRAWS))
        runs = (agency.run(pa.Table.from_pandas(own, rows.schema)) for own in noisy)
        mean = pd.DataFrame(scores.against_doors(run.stop_visits, truth) for run in runs).mean()
        least = exact[interval] - MOST_LOST
        bench.note(
            f"every {interval} s, with 5 m of drift: within 10 s, within uncertainty",
            "{within_10s:.3f}, {within_uncertainty:.3f}".format(**mean),
            f"at least {least:.3f}, 0.85 to 0.96",
            mean["within_10s"] >= least and 0.85 <= mean["within_uncertainty"] <= 0.96,
        )
    route = truth["trip_id"].map(agency.feed.trips.set_index("trip_id")["route_id"])
    for name, held_out in truth.groupby(route):
        found = _within_10_s(agency, feeds, held_out, _fitted(agency, feeds, truth[route != name]))
        what = f"route {name} ({len(held_out)} stops), fitted without it: within 10 s at each interval"
        bench.note(what, ", ".join(f"{share:.3f}" for share in found))


def _as_published(bench: Bench, data: Path, interval: int) -> float:
    """Scored by the tool that comes with the data."""
    file, visits, (within, error) = bench.folder / f"door{interval}.yaml", bench.folder / "v.csv", TARGETS[interval]
    source = {"source": str(data / f"positions_{interval}s.csv.gz"), "gtfs": str(data / "gtfs.zip")}
    file.write_text(json.dumps({"name": file.stem, "kind": "transit", **source}))
    command("run", file)
    command("export", file, "stop_visits", "-o", visits)
    scorer = data.parents[1] / "tools" / "score_stop_visits.py"
    score = json.loads(subprocess.check_output([sys.executable, scorer, visits, data / "truth.csv"]))
    bench.note(
        f"every {interval} s: within 10 s, mean error, coverage, within uncertainty",
        "{within_10s}, {mean_error_s} s, {coverage}, {within_uncertainty}".format(**score),
        f"at least {within}, at most {error} s, at least 0.98, 0.85 to 0.96",
        score["within_10s"] >= within
        and score["mean_error_s"] <= error
        and score["coverage"] >= 0.98
        and 0.85 <= score["within_uncertainty"] <= 0.96,
    )
    return score["within_10s"]


def _within_10_s(agency: Agency, feeds: dict[int, pa.Table], truth: pd.DataFrame, bus: Mode) -> list[float]:
    runs = (agency.run(rows, modes=(bus, *MODES[1:])) for rows in feeds.values())
    return [scores.against_doors(run.stop_visits, truth)["within_10s"] for run in runs]


def _fitted(agency: Agency, feeds: dict[int, pa.Table], truth: pd.DataFrame) -> Mode:
    """Change one constant at a time, in ever smaller steps."""
    bus = MODES[BUS]._replace(**UNTUNED)
    for step in (1.5, 1.25, 1.1):
        for name in UNTUNED:
            tried = [bus._replace(**{name: getattr(bus, name) * factor}) for factor in (1, step, 1 / step)]
            bus = max(tried, key=lambda own: sum(_within_10_s(agency, feeds, truth, own)) * (own.served < 1))
    return bus
