"""Why a run stopped, in words that may be passed on.

A step's message may quote a row or name a person's file, and is for the owner. For a dataset of people, reports and
Airflow get these words instead. They are made of names of tasks and checks, and of nothing that the input holds.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

from wayline.database.connection import Connection

DAYS = """
    SELECT date, state, task, message LIKE '%% has no rows on this date%%',
           ARRAY(SELECT check_name FROM quality_results q
                 WHERE (q.run_id, q.date) = (d.run_id, d.date) AND NOT success AND severity = 'blocking' ORDER BY 1)
    FROM run_days d WHERE run_id = %s AND state IN ('blocked', 'failed') ORDER BY date"""
TASKS = """
    SELECT task FROM run_tasks t WHERE run_id = %s AND state = 'failed'
      AND NOT EXISTS (SELECT FROM run_days d WHERE (d.run_id, d.task) = (t.run_id, t.task)
                                               AND d.state IN ('blocked', 'failed'))
    ORDER BY started_at"""


def of_days(database: Connection, run_id: str) -> dict[date, str]:
    """For each date that a task has stopped."""
    found = {}
    for day, state, task, is_empty, checks in database.execute(DAYS, [run_id]):
        cause = "the source has no rows on this date" if is_empty else ", ".join(checks)
        found[day] = f"{'blocked by' if state == 'blocked' else 'failed in'} {task}{f': {cause}' if cause else ''}."
    return found


def of_tasks(database: Connection, run_id: str) -> list[str]:
    """For each task that failed as a whole."""
    return [f"The task {task} failed." for (task,) in database.execute(TASKS, [run_id])]


def of_run(database: Connection, run_id: str) -> list[str]:
    alike = defaultdict(list)
    for day, cause in of_days(database, run_id).items():
        alike[cause].append(day)
    return [*(f"{listed(days)}: {cause}" for cause, days in alike.items()), *of_tasks(database, run_id)]


def where_to_read(run_id: str) -> str:
    return (
        "The full message may name people. `wayline run` prints it, and the owner finds it in the tables run_days and"
        f" run_tasks, under the run_id {run_id}."
    )


def listed(days: Sequence[date], most: int | None = None) -> str:
    """With each run of dates as its two ends, and only the last `most` of those."""
    runs: list[list[date]] = []
    for day in sorted(days):
        if runs and day - runs[-1][1] == timedelta(1):
            runs[-1][1] = day
        else:
            runs.append([day, day])
    shown = runs[-most:] if most else runs
    return ", ".join(" to ".join(map(str, dict.fromkeys(run))) for run in shown) + " and earlier" * (shown != runs)
