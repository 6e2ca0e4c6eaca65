"""Puts the reports in Airflow's UI: a page in the menu, and a tab on each DAG and each run."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin


async def reports_app(scope: Any, receive: Any, send: Any) -> None:
    """Every Airflow process imports its plugins, so the pages are imported by their first request."""
    from wayline.orchestration.ui import app

    await app(scope, receive, send)


class Reports(AirflowPlugin):
    name = "wayline_reports"
    fastapi_apps = [{"name": "Reports", "app": reports_app, "url_prefix": "/wayline"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Reports", "destination": "nav", "url_route": "reports", "href": "wayline/", "nav_top_level": True},
        {"name": "Reports", "destination": "dag", "url_route": "dag-reports", "href": "wayline/{DAG_ID}/"},
        {"name": "Report", "destination": "dag_run", "url_route": "report", "href": "wayline/{DAG_ID}/run?id={RUN_ID}"},
    ]
