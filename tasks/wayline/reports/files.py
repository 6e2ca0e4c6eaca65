"""Reports as files, in WAYLINE_HOME/reports/<dataset>/<date>.html."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path

from wayline.database.connection import Connection, spare_connection
from wayline.machine.home import home_dir
from wayline.machine.processes import cores, processes
from wayline.reports.calendar import Entries

FILES_OF_A_PROCESS = 7
"""With fewer, starting it would cost what it saves."""


def report_folder(dataset: str) -> Path:
    return home_dir() / "reports" / dataset


def report_file(dataset: str, day: date) -> Path:
    return report_folder(dataset) / f"{day}.html"


def write_reports(database: Connection, dataset: str, days: Sequence[date], entries: Entries) -> None:
    """Each file appears whole, and its calendar links to the files beside it."""
    report_folder(dataset).mkdir(parents=True, exist_ok=True)
    links = {day: f"{day}.html" for day in entries if day in days or report_file(dataset, day).exists()}
    write = partial(_write, dataset, entries, links)
    if (count := min(cores(), len(days) // FILES_OF_A_PROCESS)) > 1:
        with processes() as mapped:
            days = list(chain(*mapped(partial(_left_over, write), [days[at::count] for at in range(count)])))
    for day in days:
        write(database, day)


def _left_over(write: Callable[[Connection, date], None], days: Sequence[date]) -> Sequence[date]:
    """Writes them all, unless the server has no connection to spare."""
    if not (database := spare_connection()):
        return days
    with database:
        for day in days:
            write(database, day)
    return []


def _write(dataset: str, entries: Entries, links: Mapping[date, str], database: Connection, day: date) -> None:
    from wayline.reports.pages import report_page  # Bokeh and SciPy take seconds to import.

    draft = report_folder(dataset) / f".{day}.{os.getpid()}"
    draft.write_text(report_page(database, dataset, day, entries, links), encoding="utf-8")
    draft.replace(report_file(dataset, day))
