"""Holds a run at a known point, by locking a table that it is about to write."""

from tests.homes import until
from wayline.database.connection import connect


def lock_table(url, table):
    """Readers pass, and writers wait until the connection is closed."""
    connection = connect(url, patient=True)
    connection.execute(f"BEGIN; LOCK TABLE {table} IN EXCLUSIVE MODE")
    return connection


def waiting(lock, other_than=None):
    """The pid and the client's port of the backend that comes to wait for `lock`."""
    query = """SELECT pid, client_port FROM pg_stat_activity
               WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid)) AND pid IS DISTINCT FROM %s
                 AND backend_type = 'client backend'"""

    def found():
        lock.execute("SELECT pg_stat_clear_snapshot()")
        return lock.execute(query, [other_than]).fetchone()

    return until(found, "a task to reach the lock")


def is_rewriting_pings(lock, pid):
    query = """SELECT FROM pg_locks JOIN pg_class ON oid = relation
               WHERE pid = %s AND mode = 'RowExclusiveLock' AND granted AND starts_with(relname, 'pings_')"""
    return bool(lock.execute(query, [pid]).rowcount)
