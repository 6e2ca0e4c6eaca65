"""Validates the rows of a run's tables: against their contracts, and against users' expectations."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from wayline.errors import SettingsError
from wayline.pipeline import spark
from wayline.quality.results import Result, condition, result_of
from wayline.quality.suites import Suite, rows_check
from wayline.quality.validation import Validator
from wayline.runs.run import Run
from wayline.tables.contract import Table

IN_MEMORY_ROWS = 200_000
"""Up to this many rows, starting Spark's jobs would take longer than checking them in the task."""
SAMPLE_ROWS = 3
WITH_ROWS = {"result_format": "BASIC", "include_unexpected_rows": True}


def check_contract(run: Run[Any], validator: Validator, table: Table, days: Sequence[date]) -> Iterator[Result]:
    """One result for each date. All dates are validated at once, and one by one only if that fails."""
    name, override = rows_check(table), run.dataset.quality.checks.get(rows_check(table))
    severity = (override and override.severity) or "blocking"
    if severity == "off" or not _expectations(table, with_key=False):
        return
    counts = {day: run.count(table.name, [day]) for day in days}
    holds = _broken(run, validator, table, counts, {"result_format": "BOOLEAN_ONLY"}) == []
    description = f"Each row of {table.name} keeps to the ranges, sets, order and key of its contract."
    for day, rows in counts.items():
        broken = [] if holds else _broken(run, validator, table, {day: rows}, WITH_ROWS)
        detail = " ".join(f"Expected {condition(own.expectation_config)}. {_samples(own, table)}" for own in broken)
        observed = sum(own.result["unexpected_count"] for own in broken) if rows else None
        yield Result(
            day, name, severity, not broken if rows else None, observed, "at most 0", description, detail or None
        )


def check_rows(run: Run[Any], validator: Validator, suite: Suite, days: Sequence[date]) -> Iterator[Result]:
    """A user's suite, on Spark and date by date."""
    if suite.table not in run.contracts and not run.lake.exists(suite.table):
        raise SettingsError(f"{suite.file}: there is no table {suite.table!r} at {run.task}")
    for day in days:
        if (frame := spark.read_table(run, suite.table, [day])) is None:
            yield from (result_of(day, config, None, None, None) for config in validator.configurations(suite))
            continue
        try:
            results = validator.validate(suite, f"{suite.table}_{day}", frame, WITH_ROWS)
        except SettingsError:
            frame.limit(1).collect()  # If Spark was lost, the suite is not to blame and a retry will help.
            raise
        for found in results:
            if found.success and found.result.get("element_count") == (found.result.get("missing_count") or 0):
                yield result_of(day, found.expectation_config, None, None, None)
                continue
            observed = found.result.get("observed_value", found.result.get("unexpected_count"))
            detail = _samples(found, run.contracts.get(suite.table))
            yield result_of(day, found.expectation_config, bool(found.success), observed, detail)


def _broken(
    run: Run[Any], validator: Validator, table: Table, counts: dict[date, int], wanted: dict[str, Any]
) -> list[Any]:
    if not (days := [day for day, rows in counts.items() if rows]):
        return []
    # Sorting many rows by their key would double the cost. The primary key refuses a repeated one when it is published.
    is_small = sum(counts.values()) <= IN_MEMORY_ROWS
    suite = Suite(
        Path(f"{table.name}-{is_small}"),
        f"{table.name}_rows{'' if is_small else '_on_spark'}",
        run.task,
        table.name,
        _expectations(table, is_small),
    )
    if is_small:
        parts = ((day, run.table(table.name, day)) for day in days)
        frame = pd.concat([rows.to_pandas().assign(date=str(day)) for day, rows in parts if rows], ignore_index=True)
    else:
        frame = spark.read_table(run, table.name, days)
    found = validator.validate(suite, f"{table.name}_{days[0]}_to_{days[-1]}", frame, wanted)
    return [result for result in found if not result.success]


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


def _samples(found: Any, table: Table | None) -> str | None:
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
    shown = [name for name in dict.fromkeys([*(table.key if table else ()), "source_row", *checked]) if name in rows[0]]
    examples = (
        ", ".join(f"{name} {'null' if row[name] is None else str(row[name])[:60]}" for name in shown)
        for row in rows[:SAMPLE_ROWS]
    )
    return f"Unexpected rows: {found.result['unexpected_count']:,}, such as {'; '.join(examples)}."
