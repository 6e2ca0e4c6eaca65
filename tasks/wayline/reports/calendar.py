"""The calendar of quality: each date's verdict, and how it differs from its peers."""

import math
from calendar import Calendar
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from statistics import median

from wayline.database.connection import Connection
from wayline.reports.day import OBJECTS, SHARE, Figure, Row, fewest_objects, quantity
from wayline.runs.run import QUIET

PEER_DAYS = 56
MIN_PEERS = 4
MAX_Z = 4.0
MAD_TO_SIGMA = 1.4826
# Peers that are nearly alike would make any difference look large.
LEAST_CHANGE = 0.2
LEAST_SHARE_CHANGE = 0.05
TITLES = {
    "published": "Published",
    "warned": "Published with warnings",
    "blocked": "Blocked",
    "failed": "Failed",
    "no_service": "No service",
    "quiet": "Nothing recorded",
}


@dataclass(frozen=True)
class Entry:
    date: date
    state: str
    figures: Mapping[str, Figure]
    warnings: int = 0
    message: str | None = None
    unusual: Sequence[str] = ()
    """Each way in which the date is unlike its peers, as a sentence."""

    @property
    def verdict(self) -> str:
        if self.message == QUIET:
            return "quiet"
        return "warned" if self.state == "published" and self.warnings else self.state

    @property
    def title(self) -> str:
        return TITLES.get(self.verdict, self.verdict.capitalize())

    @property
    def stopped(self) -> bool:
        return self.state in {"blocked", "failed"}

    @property
    def needs_attention(self) -> bool:
        return self.stopped or bool(self.unusual)


type Entries = dict[date, Entry]


def load(database: Connection, dataset: str) -> Entries:
    query = "SELECT date, state, figures, warnings, message FROM quality_calendar WHERE dataset = %s ORDER BY date"
    fewest = fewest_objects(database, dataset)
    entries = {
        day: Entry(day, state, figures_of(figures, fewest), warnings, message)
        for day, state, figures, warnings, message in database.execute(query, [dataset])
    }
    return {day: compared(entry, entries) for day, entry in entries.items()}


def latest(entries: Entries) -> date | None:
    """The last date with data. One that was only asked for, perhaps by mistake, has none."""
    return max((day for day, entry in entries.items() if entry.figures or entry.state == "published"), default=None)


def figures_of(stored: Sequence[Row], fewest: int) -> dict[str, Figure]:
    """Of fewer objects than `fewest`, only their number and the counts of rows."""
    figures = {figure["name"]: Figure(**figure) for figure in stored}
    if are_too_few(figures, fewest):
        return {name: figure for name, figure in figures.items() if name == OBJECTS or figure.is_of_rows}
    return figures


def are_too_few(figures: Mapping[str, Figure], fewest: int) -> bool:
    return OBJECTS in figures and (figures[OBJECTS].value or 0) < fewest


def compared(entry: Entry, entries: Entries) -> Entry:
    """Judge each figure by its robust z-score: its distance from the peers' median, in their median deviations."""
    name, peers = _peers(entry.date, entries)
    unusual = []
    for figure in entry.figures.values():
        others = [peer.figures[figure.name].value for peer in peers if figure.name in peer.figures]
        values = [value for value in others if value is not None]
        if figure.value is None or len(values) < MIN_PEERS:
            continue
        usual = median(values)
        spread = MAD_TO_SIGMA * median(abs(value - usual) for value in values)
        if not figure.unit:  # A count varies by its square root through chance alone.
            spread = max(spread, math.sqrt(usual), 1)
        least = LEAST_SHARE_CHANGE if figure.unit == SHARE else LEAST_CHANGE * abs(usual)
        if abs(figure.value - usual) > max(MAX_Z * spread, least):
            typical = quantity(usual if figure.unit else round(usual), figure.unit)
            unusual.append(f"{figure.name}: {figure}, against a median of {typical} on {len(values)} other {name}.")
    return replace(entry, unusual=unusual)


def months(days: Sequence[date]) -> Iterator[tuple[date, list[date | None]]]:
    """Each month that holds one of the dates, with its days from a Monday on."""
    for first in sorted({day.replace(day=1) for day in days}):
        numbers = Calendar().itermonthdays(first.year, first.month)
        yield first, [first.replace(day=number) if number else None for number in numbers]


def _peers(day: date, entries: Entries) -> tuple[str, list[Entry]]:
    """Published dates nearby on the same day of the week; failing that, in the same part of the week."""
    near = (entries.get(day + timedelta(shift)) for shift in range(-PEER_DAYS, PEER_DAYS + 1) if shift)
    published = [entry for entry in near if entry and entry.state == "published"]
    if len(same := [entry for entry in published if entry.date.weekday() == day.weekday()]) >= MIN_PEERS:
        return f"{day:%A}s", same
    weekend = day.weekday() >= 5
    alike = [entry for entry in published if (entry.date.weekday() >= 5) == weekend]
    return "weekend days" if weekend else "weekdays", alike
