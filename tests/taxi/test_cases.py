"""The shared cases of trip files, on the real services."""

from datetime import date

import pytest
import yaml

from tests.driving import dataset_file
from tests.shared_data import DATA, shared
from wayline.errors import InputError
from wayline.reports.day import published_day


def case(folder, name, /, **settings):
    shared("osm")
    own = DATA.parent / "cases" / name
    given = yaml.safe_load((own / "dataset.yaml").read_text())
    return dataset_file(folder, **given | {key: str(own / given[key]) for key in ("source", "roads")} | settings)


def test_rounded_times_give_the_factor_and_the_minimum_fleet_of_exact_ones(pipeline, tmp_path):
    quick = {"name": "one", "policy": "greedy", "taxis": 1, "capacity": 1, "batch_s": 60}
    pipeline.steps(case(tmp_path, "taxi-times-rounded", scenarios=[quick]))
    exact, rounded = pipeline.table("taxi_demand", "taxi-times-rounded").sort_values("date").itertuples()
    assert (exact.times_drawn, rounded.times_drawn, rounded.rounded_to_s) == (0, 600, 900)
    assert rounded.minimum_fleet == pytest.approx(exact.minimum_fleet, rel=0.15)
    factors = pipeline.table("travel_time_factors", "taxi-times-rounded").query("trips_fitted > 0")
    assert list(factors.groupby("date")["factor"].mean()) == pytest.approx([1.8, 1.8], abs=0.1)


@pytest.mark.long
def test_rounded_times_give_the_fleet_of_exact_ones(pipeline, tmp_path):
    pipeline.steps(file := case(tmp_path, "taxi-times-rounded", name="rounded-fleet"))
    exact, rounded = pipeline.table("scenario_results", "rounded-fleet").query("scenario == 'least'")["taxis"]
    assert rounded == pytest.approx(exact, rel=0.15)
    days = sorted(pipeline.table("taxi_demand", "rounded-fleet")["date"])
    done = pipeline.command("report", file, "--from", days[0], "--to", days[1], "-o", page := tmp_path / "range.html")
    assert done.returncode == 0, done.stderr
    assert f"For least, {max(exact, rounded)} taxis serve" in page.read_text()
    assert "On 1 of them, rounded times" in page.read_text()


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
    with pytest.raises(InputError, match=r"blocked by gate_results: on_network is 0\.66"):
        pipeline.steps(case(tmp_path, "off-network-not-in-headline", name="mostly-off", source="far.csv"))
