"""The raw rows that cleaning gets for each date: its own, and those of its neighbours that may bear on them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.keyed.shuffle import Piece
from wayline.lake.files import Lake
from wayline.pipeline.inputs import RawPart

# Service dates overlap in time. Copies of one ping that name different trips can land on different dates.
OVERLAPPING_DAYS = (-2, -1, 1, 2)
REACH = timedelta(max(OVERLAPPING_DAYS))


@dataclass(frozen=True)
class RawRows:
    """Rows of neighbouring dates within a date's span of time are marked `of_other_date`.

    `days_after` says how much later a row's own date is.
    """

    lake: Lake
    columns: Sequence[str]
    """Those of the key."""
    spans: Mapping[date, tuple[int, int]]

    def pieces(self, raw: Mapping[date, Sequence[RawPart]], days: Sequence[date]) -> list[Piece]:
        wanted, rows, takers = set(days), Counter[str](), defaultdict[str, set[date]](set)
        for day, parts in raw.items():
            others = [other for shift in OVERLAPPING_DAYS if (other := day - timedelta(shift)) in wanted]
            for part in parts:
                if found := {other for other in others if self._overlaps(other, part["times"])} | (wanted & {day}):
                    rows[part["path"]] += part["rows"]
                    takers[part["path"]] |= found
        return [Piece(path, count, frozenset(takers[path])) for path, count in rows.items()]

    def read(self, piece: Piece) -> Iterator[pa.Table]:
        days = pa.array(piece.days, pa.date32())
        first, last = np.array([self.spans.get(day, (1, 0)) for day in days.to_pylist()] + [(1, 0)]).T
        period = min(piece.days) - REACH, max(piece.days) + REACH
        for rows in self.lake.row_groups(piece.path, piece.share, period=period):
            rank, own = keys.ranks(rows["date"])
            # Where the time has another name, dates are those of the calendar and do not overlap.
            for shift in (0, *OVERLAPPING_DAYS) if "time" in rows.column_names else [0]:
                dates = pc.subtract(own.cast(pa.int32()), np.int32(shift)).cast(pa.date32())
                if (taker := keys.integers(pc.index_in(dates, days))).max() < 0:
                    continue
                taken = (taker >= 0)[rank]
                if shift:
                    time = keys.integers(rows["time"])
                    taken &= (first[taker][rank] <= time) & (time <= last[taker][rank]) & ~keys.flags(rows["stray"])
                if taken.any():
                    yield _marked(rows if taken.all() else rows.filter(taken), dates.take(rank[taken]), shift)

    def key(self, day: date, rows: pa.Table) -> keys.Column:
        if len(self.columns) == 1:
            return rows[self.columns[0]]
        parts = (rows[name].cast(pa.string()) for name in self.columns)
        return pc.binary_join_element_wise(*parts, "/", null_handling="replace")

    def _overlaps(self, day: date, times: Sequence[int]) -> bool:
        return bool(times) and day in self.spans and times[0] <= self.spans[day][1] and self.spans[day][0] <= times[1]


def _marked(rows: pa.Table, dates: pa.Array, shift: int) -> pa.Table:
    rows = rows.set_column(rows.column_names.index("date"), "date", dates)
    rows = rows.append_column("of_other_date", pa.repeat(bool(shift), len(rows)))
    return rows.append_column("days_after", pa.repeat(pa.scalar(shift, pa.int32()), len(rows)))
