"""A published date loses no rows unless the run is forced.

A date whose files have been archived stays as it is, and the run succeeds. A date whose file was cut, or that would be
replaced by much less, is blocked. Ingest decides what the files alone show. After cleaning, the rows themselves are
compared, which tells a file that is gone from one that was only packed, split or renamed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from wayline import keys
from wayline.errors import InputError
from wayline.geodesy import Flags, Ints
from wayline.pipeline.inputs import InputRow
from wayline.reading.fields import ID_FIELDS
from wayline.runs.run import Note, Run

LEAST_KEPT = 0.9
"""Of a date's rows, or of a file's. Mending a file takes a few away."""
LEAST_OF_RESULTS = 0.5
"""Of a table that is found with the help of other files, such as stop visits with a GTFS."""
FILES_NAMED = 3
ADVICE = "Put that back, or replace the date with --force."


@dataclass(frozen=True)
class Present:
    """The source as it is now."""

    hashes: set[str]
    dates: dict[str, list[date]]
    """By the name of a file or of an archive's member, the first and last date of its rows, if it has any."""

    def changed(self, published: Iterable[InputRow]) -> list[InputRow]:
        """A date's own files whose content is nowhere in the source any more."""
        return [row for row in published if row["role"] == "source" and row["sha256"] not in self.hashes]

    def has_archived(self, file: InputRow, day: date) -> bool:
        """Whether the file is gone, or has moved on to later dates, as one does that always holds the latest."""
        dates = self.dates.get(file["source_file"])
        return dates is None or (bool(dates) and day <= dates[0] and day < dates[-1])

    def cut(self, published: Iterable[InputRow], day: date) -> list[InputRow]:
        """The files that have changed, and were not archived."""
        return [file for file in self.changed(published) if not self.has_archived(file, day)]

    def told(self, files: Sequence[InputRow]) -> str:
        causes = [
            f"{name} {'has lost rows' if name in self.dates else 'is gone'}"
            for name in sorted({file["source_file"] for file in files})
        ]
        more = [f"and so on for {len(causes):,} files in all"] * (len(causes) > FILES_NAMED)
        return ", ".join(causes[:FILES_NAMED] + more)


PRESENT = Note("present", TypeAdapter(Present))


def published_inputs(run: Run[Any], days: Collection[date], names: Collection[str] = ()) -> dict[date, list[InputRow]]:
    """The source files of those of `days` that are published, and of the dates that files of these `names` made."""
    query = """
        SELECT date, role, source_file, path, sha256, source_file_id, rows, NULL
        FROM published_days p LEFT JOIN (SELECT * FROM day_inputs WHERE role IN ('source', 'neighbour')) i
            USING (dataset, date)
        WHERE dataset = %(dataset)s AND (date = ANY(%(days)s) OR date IN (
            SELECT date FROM day_inputs JOIN unnest(%(names)s::text[]) AS source_file USING (source_file)
            WHERE dataset = %(dataset)s))"""
    found = defaultdict[date, list[Any]](list)
    for day, *row in run.database.execute(query, {"dataset": run.dataset.name, "days": [*days], "names": [*names]}):
        found[day] += [dict(zip(InputRow.__annotations__, row, strict=True))] if row[0] else []
    return TypeAdapter(dict[date, list[InputRow]]).validate_python(found)


def held_back(
    day: date, published: Sequence[InputRow], now: Sequence[InputRow], present: Present, is_forced: bool
) -> tuple[str, str] | None:
    """The state and message of a published date that goes no further than ingest."""
    changed, cut = present.changed(published), present.cut(published, day)
    if not now:
        if cut:
            return "blocked", f"{present.told(cut)}, and this date has none left. To take it away, `wayline remove` it."
        return "unchanged", present.told(changed) or "the source has no rows on it any more"
    known = {file["sha256"] for file in published}
    if changed and not cut and not is_forced and all(file["sha256"] in known for file in now if file["rows"]):
        return "unchanged", present.told(changed)
    return None


