"""What a task tells Airflow. Its logs and lineage events reach more people than the tables do.

For a dataset of people, a step's summary and its errors stay in `run_tasks`. Airflow gets the kind of error.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from airflow.sdk.exceptions import AirflowFailException

from wayline.errors import ContractError, InputError, ServiceError, SettingsError, WaylineError
from wayline.kinds import kind_named

LASTING = {
    InputError: "The input cannot be used as it is.",
    SettingsError: "A setting, a suite of checks or an environment variable is wrong.",
    ContractError: "A step wrote rows that its table does not take.",
}
"""The errors with which trying again will not help."""
NO_DATABASE = "cannot reach the database"


def summary_for_log(kind: str, run_id: str, summary: str) -> str:
    if not kind_named(kind).of_people:
        return summary
    return f"Done. The summary may name people, so it is in the table run_tasks, under the run_id {run_id}."


@contextmanager
def withholding(kind: str, run_id: str) -> Iterator[None]:
    """Lets no error's own words out of the block, nor those of the errors that led to it."""
    try:
        yield
    except Exception as error:
        if not kind_named(kind).of_people or (isinstance(error, ServiceError) and str(error).startswith(NO_DATABASE)):
            raise
        text = "\n".join([_nature(error), *_causes(run_id)])
        raise (AirflowFailException if isinstance(error, tuple(LASTING)) else WaylineError)(text) from None


def _nature(error: Exception) -> str:
    if isinstance(error, ServiceError):
        return "A service or a download could not be reached, or refused."
    unexpected = f"{type(error).__name__} was raised at:\n{''.join(traceback.format_tb(error.__traceback__))}".rstrip()
    return next((words for known, words in LASTING.items() if isinstance(error, known)), unexpected)


def _causes(run_id: str) -> list[str]:
    import psycopg

    from wayline.database.connection import spare_connection
    from wayline.reports import causes

    with suppress(psycopg.Error, WaylineError):  # The database may be what failed.
        if database := spare_connection():
            with database:
                return [*causes.of_run(database, run_id), causes.where_to_read(run_id)]
    return ["The full message may name people. `wayline run` prints it."]
