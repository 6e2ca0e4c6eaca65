"""Airflow's scheduler and UI, for the tests of this folder alone: they would compete with runs in process."""

import httpx
import pytest

from wayline.services import airflow, stack, state


@pytest.fixture(scope="package")
def scheduler(pipeline):
    """The address of the UI. `pipeline.command("up", file)` gives a dataset its DAG."""
    result = pipeline.command("up")
    assert result.returncode == 0, result.stderr
    yield airflow.url()
    state.forget("up")
    airflow.stop()
    assert not stack.is_up()


@pytest.fixture(scope="package")
def api(scheduler):
    with httpx.Client(base_url=scheduler, trust_env=False, timeout=120) as client:
        token = client.post("/auth/token", json={"username": airflow.USER, "password": airflow.password()})
        client.headers["Authorization"] = f"Bearer {token.json()['access_token']}"
        yield client
