"""What holds for every DAG, and the settings that its form gives a run."""

import pkgutil
import re
import threading
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import pytest

from tests.driving import dataset_file, registered_alone
from tests.gtfs.synthetic import ZONE, write_feed
from wayline.datasets.downloads import Fetching
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named, kind_names
from wayline.machine.home import PACKAGE, shipped
from wayline.runtime import pyspark_internals
from wayline.services import airflow_internals

SHARED = (
    "start load_tiles ingest skip_unchanged clean gate_clean tessellate flows motifs gate_results publish report finish"
)
TASKS = {
    "transit": "load_reference match_trips contextualize measure_service read_trip_updates predict",
    "trajectories": "load_roads take_turn stays",
    "taxi": "build_roads route scenarios simulate",
}
SCENARIOS = [{"name": "pooled", "taxis": 50}, {"name": "baseline", "policy": "greedy", "taxis": 50}]


def dag_of(folder, kind, **settings):
    from airflow.dag_processing.dagbag import DagBag

    dataset = load_dataset(dataset_file(folder, name="any", kind=kind, timezone="UTC", source="x.csv", **settings))
    with registered_alone(dataset):
        return dataset, DagBag(shipped("dags") / f"{kind}.py").dags[dataset.dag_id]


@pytest.mark.parametrize("kind", TASKS)
def test_every_dag_gates_before_it_publishes_and_always_reports(services, tmp_path, kind):
    _, dag = dag_of(tmp_path, kind)
    publish = dag.get_task("publish")
    assert set(dag.task_ids) == {*TASKS[kind].split(), *SHARED.split()}
    assert {"skip_unchanged", "gate_clean", "gate_results"} <= publish.get_flat_relative_ids(upstream=True)
    assert [task.task_id for task in dag.leaves] == ["finish"]
    assert dag.get_task("report").trigger_rule == "all_done"
    assert {"any.od_flows", "any.rejects"} <= {asset.name for asset in publish.outlets}
    assert "`od_flows`" in dag.doc_md
    assert all(task.retries for task in dag.tasks)


@pytest.mark.parametrize("kind", kind_names())
def test_each_read_has_a_writer_upstream_and_each_contract_a_writer(services, tmp_path, kind):
    (_, dag), declared = dag_of(tmp_path, kind), kind_named(kind)
    for step in declared.steps:
        upstream = dag.get_task(step.name).get_flat_relative_ids(upstream=True)
        assert set(step.reads) <= {
            table for other in declared.steps if other.name in upstream for table in other.writes
        }
    assert {table for step in declared.steps for table in step.writes} == set(declared.contracts)


@pytest.mark.parametrize("kind", kind_names())
def test_what_a_kind_imports_on_call_is_there(kind):
    declared = kind_named(kind)
    parts = [
        *vars(declared).values(),
        *(own for part in (declared.live, declared.people) if part for own in vars(part).values()),
    ]
    names = [part.args[0] for part in parts if isinstance(part, partial)]
    assert len(names) >= 7
    assert all(callable(pkgutil.resolve_name(name)) for name in names)


def test_what_is_kept_of_a_date_follows_from_the_declarations():
    from wayline.trajectories.publishing import FROM_SOURCE

    assert set(kind_named("trajectories").lasting) == {
        "carry",
        "found_stays",
        "links",
        "trips",
        "legs",
        "street_passes",
        "row_counts",
    }
    assert set(FROM_SOURCE) >= {"points", "given_stays", "object_days", "rejects", "duplicates", "day_inputs"}
    assert kind_named("transit").lasting == []


def test_private_interfaces_are_used_on_the_versions_that_they_were_tried_with():
    assert (version("pyspark"), version("apache-airflow")) == (
        pyspark_internals.TRIED_WITH,
        airflow_internals.TRIED_WITH,
    )


def test_a_daily_transit_dag_waits_for_the_last_trip_before_it_reads(services, tmp_path):
    _, dag = dag_of(tmp_path, "transit", schedule="daily")
    assert "wait_for_day_end" in dag.get_task("ingest").upstream_task_ids


@pytest.mark.parametrize(("executor", "is_quick"), [("LocalExecutor", True), ("KubernetesExecutor", False)])
def test_a_run_that_waits_for_its_turn_looks_seldom_where_each_look_is_a_pod(services, tmp_path, executor, is_quick):
    from wayline.orchestration.wiring import load_dag

    dataset = load_dataset(dataset_file(tmp_path, name="any", kind="trajectories", timezone="UTC", source="x.csv"))
    turn = load_dag(dataset, {"executor": executor}).get_task("take_turn")
    assert turn.mode == "reschedule"
    assert (turn.poke_interval, turn.exponential_backoff) == ((5, False) if is_quick else (60, True))


def test_the_taxi_form_changes_or_adds_a_scenario(services, tmp_path):
    from wayline.orchestration.forms import edited

    dataset, dag = dag_of(tmp_path, "taxi", scenarios=SCENARIOS)

    def scenarios(**form):
        for name, value in form.items():
            dag.params.get_param(name).resolve(value)
        found = edited(dataset, ["scenarios"], dict.fromkeys(dag.params) | form).scenarios
        return [(item.name, item.policy, item.taxis, item.rebalance) for item in found]

    pooled, baseline = ("pooled", "optimal", 50, True), ("baseline", "greedy", 50, True)
    assert scenarios() == [pooled, baseline]
    assert scenarios(scenario_taxis=80, scenario_rebalance="false") == [("pooled", "optimal", 80, False), baseline]
    assert scenarios(scenario_name="baseline", scenario_taxis=9) == [pooled, ("baseline", "greedy", 9, True)]
    assert scenarios(scenario_name="more", scenario_taxis=99) == [pooled, baseline, ("more", "optimal", 99, True)]
    with pytest.raises(ValueError, match=r"'a b' does not match .* without spaces"):
        scenarios(scenario_name="a b")
    with pytest.raises(ValueError, match="is not one of"):
        scenarios(scenario_policy="other.py:Policy")


@pytest.mark.parametrize("schedule", ["hourly", "0m", "0 5 * * *", True])
def test_an_unknown_schedule_says_what_there_is(tmp_path, schedule):
    file = dataset_file(tmp_path, name="any", kind="taxi", timezone="UTC", source="x.csv", schedule=schedule)
    with pytest.raises(SettingsError, match=r"schedule\.every"):
        load_dataset(file)


def test_a_gtfs_url_gives_the_zone_once_a_run_starts(pipeline, tmp_path):
    write_feed(tmp_path / "gtfs.zip")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        gtfs = f"http://127.0.0.1:{server.server_port}/gtfs.zip"
        file = dataset_file(tmp_path, name="zoneless", kind="transit", source="absent.csv", gtfs=gtfs)
        with registered_alone(dataset := load_dataset(file, Fetching.NEVER)):
            from wayline.orchestration.in_process import run_dag

            assert dataset.timezone is None
            threading.Thread(target=server.serve_forever, daemon=True).start()
            assert not run_dag(dataset, datetime.now(UTC), {})
        server.shutdown()
    assert pipeline.rows("SELECT timezone FROM runs WHERE dataset = 'zoneless'") == [(ZONE,)]
    assert pipeline.latest("zoneless").tasks["load_reference"] == "success"


@pytest.mark.parametrize("kind", TASKS)
def test_a_kinds_file_of_steps_names_all_of_their_tables(kind):
    words = set(re.findall(r"\w+", (PACKAGE / kind / "steps.py").read_text()))
    assert {name for step in kind_named(kind).steps for name in (step.name, *step.reads, *step.writes)} <= words
