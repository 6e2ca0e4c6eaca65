"""Arguments that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from wayline.datasets.date_ranges import period_of

DatasetFile = Annotated[Path, typer.Argument(metavar="DATASET.yaml", help="The dataset file.", show_default=False)]
TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A table or view, such as pings.", show_default=False)]
Day = Annotated[str | None, typer.Option("--date", metavar="DATE", help="One local date, such as 2026-02-16.")]
First = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first date of a range.")]
Last = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last date of that range.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")]
Routes = Annotated[
    list[str] | None, typer.Option("--route", metavar="ROUTE", help="Only this route, by id or name. May be repeated.")
]
DayTypes = Annotated[
    list[str] | None, typer.Option("--day-type", metavar="TYPE", help="Only dates of this type, such as weekday.")
]


def period(day: str | None, first: str | None, last: str | None) -> tuple[date, date] | None:
    return period_of({"date": day, "from": first, "to": last}, prefix="--")
