"""The page on one person's days, which is made only on request and is kept nowhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial

from wayline.database.connection import Connection
from wayline.database.selection import Scope, snapshot
from wayline.datasets.settings import Dataset
from wayline.errors import InputError, SettingsError
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.reports.choices import choices
from wayline.reports.ranges import name_of_range, span_of
from wayline.reports.view import View

MAX_DATES = 31
TRACKED = """
    SELECT date FROM object_days WHERE (dataset, object_id) = (%(dataset)s, %(person)s)
    UNION SELECT date FROM stays WHERE (dataset, object_id) = (%(dataset)s, %(person)s) ORDER BY 1"""


def person_page(database: Connection, dataset: Dataset, period: tuple[date, date], person: str) -> str:
    """As a file. `person` is the id as the input has it."""
    if not (people := kind_named(dataset.kind).people):
        raise SettingsError(f"--person is for trajectories, and {dataset.file} is of kind {dataset.kind}")
    stored = people.stored_id(dataset, Lake(addresses.lake_uri(), dataset.name), person)
    with person_view(database, dataset.name, period, stored) as view:
        if not view.parts:
            asked = " to ".join(map(str, dict.fromkeys(period)))
            raise InputError(
                f"{dataset.name} has no stay or leg of {person!r} on {asked}. Give the id as the input has it."
            )
        return view.page(person=person)


@contextmanager
def person_view(database: Connection, dataset: str, period: tuple[date, date] | None, person: str) -> Iterator[View]:
    """`person` is the id in the tables. Without a period, it shows the last date on which they were tracked."""
    with snapshot(database, Scope(dataset)):
        tracked = [day for (day,) in database.execute(TRACKED, {"dataset": dataset, "person": person})]
        if not (period := period or (tracked and (tracked[-1],) * 2) or None):
            raise InputError(f"{dataset} has nobody with the id {person!r}.")
        span = span_of(database, [scope := Scope(dataset, period)])
        if len(span.now) > MAX_DATES:
            raise SettingsError(f"a person's page draws up to {MAX_DATES} dates, and this range has {len(span.now):,}")
        pictures = [own for day in span.dates for own in replace(span.on(day), person=person).pictures()]
        values = {"span": span, "person": person, "period": period, "tracked": tracked}
        everybody = replace(span, now=Scope(dataset).dates(database))
        values["choices"] = partial(choices, everybody)
        yield View(database, "person.html", name_of_range(scope, person), span.zone, pictures, values)
