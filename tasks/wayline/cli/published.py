"""How a command reaches the dates that are already published, and how a dataset file applies to them."""

from collections.abc import Iterator
from contextlib import contextmanager

from wayline.database.connection import Connection, connect
from wayline.database.migrations import migrate
from wayline.database.thresholds import follow_min_objects
from wayline.datasets.registry import require_own_name
from wayline.datasets.settings import Dataset
from wayline.machine import addresses
from wayline.services import stack


@contextmanager
def open_database() -> Iterator[Connection]:
    """Started if need be, and migrated."""
    with stack.using(stack.Need.DATABASE) as env, connect(env[addresses.DATABASE]) as database:
        migrate(database)
        yield database


def for_reading(database: Connection, dataset: Dataset) -> Dataset:
    """Its `min_objects` holds at once, but a new time zone only when a run has moved the rows to their new dates."""
    require_own_name(dataset)
    follow_min_objects(database, dataset)
    # Not from the view dataset_settings, which is closed to a reader's role.
    query = """SELECT timezone FROM runs JOIN published_days USING (dataset, run_id) WHERE dataset = %s
               ORDER BY started_at DESC LIMIT 1"""
    found = database.execute(query, [dataset.name]).fetchone()
    return dataset.model_copy(update={"timezone": found[0]}) if found else dataset
