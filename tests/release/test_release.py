"""The two promises: what a release stored opens whole today, and a program written against it still works.

The short suite opens the second release's home instead, and holds that the migrations between the two are unchanged.
"""

import json
import subprocess
import sys

import pandas as pd
import pytest

from tests.homes import Home
from tests.release.versions import RELEASES, checkout, run_program
from tests.shared_data import ROOT

pytestmark = pytest.mark.services

# An upgrade adds the people behind a flow, and takes from reports their copies of `rejects` and `day_inputs`.
OF_PEOPLE = {"od_flow_parts": ["witnesses"], "tile_flow_parts": ["witnesses"], "reports": ["examples", "inputs"]}
UPGRADED = {f"{kind}.{table}": columns for kind in ("trajectories", "taxi") for table, columns in OF_PEOPLE.items()}
# The first release also took each trip of a bus for a person, with a home and places.
NO_PLACES = {"transit.places", "live.places"}


@pytest.fixture(scope="module")
def results(user_environment, tmp_path_factory):
    """What the program got from the first release, and then from today's code in the same home."""
    folder = tmp_path_factory.mktemp("upgrade")
    home = Home(folder / "home", user_environment)
    for version, stage in ((checkout("format 1", folder), "write"), (ROOT, "read")):
        run_program("program.py", version, home, stage, folder)
    return folder / "write", folder / "read"


@pytest.fixture(scope="module")
def rerun(results, user_environment):
    """What it got after running a date of each dataset again."""
    folder = results[0].parent
    run_program("program.py", ROOT, Home(folder / "home", user_environment), "rerun", folder)
    return folder / "rerun"


def names(folder):
    return set(json.loads((folder / "names.json").read_text()))


def rows(file, without=()):
    """Times lose the zeros that end their fractions, which pad a column to one form."""
    found = pd.read_csv(file, dtype=str, keep_default_na=False).drop(columns=list(without), errors="ignore")
    return found.replace(r"(T\d\d:\d\d:\d\d(?:\.\d*[1-9])?)\.?0*(?=[-+]\d\d:\d\d$)", r"\1", regex=True)


def assert_holds(new, old, name):
    """Today's table may have more columns, which may also change the order of its rows."""
    assert [column for column in new if column in old] == list(old), name
    assert sorted(new[list(old)].to_numpy().tolist()) == sorted(old.to_numpy().tolist()), name


@pytest.mark.parametrize("release", RELEASES)
def test_released_migrations_are_unchanged(release, tmp_path):
    released = sorted((checkout(release, tmp_path) / "sql").glob("*.sql"))
    assert len(released) >= 10
    assert [file.name for file in released if file.read_bytes() != (ROOT / "sql" / file.name).read_bytes()] == []


@pytest.mark.long
def test_every_table_and_library_call_gives_the_same_rows(results):
    then, now = results
    filled = set()
    for file in then.glob("*.csv"):
        if file.stem in NO_PLACES:
            assert rows(now / file.name).empty
            continue
        changed = UPGRADED.get(file.stem, [])
        assert_holds(rows(now / file.name, changed), old := rows(file, changed), file.name)
        filled |= {file.stem} if len(old) else set()
    assert {"transit.regularity", "live.collected_pings", "trajectories.places", "taxi.rides"} <= filled
    assert len(filled) > 100
    assert set(rows(then / "trajectories.reports.csv")["examples"]) != {"[]"}
    assert set(rows(now / "trajectories.reports.csv")["examples"]) == {"[]"}


@pytest.mark.long
def test_commands_settings_tasks_and_signatures_are_all_still_there(results):
    then, now = map(names, results)
    examples = {"command run --force", "setting transit.context.cell_m", "task taxi_synthetic_taxis.publish"}
    assert examples | {"argument wayline.trajectories.StayRule radius_m at 0"} <= then
    not_run = ("task transit_", "task taxi_")
    assert {name for name in then - now if not name.startswith(not_run)} == set()


@pytest.mark.parametrize("name", ["transit", "trajectories", "taxi", "live"])
@pytest.mark.long
def test_a_released_date_has_its_report(results, name):
    assert "Published" in (results[1] / f"{name}.html").read_text()


@pytest.mark.parametrize("table", ["stays", "moves", "od_flows"])
@pytest.mark.long
def test_a_date_that_is_run_again_joins_up_with_the_released_neighbours(results, table):
    files = results[1] / f"joined.{table}.csv", results[0] / f"trajectories.{table}.csv"
    assert_holds(*(rows(file, ["run_id"]) for file in files), table)


@pytest.mark.long
def test_a_rerun_has_the_released_tasks_and_gives_the_released_rows(results, rerun):
    assert names(results[0]) - names(rerun) == set()
    for table in ("trajectories.stays", "trajectories.moves", "trajectories.od_flows", "taxi.rides"):
        assert_holds(*(rows(folder / f"{table}.csv", ["run_id"]) for folder in (rerun, results[0])), table)


@pytest.mark.long
@pytest.mark.parametrize("name", ["transit", "live"])
def test_a_rerun_of_a_feed_keeps_every_ping_and_its_stop_times(results, rerun, name):
    then = results[0]
    old, new = (rows(folder / f"{name}.pings.csv").set_index(["vehicle_id", "time"]) for folder in (then, rerun))
    assert set(old["run_id"]).isdisjoint(new["run_id"])
    assert_holds(new.loc[old.index, ["lon", "lat"]], old[["lon", "lat"]], name)
    key = ["trip_id_performed", "trip_stop_sequence"]
    old, new = (pd.read_csv(folder / f"{name}.stop_visits.csv").set_index(key)["delay_s"] for folder in (then, rerun))
    assert ((new - old).dropna().abs() <= 15).sum() >= 0.95 * old.count() > 50


@pytest.mark.long
def test_a_backup_of_the_releases_home_restores_to_the_same_exports(rerun, user_environment, tmp_path):
    """The home holds the release's dates and, where they were run again, today's."""
    folder = rerun.parent
    home, other = Home(folder / "home", user_environment), Home(tmp_path / "other", user_environment)
    call = [sys.executable, "-m", "tests.release.moving", folder / "data", tmp_path]
    for own, stage in ((home, "leave"), (other, "arrive")):
        done = subprocess.run([*call, stage], env=own.env, cwd=ROOT, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
    files = [tmp_path / "leave" / "lake.txt", *sorted(rerun.glob("*.csv"))]
    assert sum(file.read_text().count("\n") > 1 for file in files) > 90
    assert [file.name for file in files if file.read_bytes() != (tmp_path / "arrive" / file.name).read_bytes()] == []
    assert list((home.folder / "lake").iterdir()) == []
    assert sorted(path.name for path in (other.folder / "datasets").iterdir()) == [
        f"{name}.yaml" for name in ("collected", "synthetic_phones", "synthetic_taxis", "synthetic_transit")
    ]
