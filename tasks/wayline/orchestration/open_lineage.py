"""What a run has read and published, as OpenLineage datasets."""

from typing import Any
from urllib.parse import urlsplit

import attrs
from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import Dataset, InputDataset, OutputDataset
from openlineage.client.facet_v2 import (
    RunFacet,
    dataset_version_dataset,
    output_statistics_output_dataset,
    schema_dataset,
)

from wayline.database.catalog import describe
from wayline.database.connection import Connection, connect
from wayline.datasets.settings import fingerprint
from wayline.reports.record import SOURCE_ROLES

MOST_FILES = 1000
"""The event for a day of snapshots would otherwise have megabytes."""


@attrs.define
class WaylineRunFacet(RunFacet):
    runId: str
    dataset: str
    dates: list[str]
    settingsHash: str
    codeVersion: str


def published_lineage(run_id: str, of_people: bool = False) -> OperatorLineage:
    """People's files are often named after them, so theirs are one input, named after the dataset. So are many."""
    with connect() as database:
        [(dataset, settings, code)] = database.execute(
            "SELECT dataset, settings_hash, code_version FROM runs WHERE run_id = %s", [run_id]
        )
        key = [dataset, run_id]
        query = "SELECT date::text FROM published_days WHERE dataset = %s AND run_id = %s ORDER BY date"
        days = [day for (day,) in database.execute(query, key)]
        query = """SELECT DISTINCT path, sha256, role = ANY(%s) FROM day_inputs
                   WHERE dataset = %s AND run_id = %s AND path <> '' ORDER BY 1"""
        files = database.execute(query, [list(SOURCE_ROLES), *key]).fetchall()
        hashes = sorted(sha256 for _, sha256, is_source in files if is_source)
        as_one = of_people or len(hashes) > MOST_FILES
        inputs = [_file(path, sha256) for path, sha256, is_source in files if not (as_one and is_source)]
        if as_one and hashes:
            inputs.append(InputDataset(f"wayline://{dataset}", "source", facets=_version(fingerprint(hashes))))
        tables = database.execute(
            "SELECT table_name, sum(rows)::bigint FROM day_tables"
            " WHERE dataset = %s AND run_id = %s AND NOT lake_only GROUP BY 1 ORDER BY 1",
            key,
        ).fetchall()
        outputs = [_table(database, name, rows, run_id) for name, rows in tables]
    return OperatorLineage(
        inputs=inputs, outputs=outputs, run_facets={"wayline": WaylineRunFacet(run_id, dataset, days, settings, code)}
    )


def _version(version: str) -> dict[str, Any]:
    return {"version": dataset_version_dataset.DatasetVersionDatasetFacet(version)}


def _file(path: str, sha256: str) -> Dataset:
    facets = _version(f"sha256:{sha256}")
    if "://" not in path:
        return InputDataset("file", path, facets=facets)
    url = urlsplit(path)
    return InputDataset(f"{url.scheme}://{url.netloc.rpartition('@')[2]}", url.path, facets=facets)


def _table(database: Connection, name: str, rows: int, run_id: str) -> Dataset:
    [(schema,)] = database.execute("SELECT current_schema()")
    fields = [schema_dataset.SchemaDatasetFacetFields(*item) for item in describe(database, name).types.items()]
    return OutputDataset(
        f"postgres://{database.info.host}:{database.info.port}",
        f"{database.info.dbname}.{schema}.{name}",
        facets=_version(run_id) | {"schema": schema_dataset.SchemaDatasetFacet(fields)},
        outputFacets={"outputStatistics": output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rows)},
    )
