"""Backfills and schedules through Airflow's real scheduler, and what the running services give away."""

import json
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import httpx
import psutil
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.driving import dataset_file
from wayline.machine import addresses
from wayline.services import airflow, postgres, processes, spark, state
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

# The clocks go forward on 8 March.
DAYS = [date(2026, 3, 6) + timedelta(days) for days in range(4)]
CORRUPT = DAYS[1]
DAG = "/api/v2/dags/transit_backfilled"


def ended_runs(api, dag, count):
    deadline = time.monotonic() + 1200
    while time.monotonic() < deadline:
        runs = api.get(f"{dag}/dagRuns", params={"order_by": "id"}).json()["dag_runs"]
        if len(runs) >= count and all(run["state"] in {"success", "failed"} for run in runs):
            return runs
        time.sleep(1)
    raise TimeoutError(runs)


@pytest.fixture(scope="module")
def backfill(pipeline, api, home, tmp_path_factory):
    """The dataset's file, and the runs of its backfill. A dataset with a daily schedule runs beside it."""
    folder, today = tmp_path_factory.mktemp("backfill"), datetime.now(UTC).date()
    base = write_transit(City(blocks=4), TransitPlan(DAYS[0], days=len(DAYS), routes=1), folder).dataset_file
    broken = folder / f"positions/{CORRUPT}.csv.gz"
    broken.write_bytes(broken.read_bytes()[:1500])
    file = dataset_file(folder, base, name="backfilled", streets=None)
    rows = [f"a,{today + timedelta(day)} 12:{minute}0,52,5\n" for day in range(-3, 2) for minute in range(4)]
    (folder / "points.csv").write_text("".join(["object_id,time,lat,lon\n", *rows]))
    daily = {"kind": "trajectories", "timezone": "UTC", "schedule": {"every": "daily", "delay_minutes": 0}}
    (home / "datasets").mkdir(exist_ok=True)
    (home / "datasets" / "mistyped.yaml").write_text("{name: mistyped, kind: taxi, source: x, timezone: UTC, road: y}")
    result = pipeline.command("up", file, dataset_file(folder, name="daily", source="points.csv", **daily))
    assert result.returncode == 0, result.stderr
    dates = {"from_date": f"{DAYS[0]}T00:00:00Z", "to_date": f"{DAYS[-1]}T00:00:00Z"}
    order = {"dag_id": "transit_backfilled", "run_backwards": True, "max_active_runs": 3}
    api.post("/api/v2/backfills", json=order | dates).raise_for_status()
    yield file, ended_runs(api, DAG, len(DAYS))
    for name in ("backfilled", "daily", "mistyped"):
        (home / "datasets" / f"{name}.yaml").unlink()


def test_a_backfill_newest_first_publishes_every_date_but_the_corrupt_one(pipeline, backfill):
    query = "SELECT date, d.state, message FROM run_days d JOIN runs USING (dataset, run_id) WHERE airflow_run_id = %s"
    found = [(run["state"], *row) for run in backfill[1] for row in pipeline.rows(query, run["dag_run_id"])]
    assert [row[:3] for row in found] == [
        ("failed", day, "failed") if day == CORRUPT else ("success", day, "published") for day in reversed(DAYS)
    ]
    assert f"{CORRUPT}.csv.gz" in found[-2][3]


def test_a_range_in_one_run_gives_the_tables_of_the_backfill(pipeline, backfill):
    from wayline.errors import InputError

    with pytest.raises(InputError, match=f"^{CORRUPT}: "):
        pipeline.steps(dataset_file(backfill[0].parent, backfill[0], name="ranged"), DAYS[0], DAYS[-1])
    query = "SELECT DISTINCT table_name FROM day_tables WHERE dataset = 'ranged' AND NOT lake_only"
    tables = {table for (table,) in pipeline.rows(query)}
    assert {"pings", "stop_visits", "od_flow_parts", "rejects"} <= tables
    for table in tables:
        assert pipeline.table(table, "ranged").equals(pipeline.table(table, "backfilled")), table


def test_run_skips_a_date_that_the_backfill_published_and_tells_no_asset(pipeline, api, backfill):
    result = pipeline.command("run", backfill[0], "--date", DAYS[0])
    assert result.returncode == 0, result.stderr
    assert f"Unchanged, so skipped without --force: {DAYS[0]}" in result.stdout
    [asset] = api.get("/api/v2/assets", params={"name_pattern": "backfilled.pings"}).json()["assets"]
    events = api.get("/api/v2/assets/events", params={"asset_id": asset["id"]}).json()["asset_events"]
    assert sorted(event["extra"]["dates"] for event in events) == [[str(day)] for day in DAYS if day != CORRUPT]


