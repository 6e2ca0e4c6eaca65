"""Which dates the calendar takes to be unlike their peers."""

from datetime import date, timedelta

import numpy as np

from wayline.reports.calendar import Entry, compared, months
from wayline.reports.day import SHARE, Figure

MONDAY = date(2026, 3, 2)
WEEK = [70_000] * 5 + [40_000, 25_000]


def entry(offset, rows, share=0.01, state="published"):
    figures = [Figure("Rows", rows), Figure("Rejected", share, SHARE)]
    return Entry(MONDAY + timedelta(offset), state, {figure.name: figure for figure in figures})


def flagged(*listed):
    entries = {item.date: item for item in listed}
    found = {(day - MONDAY).days: compared(item, entries).unusual for day, item in entries.items()}
    return {offset: reasons for offset, reasons in found.items() if reasons}


def test_in_a_noisy_growing_year_only_the_holiday_and_the_bad_feed_stand_out():
    noise = np.random.default_rng(1).normal(1, 0.03, 365)
    year = [entry(day, round(WEEK[day % 7] * (1 + day / 1000) * noise[day]), 0.01 * noise[day]) for day in range(365)]
    found = flagged(*year, entry(84, 27_000), entry(202, 30_000, share=0.09))
    assert list(found) == [84, 202]
    assert found[84][0].startswith("Rows: 27,000, against a median of 7")
    assert found[202] == ["Rejected: 9.0%, against a median of 1.0% on 16 other Sundays."]


def test_one_week_compares_weekdays_and_leaves_the_weekend_alone():
    found = flagged(*(entry(day, rows) for day, rows in enumerate(WEEK)), entry(2, 7_000))
    assert found == {2: ["Rows: 7,000, against a median of 70,000 on 4 other weekdays."]}


def test_stopped_dates_are_judged_but_are_no_peers():
    days = [entry(day, 500) for day in range(4)] + [entry(day, 5, state="blocked") for day in (4, 7, 8, 9, 10, 11)]
    assert list(flagged(*days)) == [4, 7, 8, 9, 10, 11]


def test_small_counts_may_vary_by_chance():
    assert not flagged(*(entry(day, 4) for day in range(4)), entry(4, 9))


def test_a_month_starts_under_its_day_of_the_week():
    [(first, days)] = months([MONDAY, MONDAY + timedelta(9)])
    assert days[:8] == [None] * 6 + [first, MONDAY]
