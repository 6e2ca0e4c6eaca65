"""`report`: the report on a date, or on a range of dates, as one HTML file."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from wayline.cli import options
from wayline.cli.export import destination
from wayline.cli.published import for_reading, open_database
from wayline.cli.terminal import say
from wayline.database.connection import Connection
from wayline.database.selection import Scope
from wayline.datasets.date_ranges import period_of
from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset, fingerprint
from wayline.errors import InputError, SettingsError
from wayline.machine.home import home_dir
from wayline.upkeep.archive import HOME_FILES


def report(
    file: options.DatasetFile,
    day: options.Day = None,
    output: options.Output = None,
    first: options.First = None,
    last: options.Last = None,
    against: Annotated[
        str | None, typer.Option("--against", metavar="DATE:DATE", help="A range to compare with.")
    ] = None,
    routes: options.Routes = None,
    day_types: options.DayTypes = None,
    person: Annotated[
        str | None, typer.Option("--person", metavar="ID", help="Draw this person's days instead, by the input's id.")
    ] = None,
    stop: Annotated[str | None, typer.Option("--stop", metavar="ID", help="Report on this stop alone.")] = None,
    scenario: Annotated[
        str | None, typer.Option("--scenario", metavar="NAME", help="The scenario of the headline and the map.")
    ] = None,
) -> None:
    """Write the HTML report on a date or a range of dates: to WAYLINE_HOME/reports, unless -o names a file."""
    from wayline.reports.record import record_published

    period, other = options.period(day, first, last), _range(against)
    if period is None:
        raise SettingsError("give --date, as in --date 2026-02-16, or --from and --to")
    if day and (other or routes or day_types or stop):
        raise SettingsError("--against, --route, --stop and --day-type go with --from and --to, not with --date")
    if person is not None and (other or routes or day_types or stop or scenario):
        raise SettingsError("--against, --route, --stop, --scenario and --day-type do not go with --person")
    dataset = load_dataset(file)
    with open_database() as database:
        dataset = for_reading(database, dataset)
        record_published(database, dataset.name)
        if person is not None:
            _write_person(database, dataset, period, person, output)
        elif day:
            _write_day(database, dataset.name, period[0], output, scenario)
        else:
            scope = Scope(dataset.name, period, day_types or (), routes or (), dataset)
            _write_range(database, scope, other, output, stop, scenario)


def _range(text: str | None) -> tuple[date, date] | None:
    if text is None:
        return None
    first, _, last = text.partition(":")
    try:
        return period_of({"from": first.strip() or "none", "to": last.strip() or first.strip()})
    except SettingsError:
        raise SettingsError(f"--against is {text!r}. Write two dates in order, as in 2026-02-02:2026-02-08.") from None


def _write_day(database: Connection, dataset: str, day: date, output: Path | None, scenario: str | None) -> None:
    from wayline.reports import calendar
    from wayline.reports.files import report_file, write_reports
    from wayline.reports.pages import report_page

    entries = calendar.load(database, dataset)
    if day not in entries:
        known = f"Its reports run from {min(entries)} to {max(entries)}. " if entries else ""
        raise InputError(f"{dataset} has no report for {day}. {known}`wayline run` makes one for each date.")
    if output is None and not scenario:
        write_reports(database, dataset, [day], entries)
        say(report_file(dataset, day))
    else:
        _write(
            report_page(database, dataset, day, entries, {}, scenario=scenario), dataset, f"{day}_{scenario}", output
        )


def _write_person(
    database: Connection, dataset: Dataset, period: tuple[date, date], person: str, output: Path | None
) -> None:
    """The page is for its maker alone, so it stays out of the folders that are served and backed up."""
    from wayline.reports.person import person_page

    path = output or Path(f"{dataset.name}_{'_to_'.join(map(str, dict.fromkeys(period)))}_person.html")
    if any(path.resolve().is_relative_to((home_dir() / folder).resolve()) for folder in HOME_FILES):
        raise SettingsError(f"{path} would be among the files that are backed up. Name another place with -o.")
    page = person_page(database, dataset, period, person)
    with destination(path, 0o600) as stream:
        stream.write(page.encode())
    if not output:
        say(path.resolve())


def _write_range(
    database: Connection,
    scope: Scope,
    against: tuple[date, date] | None,
    output: Path | None,
    stop: str | None,
    scenario: str | None,
) -> None:
    from wayline.reports.ranges import range_page

    name = "_against_".join(f"{first}_to_{last}" for first, last in filter(None, (scope.period, against)))
    chosen = [scope.routes, scope.day_types, *filter(None, [stop, scenario])]
    name += f"_{fingerprint(*chosen)[:6]}" * any(chosen)
    _write(range_page(database, scope, against, stop, scenario), scope.dataset, name, output)


def _write(page: str, dataset: str, name: str, output: Path | None) -> None:
    from wayline.reports.files import report_folder

    if not output:
        report_folder(dataset).mkdir(parents=True, exist_ok=True)
    with destination(path := output or report_folder(dataset) / f"{name}.html") as stream:
        stream.write(page.encode())
    if not output:
        say(path)
