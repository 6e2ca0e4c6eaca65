"""Some people's share of the input files, so that the counts of rows read can do without them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.database.connection import Connection
from wayline.geodesy import Flags
from wayline.lake.files import Lake
from wayline.pipeline.raw import are_somebodys, write_parsed

type Left = dict[tuple[date, str], int]
"""For each date and file that they have rows in, the rows of others. A file of their own has none."""

# For a file whose parsed copy has expired. Duplicates are not published, so theirs still count unless the file is.
PUBLISHED = """
    WITH found AS (
        SELECT date, source_file, object_id = ANY(%(ids)s) AS is_theirs, true AS is_point
        FROM points JOIN day_inputs USING (dataset, date, source_file_id)
        WHERE dataset = %(dataset)s
          AND date IN (SELECT date FROM object_days WHERE dataset = %(dataset)s AND object_id = ANY(%(ids)s))
        UNION ALL SELECT date, source_file, object_id = ANY(%(ids)s), false FROM rejects WHERE dataset = %(dataset)s)
    SELECT date, source_file, CASE WHEN bool_and(is_theirs) AND bool_or(is_point) THEN 0
                                   ELSE rows - count(*) FILTER (WHERE is_theirs) END
    FROM found JOIN day_inputs USING (date, source_file) WHERE dataset = %(dataset)s AND role = 'source'
    GROUP BY date, source_file, rows HAVING bool_or(is_theirs)"""


def rows_left(database: Connection, lake: Lake, ids: Sequence[str]) -> Left:
    found = database.execute(PUBLISHED, {"dataset": lake.dataset, "ids": list(ids)})
    left: Left = {(day, name): rows for day, name, rows in found}
    parsed: dict[int, Counter[date]] = {}
    for path in _parsed_copies(lake):
        parsed |= _left_in(lake, path, ids)
    query = "SELECT date, source_file, source_file_id, rows FROM day_inputs WHERE dataset = %s AND role = %s"
    sources = database.execute(query, [lake.dataset, "source"]).fetchall()
    left |= {(day, name): parsed[file][day] for day, name, file, rows in sources if file in parsed}
    left = {(day, name): left[day, name] for day, name, _, rows in sources if left.get((day, name), rows) < rows}
    own = {name for _, name in left} - {name for day, name, _, rows in sources if left.get((day, name), rows)}
    beside = database.execute(query, [lake.dataset, "neighbour"])
    return left | {(day, name): 0 for day, name, *_ in beside if name in own}


def take_out_of_parsed_copies(lake: Lake, ids: Sequence[str]) -> None:
    """The rest stays for a later erasure to count in. Runs parse the files anew, so the manifests go."""
    copies = _parsed_copies(lake)
    for path in {f"_raw/{info.base_name}" for info in lake.listing("_raw")} - set(copies):
        lake.remove(path)
    for path in copies:
        if left := _left_in(lake, path, ids):
            own = pa.array([file for file, rows in left.items() if not rows], pa.int64())
            write_parsed(lake, path, _without(lake.row_groups(path), ids, own))
            if not lake.count(path):
                lake.remove(path)


def are_theirs(rows: pa.Table, ids: Sequence[str]) -> Flags:
    return keys.flags(pc.is_in(rows["object_id"].cast(pa.string()), pa.array(ids, pa.string())))


def _without(groups: Iterator[pa.Table], ids: Sequence[str], files: pa.Array) -> Iterator[pa.Table]:
    for rows in groups:
        yield rows.filter(~are_theirs(rows, ids) & ~keys.flags(pc.is_in(rows["source_file_id"], files)))


def _parsed_copies(lake: Lake) -> list[str]:
    """The newest last."""
    found = sorted(lake.listing("_raw"), key=lambda info: info.mtime)
    return [f"_raw/{info.base_name}" for info in found if info.base_name.endswith(".parquet")]


def _left_in(lake: Lake, path: str, ids: Sequence[str]) -> dict[int, Counter[date]]:
    """For each `source_file_id` that has rows of theirs, the rows that ingest would now keep on each date."""
    if not any(are_theirs(rows, ids).any() for rows in lake.row_groups(path, columns=["object_id"])):
        return {}
    time, left, theirs, shared = lake.schema(path).names[1], dict[int, Counter[date]](), set[int](), set[int]()
    for rows in lake.row_groups(path, columns=["object_id", time, "malformed", "source_file_id", "date"]):
        gone, files = are_theirs(rows, ids), keys.integers(rows["source_file_id"])
        theirs.update(np.unique(files[gone]).tolist())
        shared.update(np.unique(files[~gone & are_somebodys(rows, time)]).tolist())
        for row in rows.filter(~gone).group_by(["source_file_id", "date"]).aggregate([([], "count_all")]).to_pylist():
            left.setdefault(row["source_file_id"], Counter())[row["date"]] += row["count_all"]
    return {file: left[file] if file in shared else Counter() for file in theirs}
