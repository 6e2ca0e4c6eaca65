"""A user's way through Airflow's UI, in headless Chromium: from the login to a run's report."""

import re
from contextlib import contextmanager
from datetime import date
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from tests.driving import dataset_file, registered_alone
from tests.reports.browser import PATIENCE_MS, browser_page, drawn
from wayline.datasets.files import load_dataset
from wayline.machine import addresses
from wayline.services import airflow
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand

DAG, DAY = "trajectories_browsed", "2026-03-03"


@contextmanager
def logged_in(pipeline, scheduler, file):
    expect.set_options(timeout=PATIENCE_MS)
    with browser_page(base_url=scheduler) as page, registered_alone(load_dataset(file)):
        assert pipeline.command("up", file).returncode == 0
        page.goto("/")
        page.fill("[name=username]", airflow.USER)
        page.fill("[name=password]", airflow.password())
        page.click("[type=submit]")
        page.get_by_role("link", name="Reports").wait_for()
        yield page


def trigger(page, dag, section=None, **fields):
    """Fill in the form, and open the run's tab, which shows its progress until it has the report."""
    page.goto(f"/dags/{dag}")
    page.get_by_test_id("trigger-dag-button").click()
    form = page.get_by_role("dialog")
    if section:
        form.get_by_text(section).click()
    for name, value in fields.items():
        form.locator(f"[name=element_{name}]").fill(value)
    form.get_by_test_id("trigger-dag-submit").click()
    page.wait_for_url(re.compile(f"/dags/{dag}/runs/"))
    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("This run is under way")
    expect(page.frame_locator("iframe").locator("h1")).to_contain_text("Published")
    expect(page.get_by_test_id("header-card").get_by_test_id("state-badge")).to_have_text(re.compile("Success|Failed"))


@pytest.mark.long
def test_a_run_from_the_form_ends_in_a_report_that_needs_the_login(pipeline, scheduler, tmp_path):
    places = [(6, 52.1), (7, 52.1), (9, 52.15), (16, 52.15), (18, 52.1), (19, 52.1)]
    rows = [f"p{i},2026-03-0{day}T{hour:02}:00,{lat},5.1" for day in (2, 3) for i in range(20) for hour, lat in places]
    (tmp_path / "fixes.csv").write_text("\n".join(["object_id,time,lat,lon", *rows]))
    file = dataset_file(tmp_path, name="browsed", kind="trajectories", timezone="Europe/Amsterdam", source="fixes.csv")
    with logged_in(pipeline, scheduler, file) as page:
        trigger(page, DAG, date=DAY)
        [(state, run)] = pipeline.rows("SELECT state, airflow_run_id FROM runs WHERE dataset = 'browsed'")
        assert state == "success"

        report = page.frame_locator("iframe")
        expect(report.locator("#verdict")).to_contain_text(re.compile(rf"Published\s+browsed · Tuesday {DAY}"))
        assert "Top motifs" in drawn(report)
        with page.expect_download() as download:
            report.get_by_role("link", name="Download", exact=True).click()
        saved = download.value.path().read_text()
        assert "<h1>Published</h1>" in saved
        assert airflow.password() not in saved
        assert httpx.URL(addresses.database_url()).password not in saved

        for start, tab in [(f"/dags/{DAG}", "a[href$='/plugin/dag-reports']"), ("/", "a[href$='/plugin/reports']")]:
            page.goto(start)
            page.click(tab)
            report.locator(f".month a:is([href='{DAY}'], [href$='{DAG}/{DAY}'])").click()
            expect(report.locator("h1")).to_have_text("Published")
        report.get_by_role("link", name="All dates").click()
        report.get_by_role("form", name="Report on a range of dates").locator("[name=from]").fill("2026-03-02")
        report.get_by_role("button", name="Show report").click()
        expect(report.locator("#dates")).to_contain_text(re.compile(r"1 of its 2 dates.\s+Missing: 2026-03-02"))
        assert "Motif ranks" in drawn(report)
        with page.expect_download() as download:
            report.get_by_role("link", name="Download", exact=True).click()
        assert "<h2>Findings</h2>" in download.value.path().read_text()
        assert "Write a date such as" in page.request.get(f"/wayline/{DAG}/range?from=x&to=y").text()
        assert "no report for 2026-03-02" in page.request.get(f"/wayline/{DAG}/2026-03-02").text()

    for path in ["", f"{DAG}/", f"{DAG}/{DAY}", f"{DAG}/range", f"{DAG}/run?id={quote(run)}"]:
        answer = httpx.get(f"{scheduler}/wayline/{path}", trust_env=False)
        assert (answer.status_code, answer.json()) == (401, {"detail": "Not authenticated"})


@pytest.mark.long
def test_two_fleets_from_the_form_stand_side_by_side(pipeline, scheduler, tmp_path):
    base = write_demand(City(), DemandPlan(date(2026, 3, 2), trips=120), tmp_path).dataset_file
    file = dataset_file(tmp_path, base, name="fleets", scenarios=[{"name": "usual", "taxis": 30, "batch_s": 30}])
    with logged_in(pipeline, scheduler, file) as page:
        for name, taxis in (("small", "2"), ("large", "9")):
            trigger(page, "taxi_fleets", "Change or add one of the scenarios", scenario_name=name, scenario_taxis=taxis)
        report = page.frame_locator("iframe")
        expect(report.locator("#verdict")).to_contain_text("Served (large)")
        assert "Service against fleet size" in drawn(report)
        assert re.search(
            r"usual\s+small\s+large.*Taxis\s+30\s+2\s+9",
            report.locator("#scenarios_side_by_side").inner_text(),
            re.DOTALL,
        )
