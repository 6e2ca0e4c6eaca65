"""What a kind of dataset reads, and gives, to appear in the report on a range of dates."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from wayline.database.frames import frame_of
from wayline.reports.day import Day, Row

IN_SPAN = "dataset = %(dataset)s AND date = ANY(%(both)s)"
"""SQL for the dates of the range and those that it is compared with."""
MORNING_MINUTE = 180


DETAIL, FACT, FAULT, CHANGE, LARGE_CHANGE = range(5)
"""The weights of findings. The five weightiest open the report, and a detail never does."""


@dataclass(frozen=True)
class Finding:
    """A sentence or two that stand by themselves, with any further cases below them."""

    text: str
    cases: Sequence[str] = ()
    weight: int = FACT
    unchanged: str = ""
    """Where a comparison found no change, such as `in 9 routes`. The report says that once, for all of them."""
    too_few: str = ""
    """Likewise, where it had too few days or observations."""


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
    stop: str | None = None
    """The id of the one stop that the report is about."""

    @property
    def dates(self) -> list[datetime.date]:
        return list(self.now)

    def parameters(self) -> Row:
        chosen = {"routes": list(self.routes) or None, "namesakes": list(self.namesakes)}
        return super().parameters() | {"both": [*self.before, *self.now]} | chosen

    def frame(self, query: str, **more: Any) -> pd.DataFrame:
        """The query gives `date`, a key or two as text, and numbers. This adds each date's `day_type` and `is_now`."""
        cursor = self.database.execute(query, self.parameters() | more)
        others = {"text", "text[]", "date"}
        numbers = [column.name for column in cursor.description or () if column.type_display not in others]
        found = frame_of(cursor).astype(dict.fromkeys(numbers, float)).fillna(dict.fromkeys(numbers, 0))
        return found.assign(day_type=found["date"].map(self.before | self.now), is_now=found["date"].isin(self.now))

    def without(self, days: Collection[datetime.date]) -> "Span":
        """A range that has no other dates keeps them."""
        now, before = ({day: own[day] for day in own if day not in days} or own for own in (self.now, self.before))
        return replace(self, now=now, before=before, date=max(now))

    def earlier(self) -> "Span":
        """The range that it is compared with."""
        return replace(self, now=self.before, before={}, date=max(self.before))

    def on(self, day: datetime.date) -> "Span":
        return replace(self, date=day)


def periods_of(day: Day) -> list[str]:
    """From the morning on."""
    [row] = day.rows("SELECT starts, periods FROM day_divisions WHERE dataset = %(dataset)s")
    in_order = sorted(
        zip(row["starts"], row["periods"], strict=True), key=lambda own: (own[0] < MORNING_MINUTE, own[0])
    )
    return list(dict.fromkeys(name for _, name in in_order))
