"""Validates the rows of a run's tables: against suites, and against their contracts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError
from pyspark.sql import functions as sf

from wayline import keys
from wayline.errors import SettingsError
from wayline.keyed import spark
from wayline.keyed.partitions import partition_count
from wayline.kinds import kind_named
from wayline.quality.laws import LAWS, Law
from wayline.quality.results import Result, condition, result_of
from wayline.quality.suites import Suite, rows_check
from wayline.quality.validation import Validator
from wayline.runs.run import Run
from wayline.tables.contract import Table

IN_MEMORY_ROWS = 200_000
"""Up to this many rows, starting Spark's jobs would take longer than checking them in the task."""
SAMPLE_ROWS = 3
WITH_ROWS = {"result_format": "BASIC", "include_unexpected_rows": True}
OF_EACH_ROW = ("_to_be_between", "_to_be_in_set", "_to_not_be_null", "_to_be_greater_than_b", "_to_be_unique")
"""If such an expectation of values holds for all dates together, it holds for each."""


def check_contract(run: Run[Any], validator: Validator, table: Table, days: Sequence[date]) -> Iterator[Result]:
    """One result for each date."""
    name, override = rows_check(table), run.dataset.quality.checks.get(rows_check(table))
    severity = (override and override.severity) or "blocking"
    if severity == "off" or not _expectations(table, with_key=False):
        return
    counts = {day: run.count(table.name, [day]) for day in days}
    # Sorting many rows by their key would double the cost. The primary key refuses a repeated one when it is published.
    expectations = _expectations(table, with_key=sum(counts.values()) <= IN_MEMORY_ROWS)
    suite = Suite(Path(table.name), name, run.task, table.name, expectations)
    description = f"Each row of {table.name} keeps to the ranges, sets, order and key of its contract."
    for day, found in _by_date(run, validator, suite, counts):
        broken = [own for own in found or () if not own.success]
        detail = " ".join(f"Expected {condition(own.expectation_config)}. {_samples(own, table.key)}" for own in broken)
        observed = sum(own.result["unexpected_count"] for own in broken) if found else None
        yield Result(
            day, name, severity, not broken if found else None, observed, "at most 0", description, detail or None
        )


def check_rows(run: Run[Any], validator: Validator, suite: Suite, days: Sequence[date]) -> Iterator[Result]:
    _require_written(run, suite)
    counts, key = {day: run.count(suite.table, [day]) for day in days}, run.contracts[suite.table].key
    for part, law in _parts(suite):
        for day, results in _by_date(run, validator, part, counts, law):
            if results is None:
                yield from (result_of(day, config, None, None, None) for config in validator.configurations(part))
            for found in results or ():
                figures, config = found.result, found.expectation_config
                if found.success and _had_no_values(run, suite.table, day, found):
                    yield result_of(day, config, None, None, None)
                    continue
                observed = figures.get("observed_value", figures.get("unexpected_count", None if figures else 0))
                detail = _samples(found, [*law.key, *law.columns, *key] if law else key)
                yield result_of(day, config, bool(found.success), observed, detail, "observed_value" not in figures)


def _had_no_values(run: Run[Any], table: str, day: date, found: Any) -> bool:
    if found.result:
        return bool(found.result.get("element_count") == (found.result.get("missing_count") or 0))
    # The verdict on all dates together has no counts.
    column = run.contracts[table].columns.get(name := found.expectation_config.kwargs.get("column"))
    parts = (run.lake.read(part, [name]) for part in run.parts(table, [day]))
    return bool(column and not column.required and all(rows[name].null_count == len(rows) for rows in parts))


def _require_written(run: Run[Any], suite: Suite) -> None:
    """A table that comes later would seem to have no rows, and so never fail."""
    tasks = run.database.execute(
        "SELECT split_part(task, '.', 1) FROM run_tasks WHERE run_id = %s", [run.id]
    ).fetchall()
    written = {name for step in kind_named(run.dataset.kind).steps if (step.name,) in tasks for name in step.writes}
    if suite.table not in (tables := sorted(name for name in written if run.contracts[name].stored != "layer")):
        there = ", ".join(tables)
        raise SettingsError(f"{suite.file}: there is no table {suite.table!r} at {run.task}. Use one of: {there}.")


def _parts(suite: Suite) -> Iterator[tuple[Suite, Law | None]]:
    """The expectations of single rows together, and then each law by itself."""
    if plain := [item for item in suite.expectations if item["type"] not in LAWS]:
        yield replace(suite, expectations=plain), None
    for item in (item for item in suite.expectations if item["type"] in LAWS):
        try:
            law = LAWS[item["type"]](**item["kwargs"])
        except ValidationError as error:
            [problem, *_] = error.errors()
            raise SettingsError(f"{suite.file}: {item['type']}: {problem['loc'][0]}: {problem['msg']}") from None
        yield replace(suite, name=f"{suite.name}_{item['meta']['name']}", expectations=[item | law.expectation()]), law


