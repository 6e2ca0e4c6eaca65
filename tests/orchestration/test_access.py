"""The Reports pages in the browser, for a viewer without rights and with an external PostGIS that goes down."""

import json
import subprocess
from contextlib import ExitStack

from playwright.sync_api import expect

from tests.driving import dataset_file
from tests.homes import until
from tests.plain_postgres import PlainPostgres
from tests.reports.browser import PATIENCE_MS, browser_page
from tests.roads.server import free_port
from tests.shared_data import ROOT
from wayline.datasets.files import load_dataset
from wayline.machine import addresses
from wayline.runs import ledger
from wayline.services import airflow, state


def test_a_viewer_sees_only_what_is_allowed_and_is_told_when_postgis_is_down(services, tmp_path, monkeypatch):
    (tmp_path / "passwords.json").write_text(json.dumps({"viewer": "a password"}))
    expect.set_options(timeout=PATIENCE_MS)
    with PlainPostgres() as server, ExitStack() as running:
        monkeypatch.setenv(addresses.DATABASE, server.url())
        for name in ("open", "closed"):
            dataset = load_dataset(dataset_file(tmp_path, name=name, kind="taxi", timezone="UTC", source="a.csv"))
            ledger.refuse(dataset, "first", f"the cause of {name}")
        env = services | {
            addresses.DATABASE: server.url(),
            "PYTHONPATH": f"{services['PYTHONPATH']}:{ROOT}",
            "AIRFLOW__API__PORT": str(port := free_port()),
            "AIRFLOW__CORE__AUTH_MANAGER": "tests.orchestration.one_dag_each.OneDag",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "viewer:viewer",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(tmp_path / "passwords.json"),
        }
        log = running.enter_context((tmp_path / "api.log").open("w"))
        ui = running.enter_context(subprocess.Popen(airflow.cli("api-server"), env=env, stdout=log, stderr=log))
        running.callback(ui.terminate)
        until(lambda: state.accepts(port), "the UI")
        page = running.enter_context(browser_page(base_url=f"http://127.0.0.1:{port}"))
        page.goto("/wayline/taxi_open/run?id=first")
        page.fill("[name=username]", "viewer")
        page.fill("[name=password]", "a password")
        page.click("[type=submit]")
        expect(page.locator("main")).to_contain_text("the cause of open")
        for path in ("", "run?id=first", "2026-03-02", "range?from=2026-03-02&to=2026-03-03"):
            assert page.goto(f"/wayline/taxi_closed/{path}").status == 403
            expect(page.locator("main")).to_contain_text("Your account may not read this DAG")

        server.kill()
        assert page.goto("/wayline/").status == 503
        expect(page.locator("main")).to_contain_text("Cannot reach the database")
        assert "admin" not in page.content()
        server.start()
        until(lambda: page.goto("/wayline/").status == 200, "the database", every_s=1)
