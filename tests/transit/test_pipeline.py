"""The transit DAG on real Airflow, Spark, Great Expectations and PostGIS."""

import gzip
import hashlib
import io
from datetime import date

import pandas as pd
import pytest

from tests.driving import dataset_file, perform_named
from tests.shared_data import ROOT, shared
from tests.transit.tides import tides_faults
from wayline.datasets.files import load_dataset
from wayline.errors import InputError
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import code_version
from wayline.quality.gate import data_docs
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.transit.reference.loading import read_reference

# The clocks go forward on the second date.
DAYS = [date(2026, 3, 7), date(2026, 3, 8)]
NAME = "buses"
START = pd.Timestamp(0, tz="UTC")


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city [1]")
    found = write_transit(City(blocks=8), TransitPlan(DAYS[0], days=2), folder)
    dataset_file(folder, found.dataset_file, name=NAME).replace(found.dataset_file)
    return found


@pytest.fixture(scope="module")
def published(pipeline, truth):
    return pipeline.publish(truth.dataset_file)


def variant(truth, rows, file_name="2026-03-07.csv", **settings):
    """The same dataset, reading other positions."""
    folder = truth.dataset_file.parent
    rows.to_csv(folder / file_name, index=False)
    source = {"path": file_name, **settings.pop("source", {})}
    return dataset_file(folder, truth.dataset_file, source=source, **settings)


def first_day(truth):
    return pd.read_csv(truth.dataset_file.parent / "positions/2026-03-07.csv.gz", dtype=str, keep_default_na=False)


def test_every_planted_fault_is_found_with_its_file_and_row(pipeline, truth, published):
    found = pipeline.table("rejects", NAME)[["source_file", "source_row", "reason", "date"]]
    planted = truth.faults[truth.faults["reason"] != "duplicate"][
        ["source_file", "source_row", "reason", "service_date"]
    ]
    assert planted["reason"].nunique() == 6
    assert set(found.itertuples(index=False, name=None)) == set(planted.itertuples(index=False, name=None))


def test_counts_reconcile_with_the_files_and_the_table(pipeline, truth, published):
    counts = pipeline.table("row_counts", NAME).query("stage == 'clean'")
    total = counts.groupby("outcome")["rows"].sum()
    assert total["read"] == truth.rows == total["kept"] + total["rejected"]
    assert counts.query("reason == 'duplicate'")["rows"].sum() == truth.duplicates
    assert total["kept"] == len(pipeline.table("pings", NAME))


def test_trips_keep_their_service_date_and_their_flags(pipeline, truth, published):
    pings = pipeline.table("pings", NAME)
    pings["trip_id"] = pings["trip_id"].mask(pings["trip_source"] == "inferred", pings["feed_trip_id"])
    trips = pings.groupby(["service_date", "trip_id"])
    expected = truth.trips.set_index(["service_date", "trip_id"]).sort_index()
    assert trips["incomplete"].all().to_dict() == expected["incomplete"].to_dict()
    assert (trips["trip_source"].first() == "feed").to_dict() == expected["in_gtfs"].to_dict()
    off_route = trips["street_name"].agg(lambda names: "wrong street segment" in set(names))
    assert off_route.to_dict() == expected["detour"].to_dict()


@pytest.mark.parametrize(
    ("layer", "key"),
    [
        ("stops", "stop_id"),
        ("route_shapes", "shape_id"),
        ("streets", "street_id"),
        ("intersections", "intersection_id"),
    ],
)
def test_pings_join_to_the_reference_layers(pipeline, published, layer, key):
    [(named, joined, farthest_m)] = pipeline.rows(
        f"""SELECT count(*), count(l.{key}), max(ST_Distance(p.geom::geography, l.geom::geography))
        FROM pings p JOIN day_versions v ON (v.dataset, v.date, v.layer) = (p.dataset, p.service_date, %s)
        LEFT JOIN {layer} l ON (l.dataset, l.version, l.{key}) = (p.dataset, v.version, p.{key})
        WHERE p.dataset = %s AND p.{key} IS NOT NULL AND p.street_name <> 'wrong street segment'""",
        layer,
        NAME,
    )
    assert named == joined > 100
    assert farthest_m < 45


