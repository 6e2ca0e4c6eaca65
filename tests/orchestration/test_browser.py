"""A user's way through Airflow's UI, in headless Chromium: from the login to a run's report."""

import re
from urllib.parse import quote

import httpx
from playwright.sync_api import expect

from tests.driving import dataset_file, registered_alone
from tests.reports.browser import PATIENCE_MS, browser_page, drawn
from wayline import addresses
from wayline.datasets.files import load_dataset
from wayline.services import airflow

DAG, DAY = "trajectories_browsed", "2026-03-03"


def test_a_run_from_the_form_ends_in_a_report_that_needs_the_login(pipeline, scheduler, tmp_path):
    places = [(6, 52.1), (7, 52.1), (9, 52.15), (16, 52.15), (18, 52.1), (19, 52.1)]
    rows = [f"p{i},2026-03-0{day}T{hour:02}:00,{lat},5.1" for day in (2, 3) for i in range(20) for hour, lat in places]
    (tmp_path / "fixes.csv").write_text("\n".join(["object_id,time,lat,lon", *rows]))
    file = dataset_file(tmp_path, name="browsed", kind="trajectories", timezone="Europe/Amsterdam", source="fixes.csv")
    expect.set_options(timeout=PATIENCE_MS)

    with browser_page(base_url=scheduler) as page, registered_alone(load_dataset(file)):
        assert pipeline.command("up", file).returncode == 0
        page.goto("/")
        page.fill("[name=username]", airflow.USER)
        page.fill("[name=password]", airflow.password())
        page.click("[type=submit]")
        page.get_by_role("link", name="Reports").wait_for()

        page.goto(f"/dags/{DAG}")
        page.get_by_test_id("trigger-dag-button").click()
        form = page.get_by_role("dialog")
        form.locator("[name=element_date]").fill(DAY)
        form.get_by_test_id("trigger-dag-submit").click()
        page.wait_for_url(re.compile(f"/dags/{DAG}/runs/"))
        expect(page.get_by_test_id("header-card").get_by_test_id("state-badge")).to_have_text(
            re.compile("Success|Failed")
        )
        [(state, run)] = pipeline.rows("SELECT state, airflow_run_id FROM runs WHERE dataset = 'browsed'")
        assert state == "success"

        page.get_by_role("link", name="Report", exact=True).click()
        report = page.frame_locator("iframe")
        expect(report.locator("#verdict")).to_contain_text(re.compile(rf"Published\s+browsed · Tuesday {DAY}"))
        assert "Top motifs" in drawn(report)
        with page.expect_download() as download:
            report.get_by_role("link", name="Download").click()
        saved = download.value.path().read_text()
        assert "<h1>Published</h1>" in saved
        assert airflow.password() not in saved
        assert httpx.URL(addresses.database_url()).password not in saved

        for start, tab in [(f"/dags/{DAG}", "a[href$='/plugin/dag-reports']"), ("/", "a[href$='/plugin/reports']")]:
            page.goto(start)
            page.click(tab)
            report.locator(f".month a[href$='{DAY}']").click()
            expect(report.locator("h1")).to_have_text("Published")
        report.get_by_role("link", name="All dates").click()
        report.locator("[name=from]").fill("2026-03-02")
        report.get_by_role("button", name="Show report").click()
        expect(report.locator("#dates")).to_contain_text(re.compile(r"1 of its 2 dates.\s+Missing: 2026-03-02"))
        assert "Motif ranks" in drawn(report)
        with page.expect_download() as download:
            report.get_by_role("link", name="Download").click()
        assert "<h2>Findings</h2>" in download.value.path().read_text()
        assert "Write a date such as" in page.request.get(f"/wayline/{DAG}/range?from=x&to=y").text()
        assert "no report for 2026-03-02" in page.request.get(f"/wayline/{DAG}/2026-03-02").text()

    for path in ["", f"{DAG}/", f"{DAG}/{DAY}", f"{DAG}/range", f"{DAG}/run?id={quote(run)}"]:
        answer = httpx.get(f"{scheduler}/wayline/{path}", trust_env=False)
        assert (answer.status_code, answer.json()) == (401, {"detail": "Not authenticated"})
