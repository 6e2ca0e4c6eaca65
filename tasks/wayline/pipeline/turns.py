"""Where dates depend on each other, one run of a dataset at a time may compute and publish.

The turn spans several tasks, so no connection can hold it. It is a mark on the run, which counts for as long as the run
shows life: a task of it is connected, or one ended a moment ago. A run that was killed thus loses its turn by itself.
"""

from wayline.database.connection import Connection, connect, lock

IDLE_LIMIT = "90 seconds"


def show_life(database: Connection, run_id: str) -> None:
    """For as long as this connection lasts."""
    database.execute("SELECT pg_advisory_lock_shared(hashtextextended(%s, 0))", [f"wayline/alive/{run_id}"])


def take_turn(run_id: str) -> bool:
    with connect() as database, database.transaction():
        [(dataset,)] = database.execute("SELECT dataset FROM runs WHERE run_id = %s", [run_id])
        lock(database, "turn", dataset)
        holders = database.execute(
            """
            SELECT FROM runs r
            WHERE dataset = %s AND run_id <> %s AND CASE
                WHEN state <> 'running' OR turn_at IS NULL THEN false
                WHEN greatest(turn_at, (SELECT max(finished_at) FROM run_tasks t WHERE t.run_id = r.run_id))
                     > clock_timestamp() - %s::interval THEN true
                ELSE NOT pg_try_advisory_xact_lock(hashtextextended('wayline/alive/' || run_id, 0))
            END
            """,
            [dataset, run_id, IDLE_LIMIT],
        )
        if holders.rowcount:
            return False
        database.execute("UPDATE runs SET turn_at = clock_timestamp() WHERE run_id = %s", [run_id])
        return True
