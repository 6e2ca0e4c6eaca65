"""What a run's tab says after a mistake, and what clearing tasks does, through the real scheduler and UI."""

import re
from contextlib import closing

import jwt
import pytest
from playwright.sync_api import expect

from tests.driving import dataset_file, registered_alone
from tests.faults.locks import lock_table, waiting
from tests.homes import until
from tests.reports.browser import PATIENCE_MS, browser_page
from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.errors import InputError
from wayline.machine import addresses
from wayline.reports.steps import report
from wayline.runs import ledger
from wayline.services import airflow, state

DAG, DAY = "trajectories_mended", "2026-03-03"
RUNS = f"/api/v2/dags/{DAG}/dagRuns"


def write_fixes(folder, latitude, day=DAY, name="fixes.csv"):
    rows = [f"p{i},{day}T{hour:02}:00,{latitude if hour > 6 else 52},5.1" for i in range(20) for hour in range(6, 12)]
    (folder / name).write_text("\n".join(["object_id,time,lat,lon", *rows]))


@pytest.fixture(scope="module")
def file(pipeline, scheduler, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mended")
    made = dataset_file(folder, name="mended", kind="trajectories", timezone="UTC", source="*.csv")
    scenarios = [{"name": "few", "taxis": 1}]
    cabs = dataset_file(folder, name="formed", kind="taxi", timezone="UTC", source="none.csv", scenarios=scenarios)
    with registered_alone(load_dataset(made)), registered_alone(load_dataset(cabs)):
        assert pipeline.command("up", made, cabs).returncode == 0
        yield made


def trigger(api, name, runs=RUNS, **conf):
    api.post(runs, json={"dag_run_id": name, "logical_date": None, "conf": conf}).raise_for_status()


def ended(api, name, runs=RUNS):
    [state] = until(lambda: {api.get(f"{runs}/{name}").json()["state"]} - {"queued", "running"}, name, every_s=1)
    return state


def tab(api, name, dag=DAG, **more):
    return api.get(f"/wayline/{dag}/run", params={"id": name, **more}).text.partition("<main>")[2]


def clear_failed_tasks(api, name):
    api.post(f"{RUNS}/{name}/clear", json={"dry_run": False, "only_failed": True}).raise_for_status()
    return ended(api, name)


def tries(api, name, task):
    return api.get(f"{RUNS}/{name}/taskInstances/{task}").json()["try_number"]


def announced(api, name):
    """The dates of each of the run's events for the asset of points, but for neighbours whose stays it has closed."""
    events = api.get("/api/v2/assets/events", params={"source_dag_id": DAG, "source_run_id": name}).json()
    query = "SELECT date::text FROM run_days WHERE run_id = %s AND neighbour"
    with connect() as database:
        return [
            [day for day in extra["dates"] if (day,) not in database.execute(query, [extra["run_id"]]).fetchall()]
            for extra in (event["extra"] for event in events["asset_events"] if event["name"] == "mended.points")
        ]


@pytest.mark.long
def test_clearing_failed_tasks_reads_the_mended_file_and_keeps_the_blocked_attempt(pipeline, api, file):
    write_fixes(file.parent, 952)
    trigger(api, "first", date=DAY)
    assert ended(api, "first") == "failed"
    assert "<h1>Blocked</h1>" in tab(api, "first")
    write_fixes(file.parent, 52.01)
    assert clear_failed_tasks(api, "first") == "success"
    assert (tries(api, "first", "ingest"), announced(api, "first")) == (2, [[DAY]])
    assert pipeline.rows("SELECT count(*) FROM points WHERE dataset = 'mended'") == [(120,)]
    page = tab(api, "first")
    assert "<h1>Published" in page
    [earlier] = re.findall(r'attempt=([\w-]+)">Attempt 1, failed', page)
    assert "<h1>Blocked</h1>" in tab(api, "first", attempt=earlier)

    api.post(f"{RUNS}/first/clear", json={"dry_run": False}).raise_for_status()
    assert ended(api, "first") == "success"
    assert re.findall(r"Attempt \d, (\w+)", tab(api, "first")) == ["failed", "succeeded", "succeeded"]


@pytest.mark.long
def test_an_unchanged_date_and_a_mistyped_one_do_not_take_the_place_of_others(pipeline, api, file):
    def fail(day):
        with pytest.raises(InputError):
            pipeline.steps(file, day)
        ledger.look_back(pipeline.latest("mended").run_id, "report", report)

    write_fixes(file.parent, 952)
    fail(DAY)
    fail("2062-03-03")
    page = tab(api, "first")
    assert ("Unchanged, so this run skipped it" in page, "<h1>Blocked" in page) == (True, False)
    [link] = re.findall(rf'href="({DAY}\?run=[\w-]+)"', page)[:1]
    assert "<h1>Published" in api.get(f"/wayline/{DAG}/{link}").text
    assert re.search(rf'latest with data is <a href="{DAY}"', api.get(f"/wayline/{DAG}/").text)
    assert re.search(rf'(?s)Last good date</dt>\s+<dd>\s+<a href="{DAG}/{DAY}"', api.get("/wayline/").text)


def test_a_run_that_cannot_start_or_is_marked_failed_says_so(api, file):
    write_fixes(file.parent, 52.01)
    taxis = "/api/v2/dags/taxi_formed/dagRuns"
    trigger(api, "backwards", **{"from": "2026-03-05", "to": DAY})
    for field, text, advice in (
        ("scenario_name", "1000 taxis", "without spaces"),
        ("scenario_taxis", "1.000", "Write a whole number"),
        ("scenario_taxis", "0", "Write a whole number"),
        ("range", "16/02/2026 - 20/02/2026", "with the year first"),
    ):
        refusal = api.post(taxis, json={"logical_date": None, "conf": {field: text}})
        assert (refusal.status_code, advice in refusal.text) == (400, True)
    assert (ended(api, "backwards"), api.get(taxis).json()["dag_runs"]) == ("failed", [])
    assert f"from 2026-03-05 is after to {DAY}" in tab(api, "backwards")
    with closing(lock_table(addresses.database_url(), "run_days")) as lock:
        trigger(api, "marked", date=DAY)
        waiting(lock)
        assert "of its 13 steps are done" in tab(api, "marked")
        api.patch(f"{RUNS}/marked", json={"state": "failed"}).raise_for_status()
        assert "was marked as failed in Airflow" in tab(api, "marked")


def test_the_login_leads_back_to_the_page_and_the_forms_are_plain(scheduler, file):
    def log_in():
        page.fill("[name=username]", airflow.USER)
        page.fill("[name=password]", airflow.password())
        page.click("[type=submit]")
        page.wait_for_url(f"**{wanted}")
        expect(page.locator("main")).to_contain_text("is after")

    expect.set_options(timeout=PATIENCE_MS)
    wanted = f"/wayline/{DAG}/run?id=backwards"
    with browser_page(base_url=scheduler) as page:
        page.goto(wanted)
        log_in()
        [cookie] = [cookie for cookie in page.context.cookies() if cookie["name"] == "_token"]
        claims = jwt.decode(cookie["value"], options={"verify_signature": False})
        header = jwt.get_unverified_header(cookie["value"])
        expired = jwt.encode(claims | {"exp": claims["iat"] - 3600}, state.secret("jwt-key"), header["alg"], header)
        page.context.add_cookies([cookie | {"value": expired}])
        page.goto(wanted)
        log_in()
        page.goto(f"/wayline/{DAG}/2026-13-45")
        expect(page.locator("main")).to_contain_text("'2026-13-45' is not a date")

        page.goto("/dags/taxi_formed")
        page.get_by_test_id("trigger-dag-button").click()
        form = page.get_by_role("dialog")
        form.get_by_text("Change or add one of the scenarios").click()
        expect(form).to_contain_text("Longest wait, in seconds")
        assert not re.search(r"\bnull\b", form.inner_text())
        form.locator("[name=element_scenario_taxis]").press_sequentially("1,000")
        form.locator("[name=element_scenario_name]").fill("1000 taxis")
        with page.expect_response("**/dagRuns") as refused:
            form.get_by_test_id("trigger-dag-submit").click()
        assert (refused.value.status, refused.value.request.post_data_json["conf"]["scenario_taxis"]) == (400, "1,000")
        expect(form).to_contain_text("without spaces, such as 1000-taxis. Other text is refused")
        form.get_by_text("Backfill", exact=True).click()
        expect(form.get_by_text("From", exact=True)).to_have_count(1)


@pytest.mark.long
def test_clearing_finish_alone_runs_the_mended_date_and_announces_it(api, file):
    good, bad = "2026-03-10", "2026-03-11"
    write_fixes(file.parent, 52.01, good, "good.csv")
    write_fixes(file.parent, 952, bad, "bad.csv")
    trigger(api, "partly", **{"from": good, "to": bad})
    assert (ended(api, "partly"), announced(api, "partly")) == ("failed", [[good]])
    write_fixes(file.parent, 52.01, bad, "bad.csv")
    assert clear_failed_tasks(api, "partly") == "success"
    assert (tries(api, "partly", "ingest"), sorted(announced(api, "partly"))) == (2, [[good], [bad]])


@pytest.mark.long
def test_a_run_of_a_backfill_can_be_mended(pipeline, api, file):
    write_fixes(file.parent, 952, day := "2026-03-20", "late.csv")
    dates = dict.fromkeys(("from_date", "to_date"), f"{day}T00:00:00Z")
    api.post("/api/v2/backfills", json={"dag_id": DAG} | dates).raise_for_status()
    [run] = until(lambda: api.get(RUNS, params={"run_type": "backfill"}).json()["dag_runs"], "the run", every_s=1)
    assert ended(api, run["dag_run_id"]) == "failed"
    write_fixes(file.parent, 52.01, day, "late.csv")
    assert clear_failed_tasks(api, run["dag_run_id"]) == "success"
    assert pipeline.rows("SELECT count(*) FROM points WHERE dataset = 'mended' AND date = %s", day) == [(120,)]


@pytest.mark.long
def test_after_a_fault_of_no_date_the_cleared_tasks_go_on_from_there(pipeline, api, file):
    write_fixes(file.parent, 52.01, day := "2026-03-25", "resumed.csv")
    trigger(api, "resumed", date=day)
    api.patch(f"{RUNS}/resumed/taskInstances/publish", json={"new_state": "failed"}).raise_for_status()
    assert ended(api, "resumed") == "failed"
    assert clear_failed_tasks(api, "resumed") == "success"
    assert (tries(api, "resumed", "ingest"), announced(api, "resumed")) == (1, [[day]])
    assert "<h1>Published" in tab(api, "resumed")
