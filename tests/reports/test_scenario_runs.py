"""The tab of a taxi run from the form shows that run's scenario, whatever other runs do."""

import re
import shutil
from datetime import date
from itertools import product

import pytest

from tests.driving import dataset_file, steps_in_order
from tests.reports.test_verdicts import words
from wayline.database.readers import grant_reading
from wayline.database.selection import Scope
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.orchestration.performing import perform
from wayline.reports.ranges import range_page
from wayline.reports.run_tab import run_page
from wayline.reports.steps import report
from wayline.runs import ledger
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand

NAME = "formed-fleets"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp(NAME)
    base = write_demand(City(), DemandPlan(date(2026, 3, 2), trips=60), folder).dataset_file
    return load_dataset(
        dataset_file(folder, base, name=NAME, scenarios=[{"name": "usual", "taxis": 30, "batch_s": 30}])
    )


def from_form(dataset, **fields):
    from wayline.orchestration import forms

    return forms.edited(dataset, ["scenarios"], {f"scenario_{key}": value for key, value in fields.items()})


def run_together(**runs):
    """Each step of all of them before the next, and the reports only when all have published."""
    ids = {name: ledger.begin(dataset, None, name) for name, dataset in runs.items()}
    for (step, index), run_id in product(steps_in_order(next(iter(runs.values()))), ids.values()):
        perform(run_id, step, index)
    for run_id in ids.values():
        ledger.look_back(run_id, "report", report)
        ledger.finish(run_id)


def shown(database, run):
    """The headline's scenario and share, those of the occupancy and the map, and the page's words."""
    text = words(run_page(database, f"taxi_{NAME}", run, None, lambda: "success")[0])
    patterns = (
        r"Served \((\w+)\) (\S+)",
        r"The taxis of (\w+) by",
        r"(\w+) (?:left \d+ requests? unserved|served every)",
    )
    return tuple(own for pattern in patterns for own in re.search(pattern, text).groups()), text


def as_stored(pipeline, name):
    row = pipeline.table("scenario_results", NAME).set_index("scenario").loc[name]
    return name, f"{row['trips_served'] / (row['trips'] + row['never_offered']):.1%}", name, name


def test_runs_without_a_name_at_once_and_with_a_name_used_before(pipeline, database, dataset):
    run_together(unnamed=from_form(dataset, taxis="1"))
    assert pipeline.rows("SELECT scenario, taxis FROM scenario_results WHERE dataset = %s", NAME) == [("usual", 1)]

    run_together(one=from_form(dataset, name="small", taxis=2), other=from_form(dataset, name="large", taxis="9"))
    expected = {
        run: as_stored(pipeline, name) for run, name in {"unnamed": "usual", "one": "small", "other": "large"}.items()
    }
    assert {run: shown(database, run)[0] for run in expected} == expected
    assert len({own[1] for own in expected.values()}) == 3

    run_together(again=from_form(dataset, name="large", taxis=4))
    assert shown(database, "again")[0] == as_stored(pipeline, "large") != expected["other"]
    earlier, text = shown(database, "other")
    assert earlier[:2] == expected["other"][:2]
    assert "A later run has replaced large" in text
    assert shown(database, "one")[0] == expected["one"]


@pytest.mark.parametrize("text", ["1,000", " 1 000 ", "1000", 1000])
def test_a_thousand_taxis_are_a_thousand(services, dataset, text):
    assert from_form(dataset, taxis=text).scenarios[0].taxis == 1000


def test_a_value_that_the_form_lets_through_does_not_blame_the_dataset_file(services, dataset):
    with pytest.raises(SettingsError, match=r"^the form has a value that cannot be used: scenarios.*capacity"):
        from_form(dataset, capacity="101")


def test_a_range_never_sums_two_fleets_of_one_name_and_a_reader_sees_none_of_few_riders(pipeline, database, tmp_path):
    days = [date(2026, 3, 2), date(2026, 3, 3)]
    base = [write_demand(City(), DemandPlan(day, trips=40), tmp_path / str(day)).dataset_file for day in days]
    shutil.copytree(base[1].with_name("trips"), base[0].with_name("trips"), dirs_exist_ok=True)
    for day, taxis in zip(days, (30, 1), strict=True):
        scenarios = [{"name": "reused", "taxis": taxis, "batch_s": 30}]
        pipeline.steps(dataset_file(base[0].parent, base[0], name="reused", scenarios=scenarios), day)
    text = words(range_page(database, Scope("reused", tuple(days))))
    last = pipeline.table("scenario_results", "reused").set_index("date").loc[days[1]]
    assert f"reused was simulated with its latest settings on 1 of the 2 dates: {days[1]}." in text
    assert f"reused served {last['served_share']:.1%} of the offered requests." in text
    assert "had other settings" in words(range_page(database, Scope("reused", (days[1],) * 2), (days[0],) * 2))

    with database.transaction(force_rollback=True):
        database.execute("CREATE ROLE of_fleets")
        grant_reading(database, "of_fleets")
        database.execute("UPDATE scenario_results SET requests = 4 WHERE (dataset, taxis) = ('reused', 1)")
        database.execute("SET LOCAL ROLE of_fleets")
        assert pipeline.rows("SELECT taxis FROM scenario_results WHERE dataset = 'reused'") == [(30,)]
