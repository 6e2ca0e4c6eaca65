"""Arrival predictions on real feeds, through `run` and `export`, scored by ../shared/tools/score_predictions.py.

`predictions:wmata,ktmb` runs only those feeds.
"""

import runpy
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from benchmarks.feeds import NO_TRIPS
from benchmarks.harness import Bench, command
from wayline.database.connection import connect

WMATA_FROM = "2026-02-16T13:30:00-05:00"
KTMB_WEEK = "--from", "2025-11-24", "--to", "2025-11-30"
SCORED = """
    SELECT avg(accurate / predictions)::float8, (sum(error_s) / sum(predictions))::float8, sum(predictions)::bigint
    FROM (SELECT sum({0}accurate)::numeric AS accurate, sum({0}error_s) AS error_s, sum({1}) AS predictions
          FROM prediction_scores WHERE (dataset, service_date, source) = (%s, %s, %s) GROUP BY horizon_s) AS horizons"""


def measure(bench: Bench) -> None:
    for feed in (_wmata, _ktmb, _caltrain, _austin, _doors, _cincinnati):
        if not bench.parts or feed.__name__[1:] in bench.parts:
            feed(bench)


def _wmata(bench: Bench) -> None:
    data = bench.shared("wmata")
    found = _scored(bench, _run(bench, "wmata", data, data / "positions.csv.gz"), since=WMATA_FROM)
    _note(bench, "wmata, from 13:30 on its only date", found, 0.88, 1 / 4)
    rows = pd.read_csv(data / "positions.csv.gz", dtype=str, index_col=0)
    rows.drop(columns=rows.filter(regex=f"{NO_TRIPS}|route_id").columns).to_csv(
        less := bench.folder / "less.csv", index=False
    )
    without = _scored(bench, _run(bench, "wmata-bare", data, less), since=WMATA_FROM)
    is_near = without["benchmark"] >= found["benchmark"] - 0.04
    bench.note("wmata, without trips and routes", _in_words(without), "at most 0.04 less", is_near)


def _ktmb(bench: Bench) -> None:
    file = _run(bench, "ktmb", data := bench.shared("ktmb"), data / "positions")
    _note(bench, "ktmb, second week", _scored(bench, file, *KTMB_WEEK), 0.82, 1 / 5)
    bench.note("ktmb, first week", _in_words(_scored(bench, file, "--from", "2025-11-17", "--to", "2025-11-23")))


def _caltrain(bench: Bench) -> None:
    file = _run(bench, "caltrain", data := bench.shared("caltrain"), data / "positions.csv.gz")
    bench.note("caltrain", _in_words(_scored(bench, file)))


def _austin(bench: Bench) -> None:
    data, day = bench.shared("austin"), ("--date", "2015-03-07")
    bench.note(
        "austin, 2015-03-07", _in_words(_scored(bench, _run(bench, "austin", data, data / "positions", *day), *day))
    )


def _doors(bench: Bench) -> None:
    """Also against the doors themselves, in the place of the stop visits."""
    file = _run(bench, "doors", data := bench.shared("door-truth"), data / "positions_30s.csv.gz")
    bench.note("door-truth, every 30 s", _in_words(_scored(bench, file)))
    truth = pd.read_csv(data / "truth.csv", dtype=str)
    bench.note("door-truth, against the doors", _in_words(_scored(bench, file, truth=truth)))


def _cincinnati(bench: Bench) -> None:
    data, day = bench.shared("cincinnati"), "2026-08-19"
    source = {"path": str(data / "vehicle_positions"), "columns": {"time": "vehicle_ts"}}
    settings = {"gtfs": str(data / "gtfs-2026-08-16.zip"), "trip_updates": str(data / "trip_updates")}
    _run(bench, "cincinnati", data, source, "--from", "2026-08-17", "--to", day, **settings)
    with connect() as database:
        for what, whose, prefix, count in (
            ("wayline, every minute", "wayline", "", "predictions"),
            ("the timetable plus the known delay, then", "wayline", "delay_", "with_timetable"),
            ("the agency", "agency", "", "predictions"),
            ("the agency, where both predict", "agency", "paired_", "paired"),
            ("wayline, where both predict", "agency", "wayline_", "paired"),
            ("the timetable plus the known delay, at the agency's moments", "agency", "delay_", "with_timetable"),
        ):
            [(score, error_s, judged)] = database.execute(SCORED.format(prefix, count), ["cincinnati", day, whose])
            bench.note(f"cincinnati, {day}: {what}", f"{score:.3f}, {error_s:.0f} s; {judged:,} judged")
        query = "SELECT sum(too_uncertain)::float8 / sum(too_uncertain + predictions) FROM prediction_scores"
        [(share,)] = database.execute(f"{query} WHERE (dataset, service_date) = (%s, %s)", ["cincinnati", day])
        bench.note("cincinnati: predictions whose arrival is too uncertain to judge them", f"{share:.0%}")


def _run(bench: Bench, name: str, data: Path, source: Any, *dates: str, **more: str) -> Path:
    settings = {"name": name, "kind": "transit", "source": str(source) if isinstance(source, Path) else source}
    settings |= {"gtfs": str(data / "gtfs.zip"), "predictions": {"every_s": 60}} | more
    (file := bench.folder / f"{name}.yaml").write_text(yaml.safe_dump(settings))
    command("run", file, *dates)
    return file


def _scored(
    bench: Bench, file: Path, *dates: str, since: str = "", truth: pd.DataFrame | None = None
) -> dict[str, float]:
    """The times of one export have one offset, so they compare as text."""
    tables = []
    for name in ("predictions", "stop_visits"):
        command("export", file, name, *dates, "-o", exported := file.with_suffix(".csv"))
        tables.append(pd.read_csv(exported, dtype="category", keep_default_na=False))
    predictions, visits = tables[0], tables[1].astype(str)
    predictions = predictions[predictions["made_at"].astype(str) >= since]
    visits["actual_arrival_time"] = visits["actual_arrival_time"].where(visits["actual_arrival_time"] >= since, "")
    if truth is not None:
        opened = pd.to_datetime(truth["arrival"].astype(float), unit="s", utc=True).map(pd.Timestamp.isoformat)
        calls = pd.MultiIndex.from_frame(visits[["trip_id_scheduled", "scheduled_stop_sequence"]])
        visits["actual_arrival_time"] = (
            opened.set_axis(pd.MultiIndex.from_frame(truth[["trip_id", "stop_sequence"]]))
            .reindex(calls, fill_value="")
            .to_numpy()
        )
    rows = (dict(zip(predictions.columns, row, strict=True)) for row in predictions.itertuples(index=False, name=None))
    return dict(
        runpy.run_path(str(bench.shared("../tools/score_predictions.py")))["score"](rows, visits.to_dict("records"))
    )


def _note(bench: Bench, what: str, found: dict[str, float], least: float, below: float) -> None:
    is_met = found["benchmark"] >= least and found["mean_error_s"] <= (1 - below) * found["baseline_error_s"]
    is_met &= found["arrivals_predicted"] >= 0.9 and 0.75 <= found["within_interval"] <= 0.85
    target = f"{least}, an error {below:.0%} below the baseline's, 90% predicted, 75 to 85% within"
    bench.note(what, _in_words(found), target, is_met)


def _in_words(found: dict[str, float]) -> str:
    return (
        "{benchmark:.3f}, {mean_error_s:.0f} s (baseline {baseline:.3f}, {baseline_error_s:.0f} s); "
        "{arrivals_predicted:.0%} predicted, {within_interval:.0%} within"
    ).format(**found)
