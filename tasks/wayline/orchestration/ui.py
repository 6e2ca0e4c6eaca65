"""The reports inside Airflow's UI. Whoever may read a dataset's DAG may read its reports.

Only those who may edit the DAG see individuals. docs/tasks/reports.md lists the addresses.
"""

import base64
import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import date, timedelta
from typing import Annotated, Any, BinaryIO

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.configuration import conf
from airflow.models import DagRun
from cryptography.fernet import Fernet, InvalidToken
from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from wayline.database.connection import Connection, connect
from wayline.database.formats import Format, writer
from wayline.database.matrices import TABLE as MATRIX
from wayline.database.migrations import migrate
from wayline.database.selection import Scope, Selection
from wayline.datasets.date_ranges import as_date, period_of
from wayline.errors import InputError, SettingsError
from wayline.orchestration.connections import database_url
from wayline.orchestration.notices import ForEditors, NoReports, explain_errors
from wayline.orchestration.sending import MEDIA_TYPES, Download, as_attachment
from wayline.reports import calendar
from wayline.reports.links import Address, file_name
from wayline.reports.live import live_datasets, live_view
from wayline.reports.overview import dataset_page, glances
from wayline.reports.pages import day_view
from wayline.reports.person import person_view
from wayline.reports.ranges import range_view, table_selection
from wayline.reports.rendering import render
from wayline.reports.run_tab import run_page
from wayline.reports.view import View

type Period = tuple[date, date]


@contextmanager
def _database() -> Iterator[Connection]:
    with connect(database_url()) as database:
        migrate(database)
        yield database


def _address(request: Request, dag_id: str, user: GetUserDep) -> Address:
    """A field that was left empty counts as absent."""
    given = request.query_params
    if "\0" in dag_id + "".join(value for _, value in given.multi_items()):
        raise SettingsError("This address has a character that no name can have.")
    try:
        may_edit = requires_access_dag("PUT")(request, user) is None
    except HTTPException:
        may_edit = False
    query = {name: values for name in given if (values := list(filter(None, given.getlist(name))))}
    return Address(request.url.path.rpartition("/")[2] or "./", query, may_edit)


Here = Annotated[Any, Depends(_address)]


def _for_editors(here: Here) -> Any:
    if not here.may_edit:
        raise ForEditors("Only those who may edit this DAG can see one person's day. Ask Airflow's administrator.")
    return here


Editors = Annotated[Any, Depends(_for_editors)]
FirstDate = Annotated[str, Form(alias="from")]
LastDate = Annotated[str, Form(alias="to")]
# Airflow leaves a plugin's routes open to all, unless they ask for a login themselves.
app = FastAPI(dependencies=[Depends(requires_authenticated())], default_response_class=HTMLResponse, openapi_url=None)
of_dag = APIRouter(prefix="/{dag_id}", dependencies=[Depends(requires_access_dag("GET"))])
explain_errors(app)


@app.get("/")
def index(user: GetUserDep) -> str:
    with _database() as database:
        dag_ids = get_auth_manager().get_authorized_dag_ids(user=user)
        live = {dag_id: name for dag_id, name in _live_dags(database).items() if dag_id in dag_ids}
        return render("index.html", datasets=glances(database, [*dag_ids]), live=live)


@of_dag.get("/")
def dataset_calendar(dag_id: str, here: Here) -> str:
    with _database() as database:
        dataset = _dataset(database, dag_id)
        return dataset_page(database, dataset, calendar.load(database, dataset), here)


@of_dag.get("/run")
def run_reports(dag_id: str, here: Here, id: str, attempt: str | None = None) -> HTMLResponse:
    def airflow_state() -> str | None:
        return next((str(run.state) for run in DagRun.find(dag_id=dag_id, run_id=id)), None)

    with _database() as database:
        page, has_reports = run_page(database, dag_id, id, attempt, airflow_state, here.may_edit)
    return HTMLResponse(page, 200 if has_reports else 404)


@of_dag.get("/range")
def range_report(dag_id: str, here: Here) -> Response:
    """Of the whole dataset, or of a route, a stop or a scenario."""

    def view(database: Connection, dataset: str) -> AbstractContextManager[View]:
        scope = _scope(dataset, here)
        against = None if here.value("against") == "nothing" else _period(here, "against_", "the range to compare with")
        if here.value("against") == "before" and not against:
            against = _before(scope.bounds) if replace(scope, period=_before(scope.bounds)).dates(database) else None
        return range_view(database, scope, against, here.value("stop") or None, here.value("scenario") or None)

    return _answer(dag_id, here, view)


@of_dag.post("/person")
def chosen_person(here: Editors, id: Annotated[str, Form()], first: FirstDate = "", last: LastDate = "") -> Response:
    """Addresses end up in logs and in browsers' histories, so that of a person has their id encrypted."""
    address = here.where(key=_cipher().encrypt(id.encode()).decode(), **{"from": first or None, "to": last or None})
    return RedirectResponse(str(address), 303)


