"""The truth agrees with the files."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from tests.synthetic.reading import epoch_seconds, metres, read_gtfs
from tests.synthetic.truth import true_pings
from wayline.errors import SettingsError
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

CITY = City()
DAY = date(2026, 3, 7)
PLAN = TransitPlan(DAY)
FORMATS = ["csv.gz", "csv", "parquet"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_positions(path):
    """The rows by their number in the file, with spellings repaired and unreadable values null."""
    if path.suffix == ".parquet":
        rows = pd.read_parquet(path)
        return rows.set_axis(rows.index + 1)
    rows = pd.read_csv(path, dtype=str)
    iso = rows.timestamp.str.contains("T", na=False)
    iso_seconds = epoch_seconds(pd.to_datetime(rows.timestamp[iso], utc=True))
    for name in ("timestamp", "latitude", "longitude", "speed"):
        rows[name] = pd.to_numeric(rows[name], errors="coerce")
    rows["timestamp"] = rows.timestamp.mask(rows.timestamp > 1e11, rows.timestamp / 1000).fillna(iso_seconds)
    for name in ("vehicle_id", "trip_id"):
        rows[name] = rows[name].str.strip()
    return rows.set_axis(rows.index + 2)


def reject_reasons(rows, day):
    rules = {
        "missing_time": rows.timestamp.isna(),
        "missing_position": rows.latitude.isna() | rows.longitude.isna(),
        "missing_vehicle": rows.vehicle_id.isna(),
        "impossible_position": (rows.latitude > 90) | ((rows.latitude == 0) & (rows.longitude == 0)),
        "outside_period": rows.timestamp < pd.Timestamp(day).timestamp(),
        "jump": np.hypot(*metres(CITY, rows.longitude, rows.latitude).T) > 2000,
        "duplicate": rows.duplicated(["vehicle_id", "timestamp"]),
    }
    return pd.Series(np.select(list(rules.values()), list(rules), ""), rows.index)


@pytest.mark.parametrize("file_format", FORMATS)
def test_faults_are_exactly_the_bad_rows_and_the_rest_are_true_pings(file_format, tmp_path):
    plan = replace(PLAN, days=2, file_format=file_format)
    truth = write_transit(CITY, plan, tmp_path)
    total = 0
    for day in plan.dates:
        name = f"{day}.{file_format}"
        rows = read_positions(tmp_path / "positions" / name)
        total += len(rows)
        reasons = reject_reasons(rows, day)
        faults = truth.faults[truth.faults.source_file == name]
        assert faults.set_index("source_row").reason.to_dict() == reasons[reasons != ""].to_dict()
        assert set(faults.service_date) == {day}
        assert faults.reason.nunique() == 7
        assert (reasons == "duplicate").mean() == pytest.approx(plan.duplicate_share, abs=0.001)

        pings = true_pings(CITY, plan, day).to_pandas()
        pings = pings.assign(timestamp=epoch_seconds(pings.time))
        kept = rows[reasons == ""].astype({"timestamp": float})
        assert not kept.timestamp.is_monotonic_increasing
        joined = pings.merge(kept, "left", ["vehicle_id", "route_id", "trip_id", "timestamp"], indicator=True)
        found = joined["_merge"] == "both"
        assert found.sum() == len(kept)
        np.testing.assert_allclose(
            joined[found][["longitude", "latitude", "speed"]], joined[found][["lon", "lat", "speed_mps"]], rtol=1e-12
        )

        spoilt = np.flatnonzero(~found)
        assert len(spoilt) == (faults.reason != "duplicate").sum() < 0.02 * len(rows)
        assert np.diff(spoilt).min() > 3
        assert pings.trip_id[spoilt - 2].tolist() == pings.trip_id[spoilt + 2].tolist()
    assert truth.rows == total
    assert truth.duplicates == (truth.faults.reason == "duplicate").sum()


def test_a_csv_has_repairable_spellings_and_one_trip_unknown_to_the_gtfs(tmp_path):
    truth = write_transit(CITY, PLAN, tmp_path)
    rows = pd.read_csv(tmp_path / f"positions/{DAY}.csv.gz", dtype=str).drop(truth.faults.source_row - 2)
    assert rows.vehicle_id.str.startswith(" ").any()
    assert rows.timestamp.str.fullmatch(r"\d{13}").any()
    assert rows.timestamp.str.contains("T").any()
    unknown = set(rows.trip_id.str.strip()) - set(read_gtfs(tmp_path)["trips"].trip_id)
    assert unknown == set(truth.trips.query("not in_gtfs").trip_id) == {"unscheduled-1"}


def test_without_faults_only_duplicates_remain_and_they_need_not_be_listed(tmp_path):
    plan = replace(PLAN, faults=False, duplicate_share=0.59)
    truth = write_transit(CITY, plan, tmp_path, list_duplicates=False)
    reasons = reject_reasons(read_positions(tmp_path / f"positions/{DAY}.csv.gz"), DAY)
    assert reasons.value_counts().to_dict() == {"": len(true_pings(CITY, plan, DAY)), "duplicate": truth.duplicates}
    assert truth.duplicates / truth.rows == pytest.approx(0.59, abs=0.001)
    assert truth.faults.empty
    assert truth.trips.query("incomplete or detour or not in_gtfs").empty


@pytest.mark.parametrize("file_format", FORMATS)
def test_the_seed_alone_decides_the_bytes(file_format, tmp_path, monkeypatch):
    plan = replace(PLAN, file_format=file_format, trips_per_route=4)
    write_transit(CITY, plan, tmp_path / "first")
    monkeypatch.setattr("time.time", lambda: 2e9)
    write_transit(CITY, plan, tmp_path / "again")
    write_transit(City(seed=2), plan, tmp_path / "other")
    first, other = contents(tmp_path / "first"), contents(tmp_path / "other")
    assert first == contents(tmp_path / "again")
    assert [name for name in first if first[name] == other[name]] == ["transit.yaml"]


def test_true_pings_are_sorted_typed_and_independent_of_other_days():
    pings = true_pings(CITY, PLAN, DAY)
    assert pings == true_pings(CITY, replace(PLAN, first_date=date(2026, 3, 1), days=30), DAY)
    assert pings == pings.sort_by([("trip_id", "ascending"), ("time", "ascending")])
    assert (pings["service_date"].type, pings["time"].type) == (pa.date32(), pa.timestamp("us", "UTC"))
    exact = true_pings(CITY, replace(PLAN, noise_m=0), DAY)
    error_m = metres(CITY, pings["lon"], pings["lat"]) - metres(CITY, exact["lon"], exact["lat"])
    assert error_m.std(axis=0) == pytest.approx(PLAN.noise_m, rel=0.05)


def test_the_dataset_file_names_the_files(tmp_path):
    truth = write_transit(CITY, PLAN, tmp_path)
    assert yaml.safe_load(truth.dataset_file.read_text()) == {
        "name": "synthetic_transit",
        "kind": "transit",
        "source": {"path": "positions"},
        "gtfs": "gtfs.zip",
        "streets": {"path": "streets.osm.pbf"},
    }
    assert {"gtfs.zip", "streets.osm.pbf"} <= set(contents(tmp_path))


@pytest.mark.parametrize(("routes", "trips"), [(1, 1), (1, 3), (3, 1), (5, 7)])
def test_small_plans_run_every_trip(routes, trips, tmp_path):
    truth = write_transit(CITY, replace(PLAN, routes=routes, trips_per_route=trips, duplicate_share=0), tmp_path)
    assert truth.trips.trip_id.nunique() == len(read_gtfs(tmp_path)["trips"]) == routes * trips
    assert truth.duplicates == 0


def test_positions_left_by_another_plan_are_refused(tmp_path):
    write_transit(CITY, PLAN, tmp_path)
    assert write_transit(CITY, PLAN, tmp_path).rows > 0
    with pytest.raises(SettingsError, match=r"2026-03-07\.csv\.gz is not part of this plan"):
        write_transit(CITY, replace(PLAN, file_format="parquet"), tmp_path)
