"""The tab of one Airflow run: its progress, then its own outcome, and that of each earlier attempt."""

from collections.abc import Callable

from wayline.database.connection import Connection
from wayline.kinds import kind_named
from wayline.reports import calendar, causes
from wayline.reports.day import Row, fetch
from wayline.reports.links import Address
from wayline.reports.overview import dataset_page
from wayline.reports.pages import day_view
from wayline.reports.record import PUBLISHED
from wayline.reports.rendering import render
from wayline.runs.ledger import DID_NOT_RUN, is_before_ingest, problems
from wayline.runs.run import QUIET

REFRESH_S = 4
ATTEMPTS = """
    SELECT dataset, kind, run_id, airflow_run_id, state, started_at, finished_at,
           EXISTS (SELECT FROM run_tasks WHERE (run_id, task, state) = (r.run_id, 'report', 'success')) AS reported,
           (SELECT task FROM run_tasks t WHERE t.run_id = r.run_id ORDER BY t.started_at DESC LIMIT 1) AS last_task
    FROM runs r WHERE dag_id = %s AND airflow_run_id = %s ORDER BY started_at"""
# An unchanged date is still that of the run which published it.
DAYS = f"""
    SELECT *, (SELECT count(*) FROM quality_results q WHERE (q.run_id, q.date) = (own.reported_by, own.date)
               AND NOT success AND severity = 'warning') AS warnings
    FROM (SELECT DISTINCT ON (date) date, replace(state, 'running', 'failed') AS state, message, neighbour,
                 CASE WHEN state = 'unchanged' OR neighbour THEN own_run ELSE d.run_id END AS reported_by
          FROM run_days d LEFT JOIN ({PUBLISHED}) AS p USING (dataset, date) WHERE d.run_id = %s
          ORDER BY date, neighbour) AS own"""
TASKS = """
    SELECT task, state, extract(epoch FROM coalesce(finished_at, clock_timestamp()) - started_at)::float8 AS seconds
    FROM run_tasks WHERE run_id = %s ORDER BY started_at"""


def run_page(
    database: Connection,
    dag_id: str,
    airflow_run_id: str,
    attempt: str | None,
    airflow_state: Callable[[], str | None],
    may_edit: bool = False,
) -> tuple[str, bool]:
    """The page of `attempt`, or else of the last, and whether it has reports or may yet have.

    A run of one date gives that date's report, and any other the list of its dates.
    """
    attempts = fetch(database, ATTEMPTS, [dag_id, airflow_run_id])
    run = next((row for row in attempts if row["run_id"] == attempt), attempts[-1] if attempts else None)
    heading: Row = {"attempts": attempts, "attempt": run}
    here = Address("run", {"id": [airflow_run_id]}, may_edit).where(attempt=attempt)
    days = fetch(database, DAYS, [run["run_id"]]) if run and run["reported"] else []
    if not (run and days):
        state = airflow_state() if not run or run is attempts[-1] else "failed"
        if state in {"queued", "running"} and not (run and (run["reported"] or run["last_task"] == "start")):
            return render("progress.html", **_progress(database, run), **heading, here=here, refresh_s=REFRESH_S), True
        return render("notice.html", text=_without_report(database, run, state), **heading, back="./"), False
    if kind_named(run["kind"]).of_people:
        failed = " ".join(causes.of_tasks(database, run["run_id"]))
        stopped = {row["date"]: failed for row in days if row["state"] == "failed"}
        stopped |= causes.of_days(database, run["run_id"])
        days = [row if row["message"] == QUIET else row | {"message": stopped.get(row["date"])} for row in days]
    dataset, entries = run["dataset"], calendar.load(database, run["dataset"])
    links = {day: str(day) for day in entries}
    own = [row for row in days if not row["neighbour"]]
    if len(own) == 1 and own[0]["state"] != "unchanged" and (day := own[0]["date"]) in entries:
        with day_view(database, dataset, day, entries, run["run_id"]) as view:
            return view.page(Address(str(day), {"run": [run["run_id"]]}, may_edit), links=links, **heading), True
    links |= {row["date"]: f"{row['date']}?run={row['reported_by']}" for row in days if row["date"] in entries}
    for row in days:
        state = "published" if row["state"] == "unchanged" else row["state"]
        row["entry"] = calendar.Entry(row["date"], state, {}, row["warnings"], row["message"])
    return dataset_page(database, dataset, entries, here, links=links, days=days, **heading), True


def _progress(database: Connection, run: Row | None) -> Row:
    """A mapped step counts once. The report comes after the steps."""
    tasks = fetch(database, TASKS, [run["run_id"]]) if run else []
    begun = {row["task"].partition(".")[0] for row in tasks}
    running = {row["task"].partition(".")[0] for row in tasks if row["state"] == "running"}
    return {"tasks": tasks, "done": len(begun - running), "steps": len(kind_named(run["kind"]).steps) + 1 if run else 1}


def _problems(database: Connection, run: Row) -> list[str]:
    """A run that could not start has read only its settings and its form."""
    if not kind_named(run["kind"]).of_people or run["last_task"] == "start":
        return problems(database, run["run_id"])
    found = causes.of_run(database, run["run_id"])
    return found and [*found, causes.where_to_read(run["run_id"])]


def _without_report(database: Connection, run: Row | None, airflow_state: str | None) -> str:
    found = _problems(database, run) if run else []
    if run and (run["reported"] or run["last_task"] == "start"):
        if not found and is_before_ingest(database, run["run_id"]):
            found = [DID_NOT_RUN]
        return "\n".join(["This run stopped before it had any dates." if found else "Its dates were removed.", *found])
    if airflow_state is None:
        return "Airflow has no such run."
    when = f"during or after its task {run['last_task']}" if run and run["last_task"] else "before its first step"
    marked = f"This run ended {when}, without a report. It was marked as {airflow_state} in Airflow, or its tasks died."
    return "\n".join([marked, *found, "Its task logs have the details. Clear the run to start it again."])
