"""Decides which of a file's dates are real, so that a few wrong timestamps do not become days."""

from collections.abc import Mapping
from datetime import date

# (days away, share): a group of dates is stray when it lies this far from the real dates and has
# less than this share of the rows of the largest group.
ISOLATION = ((7, 0.001), (30, 0.02), (365, 0.34))


def real_dates(rows: Mapping[date, int]) -> set[date]:
    """The dates that are not isolated far from the bulk of the file."""
    groups: list[list[date]] = []
    for day in sorted(rows):
        if not groups or (day - groups[-1][-1]).days >= ISOLATION[0][0]:
            groups.append([])
        groups[-1].append(day)
    sized = sorted(((sum(rows[day] for day in group), group) for group in groups), key=lambda item: -item[0])
    real: list[list[date]] = []
    for size, group in sized:
        away = min((max((group[0] - other[-1]).days, (other[0] - group[-1]).days) for other in real), default=0)
        if not any(away >= days and size < share * sized[0][0] for days, share in ISOLATION):
            real.append(group)
    return {day for group in real for day in group}
