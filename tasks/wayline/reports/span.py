"""What a kind of dataset reads, and gives, to appear in the report on a range of dates."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from wayline.reports.day import Day, Row

IN_SPAN = "dataset = %(dataset)s AND date = ANY(%(both)s)"
"""SQL for the dates of the range and those that it is compared with."""


@dataclass(frozen=True)
class Finding:
    """A sentence or two for the top of the report, with any cases listed below them."""

    text: str
    cases: Sequence[str] = ()


@dataclass(frozen=True)
class Span(Day):
    """The published dates of a range. `date` is the last of them, and the reference layers are that date's."""

    now: dict[datetime.date, str]
    before: dict[datetime.date, str]
    """The dates of the range, and those that it is compared with, each with its day type."""
    periods: Sequence[str]
    """The periods of the day, from the morning on."""
    routes: Sequence[str] = ()
    namesakes: Sequence[str] = ()
    """See `Scope`."""

    @property
    def dates(self) -> list[datetime.date]:
        return list(self.now)

    def parameters(self) -> Row:
        chosen = {"routes": list(self.routes) or None, "namesakes": list(self.namesakes)}
        return super().parameters() | {"both": [*self.before, *self.now]} | chosen

    def frame(self, query: str, **more: Any) -> pd.DataFrame:
        """The query gives `date`, a key or two as text, and numbers. This adds each date's `day_type` and `is_now`."""
        cursor = self.database.execute(query, self.parameters() | more, prepare=False)
        found = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description or ()])
        others = {"text", "text[]", "date"}
        numbers = [column.name for column in cursor.description or () if column.type_display not in others]
        found = found.astype(dict.fromkeys(numbers, float)).fillna(dict.fromkeys(numbers, 0))
        return found.assign(day_type=found["date"].map(self.before | self.now), is_now=found["date"].isin(self.now))

    def without(self, days: Collection[datetime.date]) -> "Span":
        """A range that has no other dates keeps them."""
        now, before = ({day: own[day] for day in own if day not in days} or own for own in (self.now, self.before))
        return replace(self, now=now, before=before, date=max(now))

    def on(self, day: datetime.date) -> "Span":
        return replace(self, date=day)
