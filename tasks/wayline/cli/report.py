"""`report`: a date's report as one HTML file."""

from typing import Annotated

import typer

from wayline import addresses
from wayline.cli import options
from wayline.cli.export import destination
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.services import stack


def report(
    file: options.DatasetFile,
    day: Annotated[str, typer.Option("--date", metavar="DATE", help="The local date.", show_default=False)],
    output: options.Output = None,
) -> None:
    """Write a date's HTML report, published or not: to WAYLINE_HOME/reports, unless -o names a file."""
    from wayline.reports import calendar
    from wayline.reports.files import report_file, write_reports
    from wayline.reports.pages import report_page
    from wayline.reports.record import record_published

    period, dataset = options.period(day, None, None), load_dataset(file).name
    if period is None:
        raise SettingsError("give --date, as in --date 2026-02-16")
    with stack.using(stack.Need.DATABASE) as env, connect(env[addresses.DATABASE]) as database:
        migrate(database)
        record_published(database, dataset)
        entries = calendar.load(database, dataset)
        if period[0] not in entries:
            known = f"Its reports run from {min(entries)} to {max(entries)}. " if entries else ""
            raise InputError(f"{dataset} has no report for {period[0]}. {known}`wayline run` makes one for each date.")
        if output is None:
            write_reports(database, dataset, [period[0]], entries)
            print(report_file(dataset, period[0]))
        else:
            with destination(output) as stream:
                stream.write(report_page(database, dataset, period[0], entries, {}).encode())
