"""The shared cases of trip files, on the real services."""

from datetime import date

import pytest
import yaml

from tests.driving import dataset_file
from tests.shared_data import DATA, shared
from wayline.reports.day import published_day


def case(folder, name, /, **settings):
    shared("osm")
    own = DATA.parent / "cases" / name
    given = yaml.safe_load((own / "dataset.yaml").read_text())
    return dataset_file(folder, **given | {key: str(own / given[key]) for key in ("source", "roads")} | settings)


def test_rounded_times_give_the_service_and_the_factor_of_exact_ones(pipeline, tmp_path):
    pipeline.steps(case(tmp_path, "taxi-times-rounded", scenarios=[{"name": "some", "taxis": 27, "batch_s": 30}]))
    exact, rounded = pipeline.table("scenario_results", "taxi-times-rounded").sort_values("date").itertuples()
    assert rounded.served_share == pytest.approx(exact.served_share, abs=0.04)
    factors = pipeline.table("travel_time_factors", "taxi-times-rounded").query("trips_fitted > 0")
    assert list(factors.groupby("date")["factor"].mean()) == pytest.approx([1.8, 1.8], abs=0.1)
    assert exact.saved_km == pytest.approx(exact.unpooled_km - exact.loaded_km - exact.empty_km)
    assert exact.unpooled_km > exact.direct_km
    assert exact.saved_km > 0


@pytest.mark.long
def test_rounded_times_give_the_fleet_of_exact_ones(pipeline, tmp_path):
    pipeline.steps(case(tmp_path, "taxi-times-rounded", name="rounded-fleet"))
    exact, rounded = pipeline.table("scenario_results", "rounded-fleet").query("scenario == 'least'")["taxis"]
    assert rounded == pytest.approx(exact, rel=0.15)


def test_trips_off_the_roads_are_in_the_headline_and_most_of_them_block_the_date(pipeline, tmp_path):
    pipeline.steps(case(tmp_path, "off-network-not-in-headline"))
    figures = {
        own.name: own.value for own in published_day(pipeline.database, "off_network", date(2026, 3, 2)).figures()
    }
    assert figures["Never offered"] == pytest.approx(2 / 11)
    assert figures["Served (pooled)"] + figures["Unserved (pooled)"] == pytest.approx(9 / 11)
    assert pipeline.table("scenario_results", "off_network")["saved_km"].tolist() == [0]
    header, *lines = (DATA.parent / "cases/off-network-not-in-headline/trips.csv").read_text().splitlines()
    off = [lines[row - 2] for row in pipeline.table("rejects", "off_network")["source_row"]]
    (tmp_path / "far.csv").write_text("\n".join([header, *off, next(line for line in lines if line not in off)]))
    pipeline.steps(case(tmp_path, "off-network-not-in-headline", name="mostly-off", source="far.csv"))
    assert pipeline.latest("mostly-off").days == {"2026-03-02": "blocked"}
