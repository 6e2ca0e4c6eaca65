"""Performs one of a kind's steps in a run. Nothing here needs Airflow."""

from typing import Any

from wayline.kinds import Step
from wayline.runs import ledger
from wayline.runs.run import Run


def perform(run_id: str, step: Step, index: int | None = None) -> str:
    """`index` is that of a mapped task's item."""
    if index is not None:
        return ledger.perform(run_id, f"{step.name}.{index}", lambda run: step.work(run, index), step)
    if step.name == "ingest":
        return ledger.perform(run_id, step.name, lambda run: step.work(run) + _check_files(run), step)
    return ledger.perform(run_id, step.name, step.work, step)


def _check_files(run: Run[Any]) -> str:
    """The user's suites for ingest. They may also name the measures that only a live feed has."""
    from wayline.quality.suites import load_suites

    suites = [suite for suite in load_suites(run.dataset) if suite.gate == run.task]
    if not (own := [suite for suite in suites if suite.is_users]) or not run.days():
        return ""
    from wayline.quality.gate import gate  # Great Expectations takes seconds to import.

    unmeasured = {item["kwargs"]["column"]: None for suite in suites if suite not in own for item in suite.expectations}
    measures = {}
    for day in run.days():
        rows = [row["rows"] for row in run.read("day_inputs", day) if row["role"] == "source"]
        measures[day] = unmeasured | {"rows_read": sum(rows), "files_read": len(rows)}
    return f"; {gate(run, measures, own)}"
