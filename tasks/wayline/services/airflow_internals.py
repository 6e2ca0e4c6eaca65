"""All that wayline uses of Airflow beyond its public interface. That is only ever the one which config/locks pins."""

from wayline.database.connection import Connection

TRIED_WITH = "3.3.2"


def load_task_api() -> None:
    """For tasks that run in this process. Airflow would also build its API in every form that older workers speak."""
    from airflow.api_fastapi.execution_api import routes, versions
    from cadwyn import HeadVersion, Version, VersionBundle

    router = routes.execution_api_router
    router.routes[:] = [route for route in router.routes if "_CADWYN_DELETED_ROUTE" not in getattr(route, "tags", ())]
    versions.bundle = VersionBundle(HeadVersion(), Version(versions.bundle.versions[0].value))


def has_succeeded(airflow: Connection, dag_id: str, run_id: str) -> bool:
    query = "SELECT FROM dag_run WHERE (dag_id, run_id, state) = (%s, %s, 'success')"
    return bool(airflow.execute(query, [dag_id, run_id]).rowcount)


def has_active_run(airflow: Connection, dag_id: str) -> bool:
    """A run that waits for its date to end has read nothing yet, and may go on waiting for hours. It does not count."""
    query = """
        SELECT FROM dag_run r WHERE dag_id = %s AND state IN ('queued', 'running') AND NOT EXISTS (
            SELECT FROM task_instance t WHERE (t.dag_id, t.run_id, t.task_id) = (r.dag_id, r.run_id, 'wait_for_day_end')
              AND t.state = 'up_for_reschedule')"""
    return bool(airflow.execute(query, [dag_id]).rowcount)