def _by_date(
    run: Run[Any], validator: Validator, suite: Suite, counts: Mapping[date, int], law: Law | None = None
) -> Iterator[tuple[date, list[Any] | None]]:
    """None for a date without rows. Where that tells, all dates are validated at once, and apart only if they fail."""

    def validate(days: Sequence[date], wanted: Mapping[str, Any]) -> list[Any]:
        frame = _frame(run, suite, days, sum(counts[day] for day in days), law)
        try:
            return validator.validate(suite, f"{suite.table}_{days[0]}_to_{days[-1]}", frame, wanted)
        except SettingsError:
            if not isinstance(frame, pd.DataFrame):
                frame.limit(1).collect()  # If Spark was lost, the suite is not to blame and a retry will help.
            raise

    filled, together = [day for day, rows in counts.items() if rows], None
    if filled and not suite.is_users and all(map(_is_of_each_row, suite.expectations)):
        together = validate(filled, {"result_format": "BOOLEAN_ONLY"})
    holds = together and all(own.success for own in together)
    for day, rows in counts.items():
        yield day, (together if holds else validate([day], WITH_ROWS)) if rows else None


def _is_of_each_row(item: Mapping[str, Any]) -> bool:
    is_of_values = "_values_" in item["type"] or "_columns_" in item["type"]
    return is_of_values and item["type"].endswith(OF_EACH_ROW) and "mostly" not in item["kwargs"]


def _frame(run: Run[Any], suite: Suite, days: Sequence[date], rows: int, law: Law | None) -> Any:
    """A user's own expectations always run on Spark, whose types and conditions they are written for."""
    schema, wanted = run.lake.schema(run.parts(suite.table, days[:1])[0]), [*law.key, *law.columns] if law else []
    if absent := set(wanted) - {"date", *schema.names}:
        raise SettingsError(f"{suite.file}: the table {suite.table} has no column {min(absent)}")
    for name in law.columns if law else ():
        if name == "date" or not pa.types.is_primitive(schema.field(name).type):
            raise SettingsError(f"{suite.file}: the column {name} holds neither numbers nor times")
    if rows <= IN_MEMORY_ROWS and (law or not suite.is_users):
        parts = ((day, run.table(suite.table, day)) for day in days)
        dated = [keys.with_columns(own, date=pa.repeat(str(day), len(own))) for day, own in parts if own]
        table = pa.concat_tables(dated, promote_options="permissive")
        return (law.measured(table) if law else table).to_pandas()
    frame = spark.read_files(run.lake, run.parts(suite.table, days))
    if not law:
        return frame
    shown = [name for name in (*run.contracts[suite.table].key, "source_row") if name in schema.names]
    folder = sf.element_at(sf.split(sf.input_file_name(), "/"), -3)
    frame = frame.withColumn("date", folder).select(*dict.fromkeys(["date", *wanted, *shown]))
    measured = frame.withColumn(law.MEASURE, sf.lit(None).cast("double")).schema
    return frame.repartition(partition_count(rows, spark.cores), "date", *law.key).mapInArrow(
        law.on_partition, measured
    )


def _expectations(table: Table, with_key: bool) -> list[dict[str, Any]]:
    """Nulls and types are refused when rows are written, and need no second look."""
    rules: list[tuple[str, dict[str, Any]]] = []
    for name, column in table.columns.items():
        if column.min is not None or column.max is not None:
            rules.append(
                ("column_values_to_be_between", {"column": name, "min_value": column.min, "max_value": column.max})
            )
        if column.values:
            rules.append(("column_values_to_be_in_set", {"column": name, "value_set": column.values}))
    for first, second in table.ordered:
        pair = {"column_A": second, "column_B": first, "or_equal": True, "ignore_row_if": "either_value_is_missing"}
        rules.append(("column_pair_values_a_to_be_greater_than_b", pair))
    if with_key and table.key:
        rules.append(("compound_columns_to_be_unique", {"column_list": ["date", *table.key]}))
    return [
        {"type": f"expect_{kind}", "kwargs": kwargs, "meta": {"name": f"{table.name}_{number}"}}
        for number, (kind, kwargs) in enumerate(rules)
    ]


def _samples(found: Any, key: Sequence[str]) -> str | None:
    """The first unexpected rows: what tells them apart, where they were read, and the columns that were checked."""
    rows = found.result.get("unexpected_rows")
    if rows is None or not len(rows):
        return None
    rows = (
        rows.to_dict("records")
        if isinstance(rows, pd.DataFrame)
        else [row if isinstance(row, dict) else row.asDict() for row in rows]
    )
    kwargs = found.expectation_config.kwargs
    checked = [kwargs.get(name) for name in ("column", "column_B", "column_A")] + list(kwargs.get("column_list", ()))
    shown = [name for name in dict.fromkeys([*key, "source_row", *checked]) if name in rows[0]]
    examples = (
        ", ".join(f"{name} {'null' if row[name] is None else str(row[name])[:60]}" for name in shown)
        for row in rows[:SAMPLE_ROWS]
    )
    return f"Unexpected rows: {found.result['unexpected_count']:,}, such as {'; '.join(examples)}."
