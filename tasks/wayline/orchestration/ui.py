"""The reports inside Airflow's UI. Whoever may read a dataset's DAG may read its reports."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any
from urllib.parse import urlencode

import psycopg
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.models import DagRun
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException

from wayline.database.connection import Connection, connect
from wayline.database.migrations import migrate
from wayline.database.selection import Scope
from wayline.datasets.date_ranges import period_of
from wayline.errors import InputError, ServiceError, SettingsError, WaylineError
from wayline.orchestration.connections import database_url
from wayline.reports import calendar
from wayline.reports.day import fetch
from wayline.reports.pages import render, report_page
from wayline.reports.ranges import range_page
from wayline.reports.run_tab import run_page

INDEX_MONTHS = 4


class NoReport(WaylineError):
    pass


def _database() -> Iterator[Connection]:
    with connect(database_url()) as database:
        migrate(database)
        yield database


Database = Annotated[Any, Depends(_database)]
# Airflow leaves a plugin's routes open to all, unless they ask for a login themselves.
app = FastAPI(dependencies=[Depends(requires_authenticated())], default_response_class=HTMLResponse, openapi_url=None)
of_dag = APIRouter(prefix="/{dag_id}", dependencies=[Depends(requires_access_dag("GET"))])


@app.exception_handler(WaylineError)
def explain(request: Request, error: WaylineError) -> HTMLResponse:
    status = 404 if isinstance(error, NoReport | InputError) else 400 if isinstance(error, SettingsError) else 503
    return HTMLResponse(render("notice.html", text=str(error)), status)


@app.exception_handler(psycopg.OperationalError)
def explain_loss(request: Request, error: psycopg.OperationalError) -> HTMLResponse:
    return explain(request, ServiceError(f"lost the database: {str(error).splitlines()[0]}"))


@app.exception_handler(RequestValidationError)
def explain_address(request: Request, error: RequestValidationError) -> HTMLResponse:
    name, value = (problem := error.errors()[0])["loc"][-1], problem["input"]
    text = f"This address has a wrong {name}, or none."
    if name == "day":
        text = f"{value!r} is not a date. Write one such as 2026-02-16."
    return HTMLResponse(render("notice.html", text=text), 422)


@app.exception_handler(HTTPException)
async def explain_refusal(request: Request, error: HTTPException) -> Response:
    """A person is taken to the login and back. A program gets Airflow's own answer."""
    if "text/html" not in request.headers.get("Accept", ""):
        return await http_exception_handler(request, error)
    if error.status_code == 401 or "JWT" in str(error.detail):
        airflow = request.scope["root_path"].rpartition("/")[0]
        back = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(f"{airflow}/api/v2/auth/login?{urlencode({'next': back})}", 303)
    text = {403: "Your account may not read this DAG, and so not its reports. Ask Airflow's administrator."}
    return HTMLResponse(
        render("notice.html", text=text.get(error.status_code, "There is no such page.")), error.status_code
    )


@app.get("/")
def index(database: Database, user: GetUserDep) -> str:
    query = """SELECT DISTINCT ON (dataset) dataset, kind, dag_id FROM runs WHERE dag_id = ANY(%s)
               ORDER BY dataset, started_at DESC"""
    datasets = fetch(database, query, [list(get_auth_manager().get_authorized_dag_ids(user=user))])
    for row in datasets:
        row["entries"] = calendar.load(database, row["dataset"])
        row["links"] = _links(row["entries"], f"{row['dag_id']}/")
    return render("index.html", datasets=[row for row in datasets if row["entries"]], last_months=INDEX_MONTHS)


@of_dag.get("/")
def dataset_calendar(database: Database, dag_id: str) -> str:
    dataset, entries = _calendar(database, dag_id)
    return render("dates.html", dataset=dataset, entries=entries, links=_links(entries), days=None)


@of_dag.get("/run")
def run_reports(database: Database, dag_id: str, id: str, attempt: str | None = None) -> HTMLResponse:
    def airflow_state() -> str | None:
        return next((str(run.state) for run in DagRun.find(dag_id=dag_id, run_id=id)), None)

    page, has_reports = run_page(database, dag_id, id, attempt, airflow_state)
    return HTMLResponse(page, 200 if has_reports else 404)


@of_dag.get("/range")
def range_report(database: Database, dag_id: str, request: Request) -> str:
    """From the form on the dataset's page."""
    dataset, form = _calendar(database, dag_id)[0], request.query_params
    if not (period := period_of({name: form.get(name) for name in ("from", "to")})):
        raise SettingsError("Give the first and the last date of the range.")
    against = period_of({name: form.get(f"against_{name}") for name in ("from", "to")}, "compared ")
    day_types, routes = (list(filter(None, form.getlist(name))) for name in ("day_type", "route"))
    scope = Scope(dataset, period, day_types, routes)
    return range_page(database, scope, against, None if "download" in form else f"range?{form}&download=true")


@of_dag.get("/{day}")
def day_report(database: Database, dag_id: str, day: date, run: str | None = None, download: bool = False) -> str:
    dataset, entries = _calendar(database, dag_id)
    if day not in entries:
        raise NoReport(f"{dataset} has no report for {day}.")
    return report_page(database, dataset, day, entries, {} if download else _links(entries), run, in_ui=not download)


app.include_router(of_dag)


def _calendar(database: Connection, dag_id: str) -> tuple[str, calendar.Entries]:
    found = database.execute("SELECT dataset FROM runs WHERE dag_id = %s LIMIT 1", [dag_id]).fetchone()
    if not found or not (entries := calendar.load(database, found[0])):
        raise NoReport("This DAG has no reports yet. Each run of a wayline DAG makes one for each of its dates.")
    return found[0], entries


def _links(entries: calendar.Entries, prefix: str = "") -> dict[date, str]:
    """Relative, so that they hold wherever Airflow is mounted."""
    return {day: f"{prefix}{day}" for day in entries}