def compare_rows(run: Run[Any], day: date, table: str, kept: int) -> bool:
    """Ends the date if its cleaned rows, in `table`, lack what is published. Returns whether they are much fewer."""
    query = """
        SELECT (SELECT min(run_id) FROM day_inputs WHERE {own}),
               coalesce((SELECT sum(rows) FROM day_tables WHERE {own} AND table_name = %(table)s),
                        (SELECT rows FROM row_counts WHERE {own} AND stage = 'clean' AND outcome = 'kept'), 0)::bigint
    """.format(own="dataset = %(dataset)s AND date = %(day)s")
    [(run_id, before)] = run.database.execute(query, {"dataset": run.dataset.name, "day": day, "table": table})
    is_short = kept < LEAST_KEPT * before
    if not before or run.is_forced:
        return bool(is_short)
    present, lost = run.load(PRESENT), []
    if changed := present.changed(published_inputs(run, [day])[day]):
        parts = run.lake.parts(table, day, run_id)  # They may have expired. Then only the counts tell.
        old = _Rows.of(run, parts if sum(map(run.lake.count, parts)) == before else [])
        new = _Rows.of(run, run.parts(table, [day]))
        lost = _files_with_losses(changed, run.read("day_inputs", day), old, new, present)
        has_nothing_new = np.isin(new.mark ^ new.owner, old.mark ^ old.owner).all()
        if lost and has_nothing_new and all(present.has_archived(file, day) for file in lost):
            run.end_day(day, "unchanged", present.told(lost))
            return False
    if lost or is_short:
        cause = present.told(lost or changed) or "cleaning keeps fewer of the files' rows"
        change = f"fall from {before:,} to {kept:,} rows" if kept < before else "lose rows that are published"
        run.end_day(day, "blocked", f"it would {change}: {cause}. {ADVICE}")
    return False


def compare_results(run: Run[Any], day: date) -> None:
    """Blocks the date if a file other than its source has changed, and with it most of a main table would go."""
    query = """
        SELECT table_name, sum(t.rows)::bigint, ARRAY(
            SELECT sha256 FROM day_inputs i WHERE (i.dataset, i.date) = (t.dataset, t.date))
        FROM unnest(%s::text[]) WITH ORDINALITY AS main (table_name, place) JOIN day_tables t USING (table_name)
        JOIN runs made USING (run_id) JOIN runs own ON own.settings_hash = made.settings_hash
        WHERE own.run_id = %s AND NOT own.forced AND t.dataset = own.dataset AND date = %s
        GROUP BY t.dataset, date, table_name, place ORDER BY place"""
    main, written = [name for name, table in run.contracts.items() if table.is_headline], run.written(day)
    for table, before, known in run.database.execute(query, [main, run.id, day]).fetchall():
        if (rows := sum(written.get(table, {}).values())) < LEAST_OF_RESULTS * before:
            others = (row for row in run.read("day_inputs", day) if row["rows"] is None and row["path"])
            if names := [
                row["source_file"] for row in others if row["role"] != "neighbour" and row["sha256"] not in known
            ]:
                cause = f"{' and '.join(names)} changed"
                run.end_day(day, "blocked", f"{table} would fall from {before:,} to {rows:,} rows: {cause}. {ADVICE}")


def require_no_newer(run: Run[Any], day: date) -> None:
    """A slow run must not publish over one that started later and found more."""
    query = "SELECT DISTINCT sha256 FROM day_inputs WHERE (dataset, date, role) = (%s, %s, 'source') AND run_id > %s"
    newer = {sha256 for (sha256,) in run.database.execute(query, [run.dataset.name, day, run.id])}
    if newer and newer - run.load(PRESENT).hashes and not run.is_forced:
        raise InputError(f"a run that started later has published {day} from newer files. Start a new run.")


