"""A dataset's history as a row of spans: each known date, and each stretch of unknown ones."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from wayline.trajectories.cleaning.tracking import midnight_us
from wayline.trajectories.stays.scan import Step


@dataclass(frozen=True)
class Span:
    first: date
    end: date
    """The first date after the span; `date.max` for the unknown future."""
    unknown: bool
    is_blind: bool = False
    """Whether the source has had rows on one of its dates, which are not published."""

    def step(self, zone: str) -> Step:
        return Step(float("inf") if self.end == date.max else midnight_us(self.end, zone), self.unknown, self.is_blind)

    def ends_every_trace(self, max_gap_us: float, zone: str) -> bool:
        """Whether nothing from before the span can reach the dates after it."""
        lasts_us = self.step(zone).end_us - midnight_us(self.first, zone)
        return self.unknown and lasts_us >= max_gap_us


def timeline(known: Iterable[date], with_rows: Collection[date]) -> list[Span]:
    days, spans = sorted(known), []
    for day, following in zip(days, [*days[1:], date.max], strict=True):
        spans.append(Span(day, day + timedelta(1), unknown=False))
        if spans[-1].end < following:
            is_blind = any(day < other < following for other in with_rows)
            spans.append(Span(spans[-1].end, following, unknown=True, is_blind=is_blind))
    return spans


def latest_until(known: Sequence[date], day: date) -> date:
    """The known date that holds what happens on `day`. A stay given as such may end on a date that has no rows."""
    return known[max(bisect_right(known, day) - 1, 0)]
