"""Arguments that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from wayline.orchestration.dates import period_of

DatasetFile = Annotated[Path, typer.Argument(metavar="DATASET.yaml", help="The dataset file.", show_default=False)]
TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A table or view, such as pings.", show_default=False)]
Day = Annotated[str | None, typer.Option("--date", metavar="DATE", help="One local date, such as 2026-02-16.")]
First = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first date of a range.")]
Last = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last date of that range.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")]


def period(day: str | None, first: str | None, last: str | None) -> tuple[date, date] | None:
    return period_of({"date": day, "from": first, "to": last}, prefix="--")
