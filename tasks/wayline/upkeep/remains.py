"""What is left of deleted rows: in the database's files, in logs and lineage events, and in downloaded copies."""

import json
import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from wayline.database.connection import Connection
from wayline.datasets.inputs import discard_copies
from wayline.datasets.settings import Dataset
from wayline.errors import ServiceError
from wayline.machine.home import home_dir
from wayline.pipeline.hashes import forget_hashes
from wayline.runs.erasures import WORD_LENGTHS
from wayline.upkeep.whole_file import whole_file

QUOTING = {"run_days": "message", "run_tasks": "message", "reports": "message", "quality_results": "detail"}
"""The columns of messages, which may quote a row or name a file."""
LOGS = ("logs", "airflow/logs", "openlineage")
PATIENCE_S = 60.0
# A transaction that writes, in whichever database, is part of every later snapshot.
OLDER = """
    WITH holders (name, oldest) AS (
        SELECT 'process ' || pid, unnest(ARRAY[backend_xid, CASE WHEN coalesce(datname = current_database(), true)
                                                                 THEN backend_xmin END])
        FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker'
        UNION ALL SELECT 'the replication slot ' || slot_name, xmin FROM pg_replication_slots
        UNION ALL SELECT 'the prepared transaction ' || gid, transaction FROM pg_prepared_xacts)
    SELECT DISTINCT name FROM holders WHERE age(oldest) >= age(%s::xid) ORDER BY 1"""
LEAVES = """
    SELECT c.oid::regclass::text FROM pg_class c LEFT JOIN pg_inherits i ON inhrelid = c.oid
    LEFT JOIN pg_class branch ON branch.oid = inhparent
    WHERE c.relkind = 'r'
      AND coalesce(pg_partition_root(c.oid), c.oid) IN (SELECT to_regclass(name) FROM unnest(%s::text[]) AS name)
      AND (branch.oid IS NULL
           OR pg_get_expr(branch.relpartbound, branch.oid) = format('FOR VALUES IN (%%L)', %s::text))"""


def discard_downloads(database: Connection, dataset: Dataset) -> None:
    """Those for the dataset file as it is now, and as it was in any run, and what is known of the source's files."""
    query = "SELECT DISTINCT dataset_file, settings::jsonb FROM runs WHERE dataset = %s"
    for file, settings in [*database.execute(query, [dataset.name]), (dataset.file, dataset.model_dump(mode="json"))]:
        discard_copies(Path(file), settings)
    forget_hashes(f"{dataset.name}/source")


def as_words(words: Iterable[str]) -> str:
    """Matches each where it is a word of its own, in Python and PostgreSQL alike."""
    choice = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return rf"(?<![A-Za-z0-9])(?:{choice})(?![A-Za-z0-9])"


def blot_out_in_logs(words: Iterable[str]) -> None:
    spellings = {own for word in words if len(word) >= WORD_LENGTHS[0] for own in (word, json.dumps(word)[1:-1])}
    logs = (path for folder in LOGS for path in (home_dir() / folder).rglob("*") if path.is_file())
    for log in logs if spellings else ():
        with log.open("r+b") as file:  # In place, since a service may have it open.
            for found in re.finditer(as_words(spellings).encode(), file.read()):
                file.seek(found.start())
                file.write(b"*" * len(found[0]))


def discard_logs(dag_id: str) -> None:
    """The DAG's logs, and its lines in the file of lineage events."""
    for log in (home_dir() / "logs").glob(f"{dag_id}-{'[0-9]' * 8}T{'[0-9]' * 6}.log"):
        log.unlink()
    shutil.rmtree(home_dir() / "airflow" / "logs" / f"dag_id={dag_id}", ignore_errors=True)
    if (events := home_dir() / "openlineage" / "events.jsonl").exists():
        job = re.compile(rb'"name": ?"%s[."]' % re.escape(dag_id.encode()))
        with events.open("rb") as lines, whole_file(events) as kept:
            kept.writelines(line for line in lines if not job.search(line))


def vacuum(database: Connection, dataset: str, tables: Iterable[str]) -> None:
    """A deleted row stays in its table's file until that is written anew."""
    _wait_for_older_snapshots(database)
    for (table,) in database.execute(LEAVES, [sorted({*tables, *QUOTING, "runs"}), dataset]).fetchall():
        database.execute(f"VACUUM (FULL, ANALYZE) {table}")


def overwrite_server_files(database: Connection) -> None:
    """Of a server that is wayline's own: the planner's statistics and the write-ahead log hold old values too."""
    # Those of a table that is empty now, or that has partitions, would not be replaced by ANALYZE.
    database.execute(
        "DELETE FROM pg_statistic s USING pg_attribute a WHERE (starelid, staattnum) = (attrelid, attnum)"
        " AND attname IN ('object_id', 'witnesses', 'source_file', 'path', 'message',"
        " 'detail', 'examples', 'inputs', 'notes', 'extra')"
    )
    _wait_for_older_snapshots(database)
    database.execute("VACUUM FULL pg_statistic")

    def next_segment() -> None:
        """A switch fills the rest of the segment with zeros."""
        database.execute("SELECT pg_logical_emit_message(false, 'wayline', '')")
        database.execute("SELECT pg_switch_wal()")

    next_segment()
    database.execute("CHECKPOINT")
    for _ in database.execute("SELECT FROM pg_ls_waldir()").fetchall():  # Used segments are kept for use again.
        next_segment()
    next_segment()
    database.execute("CHECKPOINT")


def _wait_for_older_snapshots(database: Connection) -> None:
    """VACUUM keeps every row that some transaction may still see."""
    [(now,)] = database.execute("SELECT pg_current_xact_id()::xid::text")
    deadline = time.monotonic() + PATIENCE_S
    while holders := [name for (name,) in database.execute(OLDER, [now])]:
        if time.monotonic() > deadline:
            raise ServiceError(
                "the rows are gone from the tables, but stay in the database's files while an older transaction is "
                f"open, in {', '.join(holders)}. End it, and repeat this command."
            )
        time.sleep(0.2)
