"""A fourth kind, added with two files outside the package, and what happens when they have a slip."""

import shutil
from datetime import date

import pytest

from tests.driving import dataset_file, registered_alone
from tests.shared_data import ROOT
from wayline.database.own_tables import own_tables
from wayline.datasets.files import load_dataset
from wayline.errors import ContractError, InputError, SettingsError
from wayline.kinds import kind_named, kind_names
from wayline.machine.home import shipped
from wayline.reports.files import report_file

FILES = {name: (ROOT / "docs/ships" / name).read_text() for name in ("ships.py", "dags/ships.py")}


@pytest.fixture
def ships(home, tmp_path):
    """Installs the kind, with one change to its text, and gives a dataset of two synthetic ships."""
    (home / "kinds" / "dags").mkdir(parents=True)

    def install(old="", new="", knots=12, **settings):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (home / "kinds" / name).write_text(text.replace(old, new))
        rows = [
            f"{ship},2026-03-02T1{n}:00:00,{4 + n / 10},{52 + ship / 10},{knots}\n" for ship in (1, 2) for n in range(5)
        ]
        (tmp_path / "ais.csv").write_text(
            "".join(["MMSI,BaseDateTime,LON,LAT,SOG\n", *rows, "3,2026-03-02T10:00,0,0,1"])
        )
        return dataset_file(tmp_path, name="coast", kind="ships", timezone="UTC", source="ais.csv", **settings)

    yield install
    shutil.rmtree(home / "kinds")


def test_a_fourth_kind_runs_to_postgis_flows_and_a_report(pipeline, ships):
    assert "".join(FILES.values()).count("\n") < 150
    pipeline.publish(ships())
    assert len(pipeline.table("ship_positions", "coast")) == 10
    assert pipeline.table("rejects", "coast")["reason"].tolist() == ["impossible_position"]
    assert pipeline.table("od_flows", "coast")["outflow"].sum() == 8
    report = report_file("coast", date(2026, 3, 2)).read_text()
    assert all(words in report for words in ("<dt>Ships</dt><dd>2</dd>", "Flow map", "ship_positions_rows"))
    pipeline.database.execute("DROP TABLE ship_positions")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            '"departure_time": here',
            '"departure_tme": here',
            "links.*no column departure_tme.*departure_time is missing",
        ),
        ("list(POSITIONS.columns)", "list(POSITIONS.columns)[:-1]", "ship_positions.*column speed_kn is missing"),
        ('"arrival_time": there["time"]', '"arrival_time": there["lon"]', "links.*arrival_time is double"),
        ('"links": links(kept)', '"link": links(kept)', "writes the table link, but declares only: ship_positions"),
        (
            'account(run, "ship_positions")',
            'account(run, "moves")',
            "clean reads the table moves, but does not declare",
        ),
    ],
)
def test_a_wrong_column_fails_at_the_step_that_wrote_it(pipeline, ships, old, new, words):
    with pytest.raises(ContractError, match=words):
        pipeline.steps(ships(old, new))
    query = "SELECT task FROM run_tasks JOIN runs USING (run_id) WHERE dataset = 'coast' ORDER BY run_tasks.started_at"
    assert pipeline.rows(query)[-1] == ("clean",)


@pytest.mark.parametrize("in_memory_rows", [1000, 0], ids=["in memory", "on Spark"])
def test_a_value_outside_its_range_blocks_the_date_and_shows_rows(pipeline, ships, monkeypatch, in_memory_rows):
    monkeypatch.setattr("wayline.quality.rows.IN_MEMORY_ROWS", in_memory_rows)
    with pytest.raises(InputError, match=r"ship_positions_rows is 10.*at most 102.2.*object_id 1, time .*speed_kn 999"):
        pipeline.steps(ships(knots=999))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gate_clean", "gate_tidy", r"clean\.yaml: meta\.gate must be one of ingest, gate_tidy, gate_results"),
        ('"ship_positions", "links"', '"ship_positions", "lynx"', "clean names the table lynx, which has no contract"),
        ("clean >> task(steps.gate_clean) >>", "clean >>", "there is no task gate_clean"),
        (
            "clean >> task(steps.gate_clean) >>",
            "task(steps.gate_clean) >> clean >>",
            "gate_clean reads rejects, which no",
        ),
        ("gate_results >> publish", "clean >> publish", "publish does not wait for flows"),
        ("KIND =", "SORT =", r"ships\.py must define KIND"),
    ],
)
def test_a_slip_in_the_declarations_or_the_order_is_named_before_any_work(pipeline, ships, old, new, words):
    with pytest.raises(SettingsError, match=words):
        pipeline.steps(ships(old, new))


def test_a_users_suite_for_ingest_runs_on_files(pipeline, ships, tmp_path):
    check = "{type: expect_column_values_to_be_between, kwargs: {column: rows_read, min_value: 50}, meta: {name: many}}"
    (tmp_path / "own.yaml").write_text(f"meta: {{gate: ingest}}\nexpectations: [{check}]")
    with pytest.raises(InputError, match="blocked by ingest: many is 11, expected at least 50"):
        pipeline.steps(ships(quality={"suites": "own.yaml"}))


@pytest.mark.parametrize("name", ["transit", "trajectories", "taxi"])
def test_a_kinds_steps_are_its_own_or_shared(name):
    works = [step.work for step in kind_named(name).steps]
    assert name in kind_names()
    assert {work.__module__.split(".")[1] for work in works} == {name, "flows", "pipeline"}


def test_a_kind_whose_file_is_gone_is_named_and_leaves_other_datasets_alone(pipeline, ships, home):
    pipeline.steps(ships())
    (file := home / "kinds" / "ships.py").rename(away := file.with_suffix(".away"))
    assert "pings" in own_tables(pipeline.database, "another")
    with pytest.raises(SettingsError, match=r"ships\.py is missing"):
        own_tables(pipeline.database)
    away.rename(file)


def test_a_kind_without_its_dag_module_is_told_so_and_takes_no_other_dag_with_it(pipeline, ships, home):
    from airflow.dag_processing.dagbag import DagBag

    with registered_alone(load_dataset(file := ships())):
        assert DagBag(shipped("dags") / "own_kinds.py").dag_ids == ["ships_coast"]
        (home / "kinds/dags/ships.py").unlink()
        [notice] = DagBag(shipped("dags") / "own_kinds.py").dags.values()
    assert "dags/ships.py gives no DAG: FileNotFoundError" in notice.doc_md
    assert "dags/ships.py gives no DAG" in pipeline.run(file).problems
