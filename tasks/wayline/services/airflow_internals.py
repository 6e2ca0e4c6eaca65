"""All that wayline reads from Airflow's own tables. That is only ever the Airflow which config/locks pins."""

from wayline.database.connection import Connection

TRIED_WITH = "3.3.2"


def has_run(airflow: Connection, dag_id: str, run_id: str) -> bool:
    return bool(airflow.execute("SELECT FROM dag_run WHERE (dag_id, run_id) = (%s, %s)", [dag_id, run_id]).rowcount)


def has_active_run(airflow: Connection, dag_id: str) -> bool:
    """A run that waits for its date to end has read nothing yet, and may go on waiting for hours. It does not count."""
    query = """
        SELECT FROM dag_run r WHERE dag_id = %s AND state IN ('queued', 'running') AND NOT EXISTS (
            SELECT FROM task_instance t WHERE (t.dag_id, t.run_id, t.task_id) = (r.dag_id, r.run_id, 'wait_for_day_end')
              AND t.state = 'up_for_reschedule')"""
    return bool(airflow.execute(query, [dag_id]).rowcount)
