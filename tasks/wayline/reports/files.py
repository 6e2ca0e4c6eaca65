"""Reports as files, in WAYLINE_HOME/reports/<dataset>/<date>.html."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from wayline.database.connection import Connection
from wayline.machine.home import home_dir
from wayline.reports.calendar import Entries


def report_folder(dataset: str) -> Path:
    return home_dir() / "reports" / dataset


def report_file(dataset: str, day: date) -> Path:
    return report_folder(dataset) / f"{day}.html"


def write_reports(database: Connection, dataset: str, days: Sequence[date], entries: Entries) -> None:
    """Each file appears whole, and its calendar links to the files beside it."""
    from wayline.reports.pages import report_page  # Bokeh and SciPy take seconds to import.

    report_folder(dataset).mkdir(parents=True, exist_ok=True)
    links = {day: f"{day}.html" for day in entries if day in days or report_file(dataset, day).exists()}
    for day in days:
        draft = report_folder(dataset) / f".{day}.{os.getpid()}"
        draft.write_text(report_page(database, dataset, day, entries, links), encoding="utf-8")
        draft.replace(report_file(dataset, day))
