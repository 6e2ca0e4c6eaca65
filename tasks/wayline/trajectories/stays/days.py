"""Finds a run's stays so that days join up, whatever order they are run in.

The scan goes forward only. Each known date leaves a *carry*: the open run and the previous stay of each object. A run
takes up the carry of the last known date before its own, and goes on past its own dates for as long as the carry comes
out different from the stored one. Unknown dates are scanned as empty.

Each stay, each *link* from the previous stay to it and each trip remembers the span in which it was `settled`, and is
filed under the date on which it starts. To bring a date up to date, keep its rows that were settled in spans not
scanned, and add the new ones. The work depends on how long stays last, and not on the length of the history.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from wayline import keys
from wayline.errors import InputError
from wayline.flows.spark_jobs import SILENCES
from wayline.keyed.partitions import PARTITION_ROWS
from wayline.keyed.passes import reduce_across_days
from wayline.keyed.shuffle import Piece
from wayline.pipeline.inputs import DATES
from wayline.pipeline.mixing import conversion_of
from wayline.runs.history import History
from wayline.runs.run import Note, Run
from wayline.tables.conformance import ARROW_TYPES
from wayline.trajectories import steps
from wayline.trajectories.settings import Settings
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.tables import SCANNED, StaysKernel, read_scanned
from wayline.trajectories.stays.timeline import Span, latest_until, timeline
from wayline.trajectories.steps import CLEANED
from wayline.trajectories.streets.reference import count_matched, roads_of
from wayline.trajectories.trips.modes import ModeRule
from wayline.trajectories.trips.ways import Ways
from wayline.wording import counted

BATCH_ROWS = 10_000_000
"""A job takes whole dates up to about this many rows, which also bounds what one object can bring to a partition."""
MATCHED_ROWS = 250_000
"""Of a partition that is matched to roads. A row then takes far more memory and time."""
WITH_ROWS = "_dates_with_rows.json"
UNDER_WAY = ["since", "last", "end", "times"]
"""The times in a carry from which a journey or a silence may have begun."""
HISTORY: Note[str | None] = Note("history", TypeAdapter(str | None))
"""The fingerprint of the published dates that the stays were joined up with."""


def stays(run: Run[Settings], removed: Sequence[date] = ()) -> str:
    """The published dates in `removed` are taken as unknown."""
    if run.dataset.source.view == "moves":
        run.save(HISTORY, None)
        return "the source has moves already"
    history, own, conversion = History(run), set(run.days()), conversion_of(run)
    removed = conversion.vacated if conversion else removed
    run.save(HISTORY, history.fingerprint())
    run.set_neighbours([])
    scanned, affected = _Scan(run, history, own, set(removed)).go()
    for day in sorted(affected):
        _keep(run, history, day, scanned)
        if day not in own:
            _adopt(run, history, day, is_scanned=any(span.first == day for span in scanned))
        count_matched(run, day)
    found = f"{run.count('found_stays', own):,} stays, {run.count('trips', own):,} trips"
    found += f", {run.count('street_passes', own):,} street passes" if roads_of(run) else ""
    return found + (f"; {counted(len(affected - own), 'other date')} brought up to date" if affected - own else "")


def take_over(run: Run[Settings], days: Sequence[date]) -> None:
    """Make published dates the run's neighbours as they are, so that it finds their flows again."""
    history = History(run)
    run.save(HISTORY, history.fingerprint())
    run.set_neighbours(days)
    for day in days:
        _keep(run, history, day, [])
        _adopt(run, history, day, is_scanned=False)
        count_matched(run, day)


