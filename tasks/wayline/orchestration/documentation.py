"""What the Airflow UI says about a dataset's DAG."""

import inspect
import re
from collections.abc import Sequence

from wayline.datasets.settings import Dataset
from wayline.kinds import Step

PAGE = """\
Takes the {kind} dataset **{name}** from its source to PostGIS. Its settings are in {file}.

- **Dates** are local to {zone}. {schedule}
- **Trigger** it with a date or a range, or with neither for every date in the input. A **backfill** has one run for
  each date; a range in one run gives the same tables, and is quicker.
- A date whose inputs, settings and code have not changed is skipped, unless you switch on **Run unchanged dates too**.
- A bad date does not stop the others, and keeps what was published for it before. The log of the task `finish` names
  it, with the cause. Each date's verdict is in its **report**.

It publishes {tables}.
"""


def documentation(dataset: Dataset, tables: Sequence[str]) -> str:
    schedule = "It runs only on request."
    if dataset.schedule and dataset.schedule.refresh_minutes:
        schedule = f"The current date is refreshed every {dataset.schedule.refresh_minutes} minutes."
    elif dataset.schedule:
        schedule = "Each one is run when it has ended."
    texts = {"name": dataset.name, "file": str(dataset.file), "zone": dataset.zone}
    return PAGE.format(
        kind=dataset.kind,
        schedule=schedule,
        tables=", ".join(f"`{table}`" for table in tables),
        **{key: re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text) for key, text in texts.items()},
    )


def step_documentation(step: Step) -> str:
    named = {"Reads": step.reads, "Reads from published dates": step.joins, "Writes": step.writes}
    lines = [f"**{verb}** {', '.join(f'`{name}`' for name in names)}." for verb, names in named.items() if names]
    return "\n\n".join([inspect.getdoc(step.work) or "", *lines])
