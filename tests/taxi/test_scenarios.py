"""Scenarios accumulate, and a fleet is sized, on the real services."""

from datetime import date

import pandas as pd
import pytest

from tests.driving import dataset_file
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.reports.day import published_day
from wayline.reports.links import plain
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand
from wayline.taxi.scenarios import step as scenarios
from wayline.upkeep.scenarios import ScenarioRemoval

DAY, QUICK = date(2026, 3, 2), {"batch_s": 30}


@pytest.fixture
def base(tmp_path):
    return write_demand(City(), DemandPlan(DAY, trips=150), tmp_path).dataset_file


@pytest.mark.long
def test_scenarios_accumulate_are_kept_marked_and_removed(pipeline, base, monkeypatch):
    def run(*items, **settings):
        file = dataset_file(base.parent, base, name="piled", scenarios=[QUICK | item for item in items], **settings)
        return pipeline.steps(file, force=False)

    def stored():
        query = "SELECT scenario, taxis, run_id, outdated FROM scenario_results WHERE dataset = 'piled'"
        found = {name: tuple(rest) for name, *rest in pipeline.rows(query)}
        rides = pipeline.table("rides", "piled", ["run_id"])
        assert dict(rides[["scenario", "run_id"]].to_numpy()) == {name: own[1] for name, own in found.items()}
        lineage = "SELECT sum(rows) FROM day_tables WHERE (dataset, table_name) = ('piled', 'rides')"
        assert pipeline.rows(lineage) == [(len(rides),)]
        return found

    monkeypatch.setattr(scenarios, "WORTH_PROCESSES", 0)
    first = run({"name": "a", "taxis": [2, 9]}, {"name": "b", "taxis": 3})
    monkeypatch.undo()
    second = run({"name": "a", "taxis": [9, 5]})
    both = {"a-taxis2": (2, first, False), "a-taxis9": (9, first, False), "a-taxis5": (5, second, False)}
    assert stored() == both | {"b": (3, first, False)}
    third = run({"name": "b", "taxis": 7}, {"name": "c", "taxis": 1, "from_form": True}, travel_time_factor=3)
    older = {name: (*own[:2], True) for name, own in both.items()}
    assert stored() == older | {"b": (3, first, True), "c": (1, third, False)}
    assert "need running again: b, a-taxis2" in plain(
        next(published_day(pipeline.database, "piled", DAY).pictures()).note
    )

    dataset = load_dataset(base.parent / "piled.yaml")
    with pytest.raises(SettingsError, match="Did you mean a-taxis9"):
        ScenarioRemoval.of(pipeline.database, dataset, "taxis9", None)
    for name in ("a", "c"):
        done = pipeline.command("remove", dataset.file, "--scenario", name, "--yes")
        assert done.returncode == 0, done.stderr
    assert list(stored()) == list(pipeline.table("taxi_legs", "piled")["scenario"].unique()) == ["b"]
    assert pipeline.steps(dataset.file, force=False) == stored()["c"][1]


def test_a_fleet_is_sized_and_its_trials_are_kept(pipeline, base):
    def size(**wanted):
        item = {"name": "least", "taxis": wanted} | QUICK
        pipeline.steps(dataset_file(base.parent, base, name="sized", scenarios=[item]), force=False)
        return pipeline.table("scenario_results", "sized").set_index("scenario")

    for wanted, share in (({"serve": 0.8}, "served_share"), ({"serve": 0.8, "every_hour": True}, "worst_hour_share")):
        trials = size(**wanted)
        assert set(trials["every_hour"]) == {len(wanted) > 1}
        taxis, least = trials.loc["least", "taxis"], trials.loc[trials[share] >= 0.8, "taxis"].min()
        assert trials.loc["least", share] >= 0.8 > trials.loc[f"least-taxis{least - 1}", share]
        assert taxis == least or trials.loc["least", "seeds_low"] == least < taxis - 1
        bounds = list(trials.loc["least", ["taxis_low", "seeds_low", "taxis", "seeds_high", "taxis_high"]])
        assert bounds == sorted(bounds)
        assert trials["unpooled_km"].dropna().index.tolist() == ["least"]
    rides = pipeline.table("rides", "sized").query("scenario == 'least'")
    hour = pd.to_datetime(rides["request_time"], utc=True).dt.tz_convert(load_dataset(base).zone).dt.hour
    by_hour = (rides["status"] == "served").groupby(hour).mean()
    assert tuple(trials.loc["least", ["worst_hour", "worst_hour_share"]]) == (by_hour.idxmin(), by_hour.min())
    assert (
        f"of {taxis} taxis, serves 80.0% of the offered requests in every hour"
        in list(published_day(pipeline.database, "sized", DAY).pictures())[1].note
    )
