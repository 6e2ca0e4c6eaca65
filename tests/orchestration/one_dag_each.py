"""An auth manager under which the user `viewer` may read one DAG alone, as a team's own would arrange it."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class OneDag(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **more):
        is_closed = user.username == "viewer" and details is not None and details.id not in {None, "taxi_open"}
        return not is_closed and super().is_authorized_dag(user=user, details=details, **more)
