"""Removes from the lake what nothing needs any more, and what is older than the dataset's `retention_days`."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from wayline.database.connection import try_lock
from wayline.database.own_tables import expire_live
from wayline.lake.files import day_folder
from wayline.machine.home import home_dir
from wayline.pipeline.inputs import PARSED, RAW
from wayline.runs.run import Run

REPLACED = timedelta(hours=1)
"""Runs that started before a date was replaced may still be reading its old files."""
FAILED = timedelta(days=7)
"""So that a failed run can be looked into, and its tasks cleared."""

KEEPING_FILES = "pruning"
"""The lock that a backup shares, so that the files which its tables name stay until it has them."""

_DUE = """
    WITH aged AS (
        SELECT dataset, date, run_id, d.state AS outcome, r.state, r.finished_at,
               now() - coalesce(r.finished_at, r.started_at + %(failed)s) AS age,
               run_id IN (SELECT run_id FROM day_tables t WHERE (t.dataset, t.date) = (d.dataset, d.date)) AS used
        FROM run_days d JOIN runs r USING (dataset, run_id)
        WHERE dataset = %(dataset)s AND NOT pruned AND run_id <> %(run)s
    )
    SELECT DISTINCT run_id, date, used FROM aged a
    WHERE age > %(retention)s::interval OR NOT used AND CASE
        WHEN state <> 'success' THEN age > %(failed)s
        WHEN outcome <> 'published' THEN age > %(replaced)s
        ELSE EXISTS (
            SELECT FROM run_days d JOIN runs later USING (dataset, run_id)
            WHERE (dataset, date) = (a.dataset, a.date) AND d.state IN ('published', 'no_service')
              AND run_id <> a.run_id AND later.finished_at BETWEEN a.finished_at AND now() - %(replaced)s)
    END
"""


def prune(run: Run[Any], lasting: Sequence[str]) -> str:
    """The `lasting` tables of a published date stay for good, since later runs join up with them."""
    lake, database, days = run.lake, run.database, run.dataset.retention_days
    retention = None if days is None else timedelta(days)
    values = {"dataset": lake.dataset, "run": run.id, "retention": retention, "replaced": REPLACED, "failed": FAILED}
    expire_live(lake.dataset, days, database)
    due = database.execute(_DUE, values).fetchall()
    tables = [name for name in lake.names("") if not name.startswith("_")] if due else []
    for run_id, day, used in due:
        # The mark comes first: a run with half of its files must not be taken up again.
        with database.transaction():
            if not try_lock(database, KEEPING_FILES):
                return "Nothing more is removed while a backup is made, or another run removes files"
            database.execute("UPDATE run_days SET pruned = true WHERE run_id = %s AND date = %s", [run_id, day])
            database.execute("DELETE FROM wayline_internal.run_parts WHERE run_id = %s AND date = %s", [run_id, day])
        for table in tables:
            if not (used and table in lasting):
                lake.remove_folder(day_folder(table, day, run_id))
    for run_id in {row[0] for row in due}:
        if not database.execute("SELECT FROM run_days WHERE run_id = %s AND NOT pruned", [run_id]).rowcount:
            lake.remove_folder(f"_runs/{run_id}")
            shutil.rmtree(home_dir() / "data_docs" / lake.dataset / run_id, ignore_errors=True)
    return f"Removed from the lake: {len(due):,} dates of earlier runs, {_prune_parsed(run, retention):,} parsed files"


def _prune_parsed(run: Run[Any], retention: timedelta | None) -> int:
    """Parsed copies of files that have changed or gone, and old ones. A manifest alone still gives a file's dates."""
    lake, now = run.lake, datetime.now(UTC)
    with run.database.transaction():
        if not run.has(PARSED) or not try_lock(run.database, "ingest", lake.dataset):
            return 0
        unfinished = run.database.execute(
            "SELECT run_id, state FROM runs"
            " WHERE dataset = %s AND state <> 'success' AND run_id <> %s AND started_at > %s",
            [lake.dataset, run.id, now - min(FAILED, retention or FAILED)],
        )
        needed, current, removed = set(), set(run.load(PARSED)), 0
        for run_id, state in unfinished:
            with suppress(FileNotFoundError):
                needed |= {part["path"] for day in replace(run, id=run_id).load(RAW).values() for part in day}
                if state == "running":  # A new file replaces a bundle that such a run may have yet to read.
                    current.update(replace(run, id=run_id).load(PARSED))
        for file in lake.listing("_raw"):
            path, age = f"_raw/{file.base_name}", now - file.mtime
            expired = retention is not None and age > retention and path.endswith(".parquet")
            if path not in needed and (expired or (path not in current and age > REPLACED)):
                lake.remove(path)
                removed += path.endswith(".parquet")
    return removed
