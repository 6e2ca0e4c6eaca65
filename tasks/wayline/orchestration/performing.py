"""Performs one of a kind's steps in a run. Nothing here needs Airflow."""

from typing import Any

from wayline.kinds import ForEach, Ingest, Step, Task
from wayline.runs import ledger
from wayline.runs.run import Run


def perform(run_id: str, task: Task[Any], index: int = 0) -> str:
    """`index` is that of a mapped task's item."""
    if isinstance(task, ForEach):
        return ledger.perform(run_id, f"{task.name}.{index}", lambda run: task.work(run, index))
    if isinstance(task, Ingest):
        return ledger.perform(run_id, task.name, lambda run: _ingest(run, task))
    assert isinstance(task, Step), f"{task.name} only waits"
    return ledger.perform(run_id, task.name, task.work)


def _ingest(run: Run[Any], step: Ingest[Any]) -> str:
    from wayline.quality.suites import load_suites

    summary = step.work(run)
    if not (suites := [suite for suite in load_suites(run.dataset) if suite.gate == run.task and suite.is_users]):
        return summary
    from wayline.quality.gate import gate  # Great Expectations takes seconds to import.

    measures = {}
    for day in run.days():
        rows = [row["rows"] for row in run.read("day_inputs", day) if row["role"] == "source"]
        measures[day] = dict.fromkeys(step.unmeasured) | {"rows_read": sum(rows), "files_read": len(rows)}
    return f"{summary}; {gate(run, measures, suites)}" if measures else summary
