"""What the Reports pages say when they cannot answer: a sentence, and a way back."""

from urllib.parse import quote, urlencode

import psycopg
from fastapi import FastAPI, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException

from wayline.errors import InputError, SettingsError, WaylineError
from wayline.reports.rendering import render

NO_RIGHT = "Your account may not read this DAG, and so not its reports. Ask Airflow's administrator."


class NoReports(InputError):
    """The DAG has none, so there is no dataset's page to go back to."""


class ForEditors(WaylineError):
    pass


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(WaylineError)
    def explain(request: Request, error: WaylineError) -> HTMLResponse:
        statuses = {InputError: 404, SettingsError: 400, ForEditors: 403}
        status = next((status for kind, status in statuses.items() if isinstance(error, kind)), 503)
        return _notice(request, str(error), status, has_dataset=not isinstance(error, NoReports))

    @app.exception_handler(psycopg.OperationalError)
    def explain_loss(request: Request, error: psycopg.OperationalError) -> HTMLResponse:
        return _notice(request, f"The connection to the database was lost: {str(error).splitlines()[0]}", 503)

    @app.exception_handler(RequestValidationError)
    def explain_address(request: Request, error: RequestValidationError) -> HTMLResponse:
        name, value = (problem := error.errors()[0])["loc"][-1], problem["input"]
        text = f"This address has a wrong {name}, or none."
        if name == "day":
            text = f"There is no such page, and {value!r} is not a date. Write one such as 2026-02-16."
        return _notice(request, text, 422)

    @app.exception_handler(HTTPException)
    async def explain_refusal(request: Request, error: HTTPException) -> Response:
        """A person is taken to the login and back. A program gets Airflow's own answer."""
        if "text/html" not in request.headers.get("Accept", ""):
            return await http_exception_handler(request, error)
        if error.status_code == 401 or "JWT" in str(error.detail):
            airflow = request.scope["root_path"].rpartition("/")[0]
            back = f"{request.url.path}?{request.url.query}".rstrip("?")
            return RedirectResponse(f"{airflow}/api/v2/auth/login?{urlencode({'next': back})}", 303)
        text = NO_RIGHT if error.status_code == 403 else "There is no such page."
        return _notice(request, text, error.status_code, has_dataset=False)


def _notice(request: Request, text: str, status: int, has_dataset: bool = True) -> HTMLResponse:
    """Messages are written to follow `Error:`. One that opens with a dataset or a table keeps its case."""
    home, dag_id = f"{request.scope['root_path']}/", request.path_params.get("dag_id", "")
    if "_" not in (word := text.partition(" ")[0]) and not dag_id.endswith(f"_{word}"):
        text = text[:1].upper() + text[1:]
    back = f"{home}{quote(dag_id)}/" if dag_id and has_dataset else None
    return HTMLResponse(render("notice.html", text=text + "." * (text[-1] not in ".?"), home=home, back=back), status)