def test_lineage_names_the_run_the_task_and_each_file(pipeline, truth, published):
    lineage = pipeline.table("lineage", NAME, keep=["run_id"])
    pings = lineage[(lineage["table_name"] == "pings") & (lineage["date"] == DAYS[0])]
    files = {"source": "positions/2026-03-07.csv.gz", "gtfs": "gtfs.zip", "streets": "streets.osm.pbf"}
    folder = truth.dataset_file.parent
    hashes = {role: hashlib.sha256((folder / name).read_bytes()).hexdigest() for role, name in files.items()}
    assert dict(zip(pings["role"], pings["sha256"], strict=True)) == hashes
    assert set(pings["task"]) == {"contextualize"}
    assert {"ingest", "gate_clean", "publish"} <= set(pings["tasks"].iloc[0])
    assert pings["settings"].iloc[0]["gtfs"] == ["gtfs.zip"]
    assert set(pings["code_version"]) == {code_version()}
    assert set(pings["rows"]) == {(pipeline.table("pings", NAME)["service_date"] == DAYS[0]).sum()}


def test_a_ping_leads_to_its_line(pipeline, truth, published):
    [(name, row, vehicle, lat)] = pipeline.rows(
        """SELECT source_file, source_row, vehicle_id, lat FROM pings p JOIN day_inputs i
        ON (i.dataset, i.date, i.source_file_id) = (p.dataset, p.service_date, p.source_file_id)
        WHERE p.dataset = %s ORDER BY time OFFSET 500 LIMIT 1""",
        NAME,
    )
    line = gzip.decompress((truth.dataset_file.parent / "positions" / name).read_bytes()).decode().split("\n")[row - 1]
    assert vehicle in line
    assert str(lat) in line


def test_results_are_stored_and_data_docs_built(pipeline, published):
    results = pipeline.rows("SELECT check_name, observed FROM quality_results WHERE run_id = %s", published.run_id)
    assert 0.9 < dict(results)["near_route"] < 1
    for gate in ("gate_clean", "gate_results"):
        assert "Success" in (data_docs(NAME, published.run_id) / gate / "index.html").read_text()


def test_single_days_and_single_tasks_run_again_give_the_same_rows(pipeline, truth, published):
    tables = [
        "pings",
        "stop_visits",
        "od_flows",
        "rejects",
        "row_counts",
        "day_inputs",
        "day_versions",
        "stops",
        "intersections",
    ]
    before = {name: pipeline.table(name, NAME) for name in tables}
    pipeline.steps(truth.dataset_file, DAYS[1])
    again = pipeline.latest(NAME)
    perform_named(again.run_id, "transit", "clean", "publish")
    for name in tables:
        pd.testing.assert_frame_equal(pipeline.table(name, NAME), before[name])
    assert (
        dict(pipeline.rows("SELECT date, run_id FROM published_days WHERE dataset = %s", NAME))[DAYS[1]] == again.run_id
    )


@pytest.mark.parametrize(
    ("spoil", "task", "words"),
    [
        (lambda rows: rows.drop(columns="latitude"), "ingest", ["2026-03-07.csv", "lat", "source.columns"]),
        (lambda rows: rows.head(0), "ingest", ["2026-03-07.csv", "no rows"]),
        (lambda rows: rows.rename(columns={"latitude": "longitude", "longitude": "latitude"}), "ingest", ["swapped"]),
        (
            lambda rows: rows.assign(trip_id="bus_" + rows["trip_id"]),
            "gate_clean",
            ["trips_in_gtfs is 0, expected at least 0.5", "'bus_", "gtfs.zip has", "trip_id_pattern"],
        ),
        (
            lambda rows: rows.assign(latitude=pd.to_numeric(rows["latitude"], errors="coerce") + 0.1),
            "gate_results",
            ["near_route is 0, expected at least 0.5"],
        ),
    ],
    ids=["missing column", "no rows", "swapped", "unknown trips", "far from the route"],
)
def test_bad_input_names_its_cause_and_leaves_the_published_day(pipeline, truth, published, spoil, task, words):
    before = pipeline.table("pings", NAME, keep=["run_id"])
    with pytest.raises(InputError):
        pipeline.steps(variant(truth, spoil(first_day(truth))), DAYS[0])
    outcome = pipeline.latest(NAME)
    assert outcome.tasks[task] == "failed"
    assert "publish" not in outcome.tasks
    assert [word for word in words if word not in outcome.problems] == []
    pd.testing.assert_frame_equal(pipeline.table("pings", NAME, keep=["run_id"]), before)


