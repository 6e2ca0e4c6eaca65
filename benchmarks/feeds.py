"""Real feeds of buses and trains, from their files as they are, through `init`, `run` and `export`."""

from pathlib import Path

import pandas as pd

from benchmarks import scores
from benchmarks.harness import Bench, command

NO_TRIPS = "trip_id|start_time|direction_id|stop_id|stop_sequence|current_status"


def measure(bench: Bench) -> None:
    for feed in (_wmata, _b63, _ktmb, _caltrain, _austin):
        if not bench.parts or feed.__name__[1:] in bench.parts:
            feed(bench, bench.shared(feed.__name__[1:]))


def _wmata(bench: Bench, data: Path) -> None:
    full = _run(bench, "wmata", data, data / "positions.csv.gz")
    trips, rows = _table(full, "trips_performed"), pd.read_csv(data / "positions.csv.gz", dtype=str, index_col=0)
    ends, early = trips["actual_trip_end"].count(), scores.early_starts(trips)
    bench.note("wmata: trips with a time at their last stop", f"{ends} of {len(trips)}", "at least 80", ends >= 80)
    bench.note("wmata: trips that leave over 5 minutes early", early, "at most 3", early <= 3)
    for what, left_out, least in (("trip ids", NO_TRIPS, 0.95), ("trip ids and routes", f"{NO_TRIPS}|route_id", 0.93)):
        rows.drop(columns=rows.filter(regex=left_out).columns).to_csv(file := bench.folder / "less.csv", index=False)
        found = _table(_run(bench, f"wmata-{len(what)}", data, file), "stop_visits")
        _share(bench, f"wmata: agreement without {what}", scores.agreement(found, _table(full, "stop_visits")), least)


def _b63(bench: Bench, data: Path) -> None:
    pings = _table(_run(bench, "b63", data, data / "positions.csv.gz"), "pings")
    found = scores.against_labels(pings, data, "America/New_York")
    _share(bench, "b63: fixes in progress with the labelled direction", found["direction"], 0.93)
    _share(bench, "b63: fixes in progress with the labelled trip", found["trip"], 0.65)
    _share(bench, "b63: depot fixes that get a trip", found["depot"], most=0.02)


def _ktmb(bench: Bench, data: Path) -> None:
    visits = _table(_run(bench, "ktmb", data, data / "positions"), "stop_visits")
    timed, detours = scores.within_traces(visits)
    _share(bench, "ktmb: stops within traces that are timed", timed, 0.85)
    _share(bench, "ktmb: stops within traces that are called detours", detours, most=0.01)
    rows = pd.concat(pd.read_csv(file, dtype=str) for file in (data / "positions").iterdir())
    rows = rows.drop_duplicates(key := ["vehicle_id", "timestamp"]).sort_values(key)
    rows[::2].to_csv(file := bench.folder / "half.csv", index=False)
    within = scores.within_uncertainty(_table(_run(bench, "ktmb-half", data, file), "stop_visits"), visits)
    _share(bench, "ktmb: times from every other ping that lie within their uncertainty", within, 0.85, 0.96)


def _caltrain(bench: Bench, data: Path) -> None:
    file = _run(bench, "caltrain", data, data / "positions.csv.gz")
    jumps = (_table(file, "rejects")["reason"] == "jump").sum() / len(pd.read_csv(data / "positions.csv.gz"))
    _share(bench, "caltrain: rows rejected as jumps", jumps, most=0.005)
    _share(bench, "caltrain: speeds above 130 km/h", scores.faster_than(_table(file, "stop_visits"), 130), most=0.01)


def _austin(bench: Bench, data: Path) -> None:
    file = _run(bench, "austin", data, data / "positions")
    failed = _table(file, "quality_results").query("check_name == 'fleet_clock' and outcome == 'failed'")
    warned = ", ".join(map(str, failed["date"]))
    bench.note("austin: dates with a warning about the clock", warned, "2015-03-08", warned == "2015-03-08")
    visits = _table(file, "stop_visits")
    for interval_s, own in visits.groupby(visits["service_date"].map(lambda day: 120 if day.day < 15 else 600)):
        measured = f"{scores.within_traces(own)[0]:.1%}, {own['uncertainty_s'].median():.0f} s"
        bench.note(f"austin, a ping every {interval_s} s: stops timed, median uncertainty", measured)


def _run(bench: Bench, name: str, data: Path, positions: Path) -> Path:
    command("init", positions, data / "gtfs.zip", "-o", file := bench.folder / f"{name}.yaml")
    command("run", file)
    return file


def _table(file: Path, name: str) -> pd.DataFrame:
    command("export", file, name, "--format", "parquet", "-o", exported := file.with_suffix(".parquet"))
    return pd.read_parquet(exported)


def _share(bench: Bench, what: str, share: float, least: float = 0, most: float = 1) -> None:
    limits = [f"at least {least:.0%}"] * (least > 0) + [f"at most {100 * most:g}%"] * (most < 1)
    bench.note(what, f"{share:.{1 if least else 2}%}", ", ".join(limits), least <= share <= most)
