"""The report step: records the run's dates, and writes their files."""

from typing import Any

from wayline.reports import calendar, record
from wayline.reports.files import report_file, report_folder, write_reports
from wayline.runs.run import Run

MAX_FILES = 31
"""A file takes about 2 MB and up to a second. The UI and `wayline report` render any other date when asked."""


def report(run: Run[Any]) -> str:
    database, dataset = run.database, run.dataset.name
    record.record_published(database, dataset)
    record.record_unpublished(run)
    changed = set(record.confirm_unchanged(run))
    entries = calendar.load(database, dataset)
    for day, state in database.execute("SELECT date, state FROM run_days WHERE run_id = %s", [run.id]).fetchall():
        if day in entries and (state != "unchanged" or not report_file(dataset, day).exists()):
            changed.add(day)
    if not changed:
        return "no new reports"
    by_need = sorted(changed, key=lambda day: (entries[day].stopped, entries[day].needs_attention, day), reverse=True)
    written = by_need[:MAX_FILES]
    for day in by_need[MAX_FILES:]:
        report_file(dataset, day).unlink(missing_ok=True)  # It would tell of an earlier run.
    write_reports(database, dataset, written, entries)
    rest = "; `wayline report` writes the others" if len(written) < len(changed) else ""
    return f"{len(written):,} of {len(changed):,} written to {report_folder(dataset)}{rest}"
