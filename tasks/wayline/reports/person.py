"""The page on one person's days, which is made only on request and is kept nowhere."""

from dataclasses import replace
from datetime import date

from wayline.database.connection import Connection
from wayline.database.selection import Scope, nothing_published, snapshot
from wayline.datasets.settings import Dataset
from wayline.errors import InputError, SettingsError
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.reports.day import published_day
from wayline.reports.pages import render

MAX_DATES = 31


def person_page(database: Connection, dataset: Dataset, period: tuple[date, date], person: str) -> str:
    """`person` is the id as the input has it."""
    if not (people := kind_named(dataset.kind).people):
        raise SettingsError(f"--person is for trajectories, and {dataset.file} is of kind {dataset.kind}")
    scope = Scope(dataset.name, period)
    with snapshot(database, scope):
        if not (dates := list(scope.dates(database))):
            raise InputError(nothing_published(database, scope))
        if len(dates) > MAX_DATES:
            raise SettingsError(f"--person draws up to {MAX_DATES} dates, and this range has {len(dates):,}")
        stored = people.stored_id(dataset, Lake(addresses.lake_uri(), dataset.name), person)
        first = replace(published_day(database, dataset.name, dates[0]), person=stored)
        pictures = [picture for day in dates for picture in replace(first, date=day).pictures()]
    if not pictures:
        asked = " to ".join(map(str, dict.fromkeys(period)))
        raise InputError(
            f"{dataset.name} has no stay or leg of {person!r} on {asked}. Give the id as the input has it."
        )
    return render("person.html", day=first, person=person, pictures=pictures)