@dataclass(frozen=True)
class _Rows:
    """Cleaned rows. A `mark` is a hash of a row's time and places, and is the same whichever file held the row."""

    mark: Ints
    owner: Ints
    """A hash of its id, which a renamed file may have changed."""
    time: Ints
    file: Ints | None
    source_row: Ints | None
    """These two are None where the table does not say."""

    @classmethod
    def of(cls, run: Run[Any], parts: Sequence[str]) -> "_Rows":
        from pandas.util import hash_pandas_object

        if not parts:
            return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), None, None)
        schema = run.lake.schema(parts[0])
        times = [column.name for column in schema if pa.types.is_timestamp(column.type)]
        what = ["time"] if "time" in times else times[:1]
        what += sorted(name for name in schema.names if name.rpartition("_")[2] in {"lon", "lat"})
        ids = [name for name in schema.names if name in {"source_file_id", "source_row"}]
        whose = [name for name in ID_FIELDS if name in schema.names]
        rows = pa.concat_tables([run.lake.read(own, what + ids + whose) for own in parts], promote_options="permissive")
        mark, owner = (
            hash_pandas_object(rows.select(names).to_pandas(), index=False).to_numpy().view(np.int64)
            if names
            else np.zeros(len(rows), np.int64)
            for names in (what, whose if "time" in times else [])  # The ids of taxi trips are made up from their rows.
        )
        file, row = (keys.integers(rows[name]) if name in ids else None for name in ("source_file_id", "source_row"))
        return cls(mark, owner, keys.integers(rows[what[0]], 0), file, row)

    def by_file(self, files: Iterable[int | None]) -> dict[int | None, Ints]:
        """The positions of each file's rows. Where that is not known, any row may be any file's."""
        if self.file is None:
            return dict.fromkeys(files, np.arange(len(self.mark)))
        order = np.argsort(self.file)
        ids = self.file[order]
        return {file: order[slice(*np.searchsorted(ids, [file or 0, (file or 0) + 1]))] for file in files}


def _files_with_losses(
    changed: Sequence[InputRow], inputs: Sequence[Any], old: _Rows, new: _Rows, present: Present
) -> list[InputRow]:
    """A file that is about as long as it was may have been corrected, so only what it has lost at an end counts."""
    now = {row["source_file"]: row for row in inputs if row["role"] == "source"}
    is_absent, lost = ~np.isin(old.mark, new.mark), []
    had = old.by_file(file["source_file_id"] for file in changed)
    has = new.by_file(file["source_file_id"] for file in now.values())
    for file in changed:
        name, own = file["source_file"], had[file["source_file_id"]]
        absent = is_absent[own]
        rows, is_cut = file["rows"] or 0, False
        if name in now:
            is_cut = _is_cut(old, own, absent, new, has[now[name]["source_file_id"]], now[name]["rows"] < rows)
        if name in now and now[name]["rows"] >= LEAST_KEPT * rows:
            absent &= old.time[own] < new.time[has[now[name]["source_file_id"]]].min(initial=np.iinfo(np.int64).max)
        elif not len(old.mark):
            absent = np.ones(1, bool)
        if is_cut or absent.sum() > (1 - LEAST_KEPT) * len(absent) * (name in present.dates):
            lost.append(file)
    return lost


def _is_cut(old: _Rows, had: Ints, absent: Flags, new: _Rows, has: Ints, is_shorter: bool) -> bool:
    """Whether a file has lost its first or its last rows, however few. Small cuts would add up from run to run.

    Cleaning may also reject a first row once the file has grown, but then the others have not moved up.
    """
    if old.file is None or old.source_row is None or new.source_row is None or absent.all() or not absent.any():
        return False
    before, kept = old.source_row[had], has[np.isin(new.mark[has], old.mark[had])]
    has_moved_up = len(kept) and new.source_row[kept].min() < before[~absent].min()
    return bool((absent[before.argmin()] and has_moved_up) or (absent[before.argmax()] and is_shorter))
