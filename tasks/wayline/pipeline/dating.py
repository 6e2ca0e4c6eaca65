"""Counts each file's rows by date, and gives those that are stray or undated a date of their own file.

A batch may hold the rows of many files. Its `owner` says for each row which of them it is from.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Ints
from wayline.pipeline.stray_dates import RECORDING, real_beyond, real_dates
from wayline.reading.row_filter import FILTERED

EPOCH = date(1970, 1, 1)
UNDATED = int(np.iinfo(np.int32).min)
_ALWAYS = (UNDATED + 1, int(np.iinfo(np.int32).max))

type Period = tuple[date, date]


class Verdict(NamedTuple):
    """In days since 1970: a file's real dates, within its period and beyond it, and the date of its other rows."""

    real: tuple[int, ...]
    beyond: tuple[int, ...]
    home: int


@dataclass(slots=True)
class Tally:
    """Of a file, or of one file in an archive."""

    period: Period | None
    rows: dict[tuple[int, bool], int] = field(default_factory=dict)
    """By day number, and by whether the row lies within `period`."""
    times: dict[int, set[int]] = field(default_factory=dict)
    """Some of each day's different times."""
    spans: dict[int, list[int]] = field(default_factory=dict)
    """Once the rows are settled, the [rows, first time, last time] of each day. Stray rows give no times."""

    def verdict(self, is_stated: bool, claimed: Collection[date]) -> Verdict | None:
        """None if it has no date at all. `claimed` are the dates beside its period that other files are named for."""
        times = tuple((day, min(len(own), RECORDING)) for day, own in self.times.items())
        return _verdict(self.period, tuple(self.rows.items()), times, is_stated, tuple(claimed))

    def days(self) -> dict[str, list[int]]:
        return {str(_date(day)): span for day, span in sorted(self.spans.items())}


def within_periods(rows: pa.Table, owner: Ints, tallies: Sequence[Tally], time: str, zones: Sequence[str]) -> Flags:
    """A name may give calendar dates, in one of the `zones`, where the rows have service dates."""
    periods = np.array([_day_numbers(tally.period) if tally.period else _ALWAYS for tally in tallies])
    first, last = periods[0] if (periods == periods[0]).all() else periods[owner].T

    def within(dates: keys.Column) -> Flags:
        day = keys.integers(dates, UNDATED)
        return np.asarray((first <= day) & (day <= last))

    inside, is_named = within(rows["date"]), first != _ALWAYS[0]
    for zone in zones if (is_named & ~inside).any() else ():
        inside |= is_named & within(keys.local_dates(rows[time], zone))
    return inside


def count(rows: pa.Table, owner: Ints, inside: Flags, tallies: Sequence[Tally], time: str) -> None:
    """Rows that the filter does not want make no date. On one that has no others, they count as stray."""
    wanted = ~keys.flags(rows[FILTERED]) if FILTERED in rows.column_names else slice(None)
    code, unfilled = _code(owner, keys.integers(rows["date"], UNDATED))[wanted], False
    found = pc.value_counts(pa.array(code * 2 + inside[wanted]))
    for own, rows_found in zip(*(keys.integers(part).tolist() for part in found.flatten()), strict=True):
        at, day = _decoded(own // 2)
        tally, key = tallies[at], (day, bool(own % 2))
        tally.rows[key] = tally.rows.get(key, 0) + rows_found
        unfilled |= len(tally.times.setdefault(day, set())) < RECORDING
    if unfilled:
        groups = pa.table({"code": code, "time": keys.integers(rows[time], 0)[wanted]}).group_by(
            "code", use_threads=False
        )
        found = groups.aggregate([("time", "distinct")])
        for own, times in zip(keys.integers(found["code"]).tolist(), found["time_distinct"].to_numpy(), strict=True):
            at, day = _decoded(own)
            tallies[at].times[day].update(times[:RECORDING].tolist())


def settle(
    rows: pa.Table, owner: Ints, inside: Flags, tallies: Sequence[Tally], verdicts: Sequence[Verdict], time: str
) -> tuple[Ints, Flags]:
    """Each row's final day, and whether it is stray. They are added to the tallies' spans."""
    day = keys.integers(rows["date"], UNDATED)
    real = [_code(at, own) for at, verdict in enumerate(verdicts) for own in verdict.real]
    beyond = [_code(at, own) for at, verdict in enumerate(verdicts) for own in verdict.beyond]
    code = _code(owner, day)
    stray = ~((np.isin(code, real) & inside) | np.isin(code, beyond))
    day[stray] = np.array([verdict.home for verdict in verdicts])[owner[stray]]
    times = pc.if_else(pa.array(stray), None, rows[time].cast(pa.int64()))
    groups = pa.table({"code": _code(owner, day), "time": times}).group_by("code", use_threads=False)
    found = groups.aggregate([([], "count_all"), ("time", "min"), ("time", "max")]).to_pydict()
    for own, added, first, last in zip(*map(found.get, ("code", "count_all", "time_min", "time_max")), strict=True):
        at, settled = _decoded(own)
        before, *ends = tallies[at].spans.get(settled, [0])
        ends += [] if first is None else [first, last]
        tallies[at].spans[settled] = [before + added, *([min(ends), max(ends)] if ends else [])]
    return day, stray


def _code(owner: Any, day: Any) -> Any:
    """One number for an owner and a day, or an array of those."""
    return (owner << 32) + (day - UNDATED)


def _decoded(code: int) -> tuple[int, int]:
    return code >> 32, (code & 0xFFFFFFFF) + UNDATED


@lru_cache(maxsize=4096)
def _verdict(
    period: Period | None,
    counts: tuple[tuple[tuple[int, bool], int], ...],
    different_times: tuple[tuple[int, int], ...],
    is_stated: bool,
    claimed: tuple[date, ...],
) -> Verdict | None:
    rows, others = Counter[date](), Counter[date]()
    for (day, within), found in counts:
        if day != UNDATED:
            (rows if within else others)[_date(day)] += found
    times = {_date(day): found for day, found in different_times if day != UNDATED}
    if is_stated:
        real, beyond = set(rows), set[date]()
    elif period and rows.total() >= others.total():
        real, beyond = set(rows), real_beyond(rows, others, times, claimed)
    else:  # A date in the name that most rows contradict is something else, such as the day of an export.
        real = beyond = real_dates(rows := rows + others, times)
    home = max(sorted(real), key=lambda day: rows[day]) if real else period and period[0]
    return Verdict(_day_numbers(real), _day_numbers(beyond), (home - EPOCH).days) if home else None


def _date(day: int) -> date:
    return EPOCH + timedelta(day)


def _day_numbers(days: Collection[date]) -> tuple[int, ...]:
    return tuple((day - EPOCH).days for day in days)
