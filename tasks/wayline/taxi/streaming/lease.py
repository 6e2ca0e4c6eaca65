"""The right to dispatch a dataset. One job has it, for as long as that job keeps noting that it is alive."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from wayline.database.connection import Connection, repeating
from wayline.errors import ServiceError, SettingsError

BEAT_S = 1.0
TAKEN_OVER_AFTER_S = 6.0
GIVEN_UP_AFTER_S = 15.0
"""A query lives in Spark, and would outlast a job that was killed."""
_JOB = "wayline_internal.dispatch_jobs"
_BEAT = f"UPDATE {_JOB} SET alive_at = {{}} WHERE (dataset, job_id) = (%s, %s)"


@contextmanager
def leased(database: Connection, name: str, job_id: str, buckets: int) -> Iterator[tuple[str, int]]:
    """Yields the checkpoint and its number of buckets, which a job takes over from the one before it."""
    take = f"""
        INSERT INTO {_JOB} AS j VALUES (%s, %s, %s, %s, clock_timestamp())
        ON CONFLICT (dataset) DO UPDATE SET job_id = excluded.job_id, alive_at = excluded.alive_at
        WHERE j.alive_at < clock_timestamp() - make_interval(secs => %s) RETURNING checkpoint, buckets"""
    values, signs = [name, job_id, f"_dispatch/{job_id}", buckets, TAKEN_OVER_AFTER_S], set[tuple[str]]()
    while not (taken := database.execute(take, values).fetchone()):
        signs.update(database.execute(f"SELECT alive_at::text FROM {_JOB} WHERE dataset = %s", [name]))
        if len(signs) > 1:
            raise SettingsError(f"{name} is being dispatched already. Stop that job first.")
        time.sleep(BEAT_S / 4)
    try:
        with repeating(_BEAT.format("clock_timestamp()"), [name, job_id], BEAT_S):
            yield taken
    finally:
        with suppress(psycopg.Error):
            database.execute(_BEAT.format("'-infinity'"), [name, job_id])


def start_afresh(database: Connection, name: str, job_id: str, buckets: int) -> tuple[str, int]:
    """Give the job that has the lease a new checkpoint."""
    query = f"UPDATE {_JOB} SET (checkpoint, buckets) = (%s, %s) WHERE dataset = %s RETURNING checkpoint, buckets"
    return database.execute(query, [f"_dispatch/{job_id}", buckets, name]).fetchall()[0]


def require_lease(database: Connection, name: str, job_id: str) -> None:
    """The row's lock keeps a new job from starting until the caller's transaction is in."""
    query = f"""SELECT FROM {_JOB} WHERE (dataset, job_id) = (%s, %s)
                AND alive_at > clock_timestamp() - make_interval(secs => %s) FOR UPDATE"""
    if not database.execute(query, [name, job_id, GIVEN_UP_AFTER_S]).rowcount:
        raise ServiceError(f"the dispatch job of {name} has ended, so its query ends too")
