"""A gate: checks each date, stores every result, and stops the dates that fail a blocking check."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame

from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.machine.home import home_dir
from wayline.quality.results import Result, result_of, told
from wayline.quality.rows import check_contract, check_rows
from wayline.quality.suites import MEASURES, Suite, load_suites
from wayline.quality.validation import Validator
from wayline.runs.run import Run
from wayline.wording import counted

type Measures = Mapping[date, Mapping[str, Any]]
"""Each date's figures. None means that one does not apply. `details` holds a hint to show when one fails."""
# A step may check twice, each time with some of the measures.
STORE = """
    INSERT INTO quality_results
        (dataset, run_id, gate, date, check_name, severity, success, observed, expected, description, detail)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (run_id, date, gate, check_name) DO UPDATE
    SET (success, observed, detail) = (excluded.success, excluded.observed, excluded.detail)
    WHERE excluded.success IS NOT NULL"""


def gate(run: Run[Any], measures: Measures, suites: Sequence[Suite] | None = None) -> str:
    """Run the suites of the gate that has this task's name. gate_results also holds the tables to their contracts."""
    kind, is_whole = kind_named(run.dataset.kind), suites is None
    if suites is None and not (suites := [suite for suite in load_suites(run.dataset) if suite.gate == run.task]):
        raise SettingsError(f"the gate {run.task} has no checks. Give it a suite with `meta: {{gate: {run.task}}}`.")
    validator = Validator(run.id, data_docs(run.dataset.name, run.id) / run.task)
    results, any_table = list[Result](), replace(run, step=None)
    for suite in suites:
        if suite.expectations and suite.table == MEASURES:
            results += _check_measures(run, validator, suite, measures)
        elif suite.expectations:
            results += check_rows(any_table, validator, suite, list(measures))
    for table in kind.tables if run.task == "gate_results" else ():
        if table.stored == "daily":
            results += check_contract(any_table, validator, table, list(measures))
    # The page of a check on rows shows their values.
    validator.build_docs([suite.name for suite in suites if suite.table == MEASURES] if kind.of_people else None)
    with run.database.transaction(), run.database.cursor() as cursor:
        if is_whole:
            cursor.execute("DELETE FROM quality_results WHERE run_id = %s AND gate = %s", [run.id, run.task])
        cursor.executemany(STORE, [(run.dataset.name, run.id, run.task, *astuple(result)) for result in results])
        failed = [result for result in results if result.success is False]
        blocking = [result for result in failed if result.severity == "blocking"]
        for day in {result.day for result in blocking}:
            causes = "\n  ".join(told(result for result in blocking if result.day == day))
            run.end_day(day, "blocked", f"blocked by {run.task}: {causes}")
    warned = sorted({result.check for result in failed if result.severity == "warning"})
    applied = sum(result.success is not None for result in results)
    passed = f"{applied - len(failed):,} of {counted(applied, 'check')} passed"
    passed += f", {len(results) - applied:,} not applicable" * (applied < len(results))
    return passed + (f"; warnings: {', '.join(warned)}" if warned else "")


def data_docs(dataset: str, run_id: str) -> Path:
    return home_dir() / "data_docs" / dataset / run_id


def aggregate(frame: DataFrame | None, **figures: Any) -> dict[date, dict[str, Any]]:
    """Spark aggregates for each date that has rows."""
    if frame is None:
        return {}
    rows = frame.groupBy("date").agg(*(column.alias(name) for name, column in figures.items())).collect()
    return {row["date"]: {name: row[name] for name in figures} for row in rows}


def _check_measures(run: Run[Any], validator: Validator, suite: Suite, measures: Measures) -> Iterator[Result]:
    """One validation covers all dates, and its list of unexpected rows tells which of them failed."""
    table = pd.DataFrame([measures[day] for day in measures]).drop(columns="details", errors="ignore").astype(float)
    table["date"] = [str(day) for day in measures]
    wanted = {"result_format": "COMPLETE", "unexpected_index_column_names": ["date"]}
    for found in validator.validate(suite, MEASURES, table, wanted):
        column = found.expectation_config.kwargs.get("column", "")  # type: ignore[union-attr]
        listed = found.result.get("unexpected_index_list")
        failed = {row["date"] for row in listed or ()}
        if found.result.get("unexpected_count", 0) > len(failed):  # The list is cut short at 200 rows.
            middle = len(measures) // 2
            for half in (list(measures)[:middle], list(measures)[middle:]):
                name = found.expectation_config.meta["name"]  # type: ignore[union-attr]
                again = _check_measures(run, validator, suite, {day: measures[day] for day in half})
                yield from (result for result in again if result.check == name)
            continue
        for day, figures in measures.items():
            success = bool(found.success) if listed is None else str(day) not in failed
            observed = found.result.get("observed_value", figures.get(column))
            verdict = None if success and column in figures and pd.isna(figures[column]) else success
            yield result_of(day, found.expectation_config, verdict, observed, figures.get("details", {}).get(column))
