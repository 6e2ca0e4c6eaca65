"""Takes people out of a dataset's lake and tables, and counts the rows and the flows again without them.

The lake's tables come first. The database keeps their rows until the last transaction, so a second attempt finds the
same dates to publish again.
"""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from wayline.database.connection import Connection
from wayline.errors import SettingsError
from wayline.lake.files import Lake, task_of
from wayline.reading.values import parse_ids
from wayline.runs.run import Run
from wayline.trajectories import steps
from wayline.trajectories.ingest.privacy import Record
from wayline.trajectories.ingest.pseudonyms import checked_key, pseudonym
from wayline.trajectories.settings import Settings
from wayline.trajectories.stays import days
from wayline.trajectories.steps import CLEANED
from wayline.trajectories.upkeep import mending
from wayline.trajectories.upkeep.shares import Left, are_theirs, rows_left, take_out_of_parsed_copies

NO_LAYER = "role NOT IN ('tiles', 'streets', 'roads')"
THEIRS = "dataset = %(dataset)s AND object_id = ANY(%(ids)s)"
FILES = "unnest(%(dates)s::date[], %(files)s::text[], %(rows)s::bigint[]) AS own (date, source_file, rows)"
SAME_FILE = "(t.dataset, t.date, t.source_file) = (%(dataset)s, own.date, own.source_file)"
BY_FILE = (
    f"DELETE FROM rejects t USING {FILES} WHERE {SAME_FILE} AND own.rows = 0",
    f"DELETE FROM day_inputs t USING {FILES} WHERE {SAME_FILE} AND own.rows = 0",
    f"UPDATE day_inputs t SET rows = own.rows, notes = notes - 'unreadable' FROM {FILES} WHERE {SAME_FILE}",
)


def stored_id(dataset: Settings, lake: Lake, given: str) -> str:
    """The id in the tables, from that in the input."""
    name, key = _as_read(given), Record.of(lake).key(dataset)
    return pseudonym(key, name) if key else name


def spellings(dataset: Settings, lake: Lake, given: str) -> list[str]:
    """Each form in which an id is read, or may ever be stored. A backup may have pseudonyms while they are off."""
    found = {_as_read(given), stored_id(dataset, lake, given)}
    with suppress(SettingsError):
        found.add(pseudonym(checked_key(), _as_read(given)))
    return sorted(found)


def own_files(database: Connection, lake: Lake, ids: Sequence[str]) -> set[str]:
    """The names of the published input files that hold nobody but these ids."""
    return {name for (_, name), rows in rows_left(database, lake, ids).items() if not rows}


def erase(run: Run[Settings], ids: Sequence[str]) -> str:
    """Takes these ids out of the published rows, their files and the parsed copies of the input."""
    tables = [own.name for own in run.contracts.values() if own.stored == "daily" and "object_id" in own.columns]
    left = rows_left(run.database, run.lake, ids)
    values = {"dataset": run.dataset.name, "ids": list(ids), "rows": list(left.values())}
    values |= {"dates": [day for day, _ in left], "files": [name for _, name in left]}
    query = " UNION ".join(f"SELECT date FROM {table} WHERE {THEIRS}" for table in tables)
    dates: list[date] = sorted({day for (day,) in run.database.execute(query, values)} | {day for day, _ in left})
    _rewrite_lake(run, ids, left)

    def delete(database: Connection) -> None:
        for statement in (*(f"DELETE FROM {table} WHERE {THEIRS}" for table in tables), *BY_FILE):
            database.execute(statement, values)
        for day in dates:
            _count_again(run.as_step(steps.stays), day)

    mending.take_published_tiles(run)
    days.take_over(run.as_step(steps.stays), dates)
    summary = mending.republish(run, delete)
    take_out_of_parsed_copies(run.lake, ids)
    return summary


def _as_read(given: str) -> str:
    return parse_ids(pa.array([given]))[0].as_py() or ""


def _rewrite_lake(run: Run[Settings], ids: Sequence[str], left: Left) -> None:
    """The published files lose their rows. The caller removes all others."""
    query = "SELECT DISTINCT table_name, date, run_id FROM day_tables WHERE dataset = %s"
    files: dict[date, dict[str, int]] = {}
    for (day, name), rows in left.items():
        files.setdefault(day, {})[name] = rows
    for table, day, run_id in run.database.execute(query, [run.dataset.name]).fetchall():
        counts: Counter[str] = Counter()
        for part in run.lake.parts(table, day, run_id):
            _rewrite_part(run.lake, part, ids, files.get(day, {}))
            counts[task_of(part)] += run.lake.count(part)
        for task, rows in counts.items():
            run.database.execute(
                "UPDATE day_tables SET rows = %s WHERE (dataset, date, table_name, task) = (%s, %s, %s, %s)",
                [rows, run.dataset.name, day, table, task],
            )


def _rewrite_part(lake: Lake, part: str, ids: Sequence[str], left: dict[str, int]) -> None:
    columns = lake.schema(part).names
    if "object_id" in columns and (gone := are_theirs(lake.read(part, ["object_id"]), ids)).any():
        lake.write(part, lake.read(part).filter(~gone))
    if "source_file" in columns and left:
        rows, own = lake.read(part), pa.array([name for name, count in left.items() if not count], pa.string())
        rows = rows.filter(pc.invert(pc.is_in(rows["source_file"].cast(pa.string()), own)))
        if part.startswith("day_inputs/"):
            inputs = rows.to_pylist()
            for row in (row for row in inputs if row["source_file"] in left):
                notes = json.loads(row["notes"] or "{}")
                notes.pop("unreadable", None)
                row.update(rows=left[row["source_file"]], notes=json.dumps(notes))
            rows = pa.Table.from_pylist(inputs, rows.schema)
        lake.write(part, rows)


def _count_again(run: Run[Settings], day: date) -> None:
    """From what the tables hold now. The rows that were read, and are neither kept nor listed, are duplicates."""
    execute, key, own = run.database.execute, [run.dataset.name, day], "(dataset, date) = (%s, %s)"
    for table in ("points", "object_days", "rejects", "day_inputs"):  # Their files in the lake may have expired.
        found = f"SELECT count(*) FROM {table} WHERE {own}" + f" AND {NO_LAYER}" * (table == "day_inputs")
        execute(
            f"UPDATE day_tables SET rows = ({found}) WHERE {own} AND table_name = %s AND task <> 'tessellate'"
            " AND NOT lake_only",
            [*key, *key, table],
        )
    [(read, kept)] = execute(
        f"""SELECT (SELECT coalesce(sum(rows), 0) FROM day_inputs WHERE {own} AND role = 'source')::bigint,
                   (SELECT coalesce(sum(rows), 0) FROM day_tables WHERE {own} AND table_name = %s)::bigint""",
        [*key, *key, CLEANED[run.dataset.source.view]],
    )
    reasons = execute(f"SELECT reason, count(*) FROM rejects WHERE {own} GROUP BY 1", key).fetchall()
    rejected = Counter[str](dict(reasons))
    kept = min(kept, read - rejected.total())
    rejected["duplicate"] = read - kept - rejected.total()
    run.count_rows(day, "clean", read, kept, dict(sorted((+rejected).items())))