@of_dag.get("/person")
def person_report(dag_id: str, here: Editors, key: str) -> Response:
    def view(database: Connection, dataset: str) -> AbstractContextManager[View]:
        return person_view(database, dataset, _period(here), person)

    try:
        person = _cipher().decrypt(key.encode()).decode().replace("\0", "")
    except InvalidToken:
        raise InputError("This address is incomplete, or from another Airflow. Choose the person again.") from None
    response = _answer(dag_id, here, view)
    response.headers["Cache-Control"] = "no-store"
    return response


@of_dag.get("/table")
def whole_table(dag_id: str, here: Here, name: str) -> Response:
    def selected(database: Connection, dataset: str) -> AbstractContextManager[tuple[str, Selection]]:
        return table_selection(database, _scope(dataset, here), name, is_whole=here.may_edit)

    return _download(dag_id, _format(here, name), selected)


@of_dag.get("/live")
def live_report(dag_id: str, here: Here) -> Response:
    def view(database: Connection, dataset: str) -> AbstractContextManager[View]:
        return live_view(database, dataset, here.value("route"), here.value("stop"))

    return _answer(dag_id, here, view)


@of_dag.get("/{day}")
def day_report(dag_id: str, here: Here, day: date) -> Response:
    def view(database: Connection, dataset: str) -> AbstractContextManager[View]:
        entries, run = calendar.load(database, dataset), here.value("run") or None
        if day not in entries:
            known = f" Its reports run from {min(entries)} to {max(entries)}." if entries else ""
            raise InputError(f"{dataset} has no report for {day}.{known}")
        query = "SELECT FROM run_days WHERE (dataset, date, run_id) = (%s, %s, %s)"
        if run and not database.execute(query, [dataset, day, run]).rowcount:
            raise InputError(f"{dataset} has no run {run!r} of {day}.")
        return day_view(database, dataset, day, entries, run, here.value("scenario") or None)

    return _answer(dag_id, replace(here, path=str(day)), view)


app.include_router(of_dag)


def _answer(dag_id: str, here: Address, view_of: Callable[[Connection, str], AbstractContextManager[View]]) -> Response:
    """The page, the page as a file, or the rows of one of its parts."""

    @contextmanager
    def selected(database: Connection, dataset: str) -> Iterator[tuple[str, Selection]]:
        with view_of(database, dataset) as view:
            yield view.name, view.selection(here.value("part"), with_geometry=here.value("format") == Format.GPKG)

    if here.value("part"):
        return _download(dag_id, _format(here), selected)
    with _database() as database, view_of(database, dataset := _dataset(database, dag_id)) as view:
        if here.value("download"):
            return HTMLResponse(view.page(), headers=as_attachment(f"{file_name(view.name)}.html"))
        days = database.execute("SELECT DISTINCT date FROM reports WHERE dataset = %s", [dataset])
        return HTMLResponse(view.page(here, links={day: str(day) for (day,) in days}))


def _download(
    dag_id: str, form: Format, selected: Callable[[Connection, str], AbstractContextManager[tuple[str, Selection]]]
) -> Download:
    def write(stream: BinaryIO, give_name: Callable[[str], None]) -> None:
        with _database() as database, selected(database, _dataset(database, dag_id)) as (name, selection):
            give_name(file_name(name, selection.table))
            writer(form)(database, selection, stream)

    return Download(write, form)


def _cipher() -> Fernet:
    secret = f"wayline's people {conf.get('api', 'secret_key')}"
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret.encode()).digest()))


def _dataset(database: Connection, dag_id: str) -> str:
    """A collector may be at work before the first run."""
    if found := database.execute("SELECT dataset FROM runs WHERE dag_id = %s LIMIT 1", [dag_id]).fetchone():
        return str(found[0])
    if name := _live_dags(database).get(dag_id):
        return name
    raise NoReports("This DAG has no reports yet. Each run of a wayline DAG makes one for each of its dates.")


def _live_dags(database: Connection) -> dict[str, str]:
    return {f"{kind}_{name}": name for name, kind in live_datasets(database).items()}


def _format(here: Address, table: str = "") -> Format:
    known = [form for form in MEDIA_TYPES if form != Format.OMX or table == MATRIX]
    if (asked := here.value("format") or Format.CSV) not in known:
        raise SettingsError(f"This comes in no format {asked!r}. Use one of: {', '.join(known)}.")
    return Format(asked)


def _scope(dataset: str, here: Address) -> Scope:
    if not (period := _period(here)):
        raise SettingsError("Give the first and the last date of the range.")
    return Scope(dataset, period, here.query.get("day_type", ()), here.query.get("route", ()))


def _period(here: Address, prefix: str = "", what: str = "the range") -> Period | None:
    if not (texts := [text for end in ("from", "to") if (text := here.value(prefix + end))]):
        return None
    if len(texts) == 1:
        raise SettingsError(f"Give both the first and the last date of {what}.")
    first, last = (
        as_date(text, f"the {end} date of {what}") for end, text in zip(("first", "last"), texts, strict=True)
    )
    if first > last:
        raise SettingsError(f"{what} starts on {first}, which is after its last date, {last}.")
    return period_of({"from": first, "to": last})


def _before(period: Period) -> Period:
    """As many dates just before. Less than a week is compared with the same days of the week before."""
    shift = max(period[1] - period[0] + timedelta(1), timedelta(7))
    return period[0] - shift, period[1] - shift
