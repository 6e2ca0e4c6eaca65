"""The second release's home and its backup open whole, and its erasures hold."""

import hashlib
import json

import pytest

from tests.homes import Home
from tests.release.upkept import PEOPLE
from tests.release.versions import checkout, run_program
from tests.shared_data import ROOT
from tests.trajectories.test_privacy import KEY, holding
from wayline.machine import addresses
from wayline.trajectories.ingest.pseudonyms import pseudonym

pytestmark = pytest.mark.services

OF_PLACES = ("places", "visits", "visit_frequency", "mobility_measures", "tours")
UNSALTED = f"erased-{hashlib.md5(f'{PEOPLE[0]}.csv'.encode()).hexdigest()[:12]}"


@pytest.fixture(scope="module")
def folder(user_environment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upkept")
    home, other = (
        Home(folder / name, user_environment, **{addresses.PSEUDONYM_KEY: KEY}) for name in ("home", "other")
    )
    with_events = Home(home.folder, user_environment, **{addresses.PSEUDONYM_KEY: KEY})
    del with_events.env["AIRFLOW__OPENLINEAGE__DISABLED"]
    run_program("upkept.py", checkout("format 2", folder), with_events, "write", folder)
    assert {path.parts[0] for path in holding(home.folder, PEOPLE[1])} >= {"lake", "postgres", "openlineage"}
    assert {path.parts[0] for path in holding(home.folder, UNSALTED)} >= {"lake", "postgres"}
    run_program("upkept.py", ROOT, home, "read", folder)
    run_program("upkept.py", ROOT, other, "restore", folder)
    return folder


def saved(folder, stage, name="tables"):
    return json.loads((folder / stage / f"{name}.json").read_text())


def rows(table, columns):
    return sorted(json.dumps([row[column] for column in columns]) for row in table)


@pytest.mark.parametrize("stage", ["read", "restore"])
def test_every_table_has_the_same_rows(folder, stage):
    """But for what reports quote of people and the unsalted hashes of names, which go, and witnesses, which come."""
    then, now = saved(folder, "write"), saved(folder, stage)
    assert {row["scenario"] for row in then["scenario_results"]} >= {"fleets-taxis10", "fleets-taxis20"}
    filled = [name for name in then if then[name]]
    assert len(filled) > 60
    assert {"collected_pings", "stop_visits", "trips", "od_flows", "rides"} <= set(filled)
    for name in filled:
        if name in OF_PLACES:  # The release also took each trip of a bus for a person, with a home and places.
            then[name] = [row for row in then[name] if row["dataset"] != "collected"]
        changed = {"examples", "inputs"} if name == "reports" else {"witnesses"}
        columns = [column for column in next(iter(then[name]), ()) if column not in changed]
        for row in then[name]:
            row.update({key: "hidden" for key in row if str(row[key]).startswith("erased-")})
        for row in (row for row in now[name] if row["dataset"] == "plain"):
            row.update({key: "hidden" for key in row if str(row[key]).startswith("file-")})
        assert rows(now[name], columns) == rows(then[name], columns), name


def test_earlier_scenarios_count_all_their_demand(folder):
    now = saved(folder, "read")
    for row in now["scenario_results"]:
        own = [ride for ride in now["rides"] if all(ride[key] == row[key] for key in ("dataset", "date", "scenario"))]
        missed = {ride["source_row"] for ride in own if ride["status"] == "unserved"}
        assert (row["trips"], row["trips"] - row["trips_served"]) == (
            len({ride["source_row"] for ride in own}),
            len(missed),
        )
    assert any(row["never_offered"] for row in now["scenario_results"])


def test_commands_settings_tasks_and_signatures_are_all_still_there(folder):
    then, now = (set(saved(folder, stage, "names")) for stage in ("write", "read"))
    assert {"command erase --yes", "setting trajectories.privacy.pseudonyms", "task taxi.publish"} <= then
    assert then - now == set()


def test_a_rerun_keeps_every_row_and_brings_nobody_back(folder):
    then, rerun = saved(folder, "write"), saved(folder, "read", "rerun")
    masked = {("masked", pseudonym(KEY.encode(), name)) for name in PEOPLE[1:]}
    assert {(row["dataset"], row["object_id"]) for row in rerun["points"]} == {("plain", PEOPLE[2]), *masked}
    then["points"] = [row for row in then["points"] if row["object_id"] != PEOPLE[1]]
    for name, who in (("points", "object_id"), ("pings", "vehicle_id")):
        assert {row["run_id"] for row in then[name]}.isdisjoint(row["run_id"] for row in rerun[name])
        columns = ["dataset", who, "time", "lon", "lat"]
        assert rows(rerun[name], columns) == rows(then[name], columns), name


def test_the_home_has_no_trace_of_the_erased(folder):
    assert holding(folder / "home", *PEOPLE[:2], UNSALTED, KEY) == []
