"""The taxi DAG on real Airflow, Spark, OSRM and PostGIS."""

from datetime import date

import pandas as pd
import pytest

from tests.driving import dataset_file
from tests.roads.server import osrm_server
from tests.shared_data import ROOT, shared
from wayline.datasets.files import load_dataset
from wayline.errors import ServiceError
from wayline.machine.home import cache_dir
from wayline.roads.graph import build_graph
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand

NAME = "cabs"


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return write_demand(City(), DemandPlan(date(2026, 3, 2), trips=300), tmp_path_factory.mktemp("taxis"))


@pytest.fixture(scope="module")
def published(pipeline, truth):
    return pipeline.publish(dataset_file(truth.dataset_file.parent, truth.dataset_file, name=NAME))


def test_each_scenario_is_a_task_and_every_row_is_accounted_for(pipeline, truth, published):
    assert {"simulate.0", "simulate.1"} < set(published.tasks)
    columns = ["source_file", "source_row", "reason"]
    assert sorted(pipeline.table("rejects", NAME)[columns].to_numpy().tolist()) == sorted(
        truth.faults[columns].to_numpy().tolist()
    )
    rides = pipeline.table("rides", NAME)
    assert rides.groupby("scenario")["source_row"].nunique().tolist() == [truth.rows - len(truth.faults)] * 2
    assert rides["split"].any()
    assert not rides["sampled"].any()
    off_network = (truth.faults["reason"] == "off_network").sum()
    assert pipeline.table("od_flows", NAME)["outflow"].sum() == truth.rows - len(truth.faults) + off_network


def test_the_summary_agrees_with_the_stored_rides_and_legs(pipeline, published):
    results = pipeline.table("scenario_results", NAME).set_index("scenario")
    for name, rides in pipeline.table("rides", NAME).groupby("scenario"):
        waits = (rides["pickup_time"] - rides["request_time"]).dt.total_seconds()
        assert results.loc[name, "wait_mean_s"] == pytest.approx(waits.mean(), abs=0.1)
        assert results.loc[name, "served"] == waits.count()
    query = "SELECT scenario, sum(ST_Length(geom::geography)) / 1000 FROM taxi_legs WHERE dataset = %s GROUP BY 1"
    driven = (results["loaded_km"] + results["empty_km"]).to_dict()
    assert dict(pipeline.rows(query, NAME)) == pytest.approx(driven, rel=0.01)
    assert (results["unpooled_km"] - results["saved_km"]).to_dict() == pytest.approx(driven)
    assert (results["unpooled_km"] > results["direct_km"]).all()


def test_an_external_server_routes_and_its_absence_publishes_nothing(pipeline, truth, published, monkeypatch):
    folder, scenarios = truth.dataset_file.parent, [{"name": "optimal", "taxis": 2, "capacity": 1}]
    file = dataset_file(folder, truth.dataset_file, name="remote", roads=None, scenarios=scenarios)
    with osrm_server(build_graph(folder / "streets.osm.pbf", cache_dir() / "graphs")) as url:
        monkeypatch.setenv("WAYLINE_OSRM_URL", url)
        run_id = pipeline.steps(file)
    remote, embedded = (pipeline.table("rides", name).query("scenario == 'optimal'") for name in ("remote", NAME))
    theirs, ours = (dict(rides[["source_row", "direct_s"]].to_numpy()) for rides in (remote, embedded))
    assert theirs == pytest.approx(ours)
    with pytest.raises(ServiceError, match=url.removeprefix("http://")):
        pipeline.steps(file)
    assert pipeline.rows("SELECT run_id FROM published_days WHERE dataset = 'remote'") == [(run_id,)]


def test_layouts_of_all_years_are_read_from_one_folder(pipeline, tmp_path):
    layouts = {
        "2009": "Trip_Pickup_DateTime Trip_Dropoff_DateTime Passenger_Count Start_Lon Start_Lat End_Lon End_Lat",
        "2010": "pickup_datetime dropoff_datetime passenger_count "
        "pickup_longitude pickup_latitude dropoff_longitude dropoff_latitude",
        "green": "lpep_pickup_datetime Lpep_dropoff_datetime Passenger_count PULocationID DOLocationID",
        "fhvhv": "pickup_datetime dropoff_datetime request_datetime PULocationID DOLocationID",
    }
    (tmp_path / "trips").mkdir()
    for name, header in layouts.items():
        third = "2020-01-05 09:55:00" if name == "fhvhv" else 0
        places = [[7, 7.0], [7, 264]] if "PULocationID" in header else [[1.5, 1.5, 1.6, int(name) / 1100]]
        rows = pd.DataFrame(
            [["2020-01-05 10:00:00", "2020-01-05 10:10:00", third, *place] for place in places], columns=header.split()
        )
        rows.to_parquet(tmp_path / f"trips/{name}.parquet") if name < "g" else rows.to_csv(
            tmp_path / f"trips/{name}.csv"
        )
    square = '{"type": "Polygon", "coordinates": [[[1, 1], [2, 1], [2, 2], [1, 2], [1, 1]]]}'
    (tmp_path / "zones.geojson").write_text(f'{{"type": "Feature", "properties": {{"id": 7}}, "geometry": {square}}}')
    tiles = {"path": "zones.geojson", "id_column": "id"}
    pipeline.steps(dataset_file(tmp_path, name="layouts", kind="taxi", timezone="UTC", source="trips", tiles=tiles))
    assert pipeline.table("od_flows", "layouts")[["origin", "destination", "outflow"]].to_numpy().tolist() == [
        ["7", "7", 4]
    ]
    assert list(pipeline.table("rejects", "layouts")["reason"]) == ["unknown_zone"] * 2


@pytest.mark.long
def test_a_day_of_green_cabs_has_sampled_rides_in_their_zones(pipeline, tmp_path):
    shared("nyc-taxi")
    example = load_dataset(ROOT / "tests/real_sets/nyc-green.yaml")
    source, roads, tiles = (str(example.resolve(p)) for p in (example.source.path, example.roads, example.tiles.path))
    paths = {"source": source, "roads": roads, "tiles": {"path": tiles, "id_column": example.tiles.id_column}}
    scenarios = [{"name": "quick", "policy": "greedy", "taxis": 5}]  # It needs no matrix, and tries each request once.
    pipeline.steps(dataset_file(tmp_path, example.file, **paths, scenarios=scenarios), date(2025, 11, 5))
    [(rides, sampled, inside)] = pipeline.rows(
        """SELECT count(*), count(*) FILTER (WHERE sampled),
               count(*) FILTER (WHERE ST_Intersects(t.geom, ST_StartPoint(r.geom)))
        FROM rides r JOIN moves m ON (m.dataset, m.object_id) = (r.dataset, split_part(r.request_id, '/', 1))
        JOIN tiles t ON (t.dataset, t.tile_id) = (m.dataset, m.origin) WHERE r.dataset = 'nyc-green'"""
    )
    assert rides == sampled == inside > 500