def test_a_daily_schedule_runs_the_date_that_has_just_ended(pipeline, api, backfill):
    runs = ended_runs(api, "/api/v2/dags/trajectories_daily", 1)
    assert {(run["run_type"], run["state"]) for run in runs} == {("scheduled", "success")}
    published = pipeline.rows("SELECT date FROM published_days WHERE dataset = 'daily' ORDER BY 1")
    assert published == [(datetime.fromisoformat(run["start_date"]).date() - timedelta(1),) for run in runs]


def test_openlineage_events_lead_from_the_files_to_the_tables(pipeline, home, backfill):
    events = [json.loads(line) for line in (home / "openlineage/events.jsonl").read_text().splitlines()]
    done = [e for e in events if (e["job"]["name"], e["eventType"]) == ("transit_backfilled.publish", "COMPLETE")]
    [event] = [e for e in done if e["run"]["facets"]["wayline"]["dates"] == [str(DAYS[0])]]
    where = "WHERE dataset = 'backfilled' AND"
    assert {(item["name"], item["facets"]["version"]["datasetVersion"]) for item in event["inputs"]} == set(
        pipeline.rows(f"SELECT path, 'sha256:' || sha256 FROM lineage {where} date = %s", DAYS[0])
    )
    [pings] = [item for item in event["outputs"] if item["name"] == "wayline.public.pings"]
    assert [(pings["outputFacets"]["outputStatistics"]["rowCount"],)] == pipeline.rows(
        f"SELECT count(*) FROM pings {where} service_date = %s", DAYS[0]
    )


def test_many_source_files_are_one_input_of_an_openlineage_event(pipeline, backfill, monkeypatch):
    from wayline.orchestration import open_lineage

    [(run_id,)] = pipeline.rows("SELECT run_id FROM published_days WHERE dataset = 'backfilled' AND date = %s", DAYS[0])
    monkeypatch.setattr(open_lineage, "MOST_FILES", 0)
    others = pipeline.rows("SELECT path FROM day_inputs WHERE run_id = %s AND role IN ('gtfs', 'streets')", run_id)
    names = {item.name for item in open_lineage.published_lineage(run_id).inputs}
    assert names == {"source", *(path for (path,) in others)}


def test_the_ui_documents_each_dag_and_shows_a_file_that_has_none(api, backfill):
    assert "America\\/New\\_York" in api.get(f"{DAG}/details").json()["doc_md"]
    [error] = api.get("/api/v2/importErrors").json()["import_errors"]
    assert "road is not a setting. Did you mean roads?" in error["stack_trace"]


def test_everything_listens_on_loopback_and_asks_for_a_login(scheduler, backfill):
    leaders = [processes.running(name) for name in (postgres.NAME, spark.NAME, *airflow.COMMANDS)]
    listening = set()
    for process in (member for leader in leaders for member in (leader, *leader.children(recursive=True))):
        try:
            listening |= {socket.laddr for socket in process.net_connections() if socket.status == "LISTEN"}
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:  # Airflow's workers show their sockets to root alone.
            with suppress(psutil.NoSuchProcess):
                assert process.cmdline()[0].startswith("airflow worker")
    assert len(listening) >= 3
    assert {address.ip.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert httpx.get(f"{scheduler}/api/v2/dags", trust_env=False).status_code == 401


def test_no_password_is_in_a_log_a_report_or_a_lineage_record(pipeline, home, backfill):
    secrets = [conninfo_to_dict(addresses.database_url())["password"], airflow.password(), state.secret(spark.NAME)]
    texts = {table: repr(pipeline.rows(f"SELECT * FROM {table}")) for table in ("runs", "run_tasks", "day_inputs")}
    for folder in ("logs", "airflow/logs", "openlineage", "reports", "data_docs"):
        files = [path for path in (home / folder).rglob("*") if path.suffix in {".log", ".jsonl", ".html"}]
        assert files, folder
        texts |= {path: path.read_text(errors="replace") for path in files}
    assert [place for place, text in texts.items() if any(secret in text for secret in secrets)] == []
