"""Which dates need running: a published date is left alone until something that decides it changes."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from wayline.datasets.settings import fingerprint
from wayline.machine import addresses
from wayline.machine.home import code_version
from wayline.pipeline.hashes import content_hashes
from wayline.pipeline.inputs import LATE_INPUTS, InputRow
from wayline.runs.run import Run


def missed(run: Run[Any]) -> list[date]:
    """For a scheduled run, the dates before its own that the schedule has passed over, as it does after a long stop."""
    query = """
        SELECT generate_series(max(r.last_date) + 1, own.first_date - 1, interval '1 day')::date
        FROM runs own JOIN runs r ON r.dataset = own.dataset AND r.run_id < own.run_id AND r.last_date <= own.last_date
        WHERE own.run_id = %s AND own.scheduled AND r.scheduled
          AND (r.state <> 'failed' OR r.run_id IN (SELECT run_id FROM run_days WHERE dataset = own.dataset))
        GROUP BY own.first_date
    """
    return [day for (day,) in run.database.execute(query, [run.id])]


def reopened(run: Run[Any], sources: Mapping[date, str]) -> list[date]:
    """For a scheduled run, the dates whose source files are no longer those that they were last run with."""
    query = """
        SELECT DISTINCT ON (date) date, sources_hash FROM run_days JOIN runs USING (dataset, run_id)
        WHERE dataset = %(dataset)s AND run_id <> %(run)s AND NOT neighbour AND sources_hash IS NOT NULL
          AND (SELECT scheduled FROM runs WHERE run_id = %(run)s)
        ORDER BY date, started_at DESC
    """
    last = run.database.execute(query, {"dataset": run.dataset.name, "run": run.id})
    return [day for day, seen in last if sources.get(day, seen) != seen]


def trading_rows(
    days: Collection[date], published: Mapping[date, Sequence[InputRow]], now: Mapping[date, Sequence[InputRow]]
) -> set[date]:
    """The published dates beside `days` that have another share of the same file than they had.

    A new GTFS can move a night's pings to the next service date. Running only that one would store them twice.
    """

    def shares(files: Sequence[InputRow]) -> dict[int | None, int | None]:
        return {file["source_file_id"]: file["rows"] for file in files if file["role"] == "source"}

    beside = {day + timedelta(shift) for day in days for shift in (-1, 1)} & published.keys() & now.keys()
    used = {file for day in days for file in shares(now[day])}
    pairs = {day: (shares(published[day]), shares(now[day])) for day in beside}
    return {day for day, (old, new) in pairs.items() if any(old[file] != new.get(file) for file in used & old.keys())}


def skip_unchanged(run: Run[Any]) -> str:
    settings, database = run.dataset, run.database
    files = content_hashes([path for path in settings.own_code() if path.is_file()], f"{settings.name}/code")
    late = run.load(LATE_INPUTS) if run.has(LATE_INPUTS) else []
    shared = [settings.settings_hash(), code_version(), files, late, bool(addresses.osrm_url())]
    for day in (days := run.days()):
        inputs = sorted(fingerprint(row) for row in run.read("day_inputs", day) if row["role"] != "neighbour")
        database.execute(
            "UPDATE run_days SET inputs_hash = md5(sources_hash || %s) WHERE run_id = %s AND date = %s",
            [fingerprint(shared, inputs), run.id, day],
        )
    # A neighbour's run may have changed part of the date since, so its settings and code must match too.
    unchanged = database.execute(
        """
        SELECT d.date FROM run_days d
        JOIN runs r USING (dataset, run_id)
        JOIN published_days p ON (p.dataset, p.date) = (d.dataset, d.date)
        JOIN runs last ON last.run_id = p.run_id
        WHERE d.run_id = %s AND d.state = 'running' AND NOT d.neighbour AND NOT r.forced
          AND (last.settings_hash, last.code_version) = (r.settings_hash, r.code_version)
          AND d.inputs_hash = (
              SELECT own.inputs_hash FROM day_tables t JOIN run_days own USING (dataset, date, run_id)
              WHERE (t.dataset, t.date, t.table_name) = (d.dataset, d.date, 'day_inputs') AND t.task = 'ingest'
                AND NOT own.neighbour)
        """,
        [run.id],
    ).fetchall()
    for (day,) in unchanged:
        run.end_day(day, "unchanged", "its inputs, settings and code have not changed")
    return f"{len(days) - len(unchanged):,} to run, {len(unchanged):,} unchanged"