def test_settings_map_trip_ids_drop_trips_and_keep_columns(pipeline, truth, published):
    rows = first_day(truth)
    rows["trip_id"] = rows["trip_id"].str.strip().map(lambda trip: trip and f"bus_{trip}")
    rows['it\'s; "odd" 100%'] = '=1+"1"\\'
    source = {"trip_id_pattern": "bus_(.*)", "keep_columns": [rows.columns[-1]]}
    file = variant(truth, rows, name="mapped", source=source, cleaning={"incomplete_trips": "drop"}, streets=None)
    pipeline.steps(file)
    pings, whole = pipeline.table("pings", "mapped"), pipeline.table("pings", NAME)
    whole = whole[whole["service_date"] == DAYS[0]]
    assert set(pings["trip_id"]) == set(whole[~whole["incomplete"]]["trip_id"])
    dropped = (pipeline.table("rejects", "mapped")["reason"] == "incomplete_trip").sum()
    assert len(whole) - len(pings) == dropped >= whole["incomplete"].sum() > 0
    assert pings["extra"][0] == {rows.columns[-1]: '=1+"1"\\'}


def test_a_copy_on_another_service_date_is_still_a_duplicate(pipeline, truth):
    rows = first_day(truth).query("trip_id != '' and vehicle_id != '' and timestamp.str.fullmatch('177\\\\d{7}')")
    late = rows.sort_values("timestamp").drop_duplicates(["vehicle_id", "timestamp"]).tail(30)
    both = pd.concat([late, late.assign(trip_id="zz-unknown")])
    checks = {name: {"severity": "off"} for name in ("any_rows", "trips_in_gtfs")}
    file = variant(truth, both, "late.csv", name="copies", streets=None, quality={"checks": checks})
    pipeline.steps(file)
    assert pipeline.latest("copies").days == {"2026-03-07": "published", "2026-03-08": "published"}
    assert len(pipeline.table("pings", "copies")) == len(late)
    duplicates = pipeline.table("row_counts", "copies").query("reason == 'duplicate'")
    assert duplicates[["date", "rows"]].to_numpy().tolist() == [[DAYS[1], len(late)]]


def test_one_bad_date_does_not_stop_the_others(pipeline, truth):
    outcome = pipeline.run(variant(truth, first_day(truth), name="partly", streets=None), DAYS[0], date(2026, 3, 10))
    assert not outcome.ok
    assert [day for day, state in outcome.days.items() if state == "published"] == ["2026-03-07"]
    assert "2026-03-08: 2026-03-07.csv has no rows on this date" in outcome.problems
    assert "No GTFS version covers 2026-03-10: gtfs.zip covers 2026-03-07 to" in outcome.problems


@pytest.fixture(scope="module")
def wmata(pipeline):
    shared("wmata")
    pipeline.steps(file := ROOT / "tests/real_sets/wmata.yaml")
    return file


def test_wmata(pipeline, wmata):
    counts = pipeline.table("row_counts", "wmata").query("stage == 'clean'").groupby("outcome")["rows"].sum()
    assert counts["read"] == 20_777 == counts["kept"] + counts.get("rejected", 0)
    assert counts["kept"] >= 0.9 * 20_777
    pings = pipeline.table("pings", "wmata")
    assert set(pings["motion_class"].dropna()) == {"running", "passing", "suspension", "stopover"}
    assert {"U St NW", "Georgia Ave NW", "wrong street segment"} <= set(pings["street_name"])
    assert pings["trip_id_performed"].nunique() == 122
    assert (pings["arrival_time"].notna() == (pings["motion_class"] == "stopover")).all()
    assert pings["intersection_id"].nunique() > 100


