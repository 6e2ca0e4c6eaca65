"""Airflow can fail a task before it begins, as when it times out in the queue. Such a task leaves no record."""

from tests.driving import dataset_file
from wayline.errors import InputError
from wayline.orchestration import performing
from wayline.reports.run_tab import run_page


def test_a_run_fails_if_it_never_comes_to_its_dates(pipeline, tmp_path, monkeypatch):
    def never_begins(*arguments):
        raise InputError("given up")

    monkeypatch.setattr(performing, "perform", never_begins)
    (tmp_path / "fixes.csv").write_text("object_id,time,lat,lon\np,2026-03-03T06:00,52,5.1\n")
    file = dataset_file(tmp_path, name="unbegun", kind="trajectories", source="fixes.csv", timezone="UTC")
    outcome = pipeline.run(file)
    query = "SELECT state, dag_id, airflow_run_id FROM runs WHERE run_id = %s"
    [(state, dag_id, airflow_run_id)] = pipeline.rows(query, outcome.run_id)
    assert (outcome.ok, state, outcome.days) == (False, "failed", {})
    page, _ = run_page(pipeline.database, dag_id, airflow_run_id, None, lambda: "failed")
    assert "stopped before it had any dates" in page
    assert "a task did not run" in page
