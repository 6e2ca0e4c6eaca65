"""Takes one person out of a dataset's lake and tables, and counts the flows again without them.

The lake comes first. The tables keep the person's rows until the last transaction, so a second attempt finds the same
dates to publish again.
"""

from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.database.connection import Connection
from wayline.flows.steps import load_tiles
from wayline.lake import Lake, task_of
from wayline.reading.values import parse_ids
from wayline.runs.run import Run
from wayline.trajectories import days, steps
from wayline.trajectories.privacy import Record
from wayline.trajectories.pseudonyms import pseudonym
from wayline.trajectories.settings import Settings


def stored_id(dataset: Settings, lake: Lake, name: str) -> str:
    name, key = parse_ids(pa.array([name]))[0].as_py() or "", Record.of(lake).key(dataset)
    return pseudonym(key, name) if key else name


def erase(run: Run[Settings], name: str) -> str:
    """`name` is the id as it is stored."""
    record = Record.of(run.lake)
    tables = [own.name for own in run.contracts.values() if own.stored == "daily" and "object_id" in own.columns]
    replace(record, erased=sorted({*record.erased, record.mark(name)})).save(run.lake)
    query = " UNION ".join(
        f"SELECT date FROM {table} WHERE (dataset, object_id) = (%(dataset)s, %(name)s)" for table in tables
    )
    own = {"dataset": run.dataset.name, "name": name}
    dates: list[date] = sorted(day for (day,) in run.database.execute(query, own))
    _rewrite_lake(run, name)

    def delete(database: Connection) -> None:
        for table in tables:
            deleted = f"DELETE FROM {table} WHERE (dataset, object_id) = (%(dataset)s, %(name)s)"
            database.execute(deleted, own)

    load_tiles(run)
    days.take_over(replace(run, task="stays"), dates)
    return steps.republish(run, delete)


def _rewrite_lake(run: Run[Settings], name: str) -> None:
    """The published files lose the person's rows. The caller removes all others."""
    query = "SELECT DISTINCT table_name, date, run_id FROM day_tables WHERE dataset = %s"
    for table, day, run_id in run.database.execute(query, [run.dataset.name]).fetchall():
        counts: dict[str, int] = {}
        for part in run.lake.parts(table, day, run_id):
            if "object_id" in run.lake.schema(part).names:
                ids = run.lake.read(part, ["object_id"])["object_id"]
                if (is_theirs := keys.flags(pc.equal(ids.cast(pa.string()), name))).any():
                    run.lake.write(part, run.lake.read(part).filter(~is_theirs))
            counts[task_of(part)] = counts.get(task_of(part), 0) + run.lake.count(part)
        for task, rows in counts.items():
            run.database.execute(
                "UPDATE day_tables SET rows = %s WHERE (dataset, date, table_name, task) = (%s, %s, %s, %s)",
                [rows, run.dataset.name, day, table, task],
            )