class _Scan:
    def __init__(self, run: Run[Settings], history: History, own: set[date], removed: set[date]) -> None:
        self.run, self.history, self.own, self.removed = run, history, own, removed
        self.zone, self.table = run.dataset.zone, CLEANED[run.dataset.source.view]
        self.rule = StayRule(**run.dataset.stays.model_dump())
        modes = run.dataset.modes
        ways = Ways.read(*map(run.dataset.resolve, modes.ways)) if modes.ways else None
        self.modes = ModeRule(modes.run_mps, modes.bike_mps, ways)
        self.roads, self.fleet = roads_of(run), None if run.dataset.fleet == "auto" else run.dataset.fleet
        # A stay that is given may end any time after it starts.
        self.reach_us = self.rule.max_gap_us if self.table == "points" else np.inf
        self.known = sorted(own | set(history.days) - removed)
        self.spans = timeline(self.known, _dates_with_rows(run, removed))
        self.scanned: list[Span] = []

    def go(self) -> tuple[list[Span], set[date]]:
        """The spans scanned, and the dates whose stays or links may have changed."""
        mine = {i for i, span in enumerate(self.spans) if span.first in self.own}
        pending = mine | {j for i in mine for j in (i - 1, i + 1) if j >= 0 and self.spans[j].unknown}
        affected, pending = set(self.own), pending | self._around_removed()
        while pending:
            first = min(pending)
            batch = self._batch(first, pending)
            carry = self._carry(self.spans[first - 1]) if first else []
            affected |= {span.first for span in batch if not span.unknown} | self._dates_in(
                carry, batch[0].first
            ) - self.removed
            self.run.set_neighbours(affected - self.own)  # First, so that a retry knows where to clear.
            self._scan(batch, carry, label=str(first))
            pending -= set(range(first, first + len(batch)))
            if not batch[-1].unknown and not self._is_unchanged(batch[-1].first):
                pending.add(first + len(batch))
        return self.scanned, affected

    def _around_removed(self) -> set[int]:
        """The spans from the first removed date to the known date after the last, or to where its rows were settled."""
        if not self.removed:
            return set()
        parts = (part for day in self.removed for table in _filed(self.run) for part in self.history.parts(table, day))
        filed = (self.run.lake.read(part, ["settled"]) for part in parts)
        following = [day for day in self.known if day > max(self.removed)][:1]
        last = max([*self.removed, *following, *(pc.max(rows["settled"]).as_py() for rows in filed if rows)])
        return {i for i, span in enumerate(self.spans) if min(self.removed) < span.end and span.first <= last}

    def _batch(self, first: int, pending: set[int]) -> list[Span]:
        """A batch ends on a known date, where the carry is stored, or on a silence that nothing crosses."""
        batch, rows = [], 0
        for i, span in enumerate(self.spans[first:], first):
            batch.append(span)
            if span.ends_every_trace(self.reach_us, self.zone):
                break
            if not span.unknown:
                rows += sum(map(self.run.lake.count, self._input(span.first)))
                if rows >= BATCH_ROWS or i + 1 not in pending:
                    break
        return batch

    def _scan(self, batch: Sequence[Span], carry: list[str], label: str) -> None:
        lake = self.run.lake
        parts = [part for span in batch if not span.unknown for part in self._input(span.first)]
        parts += self._fixes_on_the_way(carry, batch[0].first)
        if parts or carry:
            pieces = [[Piece(part, lake.count(part)) for part in own] for own in (parts, carry)]
            kernel = StaysKernel(
                bool(carry), batch, self.known, self.rule, self.zone, self.modes, self.roads, self.fleet
            )
            read = partial(read_scanned, lake, SCANNED[self.table], frozenset(carry))
            reduce_across_days(self.run, read, pieces, kernel, label, MATCHED_ROWS if self.roads else PARTITION_ROWS)
        self.scanned += batch

    def _fixes_on_the_way(self, carry: list[str], first: date) -> list[str]:
        """The points of earlier dates that journeys have passed, or may start from. Expired ones are done without."""
        parts: list[str] = []
        for day in self._dates_on_the_way(carry, first):
            with suppress(InputError):
                parts += self._input(day)
        return parts

    def _dates_on_the_way(self, carry: list[str], first: date) -> list[date]:
        """The known dates before `first` over which a journey or a silence of the carry may have lasted."""
        since = min(self._dates_of(carry, UNDER_WAY), default=first)
        return [day for day in self.known if since <= day < first]

    def _input(self, day: date) -> list[str]:
        return self.run.parts(self.table, [day]) if day in self.own else self.history.parts(self.table, day)

    def _carry(self, span: Span) -> list[str]:
        if span.unknown:
            return []
        return (
            self.run.parts("carry", [span.first]) if span in self.scanned else self.history.parts("carry", span.first)
        )

    def _dates_in(self, carry: list[str], first: date) -> set[date]:
        """The dates under which the open runs, and the links and trips that will lead to them, are or were filed.

        What is inferred in a silence may start on any of its dates.
        """
        days = self._dates_of(carry, ["start", "left", *UNDER_WAY]).union(self._dates_on_the_way(carry, first))
        return {latest_until(known, day) for day in days for known in (self.known, self.history.days) if known}

    def _dates_of(self, carry: list[str], names: list[str]) -> set[date]:
        days, lake = set(), self.run.lake
        for part in carry:
            for column in lake.read(part, [name for name in names if name in lake.schema(part).names]).columns:
                column = pc.list_flatten(column) if pa.types.is_list(column.type) else column
                time = column.drop_null().cast(pa.int64()).cast(keys.INSTANT)
                days |= set(pc.unique(keys.local_dates(time, self.zone)).to_pylist())
        return days

    def _is_unchanged(self, day: date) -> bool:
        """Whether the dates after this one come out as before."""
        if day not in self.history.days:
            return False
        parts = self.run.parts("carry", [day]), self.history.parts("carry", day)
        if not all(parts):
            return not any(parts)
        since = min(self._dates_of(parts[0], ["since"]), default=date.max)
        if any(since <= changed <= day for changed in self.own | self.removed):  # A trip may have another path.
            return False
        since = min(self._dates_of(parts[0], UNDER_WAY), default=date.max)
        if any(since < changed <= day for changed in self.own - set(self.history.days) | self.removed):
            return False  # What is inferred in a silence may be filed under another date.
        new, old = (pa.concat_tables(map(self.run.lake.read, own)).sort_by("object_id") for own in parts)
        return set(old.column_names) == set(new.column_names) and bool(new.select(old.column_names).equals(old))


