"""How many objects a figure needs before it is shown, and the files that were written under a lower number."""

import shutil

from wayline.database.connection import Connection
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.machine.home import home_dir

FEWEST_PEOPLE = 5
"""For what is made for passing on, whatever `min_objects` says."""


def follow_min_objects(connection: Connection, dataset: Dataset) -> None:
    """From now on the views and reports follow this dataset file's `min_objects`, with no date computed again."""
    wanted: int = getattr(dataset, "min_objects", 1)
    [(stored, published, is_owner)] = connection.execute(
        """SELECT (SELECT min_objects FROM thresholds WHERE dataset = %(name)s),
                  (SELECT (settings ->> 'min_objects')::int FROM runs WHERE dataset = %(name)s
                   ORDER BY started_at DESC LIMIT 1),
                  wayline_internal.is_owner()""",
        {"name": dataset.name},
    )
    if not is_owner and wanted > max(stored or published or 1, FEWEST_PEOPLE):
        raise SettingsError(f"only the owner of the tables can raise min_objects of {dataset.name} to {wanted}")
    if not is_owner or wanted == stored or not (stored or published):
        return
    if wanted > max(stored or published, FEWEST_PEOPLE):
        _discard(dataset.name, "reports")
    connection.execute(
        "INSERT INTO thresholds VALUES (%s, %s) ON CONFLICT (dataset) DO UPDATE SET min_objects = excluded.min_objects",
        [dataset.name, wanted],
    )


def discard_unprotected_pages(connection: Connection) -> None:
    """The report files and Data Docs that were written before there were thresholds name people."""
    for (name,) in connection.execute("SELECT DISTINCT dataset FROM runs WHERE kind <> 'transit'"):
        _discard(name, "reports")
        _discard(name, "data_docs")


def _discard(dataset: str, folder: str) -> None:
    if (path := home_dir() / folder / dataset).exists():
        shutil.rmtree(path)
