"""A gate: checks each date, stores every result, and stops the dates that fail a blocking check."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from wayline.errors import SettingsError
from wayline.home import home_dir
from wayline.pipeline import spark
from wayline.pipeline.ingest import counted
from wayline.pipeline.run import Run
from wayline.quality.suites import MEASURES, Suite, load_suites
from wayline.quality.validation import Validator

type Measures = Mapping[date, Mapping[str, Any]]
"""Each date's figures. None means that one does not apply. `details` holds a hint to show when one fails."""


@dataclass(frozen=True)
class Result:
    day: date
    check: str
    severity: str
    success: bool | None
    """None if the check had nothing to measure."""
    observed: float | None
    expected: str
    description: str | None
    detail: str | None

    def __str__(self) -> str:
        value = "" if self.observed is None else f" is {self.observed:,.6g},"
        return " ".join(filter(None, [f"{self.check}{value} expected {self.expected}.", self.description, self.detail]))


def gate(run: Run[Any], measures: Measures) -> str:
    """Run the suites of the gate that has this task's name."""
    validator = Validator(run.id, data_docs(run.dataset.name, run.id) / run.task)
    results: list[Result] = []
    for suite in load_suites(run.dataset):
        if suite.gate == run.task and suite.expectations:
            check = _check_measures if suite.table == MEASURES else _check_rows
            results += check(run, validator, suite, measures)
    validator.build_docs()
    with run.database.transaction(), run.database.cursor() as cursor:
        cursor.execute("DELETE FROM quality_results WHERE run_id = %s AND gate = %s", [run.id, run.task])
        cursor.executemany(
            "INSERT INTO quality_results (dataset, run_id, gate, date, check_name, severity, success, observed,"
            " expected, description, detail) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)",
            [(run.dataset.name, run.id, run.task, *astuple(result)) for result in results],
        )
        failed = [result for result in results if result.success is False]
        blocking = [result for result in failed if result.severity == "blocking"]
        for day in {result.day for result in blocking}:
            causes = "\n  ".join(str(result) for result in blocking if result.day == day)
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


def repeated_keys(*key: str) -> Any:
    return sf.count("*") - sf.count_distinct(sf.struct(*key))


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
            yield _result(day, found.expectation_config, verdict, observed, figures.get("details", {}).get(column))


def _check_rows(run: Run[Any], validator: Validator, suite: Suite, measures: Measures) -> Iterator[Result]:
    if not run.lake.exists(suite.table):
        raise SettingsError(f"{suite.file}: there is no table {suite.table!r} at {run.task}")
    for day in measures:
        if (frame := spark.read_table(run, suite.table, [day])) is None:
            yield from (_result(day, config, None, None, None) for config in validator.configurations(suite))
            continue
        try:
            results = validator.validate(suite, f"{suite.table}_{day}", frame, {"result_format": "BASIC"})
        except SettingsError:
            frame.limit(1).collect()  # If Spark was lost, the suite is not to blame and a retry will help.
            raise
        for found in results:
            observed = found.result.get("observed_value", found.result.get("unexpected_count"))
            examples = found.result.get("partial_unexpected_list", [])[:5]
            detail = f"The value counts unexpected rows, such as {examples}." if examples else None
            is_empty = found.result.get("element_count") == (found.result.get("missing_count") or 0)
            verdict = None if found.success and is_empty else bool(found.success)
            yield _result(day, found.expectation_config, verdict, None if verdict is None else observed, detail)


def _result(day: date, config: Any, success: bool | None, observed: Any, detail: str | None) -> Result:
    is_number = isinstance(observed, int | float) and not math.isnan(observed)
    return Result(
        day=day,
        check=config.meta["name"],
        severity="blocking" if config.severity == "critical" else "warning",
        success=success,
        observed=float(observed) if is_number else None,
        expected=_condition(config.type, config.kwargs),
        description=config.description,
        detail=detail.replace("\0", "") if success is False and detail else None,
    )


def _condition(kind: str, kwargs: Mapping[str, Any]) -> str:
    words: Sequence[tuple[str, str]] = (("min_value", "at least"), ("max_value", "at most"))
    limits = [(word, kwargs[key]) for key, word in words if kwargs.get(key) is not None]
    if limits and all(isinstance(value, int | float) for _, value in limits):
        return " and ".join(f"{word} {value:,.6g}" for word, value in limits)
    return f"{kind}({', '.join(f'{key}={value}' for key, value in kwargs.items() if key != 'batch_id')})"