def test_wmata_has_times_at_its_stops_in_valid_tides(pipeline, wmata):
    [(passed, timed)] = pipeline.rows(
        """SELECT count(*), count(actual_arrival_time) FROM stop_visits v
        JOIN (SELECT trip_id_performed, min(along_m) AS first, max(along_m) AS last FROM pings
              WHERE dataset = 'wmata' GROUP BY 1) AS p USING (trip_id_performed)
        WHERE v.dataset = 'wmata' AND v.along_m BETWEEN first AND last"""
    )
    assert timed >= 0.95 * passed > 5000
    visits = (
        pipeline.table("stop_visits", "wmata")
        .sort_values(["trip_id_performed", "trip_stop_sequence"])
        .dropna(subset="method")
    )
    for _, trip in visits.groupby("trip_id_performed"):
        times = pd.Series(trip[["actual_arrival_time", "actual_departure_time"]].to_numpy().ravel())
        assert times.dropna().is_monotonic_increasing
    statuses = pipeline.table("scheduled_trips", "wmata")["status"].value_counts()
    assert statuses["outside_coverage"] > statuses["observed"] == 121
    for table in ("vehicle_locations", "trips_performed", "stop_visits"):
        exported = pipeline.command("export", wmata, table, "--format", "tides").stdout
        assert tides_faults(exported, shared(f"tides/{table}.schema.json")) == []
    visited = pd.read_csv(io.StringIO(exported))
    skipped = (pipeline.table("stop_visits", "wmata")["schedule_relationship"] == "Skipped").tolist()
    assert (len(visited), any(skipped)) == (skipped.count(False), True)
    assert (visited["trip_stop_sequence"] == visited.groupby("trip_id_performed").cumcount() + 1).all()


def test_service_measures_follow_from_the_visits(pipeline, truth, published):
    visits, true = pipeline.table("stop_visits", NAME), truth.visits.rename(columns={"trip_id": "trip_id_scheduled"})
    keys = ["service_date", "trip_id_scheduled", "scheduled_stop_sequence"]
    both = visits.dropna(subset="method").merge(true.rename(columns={"stop_sequence": keys[2]}), on=keys)
    is_last = both["trip_stop_sequence"] == both.groupby(keys[:2])["trip_stop_sequence"].transform("max")
    left = both["departure"].mask(is_last, both["arrival"])  # A trip ends when it arrives.
    errors = ((pd.to_datetime(both["actual_departure_time"], utc=True) - START).dt.total_seconds() - left).abs()
    assert len(both) > 0.95 * len(visits)
    assert (errors <= 10).mean() > 0.95
    assert visits["delay_s"].abs().max() < 900  # An hour would mean a mistake over the change of clocks.

    punctual, counted = pipeline.table("on_time_performance", NAME), visits[visits["timepoint"]]["delay_s"]
    assert (punctual["on_time"].sum(), punctual["visits"].sum()) == (counted.between(-60, 300).sum(), counted.count())
    delivered = pipeline.table("service_delivered", NAME)
    assert delivered["scheduled"].sum() == delivered["observed"].sum() == len(truth.trips)

    speeds = pipeline.table("segment_speeds", NAME)
    assert speeds["trips"].sum() == visits["running_s"].count()
    assert speeds["speed_mps"].between(1, 15).all()
    regular = pipeline.table("regularity", NAME)
    assert regular["left_out"].sum() > 0 < regular["excess_wait_s"].count()
    assert 5 < pipeline.table("dwell_times", NAME)["mean_dwell_s"].mean() < 40
    assert pipeline.table("stop_radius", NAME)["suggested_radius_m"].between(5, 25).all()
    assert pipeline.table("od_flows", NAME)["outflow"].sum() == len(pipeline.table("moves", NAME)) > 0


def test_m20_takes_its_streets_from_openstreetmap(pipeline):
    shared("m20")
    pipeline.steps(ROOT / "tests/real_sets/m20.yaml")
    pings = pipeline.table("pings", "m20").sort_values("time")
    assert pings["time"].iloc[0] == pd.Timestamp("2016-06-02 17:04:55Z")
    assert list(pings["street_name"].unique()[-2:]) == ["Hudson Street", "8th Avenue"]
    assert pings["stop_sequence"].dropna().is_monotonic_increasing


def test_a_dates_network_opens_without_a_run(database, truth):
    dataset = load_dataset(dataset_file(truth.dataset_file.parent, truth.dataset_file, name="without_run"))
    network = read_reference(dataset, Lake(addresses.lake_uri(), dataset.name), database).on(DAYS[0]).network
    assert set(truth.trips.query("in_gtfs")["trip_id"]) <= set(network.trips["trip_id"].to_pylist())
    assert len(network.intersections)
    assert database.execute("SELECT FROM runs WHERE dataset = 'without_run'").rowcount == 0