def _dates_with_rows(run: Run[Settings], removed: set[date]) -> set[date]:
    """Those that the source has ever had. The lake keeps them, since a removal reads no source."""
    stored = set(map(date.fromisoformat, run.lake.read_json(WITH_ROWS))) if run.lake.exists(WITH_ROWS) else set()
    days = stored | removed | set(run.load(DATES) if run.has(DATES) else ())
    if days != stored:
        run.lake.write_json(WITH_ROWS, sorted(map(str, days)))
    return days


def _filed(run: Run[Settings]) -> list[str]:
    """The tables whose rows are filed under the date on which they start."""
    return [name for name in steps.stays.writes if "settled" in run.contracts[name].working]


def _keep(run: Run[Settings], history: History, day: date, scanned: Sequence[Span]) -> None:
    """Carry over the date's published rows that were settled in none of these spans, one file at a time.

    They get nulls in the columns that an earlier release did not write.
    """
    for table in _filed(run):
        columns = {name: ARROW_TYPES[own.type] for name, own in run.contracts[table].written.items()}
        for number, part in enumerate(history.parts(table, day)):
            rows = keys.with_fields(run.lake.read(part), SILENCES if table == "found_stays" else pa.schema(columns))
            for span in scanned if "settled" in rows.column_names else ():
                rows = rows.filter((pc.field("settled") < span.first) | (pc.field("settled") >= span.end))
            if "settled" in rows.column_names or not scanned:
                run.write(table, day, rows, part=f"kept-{number}")


def _adopt(run: Run[Settings], history: History, day: date, is_scanned: bool) -> None:
    """Carry over those of a neighbour's small tables that publishing will replace."""
    run.clear(["row_counts"], [day], of_all_tasks=True)  # The date may also have been asked for, and been blocked.
    counts = history.read("row_counts", day)
    if counts is not None:
        run.write("row_counts", day, counts.filter(pc.field("stage") == "clean"))
    if not is_scanned and (carry := history.read("carry", day)) is not None:
        run.write("carry", day, carry)
